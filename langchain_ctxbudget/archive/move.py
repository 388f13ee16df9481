"""Moving folded messages out of a running graph's state, once they are safely in its store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, takewhile
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage
from langgraph.config import get_config, get_store
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from langchain_ctxbudget.archive import ARCHIVE_KEY
from langchain_ctxbudget.archive.batches import Batches
from langchain_ctxbudget.archive.pointer import VERSION, Pointer, archived_of, pack, pointer_of
from langchain_ctxbudget.notes import logger
from langchain_ctxbudget.providers.sizes import size_or_sample
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.tiers import digest_for
from langchain_ctxbudget.state.state import State

_PIN_TOKENS = 32_000
_ANCHORS = 6  # this many messages always stay, so that undoing a turn is not taken for a reset


class ThreadArchive:
    """The archive of the graph run that this is called in.

    Args:
        saved: The pointer in the graph's state, if any.
        messages: The messages in the graph's state.

    Raises:
        ValueError: The graph has no checkpointer or no store.
    """

    def __init__(self, saved: object, messages: Sequence[BaseMessage]) -> None:
        configurable = get_config()["configurable"]
        self._messages, self._pointer = messages, pointer_of(saved, messages)
        self._thread = (
            self._pointer["thread"] if self._pointer else str(configurable.get("thread_id"))
        )
        # A subgraph hands its messages to its parent, which could not follow them to an archive.
        self._is_nested = "|" in configurable.get("checkpoint_ns", "")
        saver, store = configurable.get(CONFIG_KEY_CHECKPOINTER), get_store()
        self._batches = None
        if saver is not None and store is not None:
            self._batches = Batches(store, saver.serde, self._thread)
        elif not self._is_nested:
            raise ValueError("An archive needs a graph with both checkpointer= and store=.")
        self.archived = archived_of(self._pointer, self._batches)

    def move(self, call: ModelCall, state: State) -> dict[str, Any]:
        """Write what `state` has folded, and return the update that removes it from the graph."""
        history, plan = call.history, state.plan
        last = min(plan.grid.fold.cut, plan.walk.fold.cut, len(history) - _ANCHORS)
        while last > self.archived.count and history[last + 1].who == "tool":
            last -= 1
        if last <= self.archived.count or self._is_nested or self._batches is None:
            return {}
        if history.trouble and self.archived.excerpts() is None:
            return {}  # the excerpts would lack all that could not be read
        entries = history.between(self.archived.count, last)
        staying = [entry.message.id for entry in history.between(last, last + _ANCHORS)]
        messages = list(takewhile(lambda message: message.id != staying[0], self._messages))
        leaving = [message.id for message in messages if not isinstance(message, SystemMessage)]
        if leaving != [entry.message.id for entry in entries] or not all(leaving):
            logger.warning("Nothing was archived: other middleware adds or drops old messages.")
            return {}
        try:
            head = self._batches.write(self._pointer and self._pointer["head"], messages, entries)
        except Exception as error:
            logger.warning("Nothing was archived: the store raised %s.", type(error).__name__)
            return {}
        newest = [entry.message.id for entry in history.entries[-_ANCHORS:]]
        pointer = Pointer(
            version=VERSION,
            thread=self._thread,
            head=head,
            anchors=list(filter(None, [*staying, *newest])),
            **_remains(call, state, last),  # type: ignore[typeddict-item]
        )
        return {ARCHIVE_KEY: pointer, "messages": [RemoveMessage(id=str(id)) for id in leaving]}


def _remains(call: ModelCall, state: State, last: int) -> Mapping[str, Any]:
    """What later requests need of the messages up to `last`."""
    history = call.history
    fold = state.plan.walk.fold
    wanted = [history.task, history.question_at(last)]
    pins = [entry for entry in reversed(history.pins) if entry.number <= last]
    # Also pins that have no room just now, so that they come back when there is.
    sizes = accumulate(size_or_sample(pin, call.meter, state.room) for pin in pins)
    wanted += [
        pin
        for pin, size in zip(pins, sizes, strict=True)
        if size <= max(call.limit, _PIN_TOKENS) or pin.number in fold.whole
    ]
    kept = sorted(
        {entry.number: entry for entry in wanted if entry and entry.number <= last}.values()
    )
    totals = Counter(history.archived.totals)
    for entry in history.between(history.archived.count, last):
        totals[entry.who] += size_or_sample(entry, call.meter, state.room)
    chosen = digest_for(call, fold, fold.digest).excerpts
    excerpts = [excerpt for excerpt in chosen if excerpt["quotes"][0]["message"] <= last]
    return {
        "count": last,
        "mark": f"{history.hash_up_to(last):x}",
        "totals": dict(totals),
        "kept": [(entry.number, entry.who, entry.message) for entry in kept],
        "excerpts": pack(excerpts),
    }
