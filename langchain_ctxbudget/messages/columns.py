"""`Columns`: a long run of entries, each of which is made only when it is asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from typing import Any, overload

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.entries import Entry


class Columns(Sequence[Entry]):
    """Entries as a sequence for each field. Two reads of one entry are equal, but not the same.

    Most calls look at a few messages only. An object for every one would keep Python's garbage
    collector as busy as all the rest of the call.
    """

    def __init__(
        self,
        numbers: Sequence[int],
        speakers: Sequence[str],
        messages: Sequence[BaseMessage],
        keys: Sequence[int],
    ) -> None:
        self.messages = messages
        self._columns: tuple[Sequence[Any], ...] = numbers, speakers, messages, keys

    def __len__(self) -> int:
        return len(self._columns[0])

    @overload
    def __getitem__(self, at: int) -> Entry: ...
    @overload
    def __getitem__(self, at: slice) -> Columns: ...
    def __getitem__(self, at: int | slice) -> Entry | Columns:
        parts: list[Any] = [column[at] for column in self._columns]
        return Columns(*parts) if isinstance(at, slice) else Entry(*parts)

    def __iter__(self) -> Iterator[Entry]:
        return map(tuple.__new__, repeat(Entry), zip(*self._columns, strict=True))

    def __reversed__(self) -> Iterator[Entry]:
        return map(tuple.__new__, repeat(Entry), zip(*map(reversed, self._columns), strict=True))

    def where(self, wanted: Sequence[object]) -> Columns:
        """The entries in whose places `wanted` is true."""
        return Columns(*(list(compress(column, wanted)) for column in self._columns))
