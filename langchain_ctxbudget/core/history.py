"""The caller's messages, read once: instructions apart, the rest numbered and hashed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar, cast

from langchain_core.messages import BaseMessage
from xxhash import xxh3_64_intdigest

from langchain_ctxbudget.core.entries import Entry

PIN = "ctxbudget_pin"

_SPEAKERS = {
    **dict.fromkeys(["human", "HumanMessageChunk", "user"], "user"),
    **dict.fromkeys(["ai", "AIMessageChunk", "assistant"], "assistant"),
    **dict.fromkeys(["tool", "ToolMessageChunk", "function", "FunctionMessageChunk"], "tool"),
    **dict.fromkeys(["system", "SystemMessageChunk", "developer"], "system"),
}

M = TypeVar("M", bound=BaseMessage | dict[str, Any])


def pin(message: M) -> M:
    """Return a copy of `message`, marked to stay in every request word for word.

    Example:
        ```python
        agent.invoke({"messages": [pin(HumanMessage("Never touch the prod database."))]})
        ```
    """
    if isinstance(message, BaseMessage):
        marked = {**message.additional_kwargs, PIN: True}
        return cast(M, message.model_copy(update={"additional_kwargs": marked}))
    if isinstance(message, dict):
        return cast(M, {**message, PIN: True})
    raise TypeError(f"pin() takes a message or a message dict, not {type(message).__name__}")


def is_pinned(entry: Entry) -> bool:
    return PIN in entry.message.additional_kwargs


def fingerprint(text: str) -> int:
    """A hash that is the same in every process."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


def key_of(message: BaseMessage) -> int:
    """A hash of all that a model reads in `message`. Its id plays no part."""
    said = vars(message)
    return fingerprint(
        f"{said['type']}\0{said['name']}\0{said.get('tool_call_id')}\0{said.get('status')}\0"
        f"{said.get('tool_calls') or ''}{said.get('invalid_tool_calls') or ''}\0"
        f"{said['additional_kwargs'] or ''}\0{said.get('role')}\0{said['content']}"
    )


class History:
    """A conversation. Positions are message numbers: 0 is before the first message."""

    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        self.system: list[BaseMessage] = []
        self.entries: list[Entry] = []
        for message in messages:
            who = _SPEAKERS.get(message.type) or _speaker_by_role(message)
            if who == "system":
                self.system.append(message)
            else:
                self.entries.append(Entry(len(self.entries) + 1, who, message, key_of(message)))

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, number: int) -> Entry:
        return self.entries[number - 1]

    def between(self, after: int, last: int | None = None) -> list[Entry]:
        """The entries numbered above `after`, up to and including `last`."""
        return self.entries[after:last]

    def mark(self, last: int) -> int:
        """A hash of the conversation up to `last`. Any edit, removal or move changes it."""
        return self._sums[last] % 2**64

    def request_at(self, last: int) -> Entry | None:
        """The latest user message up to `last`."""
        for number in range(last, 0, -1):
            if (entry := self[number]).who == "user" and not is_blank(entry.message):
                return entry
        return None

    @cached_property
    def task(self) -> Entry | None:
        """The first user message."""
        return next((entry for entry in self.entries if entry.who == "user"), None)

    @cached_property
    def pins(self) -> list[Entry]:
        return list(filter(is_pinned, self.entries))

    @cached_property
    def _sums(self) -> list[int]:
        return [0, *accumulate(entry.key * (2 * entry.number + 1) for entry in self.entries)]


def is_text(block: str | dict[str, Any]) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "input_text", "output_text")


def is_blank(message: BaseMessage) -> bool:
    """Whether the content holds nothing but white space."""
    if isinstance(message.content, str):
        return not message.content or message.content.isspace()
    return all(
        is_text(block) and not (block if isinstance(block, str) else block.get("text", "")).strip()
        for block in message.content
    )


def _speaker_by_role(message: BaseMessage) -> str:
    role = getattr(message, "role", None)
    if role is None:
        raise ValueError(f"A {type(message).__name__} cannot be sent to a model")
    return _SPEAKERS.get(role, "user")
