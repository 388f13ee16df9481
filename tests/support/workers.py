"""What the worker processes of the scale-out tests run."""

from itertools import count

import langgraph.checkpoint.postgres
import langgraph.store.postgres  # noqa: F401  (loaded once, before workers fork)

from langchain_ctxbudget import read_transcript
from tests.support.shop import postgres_shop, say, thread, track_orders

SMALL = 600  # a window that folds every few turns


def take_turn(url, name, text):
    """One turn on a new agent. Returns the requests that it sent."""
    with postgres_shop(url) as (agent, model):
        say(agent, text, thread(name))
        return model.requests


def resume(agent):
    """Finish the turn that a kill interrupted. Returns how many turns the thread has had."""
    if agent.get_state(thread()).tasks:
        agent.invoke(None, thread())
    return sum(message.type == "human" for message in read_transcript(agent, thread()))


def work(url, ready):
    """Take turns until killed."""
    with postgres_shop(url, window=SMALL) as (agent, _):
        turns = resume(agent)
        track_orders(agent, [turns])
        ready.set()
        track_orders(agent, count(turns + 1))
