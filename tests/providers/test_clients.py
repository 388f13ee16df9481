"""The provider layer alone, against real clients and a server that enforces the rules."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_ctxbudget.providers import conform, describe, read_overflow, read_usage
from tests.support.wire import Wire, tool_loop

PROVIDERS = {
    "chat": {"model": "gpt-4.1"},
    "responses": {"model": "gpt-5.4", "responses": True},
    "anthropic": {"model": "claude-fable-5-1"},
    "gemini": {"model": "gemini-3.5-flash"},
    "mistral": {"model": "mistral-small-latest"},
}
every_provider = pytest.mark.parametrize("provider", PROVIDERS.values(), ids=PROVIDERS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["invoke", "stream"])


def ask(model, messages, stream=False):
    if not stream:
        return model.invoke(messages)
    first, *rest = model.stream(messages)
    return sum(rest, first)


def run_loop(model, steps, stream=False):
    messages = [HumanMessage("Look it all up.")]
    for _ in range(steps):
        reply = ask(model, messages, stream)
        messages += [reply, *(ToolMessage("ok", tool_call_id=c["id"]) for c in reply.tool_calls)]
    return messages


def refused(model, messages, stream=False):
    with pytest.raises(Exception, match=r"4\d\d") as caught:
        ask(model, messages, stream)
    return caught.value


@every_provider
@both_ways
def test_usage_is_read_as_the_server_counted(provider, stream):
    with Wire(**provider, script=tool_loop(2)) as wire:
        model = wire.client()
        reply = run_loop(model, 3, stream)[-1]
    usage, last = read_usage(reply, describe(model)), wire.requests[-1]
    assert (reply.text, usage.input, wire.prefix_breaks) == ("All done.", last.tokens, 0)
    assert usage.cached == (0 if "claude" in provider["model"] else last.cached)


@every_provider
@both_ways
def test_overflow_is_recognised_and_throttling_is_not(provider, stream):
    with Wire(**provider, window=500) as wire:
        model = wire.client()
        overflow = read_overflow(refused(model, "word " * 900, stream))
        wire.throttled = True
        assert read_overflow(refused(model, "word " * 900, stream)) is None
    stated = (None, None) if provider.get("responses") else (500, wire.requests[0].tokens)
    assert (overflow.limit, overflow.sent) == stated


@every_provider
def test_the_server_refuses_a_call_without_its_result(provider):
    with Wire(**provider, script=tool_loop(5)) as wire:
        model = wire.client()
        error = refused(model, [*run_loop(model, 1)[:-1], HumanMessage("And?")])
    assert len(wire.refusals) == 1
    assert read_overflow(error) is None


@pytest.mark.parametrize("output_version", ["v0", "v1"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("claude-fable-5-1", {}),
        ("claude-haiku-4-5", {"thinking": {"type": "enabled", "budget_tokens": 100}}),
    ],
)
def test_a_fold_inside_a_thinking_tool_loop_is_refused_until_conformed(
    name, settings, output_version
):
    with Wire(name, script=tool_loop(9)) as wire:
        model = wire.client(output_version=output_version, **settings)
        folded = [HumanMessage("Digest."), *run_loop(model, 3)[-2:]]
        refused(model, folded)
        for _ in range(3):
            reply = model.invoke(conform(folded, describe(model), rewritten=3))
            folded += [reply, *(ToolMessage("ok", tool_call_id=c["id"]) for c in reply.tool_calls)]
    assert len(wire.refusals) == 1
    assert wire.prefix_breaks == 1
    assert "think about step 3" in str(wire.requests[-1].body)


@pytest.mark.parametrize(
    ("name", "arrange"),
    [
        ("mistral-small-latest", lambda ask, *step: [ask, *step, HumanMessage("Wait.")]),
        ("gemini-3.5-flash", lambda ask, *step: [ask, AIMessage("One moment."), *step]),
    ],
)
def test_an_order_that_one_provider_refuses_is_conformed(name, arrange):
    with Wire(name, script=tool_loop(1)) as wire:
        model = wire.client()
        messages = arrange(*run_loop(model, 1))
        refused(model, messages)
        assert model.invoke(conform(messages, describe(model))).text == "All done."
