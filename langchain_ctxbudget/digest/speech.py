"""Statements from what the user or the assistant said."""

from __future__ import annotations

from langchain_ctxbudget.digest.cues import is_rule
from langchain_ctxbudget.digest.quotes import MAX_READ, SAID, Quotes
from langchain_ctxbudget.digest.records import add_data
from langchain_ctxbudget.digest.statements import LABEL, REPLY, STANDING, THOUGHT, USER, Statement
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.pins import is_pinned
from langchain_ctxbudget.text.parsing import parse_data
from langchain_ctxbudget.text.sentences import size
from langchain_ctxbudget.text.values import Patterns

_BRIEF = 110  # bytes: a user's message this short is kept or dropped as one
FIGURES = {"number", "quantity", "time"}


def read_speech(entry: Entry, patterns: Patterns) -> list[Statement]:
    """The speaker's label and then the sentences, or nothing if nothing was said."""
    quotes = Quotes(Statement(entry.number, 0, LABEL, entry.speaker).measure(patterns), patterns)
    kind = USER if entry.who == "user" else THOUGHT if entry.calls else REPLY
    text = entry.text
    data = None
    if kind != USER and len(text) <= MAX_READ:
        data = parse_data(text) or parse_data(text + "}")  # a model may forget the last brace
    if isinstance(data, dict) and [type(value) for value in data.values()] == [str]:
        [text], data = data.values(), None  # a reply in an envelope, such as {"message": "..."}
    if data:
        add_data(quotes, data)
        return quotes.statements

    said = quotes.add_prose(kind, text, SAID)
    if kind == USER:
        for statement in said:
            statement.needs = tuple(said) if size(text) <= _BRIEF else ()
            statement.traits += (STANDING,) * _stands(statement)
    for medium in entry.media:
        quotes.add(kind, f"[{medium} left out]", " ")
    if is_pinned(entry):
        quotes.add(kind, "[pinned, but too long to keep whole]", " ", STANDING)
    return quotes.statements if len(quotes.statements) > 1 else []


def _stands(statement: Statement) -> bool:
    """A rule stays. So does a corrected figure, or the old one might be shown without it."""
    traits = statement.traits
    is_correction = "correction" in traits and not FIGURES.isdisjoint(traits)
    return is_correction or ("code" not in traits and is_rule(statement.text))
