"""Memory through each entry point."""

from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.postgres import PostgresStore

from langchain_ctxbudget import (
    BudgetedChatMessageHistory,
    BudgetState,
    ContextBudget,
    ContextBudgetMiddleware,
    ContextBudgetNode,
    Memory,
    fitted_messages,
)
from tests.memory.doubles import Scripted, calling, noticing


def through_middleware(budget, model):
    middleware = [ContextBudgetMiddleware(budget)]
    return create_agent(model, middleware=middleware, checkpointer=InMemorySaver())


def through_node(budget, model):
    def answer(state: BudgetState):
        return {"messages": [model.invoke(fitted_messages(state))]}

    steps = [("budget", ContextBudgetNode(budget)), ("model", answer)]
    graph = StateGraph(BudgetState).add_sequence(steps).add_edge(START, "budget")
    return graph.compile(InMemorySaver())


every_graph = pytest.mark.parametrize("build", [through_middleware, through_node])


@pytest.fixture
def model():
    return Scripted(script=lambda _: AIMessage("Noted."))


def learner():
    return Memory(":memory:", extractor=noticing("vegetarian"))


def run_as(user, thread):
    return {"configurable": {"thread_id": thread, "user_id": user}}


def shown(messages):
    return "\n".join(message.text for message in messages)


@every_graph
async def test_a_fact_crosses_threads_but_not_users_and_can_be_forgotten(build, model):
    graph = build(ContextBudget(window=4_000, memory=(memory := learner())), model)

    async def say(user, thread, text):
        state = await graph.ainvoke({"messages": [HumanMessage(text)]}, run_as(user, thread))
        assert "<memory>" not in shown(state["messages"])
        return shown(model.requests[-1])

    await say("ada", "1", "Remember that I'm vegetarian")
    assert "vegetarian" in await say("ada", "2", "Suggest a dinner")
    assert "vegetarian" not in await say("bob", "3", "Suggest a dinner")
    await say(None, "4", "Remember that I'm vegetarian too")
    assert "vegetarian" not in await say(None, "5", "Suggest a dinner")

    assert await memory.aforget("ada") == 1
    assert "vegetarian" not in await say("ada", "2", "And a dessert")


@every_graph
def test_a_long_thread_always_shows_a_standing_fact_once_and_keeps_its_prefix(build, model):
    memory = Memory(":memory:")
    memory.remember("ada", "Is vegetarian", kind="preference")
    graph = build(budget := ContextBudget(window=2_000, memory=memory), model)
    for n in range(40):
        graph.invoke({"messages": [f"Step {n}: {'then more ' * 30}"]}, run_as("ada", "1"))

    assert all(budget.count(request) <= 2_000 for request in model.requests)
    assert {shown(request).count("vegetarian") for request in model.requests} == {1}
    breaks = [(a, b) for a, b in pairwise(model.requests) if not shown(b).startswith(shown(a))]
    assert breaks
    assert all(len(after) < len(before) for before, after in breaks)  # only folds


@every_graph
def test_the_extractor_stays_out_of_the_stream(build, model):
    graph = build(ContextBudget(window=4_000, memory=(memory := learner())), model)
    turn = {"messages": ["Remember that I'm vegetarian"]}
    stream = graph.stream(turn, run_as("ada", "1"), stream_mode="messages")
    assert [message.text for message, _ in stream] == ["Noted."]
    assert memory.list("ada")


def test_an_agent_remembers_and_forgets_with_tools(model):
    memory = Memory(":memory:", tools=True)
    agent = through_middleware(ContextBudget(window=4_000, memory=memory), model)
    calls = [calling("remember", quote="I'm vegetarian"), calling("forget", text="vegetarian")]
    replies = iter([calls[0], AIMessage("Noted."), calls[1], AIMessage("Gone.")])
    model.respond.script = lambda _: next(replies)

    agent.invoke({"messages": ["I'm vegetarian"]}, run_as("ada", "1"))
    agent.invoke({"messages": ["Forget my diet"]}, run_as("ada", "2"))
    assert ["<memory>" in shown(request) for request in model.requests[2:]] == [True, False]
    assert memory.list("ada") == []


def test_the_history_class_learns_and_shows_facts():
    budget = ContextBudget(window=4_000, memory=learner())

    def view(user, text):
        history = BudgetedChatMessageHistory(budget, user=user)
        history.add_messages([HumanMessage(text), AIMessage("Noted.")])
        assert "<memory>" not in shown(history.history.messages)
        return shown(history.messages)

    view("ada", "Remember that I'm vegetarian")
    assert "vegetarian" in view("ada", "Hello")
    assert "vegetarian" not in view("bob", "Hello")


def test_the_turn_goes_on_when_postgres_is_gone(postgres_url):
    with PostgresStore.from_conn_string(postgres_url) as store:
        store.setup()
        budget = ContextBudget(window=4_000, memory=Memory(store))
    fitted = budget.fit([HumanMessage("Hello")], user="ada")
    assert shown(fitted.messages) == "Hello"
    assert "the memory store failed (OperationalError)" in str(fitted.report)
