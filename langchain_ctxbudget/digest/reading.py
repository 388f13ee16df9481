"""How far back the digest reads, and how closely, so that its time stays bounded."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from itertools import chain
from typing import NamedTuple

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.digest import tools
from langchain_ctxbudget.digest.calls import CallReader
from langchain_ctxbudget.digest.cues import is_rule, is_wish
from langchain_ctxbudget.digest.outcomes import outcome_of
from langchain_ctxbudget.digest.quotes import MAX_READ, Quotes
from langchain_ctxbudget.digest.results import add_result
from langchain_ctxbudget.digest.speech import read_speech
from langchain_ctxbudget.digest.statements import CALL, Reading, Statement
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.identity import fingerprint
from langchain_ctxbudget.messages.packed import said_beside
from langchain_ctxbudget.messages.pins import is_pinned
from langchain_ctxbudget.messages.steps import Step, pair
from langchain_ctxbudget.text.values import Patterns

# Characters that are read in full, and then as many again with only a glance at each result.
_HORIZON = 20  # for each token of the limit
_MIN_HORIZON, _MAX_HORIZON = 30_000, 400_000
_PER_MESSAGE = 60  # what reading a message costs besides its characters
_FEWEST_LASTING = 10  # steps that are read past the horizons, however long they are
_GLANCED_RESULTS = 8  # of one step
_BYTES_A_STATEMENT = 1_750

# Past the horizons, steps are read in this order until one more horizon is spent.
_STANDS, _DONE, _WISHED, _SAID, _PASSING = range(5)

_READINGS: CacheKeys[tuple[list[Reading], int]] = CacheKeys()
_GLANCES: CacheKeys[_Glance] = CacheKeys()


class _Glance(NamedTuple):
    """How likely an old step is to matter, and a hash that it shares with others of its kind."""

    rank: int
    kind: int


def read_history(
    entries: Sequence[Entry], limit: int, patterns: Patterns, wanted: Set[str] = frozenset()
) -> list[Reading]:
    """The newest of `entries` in full, older ones briefly, and of the oldest what lasts.

    Of those, the steps that speak of the `wanted` terms get a horizon of their own.
    """
    horizon = min(max(_HORIZON * limit, _MIN_HORIZON), _MAX_HORIZON)
    steps, read, found = steps_backwards(entries), 0, {}
    for step in steps:
        found[step.lead.number], characters = _read(step, patterns, brief=read >= horizon)
        if (read := read + characters) >= 2 * horizon:
            break
    oldest = list(steps)
    for ranked in (_lasting_first(oldest), _speaking_of(wanted, oldest)):
        left = horizon
        for step in ranked:
            found[step.lead.number], characters = _read(step, patterns, brief=True)
            if (left := left - min(characters, horizon // _FEWEST_LASTING)) < 0:
                break
    return [reading for number in sorted(found) for reading in found[number]]


def steps_backwards(entries: Sequence[Entry]) -> Iterator[Step]:
    end = len(entries)
    for start in reversed(range(end)):
        if entries[start].who != "tool" or not start:
            yield Step(entries[start:end], None)
            end = start


def _speaking_of(wanted: Set[str], steps: Sequence[Step]) -> list[Step]:
    """Those with the rarest of the terms come first."""
    texts = ["\n".join(e.full_text[:MAX_READ] for e in s.entries).lower() for s in steps if wanted]
    holders = [[at for at, text in enumerate(texts) if term in text] for term in sorted(wanted)]
    holders.sort(key=len)
    return [steps[at] for at in dict.fromkeys(chain.from_iterable(holders))]


def _lasting_first(newest_first: Sequence[Step]) -> list[Step]:
    """Of the user's words the earliest come first. Of calls of one kind, only the latest counts."""
    said = []
    done: dict[int, tuple[tuple[bool, int, int], Step]] = {}
    for step in newest_first:
        name = (step.lead.key, step.entries[-1].key)
        rank, kind = _GLANCES.get(name) or _GLANCES.put(name, _glance(step))
        if step.lead.who == "user":
            said.append((rank, kind, step))
        elif step.lead.calls:
            done.setdefault(kind, ((False, rank, -step.lead.number), step))
    ranked, seen = [row for row in done.values() if row[0][1] != _PASSING], set()
    for rank, kind, step in reversed(said):
        ranked.append(((kind in seen, rank, step.lead.number), step))
        seen.add(kind)
    return [step for _, step in sorted(ranked, key=lambda row: row[0])]


def _glance(step: Step) -> _Glance:
    lead, *results = step.entries
    if lead.who == "user":
        text = lead.text[:MAX_READ]
        rank = _STANDS if is_pinned(lead) or is_rule(text) else _WISHED if is_wish(text) else _SAID
        return _Glance(rank, fingerprint(re.sub(r"\d++", "", text)))
    calls = lead.calls
    if any(tools.plan_in(call) is not None for call in calls):
        return _Glance(_STANDS, 0)
    kind = fingerprint(str([(call["name"], call["args"]) for call in calls]))
    if any(
        tools.is_standing(call, result.text)
        for call in calls
        for result in results[:_GLANCED_RESULTS]
    ):
        return _Glance(_STANDS, kind)
    is_done = any(tools.writes(c) or tools.delegates(c) for c in calls)
    return _Glance(_DONE if is_done or any(r.has_failed for r in results) else _PASSING, kind)


def _read(step: Step, patterns: Patterns, *, brief: bool) -> tuple[list[Reading], int]:
    """The readings of `step`, and the characters in them."""
    brief = brief and len(step.entries) > 1
    name = (step.lead.number, *(entry.key for entry in step.entries), brief, *patterns)
    if (known := _READINGS.get(name)) is None:
        readings = [reading for reading in _read_step(step, patterns, brief) if reading.statements]
        texts = [statement.text for reading in readings for statement in reading.statements]
        known = readings, _PER_MESSAGE + sum(map(len, texts))
        _READINGS.put(name, known, _BYTES_A_STATEMENT * len(texts))
    return known


def _read_step(step: Step, patterns: Patterns, brief: bool) -> Iterator[Reading]:
    message, answers, strays = pair(step)
    if message is not None:
        yield Reading(read_speech(step.lead, patterns))
    for asked, result in answers:
        call = tools.as_call(asked)
        yield from CallReader(step.lead, call, result, patterns, brief=brief).read()
    for result in strays:
        root = Statement(result.number, 0, CALL, f"{result.speaker} →")
        quotes = Quotes(root.measure(patterns, ""), patterns)
        add_result(quotes, outcome_of(result), {}, brief=brief)
        yield Reading(quotes.statements)
    for said in filter(None, map(said_beside, step.entries)):
        yield Reading(read_speech(said, patterns))
