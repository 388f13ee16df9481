"""Ranks the parts of a result by what the call and the request mention."""

from __future__ import annotations

import re
from itertools import islice

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.text.search import Corpus, bm25
from langchain_ctxbudget.text.words import HAN, terms

_MAX_TERMS = 120
_MAX_SCANNED = 200_000_000  # characters times terms
_MAX_HITS = 500  # a term with more tells no part from the others
_FOCUS_HEAD, _FOCUS_TAIL = 6_000, 2_000  # the characters read of a long focus
_EARLY = 300  # a first term counts double, and one this many characters in, half as much again
_NAME_WEIGHT, _NAME_PART_WEIGHT = 3, 1.5  # against 1 for a word
_MIN_WORD, _MIN_NAME_PART = 3, 4  # characters

_WORD = rf"[^\W{HAN}](?:[^\W{HAN}]|[./@-](?=[A-Za-z0-9_])){{1,80}}+|[{HAN}]{{2,}}+"
_NAME = r"[0-9_./@]|[a-z][A-Z]"  # an id, a path or a name in code
_JSON_SYNTAX = r'"\w{1,40}": ?|\\[nt]'  # the arguments' keys say nothing, and escapes join words

_WEIGHTS: CacheKeys[dict[str, float]] = CacheKeys()
_TERM_BYTES = 120  # in that cache


def relevance(parts: list[str], focus: str, *, rarity: float = 0.5) -> dict[int, float]:
    """The score of each part that shares a term with `focus`, best first.

    A term counts for more if few parts have it, and for nothing if over `rarity` of them do.
    """
    if not focus or not parts:
        return {}
    corpus, matches = Corpus(parts), []
    most = min(_MAX_TERMS, _MAX_SCANNED // (sum(map(len, parts)) + 1))
    for term, weight in islice(_weighted_terms(focus).items(), most):
        match = corpus.match(term, _MAX_HITS)
        if match.is_complete and len(match.strength) <= max(1, rarity * len(parts)):
            matches.append(match._replace(rarity=weight * match.rarity))
    return dict(sorted(bm25(matches).items(), key=lambda item: (-item[1], item[0])))


def _weighted_terms(focus: str) -> dict[str, float]:
    """Terms in order, weighted: ids and code names above words, early ones above late ones."""
    if len(focus) > _FOCUS_HEAD + _FOCUS_TAIL:
        focus = f"{focus[:_FOCUS_HEAD]} {focus[-_FOCUS_TAIL:]}"
    if (known := _WEIGHTS.get(focus)) is not None:  # each part of nested data is ranked apart
        return known
    weights: dict[str, float] = {}
    for match in re.finditer(_WORD, re.sub(_JSON_SYNTAX, " ", focus)):
        if len(weights) >= _MAX_TERMS:
            break
        for term, weight in _terms_of(match[0]).items():
            weights.setdefault(term, weight * (1 + _EARLY / (_EARLY + match.start())))
    return _WEIGHTS.put(focus, weights, 2 * len(focus) + _TERM_BYTES * len(weights))


def _terms_of(word: str) -> dict[str, float]:
    """A name is sought whole, and by its parts."""
    if not re.search(_NAME, word):
        return {term: 1 for term in terms(word) if len(word) >= _MIN_WORD or not word.isascii()}
    parts = " ".join(part for part in re.split("[./]", word) if len(part) >= _MIN_NAME_PART)
    whole = terms(word) if word.isalpha() else [word.lower()]
    return dict.fromkeys(terms(parts), _NAME_PART_WEIGHT) | dict.fromkeys(whole, _NAME_WEIGHT)
