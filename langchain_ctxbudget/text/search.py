"""Keyword search (BM25 with no index), for recall and for the slimmers."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from langchain_ctxbudget.text.words import terms

_MAX_TERMS = 12
_MAX_HITS = 300  # places read for one term, newest first; a term with more says little
_MAX_TRIES = 3_000  # places looked at, since a term also turns up inside other words
_SATURATION, _LENGTH_PENALTY = 1.2, 0.6  # BM25's k1 and b
_RELATED = 0.5  # what "mentorship" counts for in a search for "mentor"
_MIN_RELATED = 4  # letters; a shorter stem starts too many other words
_MIN_ID = 3  # characters
POSITION_BYTES = 40  # what an int in a list takes
_WORD = re.compile(rb"[a-z0-9]{0,40}")


class Match(NamedTuple):
    """Where one term occurs.

    Attributes:
        rarity: Its weight in a score.
        strength: How strongly each text has it, by position.
        is_complete: False if it is so frequent that only the last texts were read.
    """

    rarity: float
    strength: dict[int, float]
    is_complete: bool


class Corpus:
    """Texts joined into one lower-cased string of bytes."""

    def __init__(self, texts: Iterable[str]) -> None:
        parts = [_encode(text.lower()) for text in texts]
        self._data = b"\n".join(parts)
        self._is_ascii = self._data.isascii()
        self._starts = list(accumulate((len(part) + 1 for part in parts), initial=0))

    def __len__(self) -> int:
        return len(self._starts) - 1

    @property
    def size(self) -> int:
        """The bytes that it holds."""
        return len(self._data) + POSITION_BYTES * len(self)

    def holding(self, string: str) -> set[int]:
        """The positions of the texts that hold a lower-case `string` exactly."""
        needle, found, at = _encode(string), set(), 0
        while (at := self._data.find(needle, at)) >= 0:
            index = bisect_right(self._starts, at) - 1
            if at + len(needle) < self._starts[index + 1]:
                found.add(index)
            at = self._starts[index + 1]
        return found

    def match(self, term: str, max_hits: int = _MAX_HITS) -> Match:
        """The texts that hold `term` in any inflection."""
        counts, share_read = self._count(term, max_hits)
        starts, total, strength = self._starts, len(self), {}
        holders = min(len(counts) / share_read, total)
        for index, times in counts.items():
            length = (starts[index + 1] - starts[index]) * total / starts[-1]
            damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * length)
            strength[index] = times * (1 + _SATURATION) / (times + damping)
        rarity = math.log(1 + (total - holders + 0.5) / (holders + 0.5))
        return Match(rarity, strength, is_complete=share_read == 1)

    def _count(self, term: str, max_hits: int) -> tuple[dict[int, float], float]:
        """How often each text holds `term`, and the share of the corpus that was read."""
        data, needle = self._data, _encode(prefix(term))
        if self._is_ascii and not needle.isascii():
            return {}, 1.0
        spaced, inflects = needle[:1].isalnum(), needle.isalpha()
        counts: dict[int, float] = defaultdict(float)
        worth: dict[bytes, float] = {}
        at, hits = len(data), 0
        for _ in range(_MAX_TRIES):
            if (at := data.rfind(needle, 0, at)) < 0:
                return counts, 1.0
            if spaced and data[at - 1 : at].isalnum():
                continue
            ending = _WORD.match(data, at + len(needle))[0] if spaced else b""  # type: ignore[index]
            if ending not in worth:
                same = terms((needle + ending).decode()) == [term] if inflects else not ending
                worth[ending] = (
                    1.0 if same else _RELATED * (inflects and len(needle) >= _MIN_RELATED)
                )
            if worth[ending]:
                counts[bisect_right(self._starts, at) - 1] += worth[ending]
                if (hits := hits + 1) == max_hits:
                    break
        return counts, 1 - at / len(data)


def prefix(term: str) -> str:
    """What every inflection of a stem starts with: "happi" is found as "happ"."""
    return term[:-1] if len(term) > 2 and term.isalpha() and term[-1] in "ei" else term


def best_terms(found: Iterable[str]) -> list[str]:
    """The distinct terms most likely to be rare: ids, then long words."""
    distinct = dict.fromkeys(found)
    return sorted(distinct, key=lambda t: (t.isalpha() or len(t) < _MIN_ID, -len(t)))[:_MAX_TERMS]


def bm25(matches: Iterable[Match]) -> dict[int, float]:
    """The score of each text that holds any of the terms, by position."""
    scores: dict[int, float] = defaultdict(float)
    for rarity, strength, _ in matches:
        for index, value in strength.items():
            scores[index] += rarity * value
    return scores


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
