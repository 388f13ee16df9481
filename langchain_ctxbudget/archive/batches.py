"""The archive's format in the store: a chain of batches, each naming the one before it.

A batch never changes and is named by its content, so writing it twice does no harm. A thread
reads only the chain that its own checkpoint points to, and so never sees an abandoned fork.
"""

from __future__ import annotations

import base64
import hashlib
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.archive import namespace_of
from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import Archived, History
from langchain_ctxbudget.messages.identity import key_of

if TYPE_CHECKING:
    from langgraph.checkpoint.serde.base import SerializerProtocol
    from langgraph.store.base import BaseStore

VERSION = 1

_BATCHES: CacheKeys[Batch] = CacheKeys()


class Batch(NamedTuple):
    """Messages that were archived together.

    Attributes:
        previous: The key of the batch before it, if any.
        messages: As they stood in the graph's state.
        entries: As the budget was given them, which other middleware may have redacted.
        system: The system messages between them, likewise.
        size: Their bytes, uncompressed.
    """

    previous: str | None
    messages: list[BaseMessage]
    entries: list[Entry]
    system: list[Entry]
    size: int


class Batches:
    """One thread's batches. `serde` is the checkpointer's, so its encryption covers them too."""

    def __init__(self, store: BaseStore, serde: SerializerProtocol, thread: str) -> None:
        self._store, self._serde, self._namespace = store, serde, (*namespace_of(thread), "archive")

    def write(
        self, previous: str | None, messages: Sequence[BaseMessage], entries: Sequence[Entry]
    ) -> str:
        """Store a batch and return its key."""
        stored = {message.id: key_of(message) for message in messages}
        altered = [e.message for e in entries if stored[e.message.id] != e.key]
        identity = ascii((previous, stored, [entry.key for entry in entries]))
        key = hashlib.sha256(identity.encode()).hexdigest()[:32]
        encoding, data = self._serde.dumps_typed([list(messages), altered])
        value = {
            "version": VERSION,
            "previous": previous,
            "after": entries[0].number - 1,
            "encoding": encoding,
            "data": base64.b64encode(zlib.compress(data, 1)).decode(),  # stores refuse NUL
        }
        self._store.put(self._namespace, key, value, index=False, ttl=None)
        return key

    def newest_first(self, head: str) -> Iterator[Batch]:
        """The chain that ends in `head`, as far back as it still exists."""
        batch = self._fetch(head)  # always asked for, so a deletion is noticed
        while batch:
            yield batch
            if batch.previous is None:
                return
            batch = self._cached(batch.previous) or self._fetch(batch.previous)

    def _cached(self, key: str) -> Batch | None:
        return _BATCHES.get((self._namespace, key))

    def _fetch(self, key: str) -> Batch | None:
        item = self._store.get(self._namespace, key)
        if item is None:
            return None
        value = item.value
        check_version(value, VERSION)
        if batch := self._cached(key):
            return batch
        data = zlib.decompress(base64.b64decode(value["data"]))
        messages, altered = self._serde.loads_typed((value["encoding"], data))
        shown = {message.id: message for message in [*messages, *altered]}
        history = History(list(shown.values()), Archived(value["after"]))
        system = [*history.later_system, *history.closing_system]
        batch = Batch(value["previous"], messages, list(history.entries), system, len(data))
        return _BATCHES.put((self._namespace, key), batch, 2 * len(data) + 1500 * len(messages))


def check_version(stored: object, newest: int) -> None:
    version = stored.get("version") if isinstance(stored, dict) else None
    if version not in range(1, newest + 1):
        raise ValueError(
            f"This thread's archive has format {version!r}, and this version of "
            f"langchain-ctxbudget reads formats up to {newest}. Upgrade the package."
        )
