"""Orders notes by what each adds, per token, to those before it."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence

from langchain_ctxbudget.digest.notes import LINE, NAME, STEP, USER, Candidate, estimate
from langchain_ctxbudget.digest.reading import Reading

R = dict(half=8.0, power=1.0, sat=1.0, rel=2.0, lrel=3.0, head=0.25, uw=0.5, ufloor=0.5, wpow=1.5, focus=6)


def fading(age: int) -> float:
    """How much a mention counts `age` messages later."""
    return float((1 + age / R["half"]) ** -R["power"])


def needs(readings: Iterable[tuple[int, Reading]]) -> dict[str, float]:
    """For each value, a guess at the chance that it is used again, from readings and their ages."""
    strength: dict[str, float] = {}
    for age, reading in readings:
        fade = fading(age)
        for value, mention in reading.mentions.items():
            strength[value] = strength.get(value, 0) + mention * fade
    sat = R["sat"]
    return {value: total / (1 + sat * total) for value, total in strength.items()}


def rank(
    candidates: Sequence[Candidate],
    *,
    need: dict[str, float],
    spoken: dict[str, float],
    focus: frozenset[str],
    known: set[str],
    newest: int,
    room: float,
) -> list[Candidate]:
    """The best of `candidates`, best first, until they fill `room` estimated tokens."""
    wanted = {value: chance for value, chance in need.items() if value not in known}
    heads: dict[str, float] = {}
    get = wanted.get
    heap = []
    fixed = []
    for index, (note, cost, values, terms) in enumerate(candidates):
        if note.source not in heads:
            heads[note.source] = estimate(note.source) + 2
        boost, worth = 1.0, note.worth
        if note.section == USER:
            worth *= R["uw"] * max(R["ufloor"], fading(newest - note.number))
        elif worth:
            worth *= fading(newest - note.number) ** R["wpow"]
        if terms:
            boost += R["rel"] * len(terms & focus) / len(terms)
        if note.section == LINE:
            worth = 0
            own = get(values[0], 0)
            if not own:
                fixed.append((0.0, 0.0, 1.0))
                continue
            wanted[values[0]] = max(own, need[values[0]] * (1 + R["lrel"] * min(2, sum([spoken.get(v, 0) for v in values[1:]]))))
        if note.section == STEP:
            cost += heads[note.source] * (R["head"] if note.text else 1)
        fixed.append((worth, boost, cost))
        gain = worth + boost * sum([get(value, 0) for value in values])
        if gain:
            heap.append((-gain / cost, -index))
    heapq.heapify(heap)
    chosen: list[Candidate] = []
    opened: set[object] = set()
    said: set[tuple[str, str, str]] = set()
    while heap and room > 0:
        _, index = heapq.heappop(heap)
        candidate, (worth, boost, cost) = candidates[-index], fixed[-index]
        note = candidate.note
        if (note.source, note.head, note.text) in said:
            continue
        gain = worth + boost * sum([get(value, 0) for value in candidate.values])
        if not gain:
            continue
        if heap and -gain / cost > heap[0][0] + 1e-12:
            heapq.heappush(heap, (-gain / cost, index))
            continue
        chosen.append(candidate)
        said.add((note.source, note.head, note.text))
        room -= candidate.cost
        for value in candidate.values:
            wanted.pop(value, None)
    return chosen
