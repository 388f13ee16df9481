import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.wire import Reply

REFUND = "My refund number is RF-48213."
TURNS = [
    REFUND,
    *(f"Turn {n}. " + "We talked about the weather for a while. " * 45 for n in range(14)),
]
TURNS = [turn.strip() for turn in TURNS]
ANSWERS = [f"Answer {n}." for n in range(len(TURNS))]


def sent(request):
    return [message["content"] for message in request.body["messages"]]


def assert_folded_with_the_refund_kept(request):
    assert sum(turn in sent(request) for turn in TURNS) < len(TURNS) - 3
    assert "RF-48213" in str(sent(request))


def test_the_graph_slims_a_result_and_can_recall_the_rest(run, wire):
    replies = [
        Reply(calls=[("call_1", "track", {"order": "W77"})]),
        Reply(calls=[("call_2", "recall_history", {"query": "day 151:"})]),
        Reply("It was delivered."),
    ]
    wire.script, wire.window = replies.__getitem__, 4000

    assert run("state_graph.py", typed=["Where is W77?"]) == ["It was delivered."]
    slimmed, recalled = (sent(request)[-1] for request in wire.requests[1:])
    assert "W77 delivered" in slimmed
    assert "day 151:" not in slimmed
    assert "day 151: order W77" in recalled
    assert wire.refusals == []


@pytest.mark.filterwarnings("ignore::langchain_core._api.LangChainDeprecationWarning")
def test_the_chain_goes_on_after_a_restart_and_keeps_sessions_apart(run, wire, tmp_path):
    path = tmp_path / "chats.db"
    printed = run("persistent_chain.py", path, "ada", typed=TURNS[:-1])
    printed += run("persistent_chain.py", path, "ada", typed=TURNS[-1:])
    run("persistent_chain.py", path, "bo", typed=["你好"])

    assert printed == ANSWERS
    assert_folded_with_the_refund_kept(wire.requests[-2])
    assert sent(wire.requests[-1]) == ["Be brief.", "你好"]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM messages").fetchone() == (2 * len(TURNS) + 2,)


def test_each_routed_model_gets_its_own_budget(run, wire, monkeypatch):
    monkeypatch.setenv("OPENAI_CHEAP_MODEL", "gpt-4.1-mini")
    run("routing.py", typed=[*TURNS, "Why is it late?", "Thanks."])

    strong, cheap = wire.requests[-2:]
    assert (strong.body["model"], cheap.body["model"]) == ("gpt-4.1", "gpt-4.1-mini")
    assert sent(strong)[:-1:2] == TURNS
    assert_folded_with_the_refund_kept(cheap)


def test_workers_take_turns_and_the_transcript_is_whole(run, wire, postgres_url, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    run("postgres_worker.py", "setup")
    for start in range(0, len(TURNS), 5):
        run("postgres_worker.py", "chat", "t", typed=TURNS[start : start + 5])

    pairs = zip(TURNS, ANSWERS, strict=True)
    whole = [line for turn, answer in pairs for line in (f"human: {turn}", f"ai: {answer}")]
    assert run("postgres_worker.py", "transcript", "t") == whole
    assert_folded_with_the_refund_kept(wire.requests[-1])
    with psycopg.connect(postgres_url) as database:
        assert database.execute("SELECT count(*) FROM store").fetchone()[0] > 0
