"""Choosing, quoting and sizing the parts of a message that recall shows."""

from __future__ import annotations

from collections.abc import Mapping

from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.text.cutting import cut_after, cut_before

CHARS_PER_TOKEN = 5  # a generous first guess, which `largest_fit` corrects
_LINE_CHARS = 300
_MARGIN_CHARS = 100
_MAX_PLACES = 200  # read for one needle in one message


def quote(entry: Entry, label: str, text: str) -> str:
    """`text` under its label. No line of it starts at the margin, so none can forge a label."""
    if entry.who == "tool":
        return "\n> ".join([f"{label}:", *text.splitlines()])
    return "\n ".join(f"{label}: {text}".splitlines())


def best_lines(text: str, needles: Mapping[str, float], most: int) -> list[tuple[int, str]]:
    """The lines that hold the greatest weight of lower-case `needles`, numbered and in order.

    A long line is shown as windows around its matches, with `…` where it was cut.
    """
    lowered = text.replace("İ", "I").lower()  # the one letter that grows, which shifts offsets
    places: dict[tuple[int, int], dict[str, float]] = {}
    for needle, weight in needles.items():
        at = 0
        for _ in range(_MAX_PLACES):
            if (at := lowered.find(needle, at)) < 0:
                break
            span = _window(text, at)
            places.setdefault(span, {})[needle] = weight
            at = span[1] + 1
    best = sorted(places, key=lambda span: (-sum(places[span].values()), span))[:most]
    return [(text.count("\n", 0, start) + 1, _cut(text, start, end)) for start, end in sorted(best)]


def _window(text: str, at: int) -> tuple[int, int]:
    """The line that holds `at`, or a fixed stretch of it where the line is long."""
    start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at, at + _LINE_CHARS)
    start += (at - start) // _LINE_CHARS * _LINE_CHARS
    return start, min(len(text) if end < 0 else end, start + _LINE_CHARS - 1)


def _cut(text: str, start: int, end: int) -> str:
    """A window with a margin on its line, so that a match at its edge keeps its value."""
    low, high = max(0, start - _MARGIN_CHARS), min(len(text), end + _MARGIN_CHARS)
    first, last = text.rfind("\n", low, start) + 1, text.find("\n", end, high)
    starts, ends = bool(first or not low), last >= 0 or high == len(text)
    first = first if starts else min(cut_after(text, low), cut_before(text, start))
    last = (
        (high if last < 0 else last) if ends else max(cut_before(text, high), cut_after(text, end))
    )
    return "… " * (not starts) + text[first:last] + " …" * (not ends)
