import json
import threading
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.store.memory import InMemoryStore
from xxhash import xxh3_64_intdigest

from langchain_ctxbudget.memory import Memory
from langchain_ctxbudget.memory.consult import consult
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.notes import Notes
from langchain_ctxbudget.plan.walk import Plan
from langchain_ctxbudget.state.saver import StateSaver
from langchain_ctxbudget.state.state import State
from tests.memory.doubles import Scripted, claiming, noticing
from tests.support.models import exact_budget

with_and_without_state = pytest.mark.parametrize("stateful", [True, False])


class Chat:
    """A thread, as `fit` would drive it."""

    def __init__(self, memory, *, stateful=True, user="ada", limit=600):
        self.memory, self.stateful, self.user, self.limit = memory, stateful, user, limit
        self.entries, self.saved, self.start = [], None, 1

    def add(self, who, message):
        key = xxh3_64_intdigest(message.text.encode())
        self.entries.append(Entry(len(self.entries) + 1, who, message, key))

    def call(self):
        options = {"start": self.start, "limit": self.limit, "count": len}
        # With no state from the caller, the process's own copy stands in.
        history = History([entry.message for entry in self.entries])
        settings = exact_budget(memory=self.memory)
        saver = StateSaver(settings, history, Notes(), None, user=self.user)
        saved = self.saved if self.stateful else saver.load("").memory
        result = consult(self.memory, self.user, self.entries, saved, **options)
        self.saved = json.loads(json.dumps(result.saved))
        saver.save(
            State(plan=Plan(len(history), history.hash_up_to(len(history))), memory=self.saved)
        )
        self.notes = " ".join(result.notes)
        self.carried = result.carried
        return result.blocks

    def say(self, text):
        self.add("user", HumanMessage(text))
        blocks = self.call()
        self.add("assistant", AIMessage("Noted."))
        return blocks


class Unreliable(InMemoryStore):
    fault, calls = None, 0

    def batch(self, ops):
        self.calls += 1
        if self.fault:
            self.fault()
        return super().batch(ops)


def fail(*_):
    raise ConnectionError("private words")


def stocked(store=":memory:", **options):
    memory = Memory(store, **options)
    memory.remember("ada", "Is vegetarian", kind="preference")
    memory.remember("ada", "Drives a Volvo")
    return memory


@with_and_without_state
def test_blocks_are_frozen_and_facts_are_not_repeated(stateful):
    chat = Chat(stocked(), stateful=stateful)
    first = chat.say("Suggest a dinner")
    assert "vegetarian" in first[1]
    assert "Volvo" not in first[1]

    chat.memory.remember("ada", "Eats dinner early")
    assert chat.call() == first
    blocks = chat.say("Can the Volvo get a vegetarian to dinner?")
    assert blocks[1] == first[1]
    assert [word in blocks[3] for word in ("Volvo", "early", "vegetarian")] == [True, True, False]


def test_a_new_process_with_no_state_rebuilds_the_same_blocks(tmp_path):
    chat = Chat(stocked(tmp_path / "m.db"), stateful=False)
    blocks = [chat.say(text) for text in ("Hello", "Fix the Volvo", "Thanks")][-1]
    chat.memory = Memory(tmp_path / "m.db")
    assert chat.call() == blocks
    assert list(blocks) == [1, 3]


def test_a_new_thread_with_the_same_words_gets_new_facts():
    memory = stocked()
    Chat(memory, stateful=False).say("Suggest a dinner")
    memory.remember("ada", "Eats dinner early")
    assert "early" in Chat(memory, stateful=False).say("Suggest a dinner")[1]


@with_and_without_state
def test_facts_come_back_when_their_message_is_folded(stateful):
    chat = Chat(stocked(), stateful=stateful)
    chat.say("Fix the Volvo")
    assert list(chat.say("Go on")) == [1]
    chat.start = 3
    [(number, block)] = chat.call().items()
    assert number == 3
    assert "Volvo" in block
    assert "vegetarian" in block


@with_and_without_state
def test_a_request_folded_during_its_own_work_carries_its_facts_until_the_next_fold(stateful):
    chat = Chat(stocked(), stateful=stateful)
    block = chat.say("Suggest a dinner")[1]
    chat.start = 2
    assert (chat.call(), chat.carried) == ({}, block)
    assert (chat.say("Go on"), chat.carried) == ({}, block)
    chat.start = 3
    assert (chat.call(), chat.carried) == ({3: block}, "")


@with_and_without_state
def test_a_forgotten_fact_leaves_the_next_request(stateful):
    chat = Chat(stocked(), stateful=stateful)
    chat.say("Fix the Volvo")
    chat.memory.forget("ada", chat.memory.search("ada", "Volvo")[0])
    assert "Volvo" not in chat.call()[1]
    assert "1 forgotten" in chat.notes
    assert "Volvo" not in str(chat.saved)


def test_an_edited_message_gets_its_own_facts():
    chat = Chat(stocked())
    chat.say("Fix the Volvo")
    chat.entries.clear()
    assert "Volvo" not in chat.say("Suggest a dinner")[1]


def test_one_users_state_gives_another_nothing():
    chat = Chat(stocked(extractor=noticing("locker")))
    for text in ("Fix the Volvo", "Yes", "Go on", "I own locker 7"):
        chat.say(text)
    chat.user = "bob"
    assert chat.say("Remember the Volvo") == {}
    assert chat.memory.list("bob") == []


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 900), st.booleans()), max_size=8))
def test_blocks_keep_to_the_limit_and_to_the_request(turns):
    chat = Chat(Memory(InMemoryStore()))
    for n in range(10):
        chat.memory.remember("ada", f"item{n} {'long ' * n}", importance=n + 1)
    for topic, chat.limit, fold in turns:
        chat.start = len(chat.entries) + 1 if fold else chat.start
        blocks = chat.say(f"item{topic}")
        lines = [line for block in blocks.values() for line in block.splitlines()[2:-1]]
        assert sum(map(len, blocks.values())) <= chat.limit
        assert all(number >= chat.start for number in blocks)
        assert len(lines) == len(set(lines))


def test_a_store_that_is_down_gives_a_note_and_keeps_the_prefix():
    chat = Chat(stocked(store := Unreliable()))
    first = chat.say("Hello")
    store.fault = fail
    assert chat.say("Fix the Volvo") == first
    assert "ConnectionError" in chat.notes
    assert "private" not in chat.notes
    store.fault = None
    assert "Volvo" in chat.say("Well, that Volvo?")[5]


def test_a_store_that_hangs_is_waited_for_once():
    chat = Chat(stocked(store := Unreliable(), timeout=0.2))
    released = threading.Event()
    store.fault, store.calls = released.wait, 0
    assert [chat.say("Hello") for _ in range(5)] == [{}] * 5
    assert store.calls == 1
    assert "memory store failed" in chat.notes
    released.set()


@with_and_without_state
@pytest.mark.parametrize("said", ["Remember that I'm vegetarian", "I'm vegetarian", "请记住我吃素"])
def test_a_thread_of_one_turn_is_learned_from(stateful, said):
    memory = Memory(":memory:", extractor=noticing("."))
    assert Chat(memory, stateful=stateful).say(said) == {}  # it is in view already
    assert said in Chat(memory).say("Suggest a dinner")[1]


@with_and_without_state
def test_extraction_runs_in_batches_and_reads_each_message_once(stateful):
    chat = Chat(Memory(":memory:", extractor=(extractor := noticing("Locker"))), stateful=stateful)
    for n in range(18):
        chat.say(f"Locker {n} is taken")
        chat.call()
    assert len(extractor.requests) == 3
    assert str(extractor.requests).count('user: "Locker') == len(chat.memory.list("ada")) == 18


def test_messages_are_read_when_they_are_folded():
    chat = Chat(Memory(":memory:", extractor=noticing("Locker")))
    chat.say("Locker 7 is taken")
    chat.start = 3
    assert "Locker 7" in chat.say("Which locker was it")[3]


def test_a_forgotten_fact_is_not_learned_again_by_a_process_with_no_state(tmp_path):
    chat = Chat(Memory(tmp_path / "m.db", extractor=noticing("vegetarian")), stateful=False)
    chat.say("Remember that I'm vegetarian")
    assert chat.memory.forget("ada") == 1
    for n in range(7):
        chat.memory = Memory(tmp_path / "m.db", extractor=noticing("vegetarian"))
        chat.say(f"Step {n}")
    assert chat.memory.list("ada") == []


def test_a_failed_batch_is_reported_and_joins_the_next():
    chat = Chat(Memory(":memory:", extractor=(extractor := Scripted(script=fail))))
    chat.say("Remember locker 7")
    assert "the extractor failed (ConnectionError)" in chat.notes
    chat.say("Go on")
    assert len(extractor.requests) == 1

    extractor.respond.script = noticing("locker").script
    chat.say("Remember locker 8")
    assert len(chat.memory.list("ada")) == 2


def test_an_empty_answer_is_reported():
    chat = Chat(Memory(":memory:", extractor=claiming()))
    chat.say("Remember locker 7")
    assert chat.notes == "Memory: the extractor found no facts in m1 to m1."


def test_the_first_state_format_is_still_read():
    chat = Chat(stocked())
    chat.add("user", HumanMessage("Hello"))
    chat.saved = json.loads((Path(__file__).parent / "fixtures/thread_v1.json").read_text())
    assert chat.call()[1].splitlines()[2:-1] == ["- note: Drives a Volvo"]
