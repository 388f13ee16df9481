"""What the core knows of the messages that have moved to an archive."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_ctxbudget.core.entries import Entry


def _nothing(everything: bool) -> tuple[Sequence[Entry], str]:
    return (), ""


@dataclass(frozen=True)
class Past:
    """The start of a conversation, in a size that does not grow with it.

    Attributes:
        count: How many messages it stands for.
        mark: Their hash, as `History.mark` gave it.
        totals: Their tokens, by speaker.
        kept: Those that may be needed whole: the task, pins and the latest user message.
        excerpts: Gives the best statements of the others, or `None` if they must be read again.
        name: Tells this archive from that of any other thread or moment.
        read: Fetches the messages: everything, or only the newest few batches. It also
            says what went wrong, if some could not be had.
    """

    count: int = 0
    mark: int = 0
    totals: Mapping[str, int] = field(default_factory=dict)
    kept: Sequence[Entry] = ()
    excerpts: Callable[[], Sequence[dict[str, Any]] | None] = tuple
    name: str = ""
    read: Callable[[bool], tuple[Sequence[Entry], str]] = _nothing


NO_PAST = Past()
