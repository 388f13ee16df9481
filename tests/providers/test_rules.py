import itertools
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_ctxbudget.providers import conform, describe

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
BLANK = {"type": "text", "text": " \n"}
TEXT = {"type": "text", "text": "Yes."}
MODELS = [
    *map(describe, [None, "claude-fable-5-1", "gemini-3.5-flash", "mistral-small", "deepseek-v4"]),
    replace(describe("claude-haiku-4-5"), extended_thinking=True),
]


CALLS = itertools.count()


def step(content="", result="ok", **fields):
    call = {"id": f"c{next(CALLS)}", "name": "lookup", "args": {}}
    answer = ToolMessage(result, tool_call_id=call["id"])
    return [AIMessage(content, tool_calls=[call], **fields), answer]


STEPS = [
    [HumanMessage("Hi")],
    [HumanMessage([BLANK, TEXT])],
    [AIMessage("Hello")],
    [AIMessage([THOUGHT])],
    step(),
    step([THOUGHT, BLANK], " "),
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(STEPS), max_size=8), st.sampled_from(MODELS), st.integers(0, 8))
def test_a_longer_request_extends_a_shorter_one_and_input_is_untouched(steps, info, fold):
    if info.extended_thinking:  # such a model thinks when a turn opens
        steps = [*steps[:fold], step([THOUGHT]), *steps[fold:]]
    requests = [[HumanMessage("Start")]]
    for more in steps:
        requests.append(requests[-1] + more)
    requests = requests[min(fold, len(steps)) :]
    original = deepcopy(requests[-1])
    conformed = [conform(request, info, rewritten=len(requests[0])) for request in requests]
    assert all(longer[: len(shorter)] == shorter for shorter, longer in pairwise(conformed))
    assert not set(pairwise(m.type for m in conformed[-1])) & set(info.family.refuses_after)
    assert requests[-1] == original


@pytest.mark.parametrize("info", MODELS)
def test_a_valid_request_keeps_its_objects(info):
    messages = [HumanMessage("Hi"), *step([THOUGHT, TEXT]), AIMessage("Done"), HumanMessage("Ok")]
    assert list(map(id, conform(messages, info))) == list(map(id, messages))


def test_blanks_go_and_a_blank_result_says_so():
    messages = [HumanMessage([BLANK, TEXT]), *step("\n", [BLANK])]
    conformed = conform(messages, describe("claude-haiku-4-5"))
    assert [message.content for message in conformed] == [[TEXT], "", "(no output)"]


def test_bound_thinking_goes_only_where_the_prefix_changed():
    messages = [HumanMessage("Digest"), *step([THOUGHT, TEXT]), *step([THOUGHT, TEXT])]
    conformed = conform(messages, describe("claude-fable-5-1"), rewritten=3)
    assert [conformed[1].content, conformed[3].content] == [[TEXT], [THOUGHT, TEXT]]
    assert conform(messages, describe("claude-opus-4-6"), rewritten=3) == messages


@pytest.mark.parametrize("rewritten", [1, 3, 5])
def test_a_turn_that_lost_its_opening_thought_is_reopened_where_the_model_next_thinks(rewritten):
    messages = [HumanMessage("Digest"), *step(), *step(), *step([THOUGHT]), *step()]
    bridge = [AIMessage("Noted."), HumanMessage("Continue.")]
    conformed = conform(messages, MODELS[-1], rewritten=rewritten)
    assert conformed == [*messages[:5], *bridge, *messages[5:]]


def test_claude_is_not_sent_unsigned_thinking():
    messages = [HumanMessage("Hi"), *step([{"type": "thinking", "thinking": "Hm."}, TEXT])]
    assert conform(messages, describe("claude-opus-4-6"))[1].content == [TEXT]


@pytest.mark.parametrize(
    ("name", "reasoned"),
    [
        ("deepseek-reasoner", step(additional_kwargs={"reasoning_content": "Hm."})),
        ("gemini-3.5-flash", step([{"type": "text", "text": "", "extras": {"signature": "c2ln"}}])),
        ("gpt-5.4", step([{"type": "reasoning", "id": "rs_1"}, BLANK | {"id": "msg_1"}])),
    ],
)
def test_other_providers_keep_their_reasoning_through_a_fold(name, reasoned):
    messages = [HumanMessage("Digest"), *reasoned]
    assert conform(messages, describe(name), rewritten=3) == messages
