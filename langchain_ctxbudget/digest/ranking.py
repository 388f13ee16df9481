"""Chooses notes by what each adds, per token, to those chosen before it."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping, Set
from functools import cache

from langchain_ctxbudget.digest import weights
from langchain_ctxbudget.digest.notes import (
    LINE,
    NAME,
    ROW,
    SPEECH,
    STEP,
    USER,
    Candidate,
    estimate,
)

_SATURATION = 0.3
_LEAST_NOTE = 6  # tokens
_DISCUSSED = 0.65  # of a line's words


def needs(mentions: Iterable[tuple[float, Mapping[str, float]]]) -> dict[str, float]:
    """How likely each value is to be used again, from each message's weight and mentions."""
    totals: dict[str, float] = {}
    for weight, mentioned in mentions:
        for value, strength in mentioned.items():
            totals[value] = totals.get(value, 0) + strength * weight
    return {value: total / (1 + _SATURATION * total) for value, total in totals.items()}


class Ranking:
    """A greedy cover: a value counts only for the first chosen note that holds it.

    Args:
        need: From `needs`.
        known: Values that the request holds anyway.
        focus: The words of the user and of the latest turns.
        newest: The number of the last folded message.
        limit: The digest's limit in tokens.
    """

    def __init__(
        self, need: dict[str, float], known: Set[str], focus: Set[str], newest: int, limit: int
    ) -> None:
        self._need, self._focus, self._newest = need, focus, newest
        self._wanted = {value: chance for value, chance in need.items() if value not in known}
        self._queue: list[tuple[float, int, float, float, float]] = []
        self._offered: list[Candidate] = []
        self._chosen: list[tuple[Candidate, float]] = []  # each with the tokens spent so far
        self._written: set[object] = set()
        self._lone: dict[str, float] = {}
        self._tokens = cache(estimate)
        self._bar = weights.bar(limit)
        self._choosy = False
        self.spent = 0.0

    @property
    def is_exhausted(self) -> bool:
        return not self._queue

    def offer(self, candidates: Iterable[Candidate], *, choosy: bool = False) -> None:
        """Let `candidates` compete for the room that is left. If `choosy`, the poor ones cannot."""
        self._queue, self._offered, self._choosy = [], [], choosy
        for candidate in candidates:
            worth, boost, cost = self._appraise(candidate)
            density = self._gain(candidate, worth, boost) / cost
            if density > self._least(candidate):
                self._queue.append((-density, -len(self._offered), worth, boost, cost))
                self._offered.append(candidate)
        heapq.heapify(self._queue)

    def best(self, room: float) -> list[Candidate]:
        """The best notes that fit in `room` estimated tokens."""
        queue = self._queue
        while queue and self.spent + _LEAST_NOTE < room:
            _, index, worth, boost, cost = heapq.heappop(queue)
            candidate = self._offered[-index]
            density = self._gain(candidate, worth, boost) / cost
            if density <= self._least(candidate):
                continue
            if queue and -density > queue[0][0]:
                heapq.heappush(queue, (-density, index, worth, boost, cost))
            else:
                self._choose(candidate, room)
        chosen = []
        for candidate, spent in self._chosen:
            if spent > room:
                break
            chosen.append(candidate)
        # A lone value gives way to a longer note that also holds it.
        held = {v for c in chosen for v in (c.values[1:] if c.note.section == NAME else c.values)}
        return [c for c in chosen if c.note.section != NAME or held.isdisjoint(c.values[:1])]

    def _appraise(self, candidate: Candidate) -> tuple[float, float, float]:
        """A note's own worth, the factor for its values, and its cost with a part of its title."""
        note, cost, values, terms, _ = candidate
        shared = self._shared(candidate)
        if note.section == NAME:
            subject = min(self._need.get(note.source, 0), 2) if terms else 0
            return 0, 1 + weights.NAME_WORDS * shared + weights.NAME_SUBJECT * subject, cost
        if note.section == LINE:
            return weights.LINE_WORDS * shared**4 * self._wanted.get(values[0], 0), 1, cost
        age = self._newest - note.number
        if note.section == USER:
            fade = weights.fade(age, lasts=True)
            return note.worth * weights.USER_TOKEN * cost * fade, 1, cost
        worth = note.worth * weights.fade(age, lasts=note.worth >= weights.CHANGE)
        if note.head == SPEECH and age == 0:
            worth *= weights.LAST_REPLY
        subject = self._need.get(note.source.rpartition("=")[2].strip("#)"), 0) if terms else 0
        boost = 1 + weights.ROW_WORDS * shared + weights.ROW_SUBJECT * min(subject, 3)
        part = 0.25 if note.section == ROW else 0.5 if note.text else 1
        return worth, boost, cost + part * (self._tokens(note.source) + 2)

    def _least(self, candidate: Candidate) -> float:
        """The worth for each token below which a note is left out even if it fits."""
        note = candidate.note
        if note.section == USER or not self._choosy:
            return 0
        is_reply = note.head == SPEECH and note.worth > weights.THOUGHT_TOKEN * candidate.cost
        is_discussed = note.section == LINE and self._shared(candidate) > _DISCUSSED
        is_passing = not (is_reply or is_discussed or note.section == ROW)
        return self._bar if is_passing else weights.LEAST_PER_TOKEN

    def _shared(self, candidate: Candidate) -> float:
        """The part of its words that the latest turns also use."""
        terms = candidate.terms
        return len(terms & self._focus) / len(terms) if terms else 0

    def _gain(self, candidate: Candidate, worth: float, boost: float) -> float:
        wanted, values = self._wanted, candidate.values
        if candidate.note.section == LINE and values[0] not in wanted:
            return 0
        return worth + boost * sum([wanted[value] for value in values if value in wanted])

    def _choose(self, candidate: Candidate, room: float) -> None:
        note = candidate.note
        content = (note.source, note.head, note.text)
        group = (note.section, note.source, note.section in (USER, STEP, ROW) and note.number)
        titles = {group: f"m{note.number} {note.source}", note.head: note.head}
        cost = candidate.cost + sum(
            self._tokens(title) for key, title in titles.items() if key and key not in self._written
        )
        if content in self._written or self.spent + cost > room:
            return
        self._written.update([content, *titles])
        for value in candidate.values:
            self._wanted.pop(value, None)
            cost -= self._lone.pop(value, 0)
        if note.section == NAME and candidate.values:
            self._lone[candidate.values[0]] = candidate.cost
        self.spent += cost
        self._chosen.append((candidate, self.spent))
