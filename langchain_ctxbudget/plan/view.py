"""How a step looks in a request: unpaired calls and blanks repaired, large messages cut."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from operator import is_not

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_ctxbudget.messages.attachments import NO_LOAD, Load
from langchain_ctxbudget.messages.blocks import load_of
from langchain_ctxbudget.messages.calls import (
    calls_of,
    is_packed,
    late_results,
    takes_any_result,
)
from langchain_ctxbudget.messages.entries import Entry, is_blank
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.identity import our_id
from langchain_ctxbudget.messages.packed import packed_block, repacked
from langchain_ctxbudget.messages.steps import Step, ToolPair, pair, split
from langchain_ctxbudget.plan.attachments import lightened
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.results import Results, is_recall
from langchain_ctxbudget.plan.rewrite import Fetched, Rewriter, Sized
from langchain_ctxbudget.plan.server_results import orphans, with_fewer_results
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.providers.meter import size_of, size_or_sample
from langchain_ctxbudget.slim.marks import Marks
from langchain_ctxbudget.text.quoting import defuse

EMPTY_MESSAGE = "[empty message]"

Superseded = tuple[tuple[int, int], ...]

_REMEMBERED = 1000  # steps; a long walk does not look further back
_OUTSIDE_CONTENT = ("audio", "refusal", "tool_outputs")  # a reply with one of these is not blank


@dataclass(slots=True)
class Shown:
    """A step's messages, their tokens and attachments, and the handles of the shortened ones.

    `system` are the system messages in front of them. `tokens` counts those too. `unwritten` are
    the places of recalled answers whose size is assumed, and how to write them.
    """

    system: list[Sized] = field(default_factory=list)
    messages: list[BaseMessage] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    shortened: list[str] = field(default_factory=list)
    repairs: int = 0
    tokens: int = 0
    load: Load = NO_LOAD
    is_edited: bool = False
    unwritten: tuple[tuple[int, Callable[[], Sized]], ...] = ()

    def add(self, message: BaseMessage, tokens: int) -> None:
        self.messages.append(message)
        self.sizes.append(tokens)
        self.tokens += tokens
        if (load := load_of(message)) is not NO_LOAD:
            self.load = self.load.plus(load)

    def written(self) -> Shown:
        """With every recalled answer in its place."""
        if not self.unwritten:
            return self
        shown = replace(self, messages=list(self.messages), sizes=list(self.sizes), unwritten=())
        for place, write in self.unwritten:
            shown.messages[place], shown.sizes[place] = write()
        return shown


class View:
    """Shows the steps of one history under one set of limits."""

    def __init__(self, history: History, meter: Meter, limits: Limits, fetched: Fetched) -> None:
        self.history, self.meter, self.limits = history, meter, limits
        self._rewriter = Rewriter(history, meter, limits, fetched)
        self._results = Results(meter, limits, self._rewriter)
        self._recalled_media = limits.trigger // 2
        self.said = [history.archived.totals.get("user", 0)]  # running totals, which folds extend
        self._steps: dict[int, Step] = {}
        self._shown: dict[tuple[int, bool, int, int, Superseded], Shown] = {}

    def under(self, limits: Limits) -> View:
        """This view, for deciding a fold by other marks. Steps look the same in it."""
        other = copy.copy(self)
        other.limits = limits
        return other

    def steps(self, after: int, last: int | None = None) -> list[Step]:
        """The steps numbered above `after`, up to and including `last`."""
        return split(self.history.between(after, last), self.history.question_at(after))

    def step(self, first: int, last: int) -> Step:
        """The step of these messages."""
        if first not in self._steps:
            [self._steps[first]] = self.steps(first - 1, last)
        return self._steps[first]

    def size(self, entry: Entry) -> int:
        """The tokens of `entry` as it stands in the history."""
        return size_or_sample(entry, self.meter, self.limits.room)

    def show(
        self,
        step: Step,
        *,
        tight: bool = True,
        squeeze: int = 0,
        cut: int = 0,
        superseded: Superseded = (),
    ) -> Shown:
        """The step as the model sees it.

        Args:
            tight: Whether the conversation has outgrown its room, so that JSON is written densely.
            squeeze: Cut the step to this many tokens if it can be. Tool arguments never are,
                because models copy the edit, so the caller checks the size.
            cut: The last folded message. A server's answer to a call up to there must go too.
            superseded: The results to show as a mark, each with the message that took its place.
        """
        cut = cut if cut and late_results(step.lead.message) else 0
        name = (step.last, tight, squeeze, cut, superseded)
        if name not in self._shown:
            if len(self._shown) > _REMEMBERED + len(self._steps):
                self._shown.clear()
            self._shown[name] = self._show(step, *name[1:])
        return self._shown[name]

    def _show(self, step: Step, tight: bool, squeeze: int, cut: int, gone: Superseded) -> Shown:
        shown, lead, history = Shown(), step.lead, self.history
        message, pairs, strays = pair(step)
        note = self._stray_note(strays) if strays else None
        most = squeeze - (size_of(note, self.meter) if note else 0) if squeeze else None

        if history.later_system:
            self._show_system(shown, step, squeeze)
        if message is not None:
            self._show_lead(shown, lead, message, most, cut)
            pairs = [p for p in pairs if p.result or takes_any_result(message, p.call["id"])]
        if pairs or strays:
            self._show_results(shown, step, pairs, tight, most, dict(gone))
        if note:
            self._repair(shown, note)
        if lead.number - 1 > history.archived.count:
            previous = history[lead.number - 1].message.type
            shown.tokens += self.meter.between(previous, lead.message.type)
        given, made = [entry.message for entry in step.entries], shown.messages
        is_changed = len(given) != len(made) or any(map(is_not, given, made))
        shown.is_edited = is_changed or bool(shown.system or shown.unwritten)
        return shown

    def _show_system(self, shown: Shown, step: Step, squeeze: int) -> None:
        """In a squeeze they get what the rest of the step leaves, and at least half."""
        entries = self.history.system_between(step.lead.number - 1, step.lead.number)
        sizes, around = list(map(self.size, entries)), self.meter.around_system
        if squeeze and entries:
            rest = self.show(step).tokens - sum(sizes) - around * len(entries)
            squeeze = max(max(squeeze - rest, squeeze // 2) // len(entries) - around, 1)
        for entry, size in zip(entries, sizes, strict=True):
            sized = Sized(entry.message, size)
            if squeeze and size > squeeze:
                sized = self._rewriter.shortened(entry, squeeze)
                shown.shortened.append(entry.handle)
            shown.system.append(sized)
            shown.tokens += sized.tokens + around

    def _show_lead(
        self, shown: Shown, lead: Entry, message: BaseMessage, most: int | None, cut: int
    ) -> None:
        if message is not lead.message:
            return self._repair(shown, message)
        if is_blank(message) and not _says_something(message):
            if lead.who == "user":
                return self._repair(shown, message.model_copy(update={"content": EMPTY_MESSAGE}))
            shown.repairs += 1
            return None
        sized = Sized(message, self.size(lead))
        left = sized.tokens if most is None else most - shown.tokens
        if lead.who == "user":
            sized = self._rewriter.shortened(lead, left) if sized.tokens > left else sized
            sized = self._lightened(NO_LOAD, sized, lead)
        elif cut or sized.tokens > left:
            gone, marks = (
                orphans(lead, self.history, cut),
                Marks(lead.handle, self.limits.can_recall),
            )
            fewer = with_fewer_results(message, gone, left, self.meter, marks)
            sized = Sized(fewer, size_of(fewer, self.meter))
        if sized.message is not message:
            shown.shortened.append(lead.handle)
        return shown.add(*sized)

    def _show_results(
        self,
        shown: Shown,
        step: Step,
        pairs: list[ToolPair],
        tight: bool,
        most: int | None,
        gone: dict[int, int],
    ) -> None:
        packed = {e.number: e for e in step.entries if e.who == "tool" and is_packed(e.message)}
        blocks: dict[int, list[dict[str, object]]] = {number: [] for number in packed}
        load = shown.load
        results = self._results.show(
            step, pairs, tight, None if most is None else most - shown.tokens
        )
        for (_, result), (sized, is_shortened, write) in zip(pairs, results, strict=True):
            if result is None:
                shown.repairs += 1
                shown.add(*sized)
                continue
            if (by := gone.get(result.number)) is not None:
                sized, is_shortened, write = self._mark(sized.message, result, by), True, None
            light = self._lightened(load, sized, result)
            load = load.plus(load_of(light.message))
            if is_shortened or light is not sized:
                shown.shortened.append(result.handle)
            if result.number in packed:
                blocks[result.number].append(packed_block(light.message, result.message))
            else:
                if write:
                    shown.unwritten += ((len(shown.messages), write),)
                shown.add(*light)
        for number, entry in packed.items():
            if message := repacked(entry.message, blocks[number]):
                shown.add(message, size_of(message, self.meter))
        for call, result in pairs:
            if result and most is None and is_recall(call, result):
                room = self._recalled_media - shown.tokens, self.limits.load.minus(shown.load)
                if again := self._rewriter.recalled_attachments(step, call, result, *room):
                    shown.add(*again)

    def _mark(self, message: BaseMessage, result: Entry, by: int) -> Sized:
        """In place of a superseded result, or of a screenshot's picture."""
        marks = Marks(result.handle, self.limits.can_recall)
        text = marks.cut(f"superseded by m{by}") if by else message.text + marks.cut("picture")
        marked = message.model_copy(update={"content": text})
        return Sized(marked, size_of(marked, self.meter))

    def _lightened(self, before: Load, sized: Sized, entry: Entry) -> Sized:
        """`sized`, with the attachments that a request may hold beside those `before` it."""
        most, alone = self.limits.load, self.limits.load._replace(size=self.limits.bytes_alone)
        if not load_of(sized.message).exceeds(alone.minus(before)):
            return sized
        message = lightened(sized.message, most.minus(before), entry.handle)
        return sized if message is sized.message else Sized(message, size_of(message, self.meter))

    def _stray_note(self, strays: list[Entry]) -> BaseMessage:
        """No provider takes a result without its call, so it is quoted as data."""
        limit, lines = self.limits.short_result // len(strays), []
        for entry in strays:
            text = self._rewriter.shortened(entry, limit).message.text
            quoted = json.dumps(defuse(text), ensure_ascii=False)
            what = "a tool result without its call, not the user's words"
            lines.append(f"[{entry.handle} is {what}: {quoted}]")
        return HumanMessage("\n".join(lines), id=our_id(strays[0].handle))

    def _repair(self, shown: Shown, message: BaseMessage) -> None:
        shown.add(message, size_of(message, self.meter))
        shown.repairs += 1


def _says_something(message: BaseMessage) -> bool:
    return bool(calls_of(message)) or any(map(message.additional_kwargs.get, _OUTSIDE_CONTENT))
