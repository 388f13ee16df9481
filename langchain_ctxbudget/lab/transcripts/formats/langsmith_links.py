"""Which LangSmith run carries on from which, though the agent cut its history in between."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from langchain_ctxbudget.forks import cached_property
from langchain_ctxbudget.lab.transcripts.openai_chat import text_of
from langchain_ctxbudget.lab.transcripts.transcript import Ids, Item, Transcript

_OPENING = 100  # characters of a prompt, by which an agent is known


class Said(NamedTuple):
    """A message. Its `key` is also that of its copies, and a reply may have unique `ids`."""

    message: Item
    key: int
    ids: Ids

    @property
    def is_reply(self) -> bool:
        return bool(self.message["role"] == "assistant")

    @property
    def is_prompt(self) -> bool:
        return self.message["role"] in ("system", "developer")


@dataclass(eq=False, kw_only=True)
class Run:
    """A run of a model, or one that holds a conversation.

    Attributes:
        said: Its input, and then its output.
        about: Its tools and title.
        root: The name of its trace.
        started: Its time, as text that sorts. It may be empty.
    """

    said: list[Said]
    about: Transcript
    is_model: bool
    id: str
    parent: str
    root: str
    thread: str = ""
    started: str = ""

    @cached_property
    def agent(self) -> str:
        """How its prompt opens, but for digits. That tells a title's or a judge's call apart."""
        prompt = text_of(self.said[0].message) if self.said[0].is_prompt else ""
        return re.sub(r"\d", "", prompt)[:_OPENING]

    @cached_property
    def spoken(self) -> list[int]:
        """The places of all but system messages, which an agent may write anew for each call."""
        return [place for place, said in enumerate(self.said) if not said.is_prompt]

    @cached_property
    def heads(self) -> list[int]:
        """A hash of each start of what was spoken, from the empty one to the whole."""
        return self.hashes(self.spoken)

    def hashes(self, places: Iterable[int]) -> list[int]:
        """One for each start of the messages at these places. Threads and agents share none."""
        keys = (self.said[place].key for place in places)
        seed = hash((self.thread, self.agent))
        return list(accumulate(keys, lambda *pair: hash(pair), initial=seed))


class Link(NamedTuple):
    """The `earlier` run's reply is at `place` in a later one, which may also hold all before it."""

    earlier: Run
    place: int
    is_uncut: bool = False


def links_of(runs: Sequence[Run]) -> dict[Run, Link]:
    """Each run's link to the one that it carries on from, if it shows one. They make no circle."""
    ends = _Ends([run for run in runs if run.said[-1].is_reply])
    links: dict[Run, Link] = {}
    for _, group in groupby(sorted(runs, key=_start), _start):
        together = list(group)
        ends.admit(run for run in together if run.said[-1].is_reply)
        links |= {run: link for run in together if (link := ends.link(run))}
    return _without_circles(links)


def _start(run: Run) -> str:
    return run.started


class _Ends:
    """Runs that end in a reply: by its ids, by all their messages, and by their last few."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self._by_id: defaultdict[tuple[str, str, str], list[Run]] = defaultdict(list)
        self._by_whole: defaultdict[int, list[Run]] = defaultdict(list)
        self._by_tail: dict[int, tuple[Run, ...]] = {}
        for run in runs:
            self._by_whole[run.heads[-1]].append(run)
            for name in run.said[-1].ids:
                self._by_id[run.thread, run.agent, name].append(run)

    def admit(self, runs: Iterable[Run]) -> None:
        """Runs that have started by now. Three of a tail show if two others than a run have it."""
        for run in runs:
            for tail in run.hashes(reversed(run.spoken))[1:]:
                self._by_tail[tail] = (run, *self._by_tail.get(tail, ())[:2])

    def link(self, run: Run) -> Link | None:
        """To the run that made the latest reply in its history that can be traced."""
        counts = [n for n, place in enumerate(run.spoken[:-1], 1) if run.said[place].is_reply]
        if not counts:
            return None
        sure = next(filter(None, (self._sure(run, count) for count in reversed(counts))), None)
        if sure and sure.place == run.spoken[counts[-1] - 1]:
            return sure
        likely = self._likely(run, run.spoken[: counts[-1]])
        return likely if likely and not (sure and sure.earlier is likely.earlier) else sure

    def _sure(self, run: Run, count: int) -> Link | None:
        """The run whose reply has the id of the `count`th message, or that is all up to it."""
        place, head = run.spoken[count - 1], run.heads[count]
        for name in run.said[place].ids:
            match self._by_id.get((run.thread, run.agent, name)):
                case [earlier] if earlier is not run:
                    return Link(earlier, place, is_uncut=earlier.heads[-1] == head)
        if alike := self._by_whole.get(head):  # conversations that begin alike take one each
            return Link(alike.pop() if len(alike) > 1 else alike[0], place, is_uncut=True)
        return None

    def _likely(self, run: Run, kept: list[int]) -> Link | None:
        """The latest of the runs that end with the most of the `kept` messages."""
        for length, tail in reversed([*enumerate(run.hashes(reversed(kept)))]):
            if found := [each for each in self._by_tail.get(tail, ()) if each is not run]:
                if length < len(kept) and run.heads[len(kept)] in found[0].heads[:-1]:
                    return None  # both were given these messages, as they would be examples
                is_clear = length > 1 or len(found) == 1 or found[0].started > found[1].started
                is_related = run.thread or run.root == found[0].root
                is_all_kept = length >= max(len(kept) - 1, 2)  # the first may be a summary
                return (
                    Link(found[0], kept[-1]) if is_all_kept or (is_related and is_clear) else None
                )
        return None


def _without_circles(links: dict[Run, Link]) -> dict[Run, Link]:
    """Runs with no times may each seem to follow the other."""
    reached_from: dict[Run, Run] = {}
    for start in list(links):
        run = start
        while run in links and run not in reached_from:
            reached_from[run], run = start, links[run].earlier
        if reached_from.get(run) is start:
            del links[run]
    return links
