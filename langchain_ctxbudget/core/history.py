"""The caller's messages, read once: instructions apart, the rest numbered and hashed."""

from __future__ import annotations

import marshal
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, compress, count, repeat
from operator import eq, itemgetter, mul, ne, not_
from typing import Any, TypeVar, cast

from langchain_core.messages import BaseMessage
from xxhash import xxh3_64_intdigest

from langchain_ctxbudget.core.entries import Entry, is_text
from langchain_ctxbudget.core.past import NO_PAST, Past

PIN = "ctxbudget_pin"
_OURS = "ctxbudget-"

_SPEAKERS = {
    **dict.fromkeys(["human", "HumanMessageChunk", "user"], "user"),
    **dict.fromkeys(["ai", "AIMessageChunk", "assistant"], "assistant"),
    **dict.fromkeys(["tool", "ToolMessageChunk", "function", "FunctionMessageChunk"], "tool"),
    **dict.fromkeys(["system", "SystemMessageChunk", "developer"], "system"),
}

_READ = ("type", "name", "content", "additional_kwargs")
_READERS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "human": itemgetter(*_READ),
    "ai": itemgetter(*_READ, "tool_calls", "invalid_tool_calls"),
    "tool": itemgetter(*_READ, "tool_call_id", "status"),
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


def our_id(name: object) -> str:
    """An id for a message that the budget writes, the same each time."""
    return f"{_OURS}{name}"


def is_ours(message: BaseMessage) -> bool:
    return (message.id or "").startswith(_OURS)


def fingerprint(text: str) -> int:
    """A hash that is the same in every process."""
    return xxh3_64_intdigest(text.encode("utf-8", "surrogatepass"))


def key_of(message: BaseMessage) -> int:
    """A hash of all that a model reads in `message`. Its id plays no part.

    Stored state, summaries and archives hold these hashes, so this is part of their formats.
    """
    said = (_READERS.get(message.type) or _read_any)(vars(message))
    try:
        return xxh3_64_intdigest(marshal.dumps(said, 2))  # format 2 is the same for equal values
    except ValueError as error:
        if "nested" in str(error):  # over 2,000 levels, which no client could write as JSON
            raise ValueError("A message's content or arguments are nested too deeply") from None
        return fingerprint(repr(said))  # it holds an object of some other class


class History:
    """A conversation. Positions are message numbers: 0 is before the first message.

    Attributes:
        system: The instructions, wherever they stood.
        entries: The other messages that were given.
        asked: The user's messages.
        past: What is known of archived messages, which come before them.
        trouble: Why the archive could not be read when it was last asked for, if so.
    """

    def __init__(self, messages: Sequence[BaseMessage], past: Past = NO_PAST) -> None:
        # This runs over the whole history on every call, so it keeps to loops that run in C.
        speakers = [_SPEAKERS.get(m.type) or _speaker_by_role(m) for m in messages]
        spoken = list(map(ne, speakers, repeat("system")))
        self.system = list(compress(messages, map(not_, spoken)))
        messages, speakers = list(compress(messages, spoken)), list(compress(speakers, spoken))
        keys, first = list(map(key_of, messages)), past.count + 1
        rows = zip(count(first), speakers, messages, keys)
        self.entries: list[Entry] = list(map(tuple.__new__, repeat(Entry), rows))
        self.past, self.trouble = past, ""
        self._pins: list[Entry] | None = None
        self._sums = list(accumulate(map(mul, keys, count(2 * first + 1, 2)), initial=past.mark))
        self.asked = [entry for entry in past.kept if entry.who == "user"]
        self.asked += compress(self.entries, map(eq, speakers, repeat("user")))

    def __len__(self) -> int:
        return self.past.count + len(self.entries)

    def __getitem__(self, number: int) -> Entry:
        [entry] = self.between(number - 1, number)
        return entry

    def between(self, after: int, last: int | None = None) -> list[Entry]:
        """The entries above `after`, up to and including `last`. Of the past, only those kept."""
        last, archived = len(self) if last is None else last, self.past.count
        given = self.entries[max(after - archived, 0) : max(last - archived, 0)]
        if after >= archived:
            return given
        return [entry for entry in self.past.kept if after < entry.number <= last] + given

    def recallable(self, last: int, *, everything: bool) -> list[Entry]:
        """The entries up to `last`, with all or the newest part of the archive fetched."""
        archived, self.trouble = self.past.read(everything)
        return [*archived, *self.between(self.past.count, last)]

    def mark(self, last: int) -> int:
        """A hash of the conversation up to `last`. Any edit, removal or move changes it."""
        return self._sums[last - self.past.count] % 2**64 if last >= self.past.count else 0

    def request_at(self, last: int) -> Entry | None:
        """The latest user message up to `last`."""
        earlier = reversed(range(bisect_right(self.asked, last, key=itemgetter(0))))
        return next((self.asked[i] for i in earlier if not is_blank(self.asked[i].message)), None)

    @property
    def task(self) -> Entry | None:
        """The first user message."""
        return self.asked[0] if self.asked else None

    @property
    def pins(self) -> list[Entry]:
        if self._pins is None:
            self._pins = list(filter(is_pinned, self.between(0)))
        return self._pins


def is_blank(message: BaseMessage) -> bool:
    """Whether the content holds nothing but white space."""
    if isinstance(message.content, str):
        return not message.content or message.content.isspace()
    return all(
        is_text(block)
        and not (block if isinstance(block, str) else str(block.get("text") or "")).strip()
        for block in message.content
    )


def _read_any(fields: dict[str, Any]) -> list[Any]:
    return [fields.get(name) for name in (*_READ, "role", "tool_calls", "tool_call_id")]


def _speaker_by_role(message: BaseMessage) -> str:
    role = getattr(message, "role", None)
    if role is None:
        raise ValueError(f"A {type(message).__name__} cannot be sent to a model")
    return _SPEAKERS.get(role, "user")
