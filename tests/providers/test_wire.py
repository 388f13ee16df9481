"""The whole library between real clients and a server that enforces each provider's rules."""

import json
import logging

import pytest
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.exceptions import ModelRateLimitError
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_ctxbudget import ContextBudget, ContextBudgetMiddleware
from tests.support.wire import Wire, tool_loop

WINDOW = 5000
STEPS = 24
TASK = {"messages": [("user", "Check every shipment of order W2378156.")]}
THREAD = {"configurable": {"thread_id": "1"}}
MARKER = {"cache_control": {"type": "ephemeral"}}
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 100}}

PROVIDERS = {  # the server's settings, and the client's
    "chat": ({"model": "gpt-4.1"}, {}),
    "responses": ({"model": "gpt-5.4", "responses": True}, {}),
    "extended-thinking": ({"model": "claude-haiku-4-5"}, THINKING),
    "bound-thinking": ({"model": "claude-fable-5-1"}, {}),
    "gemini": ({"model": "gemini-3.5-flash"}, {}),
    "mistral": ({"model": "mistral-small-latest"}, {}),
}
every_provider = pytest.mark.parametrize(("server", "client"), PROVIDERS.values(), ids=PROVIDERS)


@tool
def lookup(key: int) -> str:
    """Read the record of a shipment."""
    return f"Shipment S{key:05} left the depot. " + "It was scanned at the next stop on time. " * 25


def agent_for(model, *before, window=WINDOW, **settings):
    middleware = [*before, ContextBudgetMiddleware(window=window)]
    settings = {"system_prompt": "You track shipments.", **settings}
    return create_agent(
        model, [lookup], middleware=middleware, checkpointer=InMemorySaver(), **settings
    )


async def run(agent, way="invoke"):
    """The text of the agent's answer, as its user receives it."""
    if way == "invoke":
        return agent.invoke(TASK, THREAD)["messages"][-1].text
    if way == "ainvoke":
        return (await agent.ainvoke(TASK, THREAD))["messages"][-1].text
    if way == "stream":
        events = agent.stream(TASK, THREAD, stream_mode="messages")
    else:
        events = [event async for event in agent.astream(TASK, THREAD, stream_mode="messages")]
    return "".join(chunk.text for chunk, _ in events if isinstance(chunk, AIMessage))


def chat(turns):
    pairs = ([HumanMessage(lookup.func(n)), AIMessage(f"Seen {n}.")] for n in range(turns))
    return [*(message for pair in pairs for message in pair), HumanMessage("And now?")]


@every_provider
@pytest.mark.parametrize("way", ["invoke", "astream"])
async def test_long_tool_loops_are_valid_and_keep_their_prefix(server, client, way):
    with Wire(**server, window=WINDOW, script=tool_loop(STEPS // 2)) as wire:
        agent = agent_for(wire.client(**client))
        assert [await run(agent, way), await run(agent, way)] == ["All done."] * 2
    assert wire.refusals == []
    assert 2 <= wire.prefix_breaks <= len(wire.requests) / 4
    assert all("W2378156" in json.dumps(request.body) for request in wire.requests)


@pytest.mark.parametrize(
    ("provider", "way"),
    [
        ("chat", "stream"),
        ("responses", "invoke"),
        ("extended-thinking", "astream"),
        ("bound-thinking", "invoke"),
        ("gemini", "ainvoke"),
        ("mistral", "astream"),
    ],
)
async def test_a_window_set_far_too_high_is_learnt(provider, way):
    server, client = PROVIDERS[provider]
    with Wire(**server, window=4500, script=tool_loop(STEPS)) as wire:
        assert await run(agent_for(wire.client(**client), window=18_000), way) == "All done."
    assert wire.refusals == ["overflow"]


@pytest.mark.parametrize("provider", ["chat", "bound-thinking", "gemini"])
async def test_usage_corrects_a_tokenizer_far_from_ours(provider):
    server, client = PROVIDERS[provider]
    with Wire(**server, window=2 * WINDOW, script=tool_loop(STEPS), density=1.8) as wire:
        assert await run(agent_for(wire.client(**client), window=2 * WINDOW)) == "All done."
    assert wire.refusals == []
    assert wire.prefix_breaks >= 1


@every_provider
async def test_throttling_passes_through_with_no_retry(server, client):
    with Wire(**server) as wire:
        wire.throttled = True
        with pytest.raises(ModelRateLimitError):
            await run(agent_for(wire.client(**client)))
    assert wire.refusals == ["throttled"]


@pytest.mark.parametrize("provider", ["chat", "responses", "bound-thinking", "gemini"])
@pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream", "astream"])
async def test_a_wrapped_model_recovers_and_remembers(provider, way):
    server, client = PROVIDERS[provider]

    async def ask(model, messages):
        result = getattr(model, way)(messages)
        if way == "astream":
            return "".join([chunk.text async for chunk in result])
        if way == "stream":
            return "".join(chunk.text for chunk in result)
        return (await result if way == "ainvoke" else result).text

    with Wire(**server, window=WINDOW) as wire:
        model = ContextBudget(window=4 * WINDOW).wrap(wire.client(**client)).bind_tools([lookup])
        assert await ask(model, chat(20)) == "Answer 0."
        learnt_from = wire.refusals
        assert await ask(model, chat(22)) == "Answer 1."
    assert set(learnt_from) == {"overflow"}
    assert wire.refusals == learnt_from


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "claude-fable-5-1"])
def test_a_wrapped_model_runs_a_thinking_tool_loop(name):
    with Wire(name, window=WINDOW, script=tool_loop(STEPS)) as wire:
        client = wire.client(**THINKING if "haiku" in name else {})
        agent = create_agent(ContextBudget(window=WINDOW).wrap(client), [lookup])
        assert agent.invoke(TASK)["messages"][-1].text == "All done."
    assert wire.refusals == []
    assert 1 <= wire.prefix_breaks <= len(wire.requests) / 4


async def test_max_tokens_is_left_free_in_the_models_own_window():
    with Wire("claude-haiku-4-5", window=2 * WINDOW, script=tool_loop(STEPS)) as wire:
        model = wire.client(max_tokens=WINDOW, profile={"max_input_tokens": 2 * WINDOW})
        assert await run(agent_for(model, window=None)) == "All done."
    assert wire.refusals == []


async def test_a_users_cache_marker_survives_folds():
    prompt = SystemMessage([{"type": "text", "text": "You track shipments.", **MARKER}])
    with Wire("claude-haiku-4-5", window=WINDOW, script=tool_loop(STEPS)) as wire:
        await run(agent_for(wire.client(), system_prompt=prompt))
    assert wire.prefix_breaks >= 1
    assert all(request.body["system"] == prompt.content for request in wire.requests)


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "claude-fable-5-1"])
async def test_langchains_caching_middleware_hits_the_cache_between_folds(name):
    with Wire(name, window=WINDOW, script=tool_loop(STEPS)) as wire:
        await run(agent_for(wire.client(), AnthropicPromptCachingMiddleware()))
    assert wire.refusals == []
    assert all("cache_control" in json.dumps(request.body) for request in wire.requests)
    assert sum(r.cached for r in wire.requests) > 0.7 * sum(r.tokens for r in wire.requests)


async def test_history_kept_by_the_server_is_said_to_be_out_of_reach(caplog):
    with Wire("gpt-5.4", responses=True) as wire, caplog.at_level(logging.WARNING):
        await run(agent_for(wire.client(model_kwargs={"conversation": "conv_1"})))
    assert "the budget cannot limit it" in caplog.text


async def test_a_chain_of_responses_starts_again_at_each_fold():
    with Wire("gpt-5.4", responses=True, script=tool_loop(STEPS)) as wire:
        await run(agent_for(wire.client(use_previous_response_id=True)))
    held, starts = 0, []  # what a server that keeps the chain would read
    for request in wire.requests:
        if "previous_response_id" not in request.body:
            held = 0
            starts.append(json.dumps(request.body))
        held += sum(len(str(item.get("output", ""))) // 4 for item in request.body["input"])
        assert held < WINDOW
    assert wire.refusals == []
    assert 2 <= len(starts) <= STEPS / 3
    assert all("earlier_conversation" in body for body in starts[1:])
