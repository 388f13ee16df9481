"""The archive in the graph's state: where the chain ends, and what requests still need of it."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict, cast

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.archive.batches import Batches, check_version
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import NOTHING_ARCHIVED, Archived
from langchain_ctxbudget.messages.identity import key_of

VERSION = 2
"""Format 1 differs only in having no `excerpts`. The next fold makes them from the archive."""

RECENT_BYTES = 500_000
"""Unasked recall searches about this much of the archive. The recall tool searches it all."""


class Pointer(TypedDict):
    """`count`, `mark`, `totals`, `kept` and `excerpts` are those of `Archived`."""

    version: int
    thread: str
    head: str
    anchors: list[str]
    """Ids of messages that followed. With none of them left, the thread has been cleared."""
    count: int
    mark: str
    totals: dict[str, int]
    kept: list[tuple[int, str, BaseMessage]]
    excerpts: NotRequired[str]
    """Packed, since every checkpoint holds them and only a fold reads them."""


def pointer_of(saved: object, messages: Sequence[BaseMessage]) -> Pointer | None:
    """The saved pointer, if `messages` still carry on from it."""
    if not saved:
        return None
    check_version(saved, VERSION)
    pointer = cast(Pointer, saved)
    anchors = set(pointer["anchors"])
    return pointer if any(message.id in anchors for message in messages) else None


def archived_of(pointer: Pointer | None, batches: Batches | None = None) -> Archived:
    """The archived messages as the core sees them. Nothing is fetched until it asks."""
    if pointer is None:
        return NOTHING_ARCHIVED

    def read(everything: bool) -> tuple[list[Entry], str]:
        found, size, trouble = [], 0, "Archived messages are missing from the graph's store."
        try:
            for batch in batches.newest_first(pointer["head"]) if batches else ():
                found.append(batch.entries)
                size += batch.size
                if batch.previous is None or (size > RECENT_BYTES and not everything):
                    trouble = ""
                    break
        except Exception as error:
            trouble = f"The archive cannot be read: {type(error).__name__}."
        return [entry for entries in reversed(found) for entry in entries], trouble

    return Archived(
        count=pointer["count"],
        hash=int(pointer["mark"], 16),
        totals=pointer["totals"],
        kept=[Entry(number, who, said, key_of(said)) for number, who, said in pointer["kept"]],
        excerpts=lambda: _unpack(pointer["excerpts"]) if "excerpts" in pointer else None,
        name=pointer["head"],
        read=read,
    )


def pack(excerpts: Sequence[dict[str, Any]]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(excerpts).encode())).decode()


def _unpack(packed: str) -> list[dict[str, Any]]:
    return list(json.loads(zlib.decompress(base64.b64decode(packed))))
