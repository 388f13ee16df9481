"""`History`: the caller's messages, read once, with system messages apart and the rest numbered."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, compress, count, groupby, repeat
from operator import eq, itemgetter, mul, ne, not_

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.forks import cached_property
from langchain_ctxbudget.messages.calls import is_packed
from langchain_ctxbudget.messages.columns import Columns
from langchain_ctxbudget.messages.compaction import COMPACT, is_compaction
from langchain_ctxbudget.messages.entries import Entry, is_blank
from langchain_ctxbudget.messages.identity import key_of, keys_of
from langchain_ctxbudget.messages.pins import is_pinned

_SETTLED = 64  # messages, after which all are searched for pins again
_BYTES_A_PIN = 40
_PINS: CacheKeys[list[int]] = CacheKeys()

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
        kept: Those that may be needed whole: the task, pins, the latest user message and the latest
            system messages.
        system_hash: That of the system messages among them, as `History.system_hash` gave it.
        name: Tells this archive from that of any other thread or moment.
    """

    count: int = 0
    hash: int = 0
    totals: Mapping[str, int] = field(default_factory=dict)
    kept: Sequence[Entry] = ()
    system_hash: int = 0
    name: str = ""


NOTHING_ARCHIVED = Archived()


class History:
    """A conversation. Positions are message numbers: 0 is before the first message.

    Attributes:
        system: The instructions that open it.
        later_system: The system messages that stand between steps.
        closing_system: Those after the last step. They become later ones when a step follows.
        compactions: Where the application asked for a fold: by the message before, its focus.
        entries: The other messages that were given.
        asked: The user's messages.
        archived: What is known of archived messages, which come before them.
    """

    def __init__(
        self, messages: Sequence[BaseMessage], archived: Archived = NOTHING_ARCHIVED
    ) -> None:
        # This runs over the whole history on every call, so it keeps to loops that run in C.
        speakers = [
            (type(m.content) is str and _SPEAKERS.get(m.type)) or who_wrote(m) for m in messages
        ]
        spoken = list(map(ne, speakers, repeat("system")))
        self.system: list[BaseMessage] = []
        self.closing_system: list[Entry] = []
        self.compactions: dict[int, str] = {}
        self.later_system = [entry for entry in archived.kept if entry.who == "system"]
        if self.later_system:
            archived = replace(archived, kept=[e for e in archived.kept if e.who != "system"])
        places = zip(
            compress(count(), map(not_, spoken)), compress(messages, map(not_, spoken)), strict=True
        )
        instructions = [(at - n, message) for n, (at, message) in enumerate(places)]
        messages, speakers = list(compress(messages, spoken)), list(compress(speakers, spoken))
        keys, first = keys_of(messages), archived.count + 1
        self.entries = Columns(range(first, first + len(keys)), speakers, messages, keys)
        self.archived = archived
        self._sums = list(
            accumulate(map(mul, keys, count(2 * first + 1, 2)), initial=archived.hash)
        )
        asked = self.entries.where(list(map(eq, speakers, repeat("user"))))
        earlier = [entry for entry in archived.kept if entry.who == "user"]
        self.asked: Sequence[Entry] = [*earlier, *asked] if earlier else asked
        for at, message in instructions:
            self._place(at, message)
        self.pinned_system = list(filter(is_pinned, self.later_system))
        weighted = (
            entry.key * (2 * (entry.number + place) + 1) * (entry.number > archived.count)
            for _, run in groupby(self.later_system, itemgetter(0))
            for place, entry in enumerate(run)
        )
        self._system_sums = list(accumulate(weighted, initial=archived.system_hash))

    def _place(self, at: int, message: BaseMessage) -> None:
        """File a system message that follows `at` others. None may part a call from its results."""
        while 0 < at < len(self.entries) and self.entries[at].who == "tool":
            at += 1
        if is_compaction(message):
            self.compactions[self.archived.count + at] = str(message.additional_kwargs[COMPACT])
        elif not at:
            self.system.append(message)
        elif not is_blank(message):
            entry = Entry(self.archived.count + at + 1, "system", message, key_of(message))
            (self.later_system if at < len(self.entries) else self.closing_system).append(entry)

    def __len__(self) -> int:
        return self.archived.count + len(self.entries)

    def __getitem__(self, number: int) -> Entry:
        [entry] = self.between(number - 1, number)
        return entry

    def between(self, after: int, last: int | None = None) -> list[Entry]:
        """The entries above `after`, up to and including `last`. Of the archive, those kept."""
        last = len(self) if last is None else last
        kept = self.archived.kept if after < self.archived.count else ()
        return [*(e for e in kept if after < e.number <= last), *self.given(after, last)]

    def given(self, after: int, last: int) -> Columns:
        """Those of them that are not archived, at no cost for each."""
        archived = self.archived.count
        return self.entries[max(after - archived, 0) : max(last - archived, 0)]

    def hash_up_to(self, last: int) -> int:
        """A hash of the conversation up to `last`. Any edit, removal or move changes it."""
        return self._sums[last - self.archived.count] % 2**64 if last >= self.archived.count else 0

    def system_between(self, after: int, last: int) -> list[Entry]:
        """The later system messages in front of the steps above `after`, up to `last`."""
        later = self.later_system
        if not later:
            return later
        start, end = (bisect_right(later, number, key=itemgetter(0)) for number in (after, last))
        return later[start:end]

    def system_up_to(self, last: int, most: int) -> list[Entry]:
        """The newest of the later system messages up to `last`."""
        end = bisect_right(self.later_system, last, key=itemgetter(0))
        return self.later_system[max(end - most, 0) : end]

    def system_hash(self, last: int) -> int:
        """A hash of the later system messages up to `last`, which `hash_up_to` leaves out."""
        return self._system_sums[bisect_right(self.later_system, last, key=itemgetter(0))] % 2**64

    def question_at(self, last: int) -> Entry | None:
        """The latest user message up to `last`."""
        turns = self.asked
        if (at := bisect_right(turns, last, key=itemgetter(0))) and is_blank(turns[at - 1].message):
            at = bisect_right(turns := self._not_blank, last, key=itemgetter(0))
        return turns[at - 1] if at else None

    @cached_property
    def _not_blank(self) -> list[Entry]:
        return [turn for turn in self.asked if not is_blank(turn.message)]

    @property
    def task(self) -> Entry | None:
        """The first user message."""
        return self.asked[0] if self.asked else None

    @cached_property
    def pins(self) -> list[Entry]:
        entries, archived = self.entries, self.archived
        old = len(entries) - len(entries) % _SETTLED
        if (places := _PINS.get(name := (archived.count, self._sums[old]))) is None:
            places = [at for at, entry in enumerate(entries[:old]) if is_pinned(entry)]
            _PINS.put(name, places, _BYTES_A_PIN * len(places))
        likely = chain(archived.kept, map(entries.__getitem__, places), entries[old:])
        return list(filter(is_pinned, likely))


def who_wrote(message: BaseMessage) -> str:
    """`user`, `assistant`, `tool` or `system`."""
    role = message.type if message.type in _SPEAKERS else getattr(message, "role", None)
    if role is None:
        raise ValueError(f"A {type(message).__name__} cannot be sent to a model")
    who = _SPEAKERS.get(role, "user")
    return "tool" if who == "user" and is_packed(message) else who
