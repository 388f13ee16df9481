"""Moves what a fit has folded to the archive, less what later requests need at hand."""

from __future__ import annotations

from collections import Counter
from itertools import accumulate
from typing import Any

from langchain_ctxbudget.archive.move import ThreadArchive
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import Archived
from langchain_ctxbudget.providers.sizes import size_or_sample
from langchain_ctxbudget.settings import limits_of
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.digests import digest_of
from langchain_ctxbudget.state.state import State

_PIN_TOKENS = 32_000  # kept in any window, so that they come back in a larger one


def archive_folded(call: ModelCall, state: State) -> dict[str, Any]:
    """The update that removes the folded messages from the graph's state, once they are stored."""
    history, archive = call.history, call.archive
    assert isinstance(archive, ThreadArchive)
    if not (last := archive.movable(history, state.plan.fold.cut)):
        return {}
    totals = Counter(history.archived.totals)
    for entry in history.between(history.archived.count, last):
        totals[entry.who] += size_or_sample(entry, call.meter, state.room)
    remains = Archived(last, history.hash_up_to(last), dict(totals), _kept(call, state, last))
    chosen = digest_of(call, limits_of(call.settings, state.room), state.fold).excerpts
    if archive.trouble and archive.excerpts() is None:
        return {}  # the excerpts would lack all that could not be read
    excerpts = [excerpt for excerpt in chosen if excerpt["quotes"][0]["message"] <= last]
    return archive.move(history, remains, excerpts)


def _kept(call: ModelCall, state: State, last: int) -> list[Entry]:
    """Of the messages up to `last`, those that a request may need whole."""
    history = call.history
    pins = [entry for entry in reversed(history.pins) if entry.number <= last]
    sizes = accumulate(size_or_sample(pin, call.meter, state.room) for pin in pins)
    wanted = [history.task, history.question_at(last)] + [
        pin
        for pin, size in zip(pins, sizes, strict=True)
        if size <= max(call.limit, _PIN_TOKENS) or pin.number in state.fold.whole
    ]
    return sorted({e.number: e for e in wanted if e and e.number <= last}.values())
