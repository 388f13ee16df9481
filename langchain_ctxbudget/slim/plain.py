"""Plain shortening, which suits any text: the head, the tail and the errors between them."""

from __future__ import annotations

from langchain_ctxbudget.slim.errors import error_lines, first_places, shapes
from langchain_ctxbudget.slim.plan import Plan, Request

_ERROR_SHARE = 0.5
_HEAD_SHARE = 0.6


def plan_plain(text: str, request: Request) -> Plan:
    """A plan for any text."""
    errors = _varied_first(error_lines(text))

    def render(size: int) -> str:
        size = max(0, min(size, len(text)) - len(request.mark("0,000 of 0,000 lines cut")))
        head, tail = _ends(text, int(size * (1 - _ERROR_SHARE)))
        room = int(size * _ERROR_SHARE)
        kept: dict[int, str] = {}
        for place, line in errors:
            if room < 20:
                break
            if (len(line) < room or not kept) and line not in head and line not in tail:
                kept[place] = line[:room]
                room -= len(line) + 1
        head, tail = _ends(text, size - sum(len(line) + 1 for line in kept.values()))
        middle = [line for _, line in sorted(kept.items()) if line not in head and line not in tail]
        mark = request.mark(_missing(text, head, middle, tail))
        parts = [head.removesuffix("\n"), mark, *middle, "[…]" if middle else "", tail]
        return "\n".join(filter(None, parts))

    return Plan(render)


def _varied_first(errors: list[str]) -> list[tuple[int, str]]:
    """Numbered errors: the last, one of each shape, then those that differ only in numbers."""
    varied = sorted(first_places(shapes(errors)).values())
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
