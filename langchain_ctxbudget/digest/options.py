"""The options that the assistant offers, and the one that the user takes."""

from __future__ import annotations

from collections import defaultdict
from itertools import takewhile

from langchain_ctxbudget.digest.cues import picks_in, place_of
from langchain_ctxbudget.digest.statements import Statement

MOST_LINES = 12  # of a list, or of one option, that come with an answer


def with_options(said: list[Statement], question: Statement) -> list[Statement]:
    """`question`, with the list that stands right after it or right before it."""
    at = said.index(question)
    for beside in (said[at + 1 :], said[:at][::-1]):
        if items := list(takewhile(lambda statement: "item" in statement.traits, beside)):
            tops = [s for s in items if not (s.parent and "item" in s.parent.traits)]
            return [question, *tops[:MOST_LINES]]
    return [question]


def choice(said: list[Statement], answer: Statement) -> tuple[list[Statement], list[Statement]]:
    """The lines of the option that `answer` seems to take, and those of the others."""
    if len(picks := picks_in(answer.text)) != 1:
        return [], []
    lists: dict[Statement | None, dict[int, Statement]] = defaultdict(dict)
    for statement in said:
        if place := place_of(statement.text):
            lists[statement.parent].setdefault(place, statement)
    offered = [options for options in lists.values() if len(options) > 1]
    if len(offered) != 1 or not (taken := offered[0].pop(picks.pop(), None)):
        return [], []
    return _under({taken}, said)[:MOST_LINES], _under(set(offered[0].values()), said)


def _under(tops: set[Statement], said: list[Statement]) -> list[Statement]:
    """`tops`, each with all that stands under it."""
    found = set(tops)
    for statement in said:
        if statement.parent in found:
            found.add(statement)
    return [statement for statement in said if statement in found]
