"""Scores the parts of a result by the words that they share with the call and the request."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice

_MAX_TERMS = 120
_MAX_SCANNED = 200_000_000  # characters times terms
_MAX_OCCURRENCES = 500
_WORD = (
    r"[^\W\u3400-\u9fff](?:[^\W\u3400-\u9fff]|[./@-](?=[A-Za-z0-9_])){1,80}+|[\u3400-\u9fff]{2,}+"
)
_EXACT = r"[0-9_./@]|[a-z][A-Z]"
_COMMON = """
about after all also and any are because been before but can check could did does for from get had
has have her here him his how into its just let like look make may more need not now one only our
out please see she should show some than thank thanks that the their them then there these they
this use want was were what when where which who why will with would yes you your
"""


def relevance(parts: list[str], focus: str, *, rarity: float = 0.5) -> dict[int, float]:
    """The score of each part that shares a term with `focus`, best first.

    A term counts for more if few parts have it, and for nothing if over `rarity` of them do.
    """
    if not focus:
        return {}
    lowered = [part.lower() for part in parts]
    text = "\n".join(lowered) + "\n"
    starts = list(accumulate((len(part) + 1 for part in lowered), initial=0))
    scores: dict[int, float] = defaultdict(float)
    for term, weight in islice(_terms(focus).items(), min(_MAX_TERMS, _MAX_SCANNED // len(text))):
        found = list(_occurrences(term, text))
        holders = {bisect_right(starts, at) - 1 for at in found}
        if len(found) < _MAX_OCCURRENCES and len(holders) <= max(1, rarity * len(parts)):
            for holder in holders:
                scores[holder] += weight * math.log(1 + len(parts) / len(holders))
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0])))


def _terms(focus: str) -> dict[str, float]:
    """Terms in order, weighted: ids and code names above words, early ones above late ones."""
    if len(focus) > 8_000:
        focus = f"{focus[:6_000]} {focus[-2_000:]}"
    # Arguments may come as JSON: its keys say nothing, and its escapes join words.
    focus = re.sub(r'"\w{1,40}": ?|\\[nt]', " ", focus)
    terms: dict[str, float] = {}
    common = set(_COMMON.split())
    for match in re.finditer(_WORD, focus):
        word, weight = match[0], 1 + 300 / (300 + match.start())
        if "\u3400" <= word[0] <= "\u9fff":
            found = {word[at : at + 2]: weight for at in range(len(word) - 1)}
        elif re.search(_EXACT, word):
            pieces = [piece for piece in re.split("[./]", word) if len(piece) > 3]
            found = dict.fromkeys(pieces, 1.5 * weight) | {word: 3 * weight}
        elif len(word) > 2 and word.lower() not in common:
            found = {re.sub(r"(?<=\w{4})(?:ing|ed|ies|es|s|y)$", "", word): weight}
        else:
            continue
        for term, worth in found.items():
            terms.setdefault(term.lower(), worth)
    return terms


def _occurrences(term: str, text: str) -> Iterator[int]:
    """Where `term` starts a word. One that is short or ends in a digit must also end it."""
    is_whole = len(term) < 4 or term[-1].isdigit()
    at = -1
    for _ in range(4 * _MAX_OCCURRENCES):
        if (at := text.find(term, at + 1)) < 0:
            return
        beside = text[at - 1] + (text[at + len(term)] if is_whole else "")
        if not term.isascii() or not any(char.isascii() and char.isalnum() for char in beside):
            yield at
