"""Each file's present text, pieced together from its reads and the edits after them.

A change whose outcome or text is unknown ends all that was known.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from langchain_ctxbudget.digest.file_events import (
    ANY_FILE,
    BETWEEN_HUNKS,
    Event,
    Piece,
    events_in,
    quotable_lines,
)
from langchain_ctxbudget.digest.statements import QUOTABLE
from langchain_ctxbudget.digest.touches import APPEND, EDIT, READ, base_name, may_be_same
from langchain_ctxbudget.messages.entries import Entry

UNKNOWN = "\0"
"""Stands for a line of a piece that is no longer known."""

_MOST_PIECES = 100  # of one file
_ALIGNED = 3  # lines in the same places, by which two pieces are taken to overlap


def pieces_in(entries: Sequence[Entry], earlier: Sequence[Piece], horizon: int) -> list[Piece]:
    """What is known of files after `entries`, and the `earlier` pieces if all steps are read."""
    events, are_all = events_in(entries, horizon)
    files: dict[str, dict[str, list[Piece]]] = defaultdict(dict)  # by name and then by path
    for piece in earlier if are_all else ():
        files[base_name(piece.path)].setdefault(piece.path, []).append(piece)
    for event in events:
        if (path := event.touch.path) == ANY_FILE:
            files.clear()
        namesakes = files[base_name(path)]
        namesakes[path] = _after(event, namesakes.get(path, []))[-_MOST_PIECES:]
        for other in namesakes if event.touch.action != READ else ():
            if other != path and may_be_same(other, path):
                namesakes[other] = _perhaps_after(event, namesakes[other])
    return [piece for named in files.values() for pieces in named.values() for piece in pieces]


def lines_in(pieces: Iterable[Piece]) -> set[str]:
    return quotable_lines(line for piece in pieces for line in piece.text.split("\n"))


def _after(event: Event, pieces: list[Piece]) -> list[Piece]:
    touch, olds = event.touch, BETWEEN_HUNKS.split(event.touch.old)
    if not event.is_done:
        return []
    if touch.action == READ:
        for new in event.pieces:
            agreeing = (old for old in pieces if touch.how or old.text in new.text)
            pieces = [_as_far_as_it_agrees(old, new) for old in agreeing]
    if touch.action in (READ, APPEND):
        return [*pieces, *event.pieces]
    if touch.action != EDIT or not touch.old or len(olds) != len(event.pieces):
        return list(event.pieces)
    for old, new in zip(olds, event.pieces, strict=True):
        if new.text and not old.strip():  # it is not known where this went
            pieces = []
        is_new = "\n" in new.text and all(piece.text.count(old) != 1 for piece in pieces)
        if old != new.text:
            pieces = [_edited(piece, old, new) for piece in pieces] + [new] * is_new
        if old.count("\n") != new.text.count("\n"):
            pieces = [piece._replace(first=0) for piece in pieces]
    return pieces


def _as_far_as_it_agrees(old: Piece, new: Piece) -> Piece:
    """`old`, less the lines that a later read shows otherwise. Something changed them unseen."""
    if old.text in new.text or new.text in old.text:
        return old
    lines, later = old.text.split("\n"), new.text.split("\n")
    start = new.first - old.first
    if not (old.first and new.first):
        places = {line: at for at, line in enumerate(later) if len(line) >= QUOTABLE}
        offsets = Counter(at - places[line] for at, line in enumerate(lines) if line in places)
        start, count = max(offsets.items(), key=lambda found: found[1], default=(0, 0))
        if count < _ALIGNED:
            return old
    overlap = range(max(start, 0), min(start + len(later), len(lines)))
    if all(lines[at] in (UNKNOWN, later[at - start]) for at in overlap):
        return old
    kept = (UNKNOWN if at in overlap else line for at, line in enumerate(lines))
    return old._replace(text="\n".join(kept), first=0)


def _perhaps_after(event: Event, pieces: list[Piece]) -> list[Piece]:
    """What holds of `pieces` whether or not it was their file that `event` changed."""
    olds = BETWEEN_HUNKS.split(event.touch.old)
    if not (event.is_done and event.touch.action == EDIT and any(map(str.strip, olds))):
        return []
    for old in filter(str.strip, olds):
        pieces = [_unaffected(piece, old)._replace(first=0) for piece in pieces]
    return pieces


def _edited(piece: Piece, old: str, new: Piece) -> Piece:
    if piece.text.count(old) != 1:
        return _unaffected(piece, old)
    before, _, after = piece.text.partition(old)
    lines = before.rpartition("\n")[2] + new.text + after.partition("\n")[0]
    return piece._replace(
        text=before + new.text + after,
        edits=tuple(dict.fromkeys((*piece.edits, new.number))),
        edited={**piece.edited, **dict.fromkeys(quotable_lines(lines.split("\n")), new.number)},
    )


def _unaffected(piece: Piece, old: str) -> Piece:
    """`piece`, less the lines that may have changed where `old` was replaced."""
    first, last = old.strip().partition("\n")[0].strip(), old.strip().rpartition("\n")[2].strip()

    def may_overlap(line: str) -> bool:
        return line == UNKNOWN or line.strip() in old or first in line or last in line

    # An edit may reach past an end of what is known, and its tool may overlook spacing.
    suspects = [line for line in quotable_lines(old.splitlines()) if line in piece.text]
    ends = piece.text.partition("\n")[0], piece.text.rpartition("\n")[2]
    is_inside = old in piece.text
    if not (is_inside or suspects or UNKNOWN in piece.text or any(map(may_overlap, ends))):
        return piece
    runs = [(is_in, list(run)) for is_in, run in groupby(piece.text.split("\n"), may_overlap)]
    lines = []
    for at, (is_in, run) in enumerate(runs):
        text = "\n".join(run)
        is_at_an_end = at in (0, len(runs) - 1) or UNKNOWN in run
        is_hit = is_at_an_end or old.strip() in text or any(line in text for line in suspects)
        lines += [UNKNOWN] * len(run) if is_in and is_hit else run
    return piece._replace(text="\n".join(lines))
