"""How a step looks in a request: repaired, with its results inside their share."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from operator import is_not
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from langchain_ctxbudget.messages.entries import Entry, is_blank
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.identity import our_id
from langchain_ctxbudget.messages.pins import is_pinned
from langchain_ctxbudget.messages.steps import Step, ToolPair, pair, split
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.rewrite import Fetched, Rewriter, Sized
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.providers.sizes import size_of, size_or_sample
from langchain_ctxbudget.recall.tool import RECALL_TOOL, is_placeholder
from langchain_ctxbudget.text.quoting import defuse

NO_RESULT = "[This call has no recorded result. It may or may not have run.]"
EMPTY_MESSAGE = "[empty message]"

_REMEMBERED = 1000  # steps; a long walk does not look further back
_DENSE_FROM, _DENSE_TOKENS = 1 / 20, 100  # of the room, and at least: less is not worth rewriting
_DENSE_UP_TO = 3  # times the share: a larger one will be cut anyway
_DENSE_AT_MOST = 0.95  # of its size, or it stays as the tool wrote it


@dataclass(slots=True)
class Shown:
    """A step's messages, their tokens, and the handles of those that were shortened."""

    messages: list[BaseMessage] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    shortened: list[str] = field(default_factory=list)
    repairs: int = 0
    tokens: int = 0
    is_edited: bool = False

    def add(self, message: BaseMessage, tokens: int) -> None:
        self.messages.append(message)
        self.sizes.append(tokens)
        self.tokens += tokens


class View:
    """Shows the steps of one history under one set of limits."""

    def __init__(self, history: History, meter: Meter, limits: Limits, fetched: Fetched) -> None:
        self.history, self.meter, self.limits = history, meter, limits
        self._rewriter = Rewriter(history, meter, limits, fetched)
        self._shown: dict[tuple[int, bool, int], Shown] = {}

    def steps(self, after: int, last: int | None = None) -> list[Step]:
        """The steps numbered above `after`, up to and including `last`."""
        return split(self.history.between(after, last), self.history.question_at(after))

    def size(self, entry: Entry) -> int:
        """The tokens of `entry` as it stands in the history."""
        return size_or_sample(entry, self.meter, self.limits.room)

    def show(self, step: Step, *, tight: bool = True, squeeze: int = 0) -> Shown:
        """The step as the model sees it.

        Args:
            tight: Whether the conversation has outgrown its room, so that JSON is written densely.
            squeeze: Cut the step to this many tokens if it can be. Tool arguments never are,
                because models copy the edit, so the caller checks the size.
        """
        name = (step.last, tight, squeeze)
        if name not in self._shown:
            if len(self._shown) > _REMEMBERED:
                self._shown.clear()
            self._shown[name] = self._show(step, tight, squeeze)
        return self._shown[name]

    def _show(self, step: Step, tight: bool, squeeze: int) -> Shown:
        shown, lead = Shown(), step.lead
        message, answers, strays = pair(step)
        note = self._stray_note(strays) if strays else None
        left = squeeze - (size_of(note, self.meter) if note else 0)

        if message is None:
            pass
        elif message is not lead.message:
            self._repair(shown, message)
        elif not answers and is_blank(message) and not message.additional_kwargs.get("audio"):
            if lead.who == "user":
                self._repair(shown, message.model_copy(update={"content": EMPTY_MESSAGE}))
            else:
                shown.repairs += 1
        elif squeeze and lead.who == "user" and self.size(lead) > left:
            shown.add(*self._rewriter.shortened(lead, left))
            shown.shortened.append(lead.handle)
        else:
            shown.add(message, self.size(lead))

        if answers:
            self._show_results(
                shown, step, answers, tight, left - shown.tokens if squeeze else None
            )
        if note:
            self._repair(shown, note)
        if lead.number - 1 > self.history.archived.count:
            shown.tokens += self.meter.between(
                self.history[lead.number - 1].message.type, lead.message.type
            )
        given, made = [entry.message for entry in step.entries], shown.messages
        shown.is_edited = len(given) != len(made) or any(map(is_not, given, made))
        return shown

    def _show_results(
        self, shown: Shown, step: Step, answers: list[ToolPair], tight: bool, squeeze: int | None
    ) -> None:
        wholes = [self._whole(answer) for answer in answers]
        if tight or sum(tokens for _, tokens in wholes) > self.limits.tool_results:
            wholes = list(map(self._densest, answers, wholes))
        limits = self._share_out(answers, [tokens for _, tokens in wholes], squeeze)

        for (call, result), (message, tokens), limit in zip(answers, wholes, limits, strict=True):
            if result is None:
                shown.repairs += 1
            elif _is_recall(call, result):
                message, tokens = self._rewriter.recalled(step, call, result, limit)
            elif tokens > limit:
                message, tokens = self._rewriter.slimmed(step, call, result, limit)
                shown.shortened.append(result.handle)
            elif message is not result.message:
                shown.shortened.append(result.handle)
            if getattr(message, "tool_call_id", None) != call["id"]:
                message = message.model_copy(update={"tool_call_id": call["id"]})
            shown.add(message, tokens)

    def _whole(self, answer: ToolPair) -> Sized:
        """A result uncut. A recalled page is taken to fill the share."""
        call, result = answer
        if result is None:
            ids = {"tool_call_id": call["id"], "id": our_id(call["id"])}
            missing = ToolMessage(NO_RESULT, name=call["name"], status="error", **ids)
            return Sized(missing, size_of(missing, self.meter))
        if _is_recall(call, result):
            return Sized(result.message, max(self.limits.tool_results, self.limits.short_result))
        return Sized(result.message, self.size(result))

    def _densest(self, answer: ToolPair, whole: Sized) -> Sized:
        (call, result), limits = answer, self.limits
        least = max(limits.room * _DENSE_FROM, _DENSE_TOKENS)
        if not (result and least < whole.tokens <= _DENSE_UP_TO * limits.tool_results):
            return whole
        if is_pinned(result) or call["name"] in (RECALL_TOOL, *self.limits.tools):
            return whole
        dense = self._rewriter.dense(result)
        return dense if dense and dense.tokens <= _DENSE_AT_MOST * whole.tokens else whole

    def _share_out(
        self, answers: list[ToolPair], sizes: list[int], squeeze: int | None
    ) -> list[int]:
        """Each result's limit. Parallel results share one allowance, unless they have their own."""
        limits, sharing = list(sizes), {}
        for index, (call, result) in enumerate(answers):
            if result is None or is_pinned(result):
                continue
            media = self.meter.media(result.message)
            own = self.limits.tools.get(call["name"])
            if isinstance(own, int):
                limits[index] = min(sizes[index], own + media)
            elif own or call["name"] not in self.limits.tools:  # `None` exempts a tool
                sharing[index] = media
        texts = [sizes[index] - media for index, media in sharing.items()]
        level = max(_level(texts, self.limits.tool_results), self.limits.short_result)
        for index, media in sharing.items():
            limits[index] = min(sizes[index], level + media)
        if squeeze is None:
            return limits
        level = _level(limits, squeeze)
        return [min(limit, level) for limit in limits]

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


def _is_recall(call: dict[str, Any], result: Entry) -> bool:
    """Whether the recall tool wrote this result, and no budget has answered it yet."""
    return bool(call["name"] == RECALL_TOOL and is_placeholder(result))


def _level(sizes: list[int], total: int) -> int:
    """The highest cap under which `sizes` add up to at most `total`."""
    for index, size in enumerate(sorted(sizes)):
        level = total // (len(sizes) - index)
        if size > level:
            return level
        total -= size
    return max(sizes, default=0)
