"""Chooses which messages to read, so that a fold's time does not grow with the history."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from langchain_ctxbudget.cache import MEGABYTE, Cache
from langchain_ctxbudget.core.entries import Entry
from langchain_ctxbudget.core.history import is_pinned
from langchain_ctxbudget.digest import speech
from langchain_ctxbudget.digest.notes import ends
from langchain_ctxbudget.digest.reading import Reading
from langchain_ctxbudget.digest.values import Patterns

HORIZON = 80  # characters read for each token of the limit
MIN_HORIZON, USUAL_HORIZON, MAX_HORIZON = 40_000, 230_000, 1_500_000
OLD_WORDS = 4  # characters of older user messages read for each token of the limit
_PER_MESSAGE = 100
_THINNED = 400  # about the most characters that stay of a long message

_readings: Cache[Reading] = Cache(48 * MEGABYTE)
_weights: Cache[tuple[float, int]] = Cache(8 * MEGABYTE)


def read_history(
    entries: Sequence[Entry],
    limit: int,
    patterns: Patterns,
    whole: Collection[int] = (),
    reach: int = 0,
) -> list[Reading]:
    """The newest of `entries`, those in `whole`, and the weightiest older words of the user."""
    horizon = max(MIN_HORIZON, min(HORIZON * limit, USUAL_HORIZON), min(reach, MAX_HORIZON))
    readings: list[Reading] = []
    start = len(entries)
    while start and horizon > 0:
        start -= 1
        readings.append(_read(entries, start, patterns))
        horizon -= readings[-1].size + _PER_MESSAGE
    older = {index for index in range(start) if entries[index].number in whole}
    older.update(_weightiest(entries[:start], OLD_WORDS * limit))
    return [_read(entries, index, patterns) for index in sorted(older)] + readings[::-1]


def _read(entries: Sequence[Entry], index: int, patterns: Patterns) -> Reading:
    entry = entries[index]
    while index > 0 and entries[index].who == "tool":
        index -= 1
    is_answer = index > 0 and entry.who == "assistant" and entries[index - 1].who == "user"
    lead = entries[index - 1 if is_answer else index]
    key = (entry.key, entry.number, lead.key, lead.number, is_pinned(entry), *patterns)
    if reading := _readings.get(key):
        return reading
    reading = Reading(entry, lead, patterns)
    return _readings.put(key, reading, 700 * len(reading.candidates) + 100 * len(reading.holds))


def _weightiest(entries: Sequence[Entry], characters: int) -> list[int]:
    """The indexes of the user messages that matter most. Among equals, the earliest."""
    found: dict[int, tuple[float, int, int]] = {}
    for index, entry in enumerate(entries):
        if entry.who == "user":
            if not (weighed := _weights.get(entry.key)):
                text = ends(entry.text)
                weighed = _weights.put(entry.key, (speech.weight(text), len(text)))
            found.setdefault(entry.key, (-weighed[0], index, weighed[1]))
    chosen, unread = [], MIN_HORIZON
    for _, index, size in sorted(found.values()):
        if characters > 0 and size <= unread:
            chosen.append(index)
            characters -= min(size, _THINNED) + 20
            unread -= size + _PER_MESSAGE
    return chosen
