"""Cache markers, between real clients and servers that cache only what is marked."""

import copy
import json
import time

import pytest
from deepagents import create_deep_agent
from deepagents.backends.utils import create_file_data
from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, dynamic_prompt, wrap_model_call
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_aws.middleware import BedrockPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent

from langchain_ctxbudget import (
    BudgetedChatMessageHistory,
    ContextBudget,
    ContextBudgetMiddleware,
    ContextBudgetNode,
)
from langchain_ctxbudget.lab import replay
from langchain_ctxbudget.providers import describe
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.prompt_cache import cache_seconds
from tests.support.dialects import Anthropic, Chat
from tests.support.hosts import AnthropicBedrock, Converse, Invoke, OpenRouter
from tests.support.wire import Reply, Wire, tool_loop

CLAUDE, ON_BEDROCK = "claude-haiku-4-5", "us.anthropic.claude-haiku-4-5-20251001-v1:0"
HOSTS = {
    "anthropic": {"model": CLAUDE},
    "bound-thinking": {"model": "claude-fable-5-1"},
    "anthropic-bedrock": {"model": ON_BEDROCK, "host": AnthropicBedrock},
    "invoke": {"model": ON_BEDROCK, "host": Invoke},
    "converse": {"model": ON_BEDROCK, "host": Converse},
    "openrouter": {"model": "anthropic/claude-haiku-4.5", "host": OpenRouter},
}
every_host = pytest.mark.parametrize("server", HOSTS.values(), ids=HOSTS)
orders = pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

WINDOW = 8000
PROMPT = "You track shipments. " + "Answer from the records alone. " * 60
TASK = {"messages": [("user", "Check every shipment of order W2378156.")]}
THREAD = {"configurable": {"thread_id": "1"}}
SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
PIXEL = {"type": "image", "base64": "R0lGODlhAQABAAAAACw=", "mime_type": "image/gif"}


@tool
def lookup(key: int) -> str:
    """Read the record of a shipment."""
    return f"Shipment S{key:05} left the depot. " + "It was scanned at the next stop on time. " * 25


def run(model, *others, order=1, window=WINDOW, **settings):
    middleware = [*others, ContextBudgetMiddleware(window=window, **settings)][::order]
    saver = InMemorySaver()
    agent = create_agent(
        model, [lookup], system_prompt=PROMPT, middleware=middleware, checkpointer=saver
    )
    assert agent.invoke(TASK, THREAD)["messages"][-1].text == "All done."
    return saver


def share(wire):
    return sum(r.cached for r in wire.requests) / sum(r.tokens for r in wire.requests)


def misses(wire):
    """The requests that read less from the cache than the one before was sent."""
    pairs = zip(wire.requests, wire.requests[1:], strict=False)
    return [new for old, new in pairs if new.cached < old.tokens]


def lifetimes(wire):
    return [lifetime for _, lifetime in wire.dialect.markers(wire.requests[-1].body)]


def has_markers(data):
    return any(key in repr(data) for key in ("cache_control", "cachePoint", "cache_breakpoint"))


def marked(text, marker=SHORT):
    return [{"type": "text", "text": text, "cache_control": marker}]


def chat(*said):
    """A prompt, and these turns of the user with a reply between them."""
    turns = [message for each in said for message in (HumanMessage(each), AIMessage("Seen."))]
    return [SystemMessage(PROMPT), *turns[:-1]]


def step(result, **call):
    use = {"type": "tool_use", "id": "c1", "name": "lookup", "input": {}, **call}
    reply = AIMessage([use], tool_calls=[{"id": "c1", "name": "lookup", "args": {}}])
    return [reply, ToolMessage(result, tool_call_id="c1")]


def wrapped(client, **settings):
    return ContextBudget(window=WINDOW, **settings).wrap(client)


@every_host
def test_only_a_fold_misses_the_cache_and_the_prompt_outlasts_it(server):
    with Wire(**server, script=tool_loop(36)) as wire:
        saver = run(wire.client())
    assert wire.refusals == []
    assert len(misses(wire)) == wire.prefix_breaks >= 2
    prompt_and_tools = wire.requests[0].tokens - 30
    assert all(request.cached > prompt_and_tools for request in misses(wire))
    assert share(wire) > 0.8
    assert not has_markers(list(saver.list(THREAD)))


@every_host
def test_with_the_setting_off_nothing_is_cached(server):
    with Wire(**server, script=tool_loop(2)) as wire:
        run(wire.client(), prompt_cache=False)
    assert share(wire) == 0
    assert not has_markers([request.body for request in wire.requests])


@every_host
def test_a_step_with_many_parallel_results_still_hits(server):
    wide = Reply(calls=[(f"wide_{key}", "lookup", {"key": key}) for key in range(25)])
    replies = [tool_loop(1)(0), wide, Reply("All done.")]
    with Wire(**server, script=replies.__getitem__) as wire:
        run(wire.client(), window=100_000)
    assert misses(wire) == []


@every_host
def test_a_user_who_writes_twice_in_a_row_still_hits(server):
    messages = [SystemMessage(PROMPT)]
    with Wire(**server) as wire:
        model = wrapped(wire.client())
        for n in range(4):
            messages += [HumanMessage(lookup.func(n)), HumanMessage("Is it late?")]
            messages.append(model.invoke(messages))
    assert misses(wire) == []


@pytest.mark.parametrize("entry", ["middleware", "wrap"])
def test_a_prompt_that_keeps_changing_is_not_written_to_the_cache_until_it_settles(entry):
    clock = dynamic_prompt(lambda _: f"It is {min(len(wire.requests), 6)} o'clock. {PROMPT}")
    with Wire(CLAUDE, script=tool_loop(9)) as wire:
        if entry == "middleware":
            run(wire.client(), clock, window=100_000)
        else:
            create_agent(wrapped(wire.client()), [lookup], middleware=[clock]).invoke(TASK)
    assert [n for n, request in enumerate(wire.requests) if not request.written] == [4, 5, 6]
    assert wire.requests[-1].cached == wire.requests[-2].tokens


def test_a_prompt_that_changes_only_between_runs_of_hits_keeps_its_markers():
    clock = dynamic_prompt(lambda _: f"It is {len(wire.requests) // 3} o'clock. {PROMPT}")
    with Wire(CLAUDE, script=tool_loop(9)) as wire:
        run(wire.client(), clock, window=100_000)
    assert all(request.written for request in wire.requests)


def test_a_user_who_is_always_slower_than_the_cache_stops_paying_for_it(monkeypatch):
    budget, state, messages, now = ContextBudget(model=f"anthropic:{CLAUDE}"), None, [], time.time()
    usage = {"input_tokens": 20, "output_tokens": 2, "total_tokens": 22}
    are_marked = []
    for minutes in (0, 10, 20, 30, 40, 50, 51):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: now + 60 * minutes)
        fitted = budget.fit([*messages, HumanMessage("Any news?")], state=state)
        messages += [HumanMessage("Any news?"), AIMessage("None.", usage_metadata=usage)]
        state = fitted.state
        are_marked.append(has_markers(fitted.messages))
    assert are_marked == [True] * 4 + [False, False, True]


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (HOSTS["anthropic"], ["1h"] * 3),
        (HOSTS["converse"], ["1h"] * 3),
        ({"model": "us.anthropic.claude-sonnet-4-20250514-v1:0", "host": Converse}, ["5m"] * 3),
        (HOSTS["invoke"], ["5m"] * 3),
        (HOSTS["openrouter"], ["5m"] * 3),
        ({"model": "qwen/qwen3-coder-plus", "host": OpenRouter}, ["5m"] * 3),
        ({"model": "us.amazon.nova-pro-v1:0", "host": Converse}, ["5m"]),
    ],
)
def test_an_hour_is_asked_for_only_where_it_is_taken(server, expected):
    with Wire(**server, script=tool_loop(1)) as wire:
        run(wire.client(), prompt_cache="1h")
    assert lifetimes(wire) == expected


@pytest.mark.parametrize(
    ("name", "host"),
    [
        ("gpt-4.1", None),
        (CLAUDE, Chat),  # a relay that we do not know
        ("claude-3-sonnet-20240229", None),
        ("kimi-k2", Anthropic),
        ("anthropic.claude-3-5-sonnet-20240620-v1:0", Converse),
        ("anthropic.claude-3-haiku-20240307-v1:0", Invoke),
        ("us.meta.llama3-3-70b-instruct-v1:0", Converse),
        ("openai/gpt-4.1", OpenRouter),
        ("google/gemini-2.5-pro", OpenRouter),
    ],
)
@pytest.mark.parametrize("named", [None, CLAUDE])
def test_a_model_that_needs_or_takes_no_markers_gets_none(name, host, named):
    with Wire(name, host=host) as wire:
        wrapped(wire.client(), model=named).invoke(chat("One.", "Two."))
    assert not has_markers(wire.requests[0].body)


def test_a_guardrail_on_the_last_turn_leaves_only_the_prompt_to_cache():
    guard = {"guardrailIdentifier": "g", "guardrailVersion": "1"}
    with Wire(**HOSTS["converse"]) as wire:
        model = wire.client(guardrail_config=guard, guard_last_turn_only=True)
        wrapped(model).invoke(chat("One.", "Two."))
    assert wire.dialect.markers(wire.requests[0].body) == [(0, "5m")]


@orders
@pytest.mark.parametrize(("theirs", "ours"), [("5m", "1h"), ("1h", "5m")])
@pytest.mark.parametrize(
    ("host", "caching"),
    [
        ("anthropic", AnthropicPromptCachingMiddleware),
        ("anthropic-bedrock", AnthropicPromptCachingMiddleware),
        ("converse", BedrockPromptCachingMiddleware),
    ],
)
def test_langchains_caching_middleware_decides_the_lifetime(host, caching, theirs, ours, order):
    with Wire(**HOSTS[host], script=tool_loop(2)) as wire:
        run(wire.client(), caching(ttl=theirs), order=order, prompt_cache=ours)
    assert lifetimes(wire) == [theirs] * 4
    assert misses(wire) == []


@pytest.mark.parametrize("memory", [None, ["/AGENTS.md"]])
def test_a_deep_agent_keeps_to_four(memory):
    ours = ContextBudgetMiddleware(window=100_000, name="SummarizationMiddleware")
    with Wire(CLAUDE, script=tool_loop(2)) as wire:
        agent = create_deep_agent(
            wire.client(), [lookup], system_prompt=PROMPT, middleware=[ours], memory=memory
        )
        agent.invoke({**TASK, "files": {"/AGENTS.md": create_file_data("Be brief.")}})
    assert lifetimes(wire) == ["5m"] * 4
    assert misses(wire) == []


@pytest.mark.parametrize(
    ("said", "ours", "expected"),
    [
        ([marked("A."), marked("B."), marked("C."), marked("D."), "E."], "5m", ["5m"] * 4),
        ([marked("A."), marked("B."), marked("C."), "D.", "E."], "5m", ["5m"] * 4),
        ([marked("A.", LONG), "B.", "C."], "5m", ["1h", "1h", "5m", "5m"]),
        ([marked("A."), "B.", "C."], "1h", ["1h", "5m", "5m", "5m"]),
        (["A.", marked("B.", LONG)], "5m", ["1h"] * 3),
    ],
)
def test_a_users_own_markers_are_counted_and_left_alone(said, ours, expected):
    messages = chat(*said)
    before = copy.deepcopy(messages)
    with Wire(CLAUDE) as wire:
        wrapped(wire.client(), prompt_cache=ours).invoke(messages)
    sent = [message["content"] for message in wire.requests[0].body["messages"]]
    assert lifetimes(wire) == expected
    assert all(own in sent for own in said if isinstance(own, list))
    assert messages == before


@pytest.mark.parametrize("way", ["client", "bound", "call"])
def test_a_users_argument_and_tools_are_counted(way):
    own = {"cache_control": LONG}
    tools = [lookup.model_copy(update={"extras": own})]
    with Wire(CLAUDE) as wire:
        model = wrapped(wire.client(model_kwargs=own if way == "client" else {})).bind_tools(tools)
        model = model.bind(**own) if way == "bound" else model
        model.invoke(chat("A.", "B."), **own if way == "call" else {})
    assert lifetimes(wire) == ["1h"] * 4


@pytest.mark.parametrize("name", [CLAUDE, "claude-opus-4-8"])
@pytest.mark.parametrize("note", [SystemMessage, HumanMessage])
def test_a_closing_note_that_comes_and_goes_does_not_lose_the_conversation(name, note):
    said = [lookup.func(n) for n in range(4)]
    with Wire(name) as wire:
        model = wrapped(wire.client())
        for turns in (3, 4):
            model.invoke([*chat(*said[:turns]), note(f"It is {turns} o'clock.")])
    first, second = wire.requests
    assert first.tokens - second.cached < (30 if note is SystemMessage else 450)


@pytest.mark.parametrize("host", ["anthropic", "converse"])
def test_a_result_that_is_only_an_image_is_cached(host):
    with Wire(**HOSTS[host]) as wire:
        wrapped(wire.client()).bind_tools([lookup]).invoke([*chat("Look."), *step([PIXEL])])
    assert wire.requests[0].written == wire.requests[0].tokens


@pytest.mark.parametrize("host", ["anthropic", "invoke"])
@pytest.mark.parametrize("status", ["success", "error"])
def test_a_marker_changes_nothing_else_in_a_result(host, status):
    messages = [*chat("Look."), *step("Late.")]
    messages[-1].status = status
    with Wire(**HOSTS[host]) as wire:
        for setting in (False, "5m"):
            wrapped(wire.client(), prompt_cache=setting).invoke(messages)
    [plain], [sent] = (request.body["messages"][-1]["content"] for request in wire.requests)
    assert sent == plain | {"cache_control": SHORT}


def test_a_result_that_cannot_take_a_marker_gets_none():
    caller = {"type": "code_execution_20250825", "tool_id": "srvtoolu_1"}
    for server, steps in [
        (HOSTS["anthropic"], step("Done.", caller=caller)),
        (HOSTS["invoke"], step([{"type": "text", "text": "Done."}])),
    ]:
        with Wire(**server) as wire:
            wrapped(wire.client()).invoke([*chat("Look."), *steps])
        asked, *rest = wire.requests[0].body["messages"]
        assert has_markers(asked)
        assert not has_markers(rest)


@orders
def test_each_model_of_a_fallback_gets_its_own_markers(order):
    with Wire(CLAUDE) as first, Wire(**HOSTS["converse"], script=tool_loop(1)) as second:
        first.throttled = True
        run(first.client(), ModelFallbackMiddleware(second.client()), order=order)
    assert lifetimes(first) == lifetimes(second) == ["5m"] * 3
    assert "cache_control" not in json.dumps(second.requests[-1].body)


def test_later_middleware_reads_and_reroutes_a_request_without_markers():
    with Wire("gpt-4.1", script=tool_loop(1)) as wire:

        @wrap_model_call
        def route(request, handler):
            prompt = SystemMessage(request.system_message.content + " Be brief.")
            return handler(request.override(model=wire.client(), system_message=prompt))

        run(ChatAnthropic(model=CLAUDE, api_key="-", base_url=wire.url), route, order=-1)
    assert not has_markers([request.body for request in wire.requests])


@pytest.mark.parametrize(("spare", "is_marked"), [("gpt-4.1", False), ("claude-sonnet-4-5", True)])
def test_a_wrapped_model_marks_only_what_its_fallbacks_take_too(spare, is_marked):
    with Wire(CLAUDE) as first, Wire(spare) as second:
        first.throttled = True
        model = wrapped(first.client().with_fallbacks([second.client()])).bind_tools([lookup])
        model.invoke(chat("A."))
    assert has_markers(second.requests[0].body) == is_marked


def test_models_that_are_wrapped_one_by_one_each_get_their_own_markers():
    with Wire(CLAUDE) as first, Wire("gpt-4.1") as second:
        first.throttled = True
        wrapped(first.client()).with_fallbacks([wrapped(second.client())]).invoke(chat("A."))
    assert [has_markers(wire.requests[0].body) for wire in (first, second)] == [True, False]


def test_a_wrapped_model_under_the_middleware_is_marked_once_and_keeps_its_thinking():
    with Wire(**HOSTS["bound-thinking"], script=tool_loop(4)) as wire:
        run(wrapped(wire.client()))
    assert misses(wire) == []
    assert json.dumps(wire.requests[-1].body).count('"signature"') == 4


async def test_a_streamed_async_agent_is_cached():
    with Wire(CLAUDE, script=tool_loop(2)) as wire:
        agent = create_agent(wire.client(), [lookup], middleware=[ContextBudgetMiddleware()])
        async for _ in agent.astream(TASK, stream_mode="messages"):
            pass
    assert (len(wire.requests), misses(wire)) == (3, [])


def test_a_bare_name_gets_no_markers_as_it_may_be_a_relays():
    assert ContextBudget(model=CLAUDE).fit(chat("A.")).messages == chat("A.")


def test_report_only_sends_what_it_was_given():
    with Wire(CLAUDE, script=tool_loop(1)) as wire:
        run(wire.client(), report_only=True)
    assert not has_markers([request.body for request in wire.requests])


@pytest.mark.parametrize("name", [None, f"anthropic:{CLAUDE}"])
def test_a_node_marks_the_request_and_not_the_conversation(name):
    with Wire(CLAUDE, script=tool_loop(3)) as wire:
        node = ContextBudgetNode(ContextBudget(model=name or wire.client()), tools=[lookup])
        agent = create_react_agent(wire.client(), node.tools, pre_model_hook=node)
        assert not has_markers(agent.invoke(TASK)["messages"])
    assert (len(wire.requests), misses(wire)) == (4, [])


def test_a_history_marks_what_a_chain_reads_and_stores_no_marker():
    history = BudgetedChatMessageHistory(ContextBudget(model=f"anthropic:{CLAUDE}", window=WINDOW))
    prompt = ChatPromptTemplate([("system", PROMPT), ("placeholder", "{messages}")])
    with Wire(CLAUDE) as wire:
        chain = RunnableWithMessageHistory(
            prompt | wire.client(), lambda _: history, input_messages_key="messages"
        )
        for n in range(4):
            chain.invoke({"messages": lookup.func(n)}, {"configurable": {"session_id": "1"}})
    assert wire.requests[3].cached == wire.requests[1].tokens
    assert len(history.history.messages) == 8
    assert not has_markers([history.history.messages, history.messages])


def test_anthropics_dicts_come_back_marked_in_their_own_format():
    use = {"type": "tool_use", "id": "c1", "name": "lookup", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Late."}
    turns = [("user", "Look."), ("assistant", [use]), ("user", [result])]
    history = [{"role": role, "content": content} for role, content in turns]
    fitted = ContextBudget(model=f"anthropic:{CLAUDE}").fit(history)
    assert [message["content"] for message in fitted.messages] == [
        marked("Look."),
        [use],
        [result | {"cache_control": SHORT}],
    ]
    assert not has_markers([history, fitted.state])
    assert (
        fitted.report
        == ContextBudget(model=f"anthropic:{CLAUDE}", prompt_cache=False).fit(history).report
    )
    assert not has_markers(ContextBudget(model=f"anthropic:{CLAUDE}").fit(history[:2]).messages[1:])


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("anthropic:claude-opus-4-8", "cache_control"),
        ("openrouter:anthropic/claude-haiku-4.5", "cache_control"),
        (f"bedrock_converse:{ON_BEDROCK}", "cachePoint"),
        (ON_BEDROCK, None),
        ("anthropic/claude-haiku-4.5", None),
        ("openai:claude-haiku-4-5", None),
    ],
)
def test_a_name_gets_markers_only_if_it_tells_the_client(name, key):
    request = ContextBudget(model=name, window=WINDOW).fit(chat("A.")).messages
    assert key in request[-1].content[-1] if key else request == chat("A.")


def test_a_replay_does_not_take_a_moving_marker_for_a_change():
    history = [*chat(*map(lookup.func, range(6))), *step("Late."), AIMessage("Seen.")]
    on, off = (
        ContextBudget(model=f"anthropic:{CLAUDE}", prompt_cache=value) for value in ("5m", False)
    )
    assert replay(history, on).cached_share == replay(history, off).cached_share > 0.5


@pytest.mark.parametrize(
    ("model", "setting", "messages", "seconds"),
    [
        (CLAUDE, "5m", chat("A."), 300),
        (CLAUDE, False, chat("A."), 300),
        (CLAUDE, "1h", chat("A."), 3600),
        (CLAUDE, "5m", chat(marked("A.", LONG)), 3600),
        (ChatAnthropic(model=CLAUDE, api_key="-").bind(cache_control=LONG), False, [], 3600),
        ("bedrock_converse:us.anthropic.claude-sonnet-4-20250514-v1:0", "1h", [], 300),
        ("gpt-4.1", "5m", [], 3600),
        ("deepseek-chat", "1h", [], 3600),
    ],
)
def test_how_long_a_cache_may_last(model, setting, messages, seconds):
    call = ModelCall(ContextBudget(window=WINDOW, prompt_cache=setting), describe(model), messages)
    assert cache_seconds(call) == seconds


def test_fit_counts_the_markers_on_its_tools():
    tools = [lookup.model_copy(update={"extras": {"cache_control": SHORT}})]
    budget = ContextBudget(model=f"anthropic:{CLAUDE}", prompt_cache="1h")
    request = budget.fit(chat(marked("A."), "B.", "C."), tools=tools).messages
    with Wire(CLAUDE) as wire:
        wire.client().bind_tools(tools).invoke(request)
    assert lifetimes(wire) == ["5m"] * 4
