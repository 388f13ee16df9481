"""Builds the digest: read the folded messages, rank their notes, write as many as fit."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from langchain_ctxbudget.core.entries import Entry
from langchain_ctxbudget.core.history import is_pinned
from langchain_ctxbudget.digest import layout, speech, weights
from langchain_ctxbudget.digest.carrying import as_candidates
from langchain_ctxbudget.digest.changes import Changes
from langchain_ctxbudget.digest.horizon import read_history
from langchain_ctxbudget.digest.notes import (
    LINE,
    SPEECH,
    STEP,
    USER,
    WHOLE,
    Candidate,
    Note,
)
from langchain_ctxbudget.digest.ranking import Ranking, needs
from langchain_ctxbudget.digest.reading import Reading
from langchain_ctxbudget.digest.values import Patterns

Count = Callable[[str], int]

_LATEST_TURNS = 8  # folded messages whose words still say what is relevant
_NEVER_SLIMMED = 4000  # characters of a result that is rarely cut
_MEASUREMENTS = 5


class Digest(NamedTuple):
    """What stands in a request for the folded messages.

    Attributes:
        text: The digest as the model reads it.
        kept: How many of the values that were read it holds.
        dropped: How many are neither in it nor in the recent messages.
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
    count: Count,
    recent: Sequence[Entry] = (),
    whole: Collection[int] = (),
    patterns: Patterns = (),
    summary: str = "",
    carried: Sequence[Note] = (),
    reach: int = 0,
) -> Digest:
    """Condense `folded` into at most `limit` tokens. The same arguments give the same digest.

    Args:
        folded: The messages that have left the request, oldest first.
        limit: The most tokens that the text may have.
        count: Counts tokens. It is called a few times.
        recent: The messages still in the request. They say what is relevant.
        whole: The numbers of folded messages to keep word for word.
        patterns: Patterns for the user's own ids, which rank first.
        summary: Checked text from a model, for a section of its own.
        carried: An earlier digest's notes, for messages that are not in `folded`.
        reach: Characters of `folded` to read, where one fold takes more than is usually read.
    """
    whole = frozenset(whole)
    present = {entry.number for entry in folded} if carried else set()
    carried = [note for note in carried if note.number not in present]
    newest = folded[-1].number if folded else max((note.number for note in carried), default=0)
    old = read_history(folded, limit, patterns, whole, reach)
    live = read_history(recent, limit, patterns)
    changes = Changes(old + live)

    fixed = [changes.remark(note) for note in _word_for_word(folded, recent, whole, carried)]
    frame, room = _frame(fixed, changes.in_summary(summary), whole, limit, count)
    numbers = {note.number for note in frame.notes}
    inherited = [c for n in carried if n.number not in numbers for c in as_candidates(n, patterns)]
    # Beside a message that stays whole, only the call that led to it is news.
    offered = (c for r in old for c in r.candidates if r.number not in numbers or not c.note.text)
    candidates = [*inherited, *map(changes.mark, offered)]

    need = _need(old + live, inherited, newest)
    # A long result may be slimmed, so its values cannot be counted on.
    shown = [r for r in live if r.who != "tool" or r.size < max(_NEVER_SLIMMED, limit)]
    in_frame = set[str]().union(*(r.holds for r in old if r.number in numbers))
    known = in_frame.union(*(r.holds for r in shown))
    ranking = Ranking(need, known, _focus(old + live, numbers, newest), newest, limit)
    for belongs, share in _RESERVED:
        ranking.offer(c for c in candidates if belongs(c))
        ranking.best(ranking.spent + room * share)
    ranking.offer(candidates, choosy=True)
    text, chosen = _fill(frame, ranking, room, limit, count)

    values = set[str]().union(*(r.mentions.keys() - r.lines for r in old))
    kept = values & in_frame.union(*(c.values for c in chosen))
    notes = sorted(frame.notes + [c.note for c in chosen])
    return Digest(text, len(kept), len(values - kept - known), notes)


class _Frame(NamedTuple):
    """The part of a digest that is not ranked."""

    text: str
    notes: list[Note]
    summary: str


def _word_for_word(
    folded: Sequence[Entry], recent: Sequence[Entry], whole: frozenset[int], carried: Sequence[Note]
) -> list[Note]:
    """Notes for `whole` and for carried pins. A worth of 0 means "until the user writes again"."""
    said = (e.number for part in (recent, folded) for e in reversed(part) if e.who == "user")
    asked = next(said, None)
    notes = [
        note._replace(head="") if asked and note.head == layout.CURRENT else note
        for note in carried
        if note.section == WHOLE and (note.worth or note.number in whole or not asked)
    ]
    for entry in (entry for entry in folded if entry.number in whole):
        lasts = is_pinned(entry) or (entry.who == "user" and entry.number != asked)
        head = layout.CURRENT if entry.number == asked else ""
        notes.append(Note(entry.number, WHOLE, 0, entry.who, head, entry.full_text, float(lasts)))
    return notes


def _frame(
    notes: list[Note], summary: str, whole: frozenset[int], limit: int, count: Count
) -> tuple[_Frame, int]:
    """The fullest frame that fits, and the tokens that it leaves. Old carried pins yield first."""
    while True:
        text = layout.write(notes, summary)
        if (room := limit - count(text)) >= 0:
            return _Frame(text, notes, summary), room
        if optional := [note for note in notes if note.number not in whole]:
            yielding = optional[: (len(optional) + 1) // 2]
            notes = [note for note in notes if note not in yielding]
        elif summary:
            summary = ""
        else:
            break
    if notes and count(text := layout.write_tersely(notes)) <= limit:
        return _Frame(text, notes, ""), 0
    marks = (layout.write([]), layout.write_tersely([]))
    return _Frame(next((mark for mark in marks if count(mark) <= limit), ""), [], ""), 0


def _fill(
    frame: _Frame, ranking: Ranking, room: int, limit: int, count: Count
) -> tuple[str, list[Candidate]]:
    """Choose by estimate, measure, and adjust."""
    best: tuple[str, list[Candidate]] = (frame.text, [])
    guess = room - min(30, room / 4)  # the headings
    for attempt in range(_MEASUREMENTS):
        if not (chosen := ranking.best(guess)):
            break
        text = layout.write(frame.notes + [c.note for c in chosen], frame.summary)
        used = max(count(text) - (limit - room), 1)
        if used <= room:
            best = text, chosen
            holds_all = ranking.is_exhausted and ranking.spent <= guess
            if used > 0.97 * room or holds_all or attempt >= 2:
                break
        guess = min(guess, ranking.spent) * room / used * (0.99 - 0.02 * attempt**2)
    return best


def _focus(readings: list[Reading], whole: set[int], newest: int) -> set[str]:
    """The words of the user and of the latest turns."""
    return set[str]().union(
        *(
            r.terms
            for r in readings
            if (r.who == "user" and r.number not in whole) or newest - r.number < _LATEST_TURNS
        )
    )


def _need(readings: list[Reading], inherited: list[Candidate], newest: int) -> dict[str, float]:
    mentions = [(weights.fade(newest - r.number, lasts=r.lasts), r.mentions) for r in readings]
    for note, _, values, _, _ in inherited:
        said = note.source in ("user", "assistant")
        seen = weights.LINE_READ if note.section == LINE else weights.IN_DATA
        strengths = dict.fromkeys(values, weights.IN_REPLY if said else seen)
        mentions.append((weights.fade(newest - note.number, lasts=said), strengths))
    return needs(mentions)


def _is_request(candidate: Candidate) -> bool:
    return candidate.note.section == USER and candidate.note.worth > speech.SMALL_TALK


def _is_action(candidate: Candidate) -> bool:
    note = candidate.note
    return note.section == STEP and note.head != SPEECH and note.worth >= weights.ERROR


def _is_value(candidate: Candidate) -> bool:
    note = candidate.note
    return bool(candidate.values) and note.section not in (USER, LINE) and note.head != SPEECH


# Each kind gets a share of the room, in this order. Then all compete for the rest.
_RESERVED = (
    (_is_request, weights.USER_SHARE),
    (_is_action, weights.ACTION_SHARE),
    (_is_value, weights.VALUE_SHARE),
)
