"""The caller's messages, read once: instructions apart, the rest numbered and hashed."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress, count, repeat
from operator import eq, itemgetter, mul, ne, not_

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.entries import Entry, is_blank
from langchain_ctxbudget.messages.identity import key_of
from langchain_ctxbudget.messages.pins import is_pinned

_SPEAKERS = {
    **dict.fromkeys(["human", "HumanMessageChunk", "user"], "user"),
    **dict.fromkeys(["ai", "AIMessageChunk", "assistant"], "assistant"),
    **dict.fromkeys(["tool", "ToolMessageChunk", "function", "FunctionMessageChunk"], "tool"),
    **dict.fromkeys(["system", "SystemMessageChunk", "developer"], "system"),
}


@dataclass(frozen=True)
class Archived:
    """The start of a conversation, in a size that does not grow with it.

    Attributes:
        count: How many messages it stands for.
        hash: Their hash, as `History.hash_up_to` gave it.
        totals: Their tokens, by speaker.
        kept: Those that may be needed whole: the task, pins and the latest user message.
        name: Tells this archive from that of any other thread or moment.
    """

    count: int = 0
    hash: int = 0
    totals: Mapping[str, int] = field(default_factory=dict)
    kept: Sequence[Entry] = ()
    name: str = ""


NOTHING_ARCHIVED = Archived()


class History:
    """A conversation. Positions are message numbers: 0 is before the first message.

    Attributes:
        system: The instructions, wherever they stood.
        entries: The other messages that were given.
        asked: The user's messages.
        archived: What is known of archived messages, which come before them.
    """

    def __init__(
        self, messages: Sequence[BaseMessage], archived: Archived = NOTHING_ARCHIVED
    ) -> None:
        # This runs over the whole history on every call, so it keeps to loops that run in C.
        speakers = [_SPEAKERS.get(m.type) or _speaker_by_role(m) for m in messages]
        spoken = list(map(ne, speakers, repeat("system")))
        self.system = list(compress(messages, map(not_, spoken)))
        messages, speakers = list(compress(messages, spoken)), list(compress(speakers, spoken))
        keys, first = list(map(key_of, messages)), archived.count + 1
        rows = zip(count(first), speakers, messages, keys)
        self.entries: list[Entry] = list(map(tuple.__new__, repeat(Entry), rows))
        self.archived = archived
        self._pins: list[Entry] | None = None
        self._sums = list(
            accumulate(map(mul, keys, count(2 * first + 1, 2)), initial=archived.hash)
        )
        self.asked = [entry for entry in archived.kept if entry.who == "user"]
        self.asked += compress(self.entries, map(eq, speakers, repeat("user")))

    def __len__(self) -> int:
        return self.archived.count + len(self.entries)

    def __getitem__(self, number: int) -> Entry:
        [entry] = self.between(number - 1, number)
        return entry

    def between(self, after: int, last: int | None = None) -> list[Entry]:
        """The entries above `after`, up to and including `last`. Of the archive, those kept."""
        last, archived = len(self) if last is None else last, self.archived.count
        given = self.entries[max(after - archived, 0) : max(last - archived, 0)]
        if after >= archived:
            return given
        return [entry for entry in self.archived.kept if after < entry.number <= last] + given

    def hash_up_to(self, last: int) -> int:
        """A hash of the conversation up to `last`. Any edit, removal or move changes it."""
        return self._sums[last - self.archived.count] % 2**64 if last >= self.archived.count else 0

    def question_at(self, last: int) -> Entry | None:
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


def _speaker_by_role(message: BaseMessage) -> str:
    role = getattr(message, "role", None)
    if role is None:
        raise ValueError(f"A {type(message).__name__} cannot be sent to a model")
    return _SPEAKERS.get(role, "user")
