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
_NAME_WEIGHT = 3  # against 1 for a word
_MIN_NAME_PART = 4  # characters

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
    """The first terms of `focus`, with ids and code names weighted above words."""
    if len(focus) > _FOCUS_HEAD + _FOCUS_TAIL:
        focus = f"{focus[:_FOCUS_HEAD]} {focus[-_FOCUS_TAIL:]}"
    if (known := _WEIGHTS.get(focus)) is not None:  # each part of nested data is ranked apart
        return known
    weights: dict[str, float] = {}
    for word in dict.fromkeys(re.findall(_WORD, re.sub(_JSON_SYNTAX, " ", focus))):
        if len(weights) >= _MAX_TERMS:
            break
        weights |= {term: weight for term, weight in _terms_of(word).items() if term not in weights}
    return _WEIGHTS.put(focus, weights, 2 * len(focus) + _TERM_BYTES * len(weights))


def _terms_of(word: str) -> dict[str, float]:
    """A name is sought whole, and by its parts."""
    if not re.search(_NAME, word):
        return dict.fromkeys(terms(word), 1)
    parts = " ".join(part for part in re.split("[./]", word) if len(part) >= _MIN_NAME_PART)
    whole = terms(word) if word.isalpha() else [word.lower()]
    return dict.fromkeys(terms(parts), 1) | dict.fromkeys(whole, _NAME_WEIGHT)
