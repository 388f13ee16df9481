"""A summary as it is kept, and the two places besides the state that keep it."""

from __future__ import annotations

import json
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.runnables import ensure_config

from langchain_ctxbudget.archive import namespace_of
from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.summary.lines import Line
from langchain_ctxbudget.summary.summarizer import Summarizer
from langchain_ctxbudget.threads import Deadline

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

VERSION = 1
_STORE_SECONDS = 3

# The model is kept beside its record, so that its `id` cannot pass to another.
_RECENT: CacheKeys[tuple[Summary, object]] = CacheKeys()


class Summary(NamedTuple):
    """The summary of a conversation at one fold.

    Attributes:
        by: The signature of its summariser.
        cut: Where the fold cut.
        mark: The history's hash at `cut`.
        read: The last message that was summarised. It is before `cut` after a failure.
        misses: Folds in a row that added nothing.
    """

    by: str = ""
    cut: int = 0
    mark: str = ""
    read: int = 0
    misses: int = 0
    lines: tuple[Line, ...] = ()

    def dump(self) -> dict[str, Any]:
        return {"version": VERSION, "body": json.dumps(self._asdict(), ensure_ascii=False)}

    @classmethod
    def load(cls, saved: Any) -> Summary:
        """The saved record, or an empty one if it is damaged or from another version."""
        try:
            record = cls(**json.loads(saved["body"])) if saved["version"] == VERSION else cls()
            return record._replace(lines=tuple(Line(*line) for line in record.lines))
        except (KeyError, TypeError, ValueError):
            return cls()


class Records:
    """Finds one summariser's records of one conversation, in this process and the graph's store."""

    def __init__(self, summarizer: Summarizer, history: History) -> None:
        self._summarizer, self._history = summarizer, history

    def valid(self, saved: object) -> Summary:
        """The saved record, or an empty one unless it is of this summariser and history."""
        record, history = Summary.load(saved), self._history
        is_ours = record.by == self._summarizer.signature and record.cut <= len(history)
        return (
            record
            if is_ours and record.mark == f"{history.hash_up_to(record.cut):x}"
            else Summary()
        )

    def recent(self, known: Summary, cut: int) -> Summary:
        """The latest record up to `cut` that this process made, if it is later than `known`."""
        for entry in reversed(self._history.between(known.cut, cut)):
            if found := _RECENT.get(self._name(entry.number)):
                return found[0]
        return known

    def remember(self, record: Summary) -> None:
        size = 500 + sum(200 + 2 * len(line.text) for line in record.lines)
        _RECENT.put(self._name(record.cut), (record, self._summarizer.model), size)

    def stored(self) -> Summary:
        """The record in the graph's store."""
        if (store := _graph_store()) is None:
            return Summary()
        item = Deadline(_STORE_SECONDS).run(store.get, *self._address())
        return self.valid(item and item.value)

    def store(self, record: Summary) -> None:
        if (store := _graph_store()) is not None:
            unindexed = False
            Deadline(_STORE_SECONDS).run(store.put, *self._address(), record.dump(), unindexed)

    def _name(self, cut: int) -> Hashable:
        model = self._summarizer.model
        identity = model if isinstance(model, str) else id(model)
        return identity, self._summarizer.signature, cut, self._history.hash_up_to(cut)

    def _address(self) -> tuple[tuple[str, ...], str]:
        """One item a conversation. Subagents share a thread, but not its first message."""
        thread = ensure_config()["configurable"].get("thread_id")
        first = self._history.between(0)[0]
        return (*namespace_of(thread), "summaries"), f"{self._summarizer.signature}-{first.key:x}"


def _graph_store() -> BaseStore | None:
    from langgraph.config import get_store

    try:
        return get_store()
    except (RuntimeError, KeyError):  # outside a graph
        return None
