"""What memory keeps about a thread between calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_ctxbudget.messages.entries import Entry

VERSION = 1
BEGINNING = "0"  # the name of the place before the first message


@dataclass
class MemoryState:
    """What is saved between calls. Messages are named by `name_of`, so an edit unlinks them."""

    owner: str
    version: int = VERSION
    start: int = 0
    blocks: list[list[Any]] = field(default_factory=list)  # [message, [[fact id, line], ...]]
    searched: str = ""  # the last message that facts were looked up for
    read: str = ""  # the last that the extractor has read
    tried: str = ""  # the last that it was given, perhaps in vain


def restore(saved: dict[str, Any] | None, owner: str, turns: Sequence[Entry]) -> MemoryState:
    """The thread as it was saved, if that was for this user and in this format."""
    if not saved or saved.get("version") != VERSION:
        return MemoryState(owner)
    if saved["owner"] == owner:
        return MemoryState(**saved)
    earlier = name_of(turns[-2]) if len(turns) > 1 else ""  # these words are someone else's
    return MemoryState(owner, read=earlier, searched=earlier)


def name_of(turn: Entry) -> str:
    return f"{turn.number}:{turn.key:x}"


def number_of(name: str, turns: Sequence[Entry]) -> int | None:
    """The number of the message with this name, if it is still among `turns`."""
    if name == BEGINNING:
        return 0
    return next((turn.number for turn in reversed(turns) if name_of(turn) == name), None)
