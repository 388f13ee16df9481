"""OpenAI-format dicts go in and come out."""

import json

import pytest

from langchain_ctxbudget import pin
from tests.support.histories import as_dicts, prose, step, support
from tests.support.models import exact_budget, on_the_wire

ASK = {"role": "user", "content": "Look it up."}


def call(arguments):
    function = {"name": "lookup", "arguments": arguments}
    made = {"id": "c1", "type": "function", "function": function, "vendor": {"signature": "abc"}}
    return {"role": "assistant", "content": None, "tool_calls": [made], "refusal": None}


def test_dicts_are_fitted_as_messages_are():
    history = [*support(), *step(1, prose(3000), page=1)]
    as_messages, as_json = (exact_budget().fit(h).messages for h in (history, as_dicts(history)))
    assert on_the_wire(json.loads(json.dumps(as_json))) == on_the_wire(as_messages)


@pytest.mark.parametrize(
    "arguments",
    ['{ "q":  1.50 }', "", "{oops", "[1]", '{"a":' * 900 + "1" + "}" * 900],
    ids=["spaced", "empty", "not JSON", "not an object", "deep"],
)
def test_arguments_and_unknown_fields_are_kept_to_the_byte(arguments):
    result = {"role": "tool", "tool_call_id": "c1", "content": prose(9000), "trace": {"span": 7}}
    request = exact_budget(8000).fit([ASK, call(arguments), result]).messages
    assert request[:2] == [ASK, call(arguments)]
    assert request[2] | {"content": ""} == result | {"content": ""}
    assert len(request[2]["content"]) < len(result["content"])


def test_the_developer_role_is_kept():
    developer = {"role": "developer", "content": "Be brief."}
    assert exact_budget().fit([developer, *as_dicts(support())]).messages[0] == developer


def test_a_pin_holds_and_its_mark_is_not_sent():
    rule = {"role": "user", "content": prose(200, 77)}
    history = [ASK, pin(rule), *as_dicts(support())]
    assert exact_budget().fit(history[:2]).messages == [ASK, rule]
    assert rule["content"] in exact_budget().fit(history).messages[0]["content"]


@pytest.mark.parametrize(
    "bad", [{"content": "no role"}, {"role": "robot", "content": "x"}, 7, None]
)
def test_an_unreadable_message_is_named_by_its_place(bad):
    with pytest.raises(ValueError, match="Message 2 cannot be read"):
        exact_budget().fit([ASK, bad])


@pytest.mark.parametrize("messages", ["Hello", ASK])
def test_one_message_is_not_mistaken_for_a_list(messages):
    with pytest.raises(TypeError, match="must be a list"):
        exact_budget().fit(messages)


def test_a_null_text_is_blank_and_a_null_tool_name_is_named():
    budget = exact_budget()
    blank = {"role": "user", "content": [{"type": "text", "text": None}]}
    assert budget.fit([blank]).messages == [{"role": "user", "content": "[empty message]"}]
    call = {"id": "1", "function": {"name": None, "arguments": "{}"}}
    with pytest.raises(ValueError, match=r"Message 2 .* tool call's name"):
        budget.fit([blank, {"role": "assistant", "tool_calls": [call]}])
