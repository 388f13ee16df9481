"""Prose: the opening, the passages that match the focus with their neighbours, and the headings."""

from __future__ import annotations

import re
from collections.abc import Iterable

from langchain_ctxbudget.slim.excerpt import Excerpt, share_matching, split_lines
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext
from langchain_ctxbudget.text.cutting import clip
from langchain_ctxbudget.text.errors import locate_errors
from langchain_ctxbudget.text.sentences import piece_end, size

_PASSAGE = 320  # bytes
_LONGEST_ROW = 1_500
_LONGEST_HEADING = 80
_MIN_PROSE = 0.4  # the share of the lines
_NAMES_SHARE = 0.15
_MAX_MENTIONED = 1_000
_MAX_ERRORS = 2
_SENTENCE = r"(?:\b[^\W\d]{1,20}+[,.]? ){6}|[\u3400-\u9fff，、]{10}|^#{1,6} \w"


def draft_prose(text: str, context: SlimContext) -> Draft | None:
    """A draft for text in sentences."""
    if share_matching(_SENTENCE, lines := split_lines(text)) < _MIN_PROSE:
        return None
    return draft_passages(split_passages(lines), context)


def split_passages(lines: list[str]) -> list[str]:
    """The lines, with long ones split. A table's row stays whole, to keep its columns."""
    return [
        part
        for line in lines
        for part in ([line] if " | " in line and len(line) < _LONGEST_ROW else _passages(line))
    ]


def draft_passages(passages: list[str], context: SlimContext) -> Draft:
    """A draft that cuts between `passages`."""
    headings = {
        index: clip(line.partition(" ")[2], _LONGEST_HEADING)
        for index, line in enumerate(passages)
        if line.startswith("#") and re.match(r"#{1,6} \S", line)
    }
    best = list(relevance(passages, context.focus))[:_MAX_MENTIONED]
    errors = [[index] for index, _ in locate_errors(passages)[:_MAX_ERRORS]]
    tops = list(range(len(passages)))  # a table's row is read by its header
    for index in range(1, len(passages)):
        if " | " in passages[index] and " | " in passages[index - 1]:
            tops[index] = tops[index - 1]
    wanted: list[Iterable[int]] = [[index, tops[index]] for index in best[:1]]
    wanted += [[0], *errors, [len(passages) - 1]]
    for index in best:
        wanted += [[index, tops[index]], [index + 1, index - 1]]
    excerpt = Excerpt(
        context=context,
        lines=passages,
        wanted=[*wanted, range(len(passages))],
        outline=dict(sorted(headings.items(), key=lambda item: passages[item[0]].find(" "))),
        names_share=_NAMES_SHARE,
        unit="passages",
    )
    return Draft(excerpt.render)


def _passages(line: str) -> list[str]:
    """A line, with a long one split after sentences, or else after clauses or words."""
    if (length := size(line)) <= _PASSAGE:
        return [line]
    parts, start = [], 0
    # Scripts that take more bytes a character also take more tokens.
    width = _PASSAGE * (len(line) + 1) // (length + 1)
    while len(line) - start > width:
        end = piece_end(line, start, width)
        parts.append(line[start:end].strip())
        start = end
    return [*parts, *filter(None, [line[start:].lstrip()])] if start else [line]
