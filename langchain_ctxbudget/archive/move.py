"""Moving folded messages out of a running graph's state, once they are safely in its store."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage, SystemMessage
from langgraph.config import get_config, get_store
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from langchain_ctxbudget.archive import ARCHIVE_KEY
from langchain_ctxbudget.archive.batches import Batches
from langchain_ctxbudget.archive.pointer import new_pointer, pointer_of
from langchain_ctxbudget.archive.reader import Archive
from langchain_ctxbudget.messages.history import Archived, History
from langchain_ctxbudget.notes import logger

_ANCHORS = 6  # this many messages always stay, so that undoing a turn is not taken for a reset


class ThreadArchive(Archive):
    """The archive of the graph run that this is called in, which can also be added to.

    Args:
        saved: The pointer in the graph's state, if any.
        messages: The messages in the graph's state.

    Raises:
        ValueError: The graph has no checkpointer or no store.
    """

    def __init__(self, saved: object, messages: Sequence[BaseMessage]) -> None:
        configurable = get_config()["configurable"]
        self._messages, pointer = messages, pointer_of(saved, messages)
        self._thread = pointer["thread"] if pointer else str(configurable.get("thread_id"))
        # A subgraph hands its messages to its parent, which could not follow them to an archive.
        self._is_nested = "|" in configurable.get("checkpoint_ns", "")
        saver, store = configurable.get(CONFIG_KEY_CHECKPOINTER), get_store()
        batches = None
        if saver is not None and store is not None:
            batches = Batches(store, saver.serde, self._thread)
        elif not self._is_nested:
            raise ValueError("An archive needs a graph with both checkpointer= and store=.")
        super().__init__(pointer, batches)

    def movable(self, history: History, cut: int) -> int:
        """The last message that can move, where a fold took those up to `cut`. 0 if none can."""
        last = min(cut, len(history) - _ANCHORS)
        while last > self.remains.count and history[last + 1].who == "tool":
            last -= 1
        if last <= self.remains.count or self._is_nested:
            return 0
        leaving = _ids(self._before(history, last))
        fitted = [entry.message.id for entry in history.between(self.remains.count, last)]
        if leaving != fitted or not all(leaving):
            logger.warning("Nothing was archived: other middleware adds or drops old messages.")
            return 0
        return last

    def move(
        self, history: History, remains: Archived, excerpts: Sequence[dict[str, Any]]
    ) -> dict[str, Any]:
        """Store the messages that `remains` stands for. Returns the update that removes them."""
        assert self._batches
        last, previous = remains.count, self._pointer["head"] if self._pointer else None
        messages, entries = self._before(history, last), history.between(self.remains.count, last)
        try:
            head = self._batches.write(previous, messages, entries)
        except Exception as error:
            logger.warning("Nothing was archived: the store raised %s.", type(error).__name__)
            return {}
        staying = [*history.between(last, last + _ANCHORS), *history.entries[-_ANCHORS:]]
        anchors = [entry.message.id for entry in staying if entry.message.id]
        return {
            ARCHIVE_KEY: new_pointer(self._thread, head, anchors, remains, excerpts),
            "messages": [RemoveMessage(id=str(id)) for id in _ids(messages)],
        }

    def _before(self, history: History, last: int) -> list[BaseMessage]:
        """The graph's own messages, up to the one that the history numbers `last`."""
        following = history[last + 1].message.id
        return list(takewhile(lambda message: message.id != following, self._messages))


def _ids(messages: Sequence[BaseMessage]) -> list[str | None]:
    """Of those that leave the state. System messages stay."""
    return [message.id for message in messages if not isinstance(message, SystemMessage)]
