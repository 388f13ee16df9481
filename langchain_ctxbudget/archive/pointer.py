"""The archive's format in the graph's state: where the chain ends, and what requests need of it."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict, cast

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.archive.batches import check_version
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import NOTHING_ARCHIVED, Archived
from langchain_ctxbudget.messages.identity import key_of

VERSION = 3
"""Format 2 lacks `last`, `system_mark` and `files`. Format 1 also lacks `excerpts`."""


class Pointer(TypedDict):
    """As it is stored. `docs/formats.md` gives each field."""

    version: int
    thread: str
    head: str
    anchors: list[str]
    """Ids of messages that followed. With none of them left, the thread has been cleared."""
    count: int
    mark: str
    system_mark: NotRequired[str]
    last: NotRequired[str | None]
    """The id of the newest archived message."""
    totals: dict[str, int]
    kept: list[tuple[int, str, BaseMessage]]
    excerpts: NotRequired[str]
    """Packed, since every checkpoint holds them and only a fold reads them."""
    files: NotRequired[str]
    """Packed too."""


def pointer_of(saved: object, messages: Sequence[BaseMessage]) -> Pointer | None:
    """The saved pointer, if `messages` still carry on from it."""
    if not saved:
        return None
    check_version(saved, VERSION)
    pointer = cast(Pointer, saved)
    anchors = set(pointer["anchors"])
    return pointer if any(message.id in anchors for message in messages) else None


def new_pointer(
    thread: str,
    head: str,
    anchors: list[str],
    last: str | None,
    remains: Archived,
    excerpts: Sequence[dict[str, Any]],
    files: Sequence[dict[str, Any]],
) -> Pointer:
    return Pointer(
        version=VERSION,
        thread=thread,
        head=head,
        anchors=anchors,
        count=remains.count,
        mark=f"{remains.hash:x}",
        system_mark=f"{remains.system_hash:x}",
        last=last,
        totals=dict(remains.totals),
        kept=[(entry.number, entry.who, entry.message) for entry in remains.kept],
        excerpts=_packed(excerpts),
        files=_packed(files),
    )


def remains_of(pointer: Pointer | None) -> Archived:
    if pointer is None:
        return NOTHING_ARCHIVED
    return Archived(
        count=pointer["count"],
        hash=int(pointer["mark"], 16),
        totals=pointer["totals"],
        kept=[Entry(number, who, said, key_of(said)) for number, who, said in pointer["kept"]],
        system_hash=int(pointer.get("system_mark", "0"), 16),
        name=pointer["head"],
    )


def _packed(rows: Sequence[dict[str, Any]]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(rows).encode())).decode()


def unpacked(text: str) -> list[dict[str, Any]]:
    return list(json.loads(zlib.decompress(base64.b64decode(text))))
