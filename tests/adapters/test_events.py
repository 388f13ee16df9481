"""Streams tell of each fold's start and end, and of each call, through every entry point."""

import asyncio
import json
from threading import Event
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, dynamic_prompt, wrap_model_call
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.graph import START, MessagesState, StateGraph

from langchain_ctxbudget import (
    BudgetedChatMessageHistory,
    ContextBudgetMiddleware,
    ContextBudgetNode,
    Prices,
)
from langchain_ctxbudget.lab import models
from tests.summary.doubles import Scripted
from tests.support.histories import DIGEST, REFUND, prose, read_page, support
from tests.support.models import ScriptedModel, calls, count, exact_budget

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

PRICES = Prices(input=3, cache_read=0.3, cache_write=3.75)
CONFIG = {"configurable": {"thread_id": 7, "session_id": "7"}}
PROMPT = ChatPromptTemplate([("placeholder", "{history}"), ("placeholder", "{messages}")])
FOLD = ["started", "finished", "ctxbudget"]


def with_history(budget, model):
    stored = [HumanMessage(uuid4().hex), *support()[1:-1]]  # new to this process
    history = BudgetedChatMessageHistory(budget, InMemoryChatMessageHistory(messages=stored))
    return {"messages": lambda state: state["messages"][-1:]} | RunnableWithMessageHistory(
        PROMPT | model,
        lambda _: history,
        input_messages_key="messages",
        history_messages_key="history",
    )


def with_fit(budget, model):
    async def afit(state):
        return (await budget.afit(state["messages"])).messages

    return RunnableLambda(lambda state: budget.fit(state["messages"]).messages, afit) | model


CHAINS = {
    "wrap": lambda budget, model: PROMPT | budget.wrap(model),
    "node": lambda budget, model: PROMPT | ContextBudgetNode(budget) | model,
    "history": with_history,
    "fit": with_fit,
}


def agent(budget, model, *, before=(), after=()):
    middleware = [*before, ContextBudgetMiddleware(budget), *after]
    return create_agent(model, [read_page], middleware=middleware)


def graph(entry, budget, model):
    if entry == "middleware":
        return agent(budget, model)
    node = CHAINS[entry](budget, model) | (lambda reply: {"messages": [reply]})
    return StateGraph(MessagesState).add_node("model", node).add_edge(START, "model").compile()


def stream(runnable, messages, events):
    for event in runnable.stream({"messages": messages}, CONFIG, stream_mode="custom"):
        events.append(event)
    return events


def astream(runnable, messages, events):
    async def read():
        async for event in runnable.astream({"messages": messages}, CONFIG, stream_mode="custom"):
            events.append(event)

    asyncio.run(read())
    return events


def astream_events(runnable, messages, events):
    async def read():
        async for event in runnable.astream_events({"messages": messages}, CONFIG, version="v2"):
            if event["event"] == "on_custom_event":
                events.append({event["name"]: event["data"]})

    asyncio.run(read())
    return events


def kinds(events):
    return [data.get("status", name) for event in events for name, data in event.items()]


def calls_in(events):
    return [event["ctxbudget_call"] for event in events if "ctxbudget_call" in event]


ways = pytest.mark.parametrize("way", [stream, astream, astream_events])


@ways
@pytest.mark.parametrize("entry", ["middleware", *CHAINS])
def test_a_graph_streams_a_folds_start_and_end_and_then_the_call(entry, way):
    events = way(graph(entry, exact_budget(), ScriptedModel()), support(), [])
    assert kinds(events) == [*FOLD, "ctxbudget_call"]
    assert {data["thread_id"] for event in events for data in event.values()} == {"7"}
    assert "W2378156" not in json.dumps(events)


@pytest.mark.parametrize("entry", CHAINS)
def test_a_chain_has_the_same_events(entry):
    events = astream_events(CHAINS[entry](exact_budget(), ScriptedModel()), support(), [])
    assert kinds(events) == [*FOLD, "ctxbudget_call"]


@ways
def test_the_start_arrives_while_the_summary_is_being_written(way):
    has_arrived, waits = Event(), []

    class Watched(list):
        def append(self, event):
            has_arrived.set()

    summarizer = Scripted(lambda _: waits.append(has_arrived.wait(5)) or REFUND)
    way(agent(exact_budget(summarizer=summarizer), ScriptedModel()), support(), Watched())
    assert set(waits) == {True}


@ways
@pytest.mark.parametrize("entry", ["middleware", *CHAINS])
def test_a_fold_that_fails_still_ends(entry, way):
    def counter(text):
        if DIGEST in text:
            raise OSError("The tokenizer is down.")
        return count(text)

    events = []
    with pytest.raises(OSError, match="tokenizer"):
        way(graph(entry, exact_budget(counter=counter), ScriptedModel()), support(), events)
    assert kinds(events) == ["started", "failed"]


def test_a_fold_that_is_planned_twice_starts_once():
    closed = [*support(), ("system", prose(1400))]
    events = stream(graph("wrap", exact_budget(), ScriptedModel()), closed, [])
    assert kinds(events) == [*FOLD, "ctxbudget_call"]


@pytest.mark.parametrize("entry", ["middleware", "wrap", "node"])
def test_a_question_that_is_sent_with_more_than_is_stored_starts_no_fold(entry):
    runnable, history, events = graph(entry, exact_budget(6000), ScriptedModel()), support(80), []
    for n in range(4):
        stream(runnable, [*history, HumanMessage(f"Context: page {n}. Is it late?")], events)
        history += [HumanMessage("Is it late?"), AIMessage("No.")]
    assert kinds(events) == [*FOLD, *["ctxbudget_call"] * 4]


@pytest.mark.parametrize("key", ["thread_id", "session_id"])
def test_either_id_keeps_threads_with_the_same_words_apart(key):
    reports = []
    model = exact_budget(on_fit=reports.append).wrap(ScriptedModel())
    for thread in "aab":
        model.invoke(support(), {"configurable": {key: thread}})
    assert [(r.thread_id, r.new_fold) for r in reports] == [("a", True), ("a", False), ("b", True)]


def test_a_history_that_is_read_outside_its_session_folds_no_second_time():
    reports, stored = [], InMemoryChatMessageHistory(messages=support()[1:])
    history = BudgetedChatMessageHistory(exact_budget(on_fit=reports.append), stored)
    stored.messages[0] = HumanMessage(uuid4().hex)  # new to this process
    in_session = RunnableLambda(lambda _: history.messages)
    assert in_session.invoke(None, {"configurable": {"session_id": "1"}}) == history.messages
    assert [(r.thread_id, r.new_fold) for r in reports] == [("1", True), (None, False)]


def test_report_only_starts_no_fold():
    events = stream(agent(exact_budget(report_only=True), ScriptedModel()), support(), [])
    assert kinds(events) == ["ctxbudget", "ctxbudget_call"]
    assert not calls_in(events)[0]["applied"]


@ways
@pytest.mark.parametrize("entry", ["middleware", "wrap"])
def test_a_refused_request_is_no_call(entry, way):
    model = ScriptedModel(limit=700)
    events = way(graph(entry, exact_budget(), model), support(), [])
    assert kinds(events) == [*FOLD * (1 + len(model.refused)), "ctxbudget_call"]
    assert calls_in(events)[0]["tokens_after"] <= 700 < model.refused[0]


@pytest.mark.parametrize(
    ("script", "others"),
    [
        ([ConnectionError()], {"before": [ModelRetryMiddleware(initial_delay=0)]}),
        ([], {"after": [dynamic_prompt(lambda _: prose(1400))]}),
    ],
    ids=["retry", "later prompt"],
)
def test_a_call_that_is_fitted_twice_has_one_event(script, others):
    fits = []
    budget = exact_budget(on_fit=fits.append)
    events = stream(agent(budget, ScriptedModel(script=script), **others), support(), [])
    assert len(fits) == 2
    assert calls_in(events) == [fits[-1].to_dict()]


@ways
@pytest.mark.parametrize("hold", [lambda m: m, lambda m: m.with_config(tags=["held"])])
def test_a_wrapped_model_under_the_middleware_adds_no_event(hold, way):
    fits = []
    model = hold(exact_budget(4000).wrap(ScriptedModel()))
    events = way(agent(exact_budget(on_fit=fits.append), model), support(), [])
    assert calls_in(events) == [fits[-1].to_dict()]


@pytest.mark.parametrize("report_only", [False, True])
def test_that_event_counts_what_the_wrapped_model_cut_too(report_only):
    outer, inner = [], []
    model = exact_budget(700, on_fit=inner.append, prices=PRICES).wrap(ScriptedModel())
    budget = exact_budget(on_fit=outer.append, prices=PRICES, report_only=report_only)
    [call] = calls_in(stream(agent(budget, model), support(), []))
    assert call["tokens_before"] == outer[-1].tokens_before
    assert call["tokens_after"] == inner[-1].tokens_after < outer[-1].tokens_after
    assert call["cost_after"] == inner[-1].cost_after
    assert call["applied"]


def test_a_call_that_later_middleware_makes_for_itself_keeps_its_event():
    @wrap_model_call
    def ask_first(request, handler):
        request.model.invoke(request.messages)
        return handler(request)

    model = exact_budget().wrap(ScriptedModel())
    assert len(calls_in(stream(agent(exact_budget(), model, after=[ask_first]), [REFUND], []))) == 2


def test_a_retry_does_not_hide_what_a_fold_costs():
    def savings(fails):
        script = [[ConnectionError()] * fails + [calls("read_page", number=n)] for n in range(15)]
        model = ScriptedModel(script=[reply for replies in script for reply in replies])
        retry = ModelRetryMiddleware(initial_delay=0)
        events = stream(agent(exact_budget(prices=PRICES), model, before=[retry]), [REFUND], [])
        return [call["cost_saved"] for call in calls_in(events)]

    assert min(savings(fails=0)) < 0
    assert savings(fails=1) == savings(fails=0)


@pytest.mark.parametrize("report_only", [False, True])
def test_each_event_has_the_providers_figures_for_the_call_before(report_only):
    def respond(messages):
        done = len(messages) // 2
        usage = models.usage(100 + done, 1) | {"input_token_details": {"cache_read": 50 + done}}
        call = {"name": "read_page", "args": {"number": done}, "id": f"call_{done}"}
        return AIMessage("Read.", tool_calls=[call] * (done < 2), usage_metadata=usage)

    budget, model = exact_budget(report_only=report_only), models.ScriptedModel(respond=respond)
    events = calls_in(stream(agent(budget, model), [REFUND], []))
    figures = [(call["last_input_tokens"], call["last_cached_tokens"]) for call in events]
    assert figures == [(0, 0), (100, 50), (101, 51)]
