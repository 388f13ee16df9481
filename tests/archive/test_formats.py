"""A thread stored in format 1, state and archive, keeps opening. Never rewrite its file."""

import base64
import json
import zlib
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from langchain_ctxbudget import read_transcript
from langchain_ctxbudget.core.state import State
from tests.support.shop import say, shop, texts, thread, track_orders, turns_of

STORED = json.loads((Path(__file__).parent / "fixtures" / "thread_v1.json").read_text())


def checkpoint():
    encoding, data = STORED["checkpoint"]
    return InMemorySaver().serde.loads_typed((encoding, zlib.decompress(base64.b64decode(data))))


def test_a_thread_in_format_one_opens_whole_and_goes_on():
    saver, store, reports = InMemorySaver(), InMemoryStore(), []
    for namespace, key, value in STORED["store"]:
        store.put(tuple(namespace), key, value)
    agent, model = shop(saver, store, window=700, on_fit=reports.append)
    agent.update_state(thread(), checkpoint(), as_node="model")
    assert texts(read_transcript(agent, thread()))[2:] == turns_of(range(14))

    say(agent, "Recall m5")
    assert "parcel P-A0-77" in model.requests[-1][-1]
    assert reports[0].prefix_break != "earlier messages were edited or removed"
    track_orders(agent, range(14, 30))
    assert "请用中文回答。" in model.requests[-1][0]


def test_its_state_still_holds_the_plan():
    state = State.load(checkpoint()["context_budget"])
    assert state.plan.seen == 57
    assert "请用中文回答。" in state.digest.text
