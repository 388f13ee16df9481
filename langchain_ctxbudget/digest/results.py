"""Statements from a tool's result, with the least of it that tells how its call ended."""

from __future__ import annotations

from itertools import islice
from typing import Any

from langchain_ctxbudget.digest.outcomes import Outcome, hints_at_trouble
from langchain_ctxbudget.digest.quotes import DATA, MAX_READ, Quotes
from langchain_ctxbudget.digest.records import add_data
from langchain_ctxbudget.digest.statements import COMMAND, FAILURE, OUTPUT, PROSE, Statement
from langchain_ctxbudget.text.cutting import ends
from langchain_ctxbudget.text.errors import error_lines
from langchain_ctxbudget.text.sentences import size

_SHORT_RESULT, _SHORT_PROSE = 160, 400  # bytes of a result that always goes with its call
_GLANCE = 1_200  # characters that are read of an old result
_GLANCE_AT_DATA = 4 * _GLANCE  # characters of an old result that are still read as records
_MAX_LOG = 1_000_000  # characters searched for errors
# How many statements are searched for a hint of trouble.
_OPENING_FIELDS, _OPENING_SENTENCES, _OPENING_OF_ENDING = 7, 6, 3


def add_result(quotes: Quotes, outcome: Outcome, given: dict[str, Any], *, brief: bool) -> None:
    """Add what a result says, and tie how it ended to the root.

    Args:
        given: The call's arguments, which a record need not repeat.
        brief: Whether to read only the two ends of a long result.
    """
    text, root = outcome.text, quotes.root
    if outcome.data is not None and not (brief and len(text) > _GLANCE_AT_DATA):
        ending = add_data(quotes, outcome.data, given)
        opening = quotes.statements[1 : 1 + _OPENING_FIELDS]
        ending += [s for s in opening if "field" in s.traits and _is_doubt(s)][:1]
        root.needs = tuple(quotes.statements[1:] if size(text) <= _SHORT_RESULT else ending)
    elif text.strip():
        for index, part in enumerate(ends(text, _GLANCE if brief else len(text))):
            if index:
                quotes.skip()
            quotes.add_text(part, PROSE, OUTPUT)
        errors = _mark_errors(quotes, text)
        root.needs = tuple(_ending(quotes, errors, outcome))
    elif not outcome.status:
        root.text += " (empty)"
    if outcome.has_failed or any(map(_is_doubt, root.needs[:_OPENING_OF_ENDING])):
        root.traits += (FAILURE,)


def _ending(quotes: Quotes, errors: list[Statement], outcome: Outcome) -> list[Statement]:
    said = quotes.statements[1:]
    is_in_sentences = bool(said) and said[0].kind == PROSE
    if size(outcome.text) <= (_SHORT_PROSE if is_in_sentences else _SHORT_RESULT):
        firsts = {statement.text: statement for statement in reversed(said)}
        return [s for s in said if not is_in_sentences or firsts[s.text] is s]
    if is_in_sentences:
        return [said[0], *islice(filter(_is_doubt, said[1:_OPENING_SENTENCES]), 1), *errors[-1:]]
    if errors or outcome.has_failed:
        return (errors or said)[-1:]
    return said[:1] * (COMMAND not in quotes.root.traits)


def _mark_errors(quotes: Quotes, text: str) -> list[Statement]:
    """The statements that report an error. Those in the unread middle of a log are added."""
    found = error_lines("\n".join(ends(text, _MAX_LOG)))
    lines = {statement.text.strip(): statement for statement in quotes.statements[1:]}
    read = "\n".join(lines)
    if len(text) > MAX_READ or len(text) > max(2 * len(read), _GLANCE):
        for line in found[:2] + found[2:][-2:]:
            if line not in read:
                quotes.skip()
                lines |= {s.text.strip(): s for s in quotes.add_lines(OUTPUT, line, DATA)}
    errors = [lines[line] for line in found if line in lines]
    for statement in errors:
        statement.traits += ("error",)
    return errors


def _is_doubt(statement: Statement) -> bool:
    return hints_at_trouble(statement.text)
