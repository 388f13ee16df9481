"""Reading the archive during a model call: how much, and going on when the store fails."""

from __future__ import annotations

from typing import Any

from langchain_ctxbudget.archive.batches import Batch, Batches
from langchain_ctxbudget.archive.pointer import Pointer, remains_of, unpacked
from langchain_ctxbudget.messages.entries import Entry

_RECENT_BYTES = 500_000  # what unasked recall searches; the recall tool searches it all


class Archive:
    """The messages that `pointer` leads to. With no pointer, there are none.

    Attributes:
        remains: What is known of them without the store.
        trouble: Why they could not all be read when they were last asked for, if so.
    """

    def __init__(self, pointer: Pointer | None = None, batches: Batches | None = None) -> None:
        self._pointer, self._batches = pointer, batches
        self.remains, self.trouble = remains_of(pointer), ""

    def read(self, *, everything: bool, with_system: bool = False) -> list[Entry]:
        """All the messages, or only those of the newest few batches."""
        batches = self._read(everything)
        entries = [entry for batch in batches for entry in batch.entries]
        if not with_system:
            return entries
        system = [entry for batch in batches for entry in batch.system]
        return sorted([*system, *entries], key=lambda entry: entry.number)

    def _read(self, everything: bool) -> list[Batch]:
        """Oldest first."""
        if self._pointer is None:
            return []
        found, size = [], 0
        self.trouble = "Archived messages are missing from the graph's store."
        try:
            for batch in self._batches.newest_first(self._pointer["head"]) if self._batches else ():
                found.append(batch)
                size += batch.size
                if batch.previous is None or (size > _RECENT_BYTES and not everything):
                    self.trouble = ""
                    break
        except Exception as error:
            self.trouble = f"The archive cannot be read: {type(error).__name__}."
        return found[::-1]

    def excerpts(self) -> list[dict[str, Any]] | None:
        """Their best statements, or `None` if the messages must be read again."""
        if self._pointer is None:
            return []
        return unpacked(self._pointer["excerpts"]) if "excerpts" in self._pointer else None

    def files(self) -> list[dict[str, Any]]:
        """The best of what they showed of files."""
        return unpacked(packed) if (packed := self._pointer and self._pointer.get("files")) else []
