import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_ctxbudget.recall.tool import PLACEHOLDER, RECALL_TOOL, answer, recall_tool
from tests.recall.history import HOSTILE, count, entries, result

HISTORY = entries(
    HumanMessage("Please refund order #W-2378."),
    result("starting\nERROR a.*b failed\ndone"),
    AIMessage("The refunds are on their way. 订单已发货"),
    first=11,
)


def ask(query, history=HISTORY, limit=300, **more):
    return answer({"query": query, **more}, history, limit, count)


async def test_the_tool_is_small_and_leaves_a_placeholder():
    tool = recall_tool()
    assert len(json.dumps(convert_to_openai_tool(tool), separators=(",", ":"))) < 420
    assert tool.invoke({"query": "m1"}) == await tool.ainvoke({"offset": []}) == PLACEHOLDER


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("m11", "[m11 user]\nPlease refund order #W-2378."),
        (" [M11] ", "[m11 user]\nPlease refund order #W-2378."),
        ("m12:3", "[m12 tool read_file]\ndone"),
        (
            "m1-m12",
            "[m11-m12]\nm11 user: Please refund order #W-2378.\n"
            "m12 tool read_file:\n> starting\n> ERROR a.*b failed\n> done",
        ),
    ],
)
def test_handles_open_messages(query, expected):
    assert ask(query) == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab \n\r订\0😀<", max_size=600), st.lists(st.integers(30, 90), min_size=1))
def test_pages_join_up_exactly_even_when_the_limit_changes(text, limits):
    history, read, offset = entries(result(text)), "", 0
    for limit in limits * (len(text) + 1):
        page = ask("m1", history, limit, offset=offset)
        assert count(page) <= limit
        body = page.partition("\n")[2]
        if not (more := re.search(r"\n\[\d+ more .* offset=(\d+)\]$", body)):
            break
        read, offset = read + body[: more.start()], int(more[1])
    assert read + body == text


@pytest.mark.parametrize(
    ("query", "handles"),
    [
        ("refunding", {"m11", "m13"}),
        ("w-2378", {"m11"}),
        (2378, {"m11"}),
        (".*", {"m12"}),
        ("发货", {"m13"}),
    ],
)
def test_search_finds_words_and_exact_strings(query, handles):
    assert set(re.findall(r"^m\d+", ask(query), re.MULTILINE)) == handles


def test_exact_hits_come_first_with_line_numbers():
    history = entries(result("ok\nthe disk is full"), AIMessage("full disk, full disk"))
    assert ask('"disk is full"', history).splitlines()[1:3] == [
        "m1 tool read_file:",
        "> 2: the disk is full",
    ]


def test_a_hit_in_one_huge_line_is_shown_with_its_surroundings():
    history = entries(result("x " * 50_000 + "code=E1102 " + "y " * 50_000))
    assert "x code=E1102 y" in ask("E1102", history)


def test_earlier_recalls_are_not_hits():
    call = {"name": RECALL_TOOL, "args": {"query": "zebra"}, "id": "c1"}
    history = entries(
        AIMessage("Looking.", tool_calls=[call]),
        result(PLACEHOLDER, name=None),
        result("zebra", name=RECALL_TOOL),
    )
    assert ask("zebra", history).startswith("No earlier message")
    assert ask(PLACEHOLDER, history).startswith("No earlier message")
    assert "m1 assistant" in ask("looking", history)


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ({}, "Pass query"),
        ({"query": ["m11"]}, "Pass query"),
        ({"query": "m99"}, "from m11 to m13"),
        ({"query": "m12:9"}, "ends at line 3"),
        ({"query": "m11", "offset": -1}, "whole number"),
        ({"query": "m11", "offset": "next"}, "whole number"),
        ({"query": "m11", "offset": 900}, "past the end"),
    ],
)
def test_mistakes_get_advice(args, advice):
    assert advice in answer(args, HISTORY, 100, count)


@pytest.mark.parametrize("unit", HOSTILE, ids=ascii)
@pytest.mark.parametrize("limit", [0, 3, 200])
def test_any_text_fits_in_a_few_counts(unit, limit):
    history, counted = entries(result(unit * 50_000), HumanMessage(unit)), []
    for query in ["m1", "m1-m2", unit, unit * 2_000]:
        counted.clear()
        found = answer({"query": query}, history, limit, lambda t: counted.append(t) or count(t))
        assert count(found) <= limit
        assert len(counted) <= 8
