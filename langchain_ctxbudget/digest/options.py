"""The options that the assistant offers, and the one that the user takes."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import takewhile

from langchain_ctxbudget.digest.statements import Statement

MOST_LINES = 12  # of a list, or of one option, that come with an answer

_OPTION = r"(?:\b(?:option|choice|opci[oó]n|variante)|方案|选项|プラン|옵션)"
_PICK = (  # "option 2", "the second one", "第二个" or "La 2."
    rf"{_OPTION} ?#?(\w)(?![\da-z])|第(\w)[个种款条](?!月)|(\w)(?:番目|つ目| ?번째)"
    r"|\b(first|second|third)(?= one\b| option|\W*$)|^(?:\w{1,3} )?#?(\d)\W*$"
)
_OPTION_NUMBER = rf"\W*+(?:{_OPTION} ?#?(\w)(?![\da-z])|(\w)[.)、](?!\d))"
_PLACES = {
    name: place
    for names in (
        "123456789",
        "一二三四五六七八九",
        "abcdefghi",
        "첫두세",
        ["first", "second", "third"],
    )
    for place, name in enumerate(names, 1)
}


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
    if len(picks := _picks_in(answer.text)) != 1:
        return [], []
    lists: dict[Statement | None, dict[int, Statement]] = defaultdict(dict)
    for statement in said:
        if place := _place_of(statement.text):
            lists[statement.parent].setdefault(place, statement)
    offered = [options for options in lists.values() if len(options) > 1]
    if len(offered) != 1 or not (taken := offered[0].pop(picks.pop(), None)):
        return [], []
    return _under({taken}, said)[:MOST_LINES], _under(set(offered[0].values()), said)


def _picks_in(answer: str) -> set[int]:
    """The places in a list that a user seems to choose."""
    names = map("".join, re.findall(_PICK, answer.lower()))
    return {_PLACES[name] for name in names if name in _PLACES}


def _place_of(option: str) -> int:
    """The place that a line gives itself, as in "2." or "Option B", or else 0."""
    found = re.match(_OPTION_NUMBER, option.lower())
    return _PLACES.get(found[1] or found[2], 0) if found else 0


def _under(tops: set[Statement], said: list[Statement]) -> list[Statement]:
    """`tops`, each with all that stands under it."""
    found = set(tops)
    for statement in said:
        if statement.parent in found:
            found.add(statement)
    return [statement for statement in said if statement in found]
