"""Chooses the paragraphs of files that the agent is most likely to edit or copy next."""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from operator import mul
from typing import NamedTuple

from langchain_ctxbudget.digest.file_events import Piece, events_in, quotable_lines
from langchain_ctxbudget.digest.pieces import UNKNOWN, lines_in, pieces_in
from langchain_ctxbudget.digest.scoring import weights
from langchain_ctxbudget.digest.statements import estimate
from langchain_ctxbudget.digest.touches import DELETE, WRITE, base_name
from langchain_ctxbudget.messages.entries import Entry

MODEL = "text"
MEASURES = (
    *("bias", "age", "edited", "edits", "read again", "test", "among"),
    *("used", "found", "spoken of"),
)
"""The column and the rows of `weights.csv` by which a line's chance of use is judged."""

_SHORTEST, _MOST_LINES = 200, 40  # characters before a blank line ends a paragraph; and its lines
_AGE_UNIT = 10  # messages
_MOST = 0.55  # of a digest's room
_ALL_AT = 30_000  # tokens; the share grows with the room, as if to reach all of it there
_LEAST = 100  # tokens
_HORIZON, _LEAST_HORIZON = 80, 200_000  # characters that are read: for each token, and at least
_LINE_COST, _GAP_COST = 0.7, 6  # tokens: of a line's break and indent, and of a mark or a label
_LATELY, _JUST_NOW = 40, 10  # messages that show what the agent is at: its own, and tools' results
_READ_OF_TEXT, _READ_OF_CALL = 4_000, 1_500  # characters
_OWN_NAME = 3  # the strength of a name that only one paragraph has
_NAME = re.compile(r"\b(?=[a-z\d]*+[A-Z_])[A-Za-z_]\w{3,}+", re.ASCII)  # no plain word
# An agent writes a new test by copying an old one.
_TEST = re.compile(r"(?:^|[\\/_.-])(?:test|spec)s?(?:[\\/_.-]|$)|Tests?\.")


class Paragraph(NamedTuple):
    """The lines from `start` up to `end` of the `piece` at that index."""

    piece: int
    start: int
    end: int
    quotable: set[str]
    cost: float
    measures: tuple[float, ...]


def tokens_for_files(room: float) -> int:
    """Their part of a digest's `room`. A small digest needs nearly all of it for the story."""
    return int(room * min(room / _ALL_AT, _MOST))


def files_in_hand(
    folded: Sequence[Entry],
    recent: Sequence[Entry],
    earlier: Sequence[Piece],
    tokens: int,
    focus: str = "",
) -> list[Piece]:
    """The best runs of lines as of the end of `folded`, within about `tokens`.

    Args:
        recent: The messages still in the request. What they show is not repeated.
        earlier: What messages before `folded` showed.
        focus: A file that it names comes first.
    """
    if tokens < _LEAST:
        return []
    pieces, paragraphs, shown = survey_files(folded, recent, earlier, tokens)
    slopes = [weights()[MODEL].get(measure, 0) for measure in MEASURES]
    chances = [
        math.exp(sum(map(mul, slopes, p.measures))) + (base_name(pieces[p.piece].path) in focus)
        for p in paragraphs
    ]
    chosen = sorted(_best(paragraphs, chances, tokens, shown))
    by_piece = groupby(chosen, key=lambda paragraph: paragraph.piece)
    return [run for index, own in by_piece for run in _runs(pieces[index], list(own))]


def survey_files(
    folded: Sequence[Entry], recent: Sequence[Entry], earlier: Sequence[Piece], tokens: int
) -> tuple[list[Piece], list[Paragraph], set[str]]:
    """The pieces to choose from, their paragraphs, and the lines that `recent` shows anyway."""
    horizon = max(_HORIZON * tokens, _LEAST_HORIZON)
    later, _ = events_in(recent, horizon)
    replaced = {event.touch.path for event in later if event.touch.action in (WRITE, DELETE)}
    pieces = [p for p in pieces_in(folded, earlier, horizon) if p.path not in replaced]
    newest = max((entry.number for entry in (*folded[-1:], *recent[-1:])), default=0)
    shown = lines_in(piece for event in later for piece in event.pieces)
    paragraphs = list(_paragraphs(pieces, newest))
    return pieces, _with_relevance(paragraphs, pieces, [*folded, *recent]), shown


def _paragraphs(pieces: list[Piece], newest: int) -> Iterator[Paragraph]:
    """Those that have a line worth quoting."""
    split = [piece.text.split("\n") for piece in pieces]
    seen = Counter(line for lines in split for line in quotable_lines(lines))
    changes: dict[str, set[int]] = defaultdict(set)
    for piece in pieces:
        changes[piece.path].update(piece.edits)
    for index, (piece, lines) in enumerate(zip(pieces, split, strict=True)):
        is_test = bool(_TEST.search(piece.path))
        for start, end in _spans(lines):
            if quotable := quotable_lines(lines[start:end]):
                edits = [piece.edited[line] for line in quotable & piece.edited.keys()]
                measures = (
                    1,
                    math.log1p(max(newest - max([piece.number, *edits]), 0) / _AGE_UNIT),
                    len(edits) / len(quotable),
                    math.log1p(len(changes[piece.path])),
                    math.log(sum(map(seen.__getitem__, quotable)) / len(quotable)),
                    is_test,
                    math.log(len(lines)),
                )
                cost = estimate("\n".join(lines[start:end])) + _LINE_COST * (end - start)
                yield Paragraph(index, start, end, quotable, cost + _GAP_COST, measures)


def _with_relevance(
    paragraphs: list[Paragraph], pieces: list[Piece], entries: Sequence[Entry]
) -> list[Paragraph]:
    """With three more measures of each.

    They are its names that the request or a late call has, those that a late result has, and
    whether the agent has spoken of its file.
    """
    request = next((e.text[:_READ_OF_TEXT] for e in reversed(entries) if e.who == "user"), "")
    calls = [str(call["args"])[:_READ_OF_CALL] for e in entries[-_LATELY:] for call in e.calls]
    results = [e.text[:_READ_OF_TEXT] for e in entries[-_JUST_NOW:] if e.who == "tool"]
    replies = " ".join(e.text[:_READ_OF_TEXT] for e in entries[-_LATELY:] if e.who == "assistant")
    is_spoken_of = [base_name(piece.path) in replies for piece in pieces]
    topics = [set(_NAME.findall(" ".join(texts))) for texts in ([request, *calls], results)]
    wanted = set[str]().union(*topics)
    names = [wanted.intersection(_NAME.findall(" ".join(p.quotable))) for p in paragraphs]
    holders = Counter(chain.from_iterable(names))

    def match(shared: set[str]) -> float:
        return math.log1p(math.fsum(_OWN_NAME / holders[name] for name in shared))

    return [
        p._replace(
            measures=(*p.measures, *(match(own & topic) for topic in topics), is_spoken_of[p.piece])
        )
        for p, own in zip(paragraphs, names, strict=True)
    ]


def _best(
    paragraphs: list[Paragraph], chances: list[float], room: float, shown: set[str]
) -> Iterator[Paragraph]:
    """Again and again, the one whose new lines are worth most for each token."""
    covered = set(shown)

    def rank(index: int) -> tuple[float, int]:
        paragraph = paragraphs[index]
        return -chances[index] * len(paragraph.quotable - covered) / paragraph.cost, index

    queue = sorted(map(rank, range(len(paragraphs))))
    while queue and (best := heapq.heappop(queue))[0]:
        if (now := rank(best[1])) != best:
            heapq.heappush(queue, now)
        elif (paragraph := paragraphs[best[1]]).cost <= room:
            covered |= paragraph.quotable
            room -= paragraph.cost
            yield paragraph


def _spans(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    start, characters = 0, 0
    for index, line in enumerate([*lines, UNKNOWN]):
        is_break = line == UNKNOWN or (not line.strip() and not 0 < characters < _SHORTEST)
        if is_break or index - start >= _MOST_LINES:
            yield start, index
            start, characters = index + is_break, 0
        characters += len(line.strip()) * (not is_break)


def _runs(piece: Piece, paragraphs: Sequence[Paragraph]) -> Iterator[Piece]:
    """Paragraphs are joined where only blank lines part them."""
    lines = piece.text.split("\n")
    spans: list[list[int]] = []
    for paragraph in paragraphs:
        if spans and not "".join(lines[spans[-1][1] : paragraph.start]).strip():
            spans[-1][1] = paragraph.end
        else:
            spans.append([paragraph.start, paragraph.end])
    for start, end in spans:
        own = quotable_lines(lines[start:end]) & piece.edited.keys()
        yield piece._replace(
            text="\n".join(lines[start:end]),
            first=piece.first + start if piece.first else 0,
            edited={line: piece.edited[line] for line in sorted(own)},
        )
