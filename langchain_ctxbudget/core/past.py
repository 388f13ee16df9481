"""What the core knows of the messages that have moved to an archive."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_ctxbudget.core.entries import Entry


class UnreadableError(RuntimeError):
    """The archive's store did not answer."""


def _nothing(everything: bool) -> Sequence[Entry]:
    return ()


@dataclass(frozen=True)
class Past:
    """The start of a conversation, in a size that does not grow with it.

    Attributes:
        count: How many messages it stands for.
        mark: Their hash, as `History.mark` gave it.
        totals: Their tokens, by speaker.
        kept: Those that may be needed whole: the task, pins and the latest user message.
        notes: What a digest says of the others.
        name: Tells this archive from that of any other thread or moment.
        read: Fetches the messages: everything, or only the newest few batches.
    """

    count: int = 0
    mark: int = 0
    totals: Mapping[str, int] = field(default_factory=dict)
    kept: Sequence[Entry] = ()
    notes: Sequence[Any] = ()
    name: str = ""
    read: Callable[[bool], Sequence[Entry]] = _nothing


NO_PAST = Past()
