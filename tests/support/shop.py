"""A support agent whose replies depend only on its request, so that runs can be compared."""

import re
from contextlib import contextmanager

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from langchain_ctxbudget import ContextBudgetMiddleware
from langchain_ctxbudget.lab.models import ScriptedModel
from tests.support.models import assert_valid, exact_budget


@tool
def track(order: str) -> str:
    """Track an order."""
    return f"order {order}: parcel P-{order}-77 left the depot. " + "All is going well. " * 12


def Clerk():
    return ScriptedModel(respond=ClerkScript())


class ClerkScript:
    """Tracks the order that the user names, recalls what they ask for, and then answers."""

    def __init__(self):
        self.requests = []

    def __call__(self, messages):
        assert_valid(messages)
        self.requests = [*self.requests[-199:], [message.text for message in messages]]
        reply, last = AIMessage("That is all I know."), messages[-1]
        if last.type == "human" and (asked := re.search(r"(Track|Recall) (\S+)\Z", last.text)):
            name, argument = (
                ("track", "order") if asked[1] == "Track" else ("recall_history", "query")
            )
            call = {"name": name, "args": {argument: asked[2]}, "id": f"call-{asked[2]}"}
            reply = AIMessage("", tool_calls=[call])
        return reply


def shop(checkpointer, store, *, before=(), after=(), window=1500, **settings):
    """The agent and its model."""
    model = Clerk()
    budget = ContextBudgetMiddleware(exact_budget(window, **{"archive": True, **settings}))
    middleware = [*before, budget, *after]
    agent = create_agent(
        model, [track], middleware=middleware, checkpointer=checkpointer, store=store
    )
    return agent, model


@contextmanager
def postgres_shop(url, **settings):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.store.postgres import PostgresStore

    with PostgresSaver.from_conn_string(url) as saver, PostgresStore.from_conn_string(url) as store:
        saver.setup()
        store.setup()
        yield shop(saver, store, **settings)


def thread(name="t"):
    return {"configurable": {"thread_id": name}}


def say(agent, text, config=None):
    return agent.invoke({"messages": [HumanMessage(text)]}, config or thread())


def track_orders(agent, numbers, config=None, prefix="A"):
    for number in numbers:
        say(agent, f"Track {prefix}{number}", config)


def turns_of(numbers, prefix="A"):
    """The texts that `track_orders` leaves in a transcript."""
    orders = [f"{prefix}{number}" for number in numbers]
    turns = [(f"Track {o}", "", track.func(o), "That is all I know.") for o in orders]
    return [text for turn in turns for text in turn]


def texts(messages):
    return [message.text for message in messages]
