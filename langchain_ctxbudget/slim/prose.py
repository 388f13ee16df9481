"""Prose: the opening, the passages that match the focus with their neighbours, and the headings."""

from __future__ import annotations

import re
from collections.abc import Iterable

from langchain_ctxbudget.slim.errors import locate_errors
from langchain_ctxbudget.slim.excerpt import Excerpt, share_matching, split_lines
from langchain_ctxbudget.slim.plan import Plan, Request
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.text.cutting import clip, cut_after, cut_before

_PASSAGE = 320  # bytes
_SENTENCE = r"(?:\b[^\W\d]{1,20}+[,.]? ){6}|[\u3400-\u9fff，、]{10}|^#{1,6} \w"
_ENDS = (("。", "！", "？", ". ", "! ", "? "), ("；", "，", "; ", " "))


def plan_prose(text: str, request: Request) -> Plan | None:
    """A plan for text in sentences."""
    if share_matching(_SENTENCE, split_lines(text)) < 0.4:
        return None
    return plan_passages(text, request)


def plan_passages(text: str, request: Request) -> Plan:
    """A plan that cuts `text` between its lines and sentences."""
    passages = [part for line in split_lines(text) for part in _passages(line)]
    headings = {
        index: clip(line.partition(" ")[2], 80)
        for index, line in enumerate(passages)
        if line.startswith("#") and re.match(r"#{1,6} \S", line)
    }
    best = list(relevance(passages, request.focus))[:1_000]
    errors = [[index] for index, _ in locate_errors(passages)]
    wanted: list[Iterable[int]] = [[index] for index in best[:1]]
    wanted += [[0], *errors[:2], [len(passages) - 1]]
    for at in range(0, len(best), 4):
        wanted += [[index] for index in best[at : at + 4]]
        wanted += [[index + 1, index - 1] for index in best[at : at + 4]]
    excerpt = Excerpt(
        request=request,
        lines=passages,
        wanted=[*wanted, *errors[2:5], range(len(passages))],
        outline=dict(sorted(headings.items(), key=lambda item: passages[item[0]].find(" "))),
        names_share=0.15,
        unit="passages",
    )
    return Plan(excerpt.render)


def _passages(line: str) -> list[str]:
    """A line, with a long one split after sentences, or else after clauses or words."""
    parts, start = [], 0
    # Scripts that take more bytes a character also take more tokens.
    width = _PASSAGE * (len(line) + 1) // (len(line.encode(errors="replace")) + 1)
    while len(line) - start > width:
        end = start + width
        for marks in _ENDS:
            if (at := max([line.rfind(mark, start + width // 4, end) for mark in marks])) > 0:
                end = at + 1 + (line[at + 1] == " ")
                break
        if (safe := cut_before(line, end)) <= start + 1:
            safe = cut_after(line, end)
        parts.append(line[start:safe].strip())
        start = safe
    return [*parts, *filter(None, [line[start:].lstrip()])] if start else [line]
