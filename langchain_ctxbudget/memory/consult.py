"""When facts are extracted from a thread, and then brought into its request."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

from langchain_ctxbudget.memory.blocks import Blocks
from langchain_ctxbudget.memory.evidence import ASKS_TO_FORGET, ASKS_TO_REMEMBER
from langchain_ctxbudget.memory.fact import owner_of
from langchain_ctxbudget.memory.guard import UnavailableError
from langchain_ctxbudget.memory.memory import Memory
from langchain_ctxbudget.memory.state import BEGINNING, MemoryState, name_of, number_of, restore
from langchain_ctxbudget.messages.entries import Entry

_RULE = r"(?i)from now on|keep in mind|for future reference|从现在起|以后[都请]|今后"
_ABOUT_ONESELF = r"(?i)(?<![a-z])(?:i|my|we|our|call me|always|never)(?![a-z])|我|总是|不要"
_CATCH_UP = 16  # the most user messages read at once after failures
_SCANNED = 2_000  # characters at each end of a message


class Consulted(NamedTuple):
    """What memory adds to one request.

    Attributes:
        blocks: A `<memory>` block for each user message that has one, by message number.
        saved: JSON to give back on the thread's next call.
        notes: Lines for the report. They hold no text of messages or facts.
        carried: The block of a request that was folded while the agent still
            worked on it. It goes with the digest, and stays until the next fold.
    """

    blocks: dict[int, str]
    saved: dict[str, Any]
    notes: list[str]
    carried: str = ""


def consult(
    memory: Memory,
    user: str,
    entries: Sequence[Entry],
    saved: dict[str, Any] | None,
    *,
    start: int,
    limit: int,
    count: Callable[[str], int],
) -> Consulted:
    """Learn from the thread if that is due, and choose the facts that its request shows.

    Args:
        memory: Where the facts are.
        user: The application's id for the user.
        entries: The history.
        saved: What the last call returned.
        start: The number of the first message that is still in the request.
        limit: The tokens that all blocks may take together.
        count: Counts a text's tokens.
    """
    owner = owner_of(user)
    turns = [entry for entry in entries if entry.who == "user"]
    if not turns:
        return Consulted({}, asdict(MemoryState(owner)), [])
    thread = restore(saved, owner, turns)

    notes = _learn(memory, thread, turns, entries, start) if memory.extractor else []
    blocks = Blocks(thread, turns, start, limit, count, notes)
    try:
        blocks.refresh(memory)
    except UnavailableError as error:
        notes.append(f"{error}; no facts were looked up")
    shown = blocks.finish()
    carried = "".join(shown.pop(number) for number in list(shown) if number < start)
    return Consulted(shown, asdict(thread), [f"Memory: {note}." for note in notes], carried)


def _learn(
    memory: Memory, thread: MemoryState, turns: list[Entry], entries: Sequence[Entry], start: int
) -> list[str]:
    """Have the extractor read the unread messages, if that is due. Returns lines for the report."""
    if thread.tried == name_of(turns[-1]):
        return []
    # With none to go by, assume that earlier batches were read, or forgotten facts would return.
    if (read := number_of(thread.read, turns)) is None:
        read = _last_batch_end(turns[:-1], memory.batch)
        thread.read = next((name_of(turn) for turn in turns if turn.number == read), BEGINNING)
    tried = number_of(thread.tried, turns) or read
    waiting = [turn for turn in turns if turn.number > tried]
    opening = len(turns) <= memory.batch // 2
    if not waiting or not (
        waiting[0].number < start or _is_due(waiting, memory.batch, opening=opening)
    ):
        return []
    most = max(_CATCH_UP, memory.batch)
    first = max(read + 1, turns[-most].number if len(turns) > most else 0)
    unread = [entry for entry in entries if first <= entry.number <= turns[-1].number]
    thread.tried = name_of(turns[-1])
    try:
        note = _extract(memory, thread.owner, unread, entries)
    except UnavailableError as error:
        return [f"{error}; the unread messages join the next batch"]
    thread.read = thread.tried
    return [note]


def _is_due(waiting: Sequence[Entry], batch: int, *, opening: bool) -> bool:
    """Whether to read now, given the user messages since the last attempt.

    Any turn may be a thread's last, so in its `opening` turns talk of oneself is enough.
    A request to forget counts too: what is still unread must not be stored after it.
    """
    if len(waiting) >= batch:
        return True
    cues = [ASKS_TO_REMEMBER, ASKS_TO_FORGET, _RULE, *([_ABOUT_ONESELF] if opening else [])]
    ends = [end for entry in waiting for end in (entry.text[:_SCANNED], entry.text[-_SCANNED:])]
    return any(re.search(cue, end) for cue in cues for end in ends)


def _last_batch_end(turns: Sequence[Entry], batch: int) -> int:
    """The last message that would have been read, had `turns` come one at a time."""
    first = 0
    for index in range(len(turns)):
        if index + 1 - first >= batch or _is_due([turns[index]], batch, opening=index < batch // 2):
            first = index + 1
    return turns[first - 1].number if first else 0


def _extract(memory: Memory, owner: str, read: Sequence[Entry], history: Sequence[Entry]) -> str:
    """Store the facts in `read`, and return a line for the report."""
    store, extractor = memory.store, memory.extractor
    assert extractor
    known = memory.store_guard.run(lambda: store.known(owner, read))
    claims = memory.extractor_guard.run(lambda: extractor.claims(read, known))
    stored = [
        fact
        for claim in claims
        for fact in memory.store_guard.run(partial(store.accept, owner, [claim], read, history))
    ]
    span = f"{read[0].handle} to {read[-1].handle}"
    if not claims:
        return f"the extractor found no facts in {span}"
    note = f"stored {len({fact.id for fact in stored})} fact(s) from {span}"
    if dropped := len(claims) - len(stored):
        note += f"; dropped {dropped} that nobody stated or that held a secret"
    return note
