"""Which large user messages (documents) and pins do not count towards the trigger."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from operator import itemgetter

from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.plan.view import View

_JUST_GIVEN = 3  # of the user's latest messages
_PINS_COUNTED = 2  # times the size from which a message is a document
_QUOTING, _LABEL_TOKENS = 1.03, 12  # what a message grows by in a digest


def whole_cost(tokens: int) -> int:
    """What a message of `tokens` takes in a digest word for word, labelled and quoted."""
    return int(tokens * _QUOTING) + _LABEL_TOKENS


def excess_of(view: View, entry: Entry) -> int:
    """The tokens of a user's document that do not count towards the trigger."""
    least = view.limits.document
    return max(view.size(entry) - least, 0) if least and entry.who == "user" else 0


def just_given(view: View, last: int) -> list[Entry]:
    """The documents among the user's latest messages up to `last`, newest first."""
    turns = view.history.asked
    end = bisect_right(turns, last, key=itemgetter(0))
    return [turn for turn in turns[max(end - _JUST_GIVEN, 0) : end][::-1] if excess_of(view, turn)]


def spared(view: View, last: int, stays: Callable[[Entry], bool] = bool) -> int:
    """The tokens that a fold at `last` keeps beyond its usual marks, of the messages that stay."""
    limits, pins = view.limits, view.history.pins
    if not limits.document:
        return 0
    documents, pinned = list(filter(stays, just_given(view, last))), 0
    for pin in reversed(pins[: bisect_right(pins, last, key=itemgetter(0))]):
        pinned += whole_cost(view.size(pin)) * (pin not in documents)
        if pinned > limits.room or not stays(pin):
            break
    given = sum(whole_cost(view.size(document)) for document in documents)
    return given + max(pinned - limits.document * _PINS_COUNTED, 0)
