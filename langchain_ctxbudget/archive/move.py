"""Moving folded messages from graph state to store, and dropping those that a client resends."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.config import get_config, get_store
from langgraph.constants import CONFIG_KEY_CHECKPOINTER

from langchain_ctxbudget.archive import ARCHIVE_KEY
from langchain_ctxbudget.archive.batches import Batch, Batches
from langchain_ctxbudget.archive.pointer import Pointer, new_pointer, pointer_of, remains_of
from langchain_ctxbudget.archive.reader import Archive
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import Archived, History, who_wrote
from langchain_ctxbudget.messages.identity import key_of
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
        self._saved, self._resent = pointer, list[str | None]()

    def without_resent(self, messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
        """`messages` less the archived ones that a client sent again. Its edits are kept."""
        if not (self._pointer and (span := _resent_span(self._pointer, self._messages))):
            return messages
        batches = self._read(everything=True)
        opening = set(_ids(takewhile(_is_system, self._messages)))
        stored = {m.id: m for batch in batches for m in batch.messages}
        ids = (stored.keys() | set(_ids(span) if self.trouble else ())) - opening
        resent = [message for message in self._messages if message.id in ids]
        edits = {m.id: m for m in resent if m.id in stored and key_of(m) != key_of(stored[m.id])}
        # Until the store is whole again, they stay in the state and are only left out here.
        if not self.trouble and (not edits or self._amend(batches, edits, messages)):
            self._resent = _ids(resent)
            self._messages = [message for message in self._messages if message.id not in ids]
        return [message for message in messages if message.id not in ids]

    def _amend(
        self,
        batches: list[Batch],
        edits: dict[str | None, BaseMessage],
        given: Sequence[BaseMessage],
    ) -> bool:
        """Start a new chain with the edited messages. The next fold reads it for its excerpts."""
        assert self._pointer
        shown = {e.message.id: e.message for batch in batches for e in batch.entries}
        shown |= {message.id: message for message in given if message.id in edits}
        messages = list({m.id: edits.get(m.id, m) for b in batches for m in b.messages}.values())
        history = History([shown.get(message.id, message) for message in messages])
        if (head := self._write(None, messages, history.entries)) is None:
            return False
        kept = [(n, who, shown.get(said.id, said)) for n, who, said in self._pointer["kept"]]
        pointer = self._pointer.copy()
        pointer.update(
            {"head": head, "kept": kept, "mark": f"{history.hash_up_to(len(history)):x}"}
        )
        pointer.pop("excerpts", None)
        pointer.pop("files", None)
        self._pointer, self.remains = pointer, remains_of(pointer)
        return True

    def update(self) -> dict[str, Any]:
        """What the graph's state should take on, where nothing moves."""
        update = {} if self._pointer is self._saved else {ARCHIVE_KEY: self._pointer}
        return {**update, **_removing(self._resent)}

    def movable(self, history: History, cut: int) -> int:
        """The last message that can move, where a fold took those up to `cut`. 0 if none can."""
        last = min(cut, len(history) - _ANCHORS)
        while last > self.remains.count and history[last + 1].who == "tool":
            last -= 1
        if last <= self.remains.count or self._is_nested:
            return 0
        leaving = _ids(m for m in self._before(history, last) if not _is_system(m))
        fitted = [entry.message.id for entry in history.between(self.remains.count, last)]
        if leaving != fitted or not all(leaving):
            logger.warning("Nothing was archived: other middleware adds or drops old messages.")
            return 0
        return last

    def move(
        self,
        history: History,
        remains: Archived,
        excerpts: Sequence[dict[str, Any]],
        files: Sequence[dict[str, Any]],
    ) -> dict[str, Any]:
        """Store the messages that `remains` stands for. Returns the update that removes them."""
        last, previous = remains.count, self._pointer["head"] if self._pointer else None
        messages, entries = self._before(history, last), history.between(self.remains.count, last)
        if (head := self._write(previous, messages, entries)) is None:
            return self.update()
        staying = [*history.between(last, last + _ANCHORS), *history.entries[-_ANCHORS:]]
        anchors = [entry.message.id for entry in staying if entry.message.id]
        leaving = _ids(dropwhile(_is_system, messages))  # the opening instructions stay
        ours = {*leaving, *(entry.message.id for entry in self.remains.kept)}
        kept = [entry for entry in remains.kept if entry.message.id in ours]  # not middleware's
        remains, newest = replace(remains, kept=kept), entries[-1].message.id
        pointer = new_pointer(self._thread, head, anchors, newest, remains, excerpts, files)
        return {ARCHIVE_KEY: pointer, **_removing([*leaving, *self._resent])}

    def _write(
        self, previous: str | None, messages: Sequence[BaseMessage], entries: Sequence[Entry]
    ) -> str | None:
        assert self._batches
        try:
            return self._batches.write(previous, messages, entries)
        except Exception as error:
            logger.warning("Nothing was archived: the store raised %s.", type(error).__name__)
            return None

    def _before(self, history: History, last: int) -> list[BaseMessage]:
        """The graph's own messages, up to the one that the history numbers `last`."""
        following = history[last + 1].message.id
        return list(takewhile(lambda message: message.id != following, self._messages))


def _ids(messages: Iterable[BaseMessage]) -> list[str | None]:
    return [message.id for message in messages]


def _is_system(message: BaseMessage) -> bool:
    return who_wrote(message) == "system"


def _removing(ids: Sequence[str | None]) -> dict[str, Any]:
    return {"messages": [RemoveMessage(id=str(id)) for id in ids]} if ids else {}


def _resent_span(pointer: Pointer, messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """From the first to the last of `messages` that the pointer itself knows to be archived.

    Chat front ends send them again on every turn, and `add_messages` appends them as new.
    A client that goes back into the archive passes its last message or its last question.
    """
    known = {message.id for _, _, message in pointer["kept"]} | {pointer.get("last")}
    known.discard(None)
    places = [at for at, message in enumerate(messages) if message.id in known]
    return list(messages[places[0] : places[-1] + 1]) if places else []
