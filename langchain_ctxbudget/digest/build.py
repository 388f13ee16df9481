"""Builds the digest: read the folded messages, rank their notes, write as many as fit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import ToolCall

from langchain_ctxbudget.core.entries import Entry
from langchain_ctxbudget.digest import layout
from langchain_ctxbudget.digest.notes import LINE, NAME, USER, WHOLE, Candidate, Note, estimate
from langchain_ctxbudget.digest.ranking import R, needs, rank
from langchain_ctxbudget.digest.reading import MAX_READ, Patterns, Reading, held_by, read

HORIZON = 40  # characters of history read for each token of the limit


class Digest(NamedTuple):
    """What stands in a request for the folded messages.

    Attributes:
        text: The digest as the model reads it.
        kept: The values that it holds.
        dropped: The values that were read and are neither in it nor in the recent messages.
        notes: What it was written from.
    """

    text: str
    kept: int
    dropped: int
    notes: list[Note]


def build_digest(
    folded: Sequence[Entry],
    *,
    limit: int,
    count: Callable[[str], int],
    recent: Sequence[Entry] = (),
    whole: Collection[int] = (),
    patterns: Patterns = (),
    summary: str = "",
    carried: Sequence[Note] = (),
) -> Digest:
    """Condense `folded` into at most `limit` tokens."""
    entries = [*folded, *recent]
    last = folded[-1].number if folded else max((note.number for note in carried), default=0)
    newest = entries[-1].number if entries else last
    asked = next((entry.number for entry in reversed(entries) if entry.who == "user"), 0)
    fixed = [note._replace(head="") if asked else note for note in carried if note.section == WHOLE]
    fixed += [
        Note(e.number, WHOLE, 0, e.who, layout.CURRENT if e.number == asked else "", e.full_text, 0)
        for e in folded
        if e.number in whole
    ]
    readings = list(_within_horizon(folded, HORIZON * limit, patterns))[::-1]
    live = list(_within_horizon(recent, HORIZON * limit, patterns))
    known = {v for e, r in live for v in r.holds}
    known.update(v for e, r in readings if e.number in whole for v in r.holds)
    need = needs((max(0, last - e.number), r) for e, r in readings + live)
    spoken = needs((newest - e.number, r) for e, r in readings + live if e.who != "tool")
    focus = frozenset().union(*(r.terms for e, r in readings + live if e.who == "user" or newest - e.number < R["focus"]))
    candidates = [Candidate(n, estimate(n.text), held_by(n.text, patterns) if n.section != LINE else (n.text,)) for n in carried if n.section != WHOLE]
    for c in candidates:
        for v in c.values:
            need.setdefault(v, 0.02)
    candidates += [c for e, r in readings if e.number not in whole for c in r.candidates]
    room = limit - count(layout.write(fixed, summary))
    ranked = rank(candidates, need=need, spoken=spoken, focus=focus, known=known, newest=last, room=room * 1.5)
    text, chosen = _fill(fixed, ranked, summary, limit, room, count)
    held = {v for c in chosen for v in c.values} & need.keys()
    return Digest(text, len(held), len(need.keys() - held - known), sorted(fixed + [c.note for c in chosen]))


def _within_horizon(
    entries: Sequence[Entry], horizon: int, patterns: Patterns
) -> Iterator[tuple[Entry, Reading]]:
    for index in range(len(entries) - 1, -1, -1):
        entry = entries[index]
        if horizon > 0 or entry.who == "user":
            horizon -= min(len(entry.text), MAX_READ) + 100
            yield entry, read(entry, _call_of(entries, index), patterns)


def _call_of(entries: Sequence[Entry], index: int) -> ToolCall | None:
    wanted = getattr(entries[index].message, "tool_call_id", None)
    while index > 0 and entries[index].who == "tool":
        index -= 1
    return next((call for call in entries[index].calls if wanted and call["id"] == wanted), None)


def _fill(
    fixed: list[Note], ranked: list[Candidate], summary: str, limit: int, room: int,
    count: Callable[[str], int],
) -> tuple[str, list[Candidate]]:
    best: tuple[str, list[Candidate]] = (layout.write(fixed, summary), [])
    if room < 0:
        bare = f"{layout.OPEN}\n{layout.INTRO}\n{layout.CLOSE}"
        return bare, []
    base, scale = estimate(best[0]), 1.0
    for attempt in range(4):
        low, high = 0, len(ranked)
        while low < high:
            middle = (low + high + 1) // 2
            text = layout.write(fixed + [c.note for c in _distinct(ranked[:middle])], summary)
            if (estimate(text) - base) * scale <= room * (0.99 - 0.02 * attempt**2):
                low = middle
            else:
                high = middle - 1
        chosen = _distinct(ranked[:low])
        text = layout.write(fixed + [c.note for c in chosen], summary)
        used = count(text) - (limit - room)
        if used <= room:
            best = text, chosen
            if used > 0.95 * room or low == len(ranked) or attempt:
                break
        scale = max(used, 1) / max(estimate(text) - base, 1)
    return best


def _distinct(chosen: list[Candidate]) -> list[Candidate]:
    """Without the lone values that a longer note also holds."""
    held = {v for c in chosen for v in (c.values[1:] if c.note.section == NAME else c.values)}
    return [c for c in chosen if c.note.section != NAME or not c.values or c.values[0] not in held]
