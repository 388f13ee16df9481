"""Plain shortening, which suits any text: the head, the tail and the errors between them."""

from __future__ import annotations

from langchain_ctxbudget.slim.allowance import Allowance
from langchain_ctxbudget.slim.errors import error_lines, shapes

_ERROR_SHARE = 0.5
_HEAD_SHARE = 0.6


def shorten_plainly(text: str, allowance: Allowance) -> str:
    """`text` inside the allowance, whatever it holds."""
    errors = _varied_first(error_lines(text))

    def render(size: int) -> str:
        size = max(0, min(size, len(text)) - len(allowance.mark("0,000 of 0,000 lines cut")))
        head, tail = _ends(text, int(size * (1 - _ERROR_SHARE)))
        room, kept = int(size * _ERROR_SHARE), {}
        for place, line in errors:
            if room < 20:
                break
            if (len(line) < room or not kept) and line not in head and line not in tail:
                kept[place] = line[:room]
                room -= len(line) + 1
        head, tail = _ends(text, size - sum(len(line) + 1 for line in kept.values()))
        middle = [line for _, line in sorted(kept.items()) if line not in head and line not in tail]
        mark = allowance.mark(_missing(text, head, middle, tail))
        parts = [head.removesuffix("\n"), mark, *middle, "[…]" if middle else "", tail]
        return "\n".join(filter(None, parts))

    return allowance.fill(render) or allowance.tiny_mark()


def _varied_first(errors: list[str]) -> list[tuple[int, str]]:
    """Numbered errors: the last, one of each shape, then those that differ only in numbers."""
    first: dict[bytes, int] = {}
    for place, shape in enumerate(shapes(errors)):
        first.setdefault(shape, place)
    varied = list(first.values())
    order = dict.fromkeys([*varied[-1:], *varied, *range(len(errors))])
    return [(place, errors[place]) for place in order]


def _ends(text: str, size: int) -> tuple[str, str]:
    """The head and tail of `text`, cut at a line, or else at a word, where one ends nearby."""
    head = text[: max(0, int(size * _HEAD_SHARE))]
    if ends := [at for gap in "\n ," if (at := head.rfind(gap, len(head) * 2 // 3)) >= 0]:
        head = head[: ends[0] + 1]
    tail = text[len(text) - max(0, size - len(head)) :]
    if starts := [at for gap in "\n ," if (at := tail.find(gap, 0, len(tail) // 3)) >= 0]:
        tail = tail[starts[0] + 1 :]
    return head, tail


def _missing(text: str, head: str, middle: list[str], tail: str) -> str:
    end = len(text) - len(tail)
    if head.endswith("\n") and text[end - 1] == "\n":
        cut = text.count("\n", len(head), end) - len(middle)
        total = text.count("\n") + (not text.endswith("\n"))
        if cut > 0:
            return f"{cut:,} of {total:,} lines cut"
    return f"{max(1, end - len(head) - sum(map(len, middle))):,} of {len(text):,} characters cut"
