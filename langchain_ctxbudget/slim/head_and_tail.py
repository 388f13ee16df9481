"""The fallback for any text: the head, the tail and the error lines between them."""

from __future__ import annotations

from langchain_ctxbudget.slim.slimmer import Draft, SlimContext, mark_length
from langchain_ctxbudget.text import cutting
from langchain_ctxbudget.text.errors import (
    distinct_lines,
    first_places,
    locate_errors,
    shapes,
    without_colour,
)

_ERROR_SHARE = 0.5
_MIN_ERROR = 20  # characters
_HEAD_SHARE = 0.6


def draft_plain(text: str, context: SlimContext) -> Draft:
    """A draft for any text."""
    lines = distinct_lines(text)
    found = locate_errors(lines)
    stripped = {index: lines[index].strip() for index in {index for index, _ in found}}
    quotes = {error: _as_part(error, stripped[index]) for index, error in found}
    errors = _varied_first(list(quotes))

    def render(size: int) -> str:
        size = max(0, min(size, len(text)) - mark_length(context, "lines"))
        ends = without_colour("\n".join(_ends(text, int(size * (1 - _ERROR_SHARE)))))
        room = int(size * _ERROR_SHARE)
        kept: dict[int, tuple[str, str]] = {}
        for place, error in errors:
            if room < _MIN_ERROR:
                break
            if (len(quotes[error]) < room or not kept) and error not in ends:
                kept[place] = error, cutting.clip(quotes[error], room)
                room -= len(quotes[error]) + 1
        head, tail = _ends(text, size - sum(len(quote) + 1 for _, quote in kept.values()))
        ends = without_colour(f"{head}\n{tail}")
        middle = [quote for _, (error, quote) in sorted(kept.items()) if error not in ends]
        mark = context.mark(_missing(text, head, middle, tail))
        parts = [head.removesuffix("\n"), mark, *middle, "[…]" if middle else "", tail]
        return "\n".join(filter(None, parts))

    return Draft(render)


def _as_part(error: str, line: str) -> str:
    """`error`, with an ellipsis on each side on which its line goes on."""
    return "… " * (not line.startswith(error)) + error + " …" * (not line.endswith(error))


def _varied_first(errors: list[str]) -> list[tuple[int, str]]:
    """Numbered errors: the last, one of each shape, then those that differ only in numbers."""
    varied = sorted(first_places(shapes(errors)).values())
    order = dict.fromkeys([*varied[-1:], *varied, *range(len(errors))])
    return [(place, errors[place]) for place in order]


def _ends(text: str, size: int) -> tuple[str, str]:
    """The head and tail of `text`, cut at a line where one ends nearby, and never in a value."""
    head = cutting.head(text, int(size * _HEAD_SHARE))
    head = head[: head.rfind("\n", len(head) * 2 // 3) + 1 or None]
    tail = cutting.tail(text, size - len(head))
    return head, tail[tail.find("\n", 0, len(tail) // 3) + 1 :]


def _missing(text: str, head: str, middle: list[str], tail: str) -> str:
    end = len(text) - len(tail)
    has_parts = any(quote.startswith("…") or quote.endswith("…") for quote in middle)
    if head.endswith("\n") and text[end - 1] == "\n" and not has_parts:
        cut = text.count("\n", len(head), end) - len(middle)
        total = text.count("\n") + (not text.endswith("\n"))
        if cut > 0:
            return f"{cut:,} of {total:,} lines cut"
    cut = max(1, end - len(head) - sum(map(len, middle)))
    return f"{'about ' if middle else ''}{cut:,} of {len(text):,} characters cut"
