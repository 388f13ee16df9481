"""How a step looks in a request: repaired, with results over their share cut once."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import is_not
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from langchain_ctxbudget.cache import MEGABYTE, Cache
from langchain_ctxbudget.core.entries import Entry, scalars
from langchain_ctxbudget.core.history import History, is_blank, is_pinned, is_text, our_id
from langchain_ctxbudget.core.limits import Limits
from langchain_ctxbudget.core.past import UnreadableError
from langchain_ctxbudget.core.sizes import size_of, size_or_sample
from langchain_ctxbudget.core.steps import Answer, Step, pair, split
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.quoting import defuse
from langchain_ctxbudget.recall.tool import PLACEHOLDER, RECALL_TOOL, answer
from langchain_ctxbudget.settings import Settings
from langchain_ctxbudget.slim import shorten, slim

NO_RESULT = "[This call has no recorded result. It may or may not have run.]"
EMPTY_MESSAGE = "[empty message]"

_CUTS: Cache[tuple[str, int]] = Cache(32 * MEGABYTE)

Cutter = Callable[[int], str]
"""Writes a message's text in at most that many tokens."""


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

    def __init__(self, history: History, meter: Meter, limits: Limits, settings: Settings) -> None:
        self.history, self.meter, self.limits, self.settings = history, meter, limits, settings
        self._shown: dict[tuple[int, int], Shown] = {}

    def steps(self, after: int, last: int | None = None) -> list[Step]:
        """The steps numbered above `after`, up to and including `last`."""
        return split(self.history.between(after, last), self.history.request_at(after))

    def size(self, entry: Entry) -> int:
        """The tokens of `entry` as it stands in the history."""
        return size_or_sample(entry, self.meter, self.limits.room)

    def show(self, step: Step, squeeze: int = 0) -> Shown:
        """The step as the model sees it.

        With `squeeze`, it is cut to that many tokens if it can be. Tool arguments never are,
        because models copy the edit, so the caller checks the size.
        """
        name = (step.last, squeeze)
        if name not in self._shown:
            self._shown[name] = self._show(step, squeeze)
        return self._shown[name]

    def _show(self, step: Step, squeeze: int) -> Shown:
        shown, lead = Shown(), step.lead
        message, answers, strays = pair(step)
        note = self._stray_note(strays) if strays else None
        left = squeeze - (size_of(note, self.meter) if note else 0)

        if message is None:
            pass
        elif message is not lead.message:
            self._repair(shown, message)
        elif not answers and is_blank(message) and not message.additional_kwargs.get("audio"):
            shown.repairs += 1
            if lead.who == "user":
                blank = message.model_copy(update={"content": EMPTY_MESSAGE})
                shown.add(blank, size_of(blank, self.meter))
        elif squeeze and lead.who == "user" and self.size(lead) > left:
            self._cut(shown, lead, left, self._plain(lead), "plain")
        else:
            shown.add(message, self.size(lead))

        if answers:
            self._show_results(shown, step, answers, left - shown.tokens if squeeze else None)
        if note:
            self._repair(shown, note)
        given = [entry.message for entry in step.entries]
        shown.is_edited = len(given) != len(shown.messages) or any(
            map(is_not, given, shown.messages)
        )
        return shown

    def _show_results(
        self, shown: Shown, step: Step, answers: list[Answer], squeeze: int | None
    ) -> None:
        wanted = [self._wanted(answer) for answer in answers]
        if squeeze is not None:
            level = _level(wanted, squeeze)
            limits = [min(tokens, level) for tokens in wanted]
        else:
            limits = self._share_out(answers, wanted)
        for (call, result), limit in zip(answers, limits, strict=True):
            if result is None:
                self._repair(shown, _no_result(call))
                continue
            if _is_recall(call, result):
                asked = (self.history.mark(step.last), self.history.past.name)
                self._cut(shown, result, limit, self._page(step, call), asked, shortens=False)
            elif self.size(result) > limit:
                own = self.settings.tool_limits.get(call["name"])
                how = (step.lead.key, step.request and step.request.key, own)
                self._cut(shown, result, limit, self._slimmer(step, call, result), how)
            else:
                shown.add(result.message, self.size(result))
            if getattr(result.message, "tool_call_id", None) != call["id"]:
                moved = shown.messages.pop().model_copy(update={"tool_call_id": call["id"]})
                shown.messages.append(moved)

    def _wanted(self, answer: Answer) -> int:
        """The tokens that a result would take with no other result beside it."""
        call, result = answer
        if result is None:
            return size_of(_no_result(call), self.meter)
        if _is_recall(call, result):
            return max(self.limits.tool_results, self.limits.short_result)
        own = self.settings.tool_limits.get(call["name"])
        if isinstance(own, int) and not is_pinned(result):
            return min(self.size(result), own + self._media(result))
        return self.size(result)

    def _share_out(self, answers: list[Answer], wanted: list[int]) -> list[int]:
        """Parallel results share one allowance for their text. Some have their own."""
        media: dict[int, int] = {}
        for index, (call, result) in enumerate(answers):
            is_shared = callable(self.settings.tool_limits.get(call["name"], slim))
            if result and is_shared and not is_pinned(result):
                media[index] = self._media(result)
        texts = [wanted[index] - tokens for index, tokens in media.items()]
        level = max(_level(texts, self.limits.tool_results), self.limits.short_result)
        return [
            min(tokens, level + media[index]) if index in media else tokens
            for index, tokens in enumerate(wanted)
        ]

    def _cut(
        self,
        shown: Shown,
        entry: Entry,
        limit: int,
        cutter: Cutter,
        how: object,
        *,
        shortens: bool = True,
    ) -> None:
        """Add `entry` with its text rewritten by `cutter`, to `limit` tokens in all."""
        message, meter, settings = entry.message, self.meter, self.settings
        blocks = [] if isinstance(message.content, str) else message.content
        media = [block for block in blocks if not is_text(block)]
        note = ""
        if media and size_of(_with_text(message, "", media), meter) > limit * 0.9:
            media, note = [], f"\n[{len(media)} attachment(s) of {entry.handle} did not fit]"
        name = (meter, entry.key, entry.number, limit, settings.rows, settings.hits, how)
        if (found := _CUTS.get(name)) is None:
            room = limit - meter.message(_with_text(message, note, media))
            while True:  # counts of joined texts can differ by a token or two from their sum
                text = cutter(max(room, 1)) + note
                tokens = meter.message(_with_text(message, text, media))
                if tokens <= limit or room <= 1:
                    break
                room -= tokens - limit
            found = _CUTS.put(name, (text, tokens), 2 * len(text))
        shown.add(_with_text(message, found[0], media), found[1])
        if shortens:
            shown.shortened.append(entry.handle)

    def _plain(self, entry: Entry) -> Cutter:
        return lambda limit: shorten(entry.text, limit, self.meter.text, handle=entry.handle)

    def _page(self, step: Step, call: dict[str, Any]) -> Cutter:
        """The recall tool returns a placeholder. Its answer is read here, from this history."""
        arguments = call["args"] if isinstance(call["args"], dict) else {}

        def page(limit: int) -> str:
            try:
                earlier = self.history.recallable(step.lead.number - 1, everything=True)
            except UnreadableError as error:
                return shorten(f"{error} Try again later.", limit, self.meter.text, handle="")
            return answer(arguments, earlier, limit, self.meter.text)

        return page

    def _slimmer(self, step: Step, call: dict[str, Any], result: Entry) -> Cutter:
        settings, count, handle = self.settings, self.meter.text, result.handle

        def by_kind(limit: int) -> str:
            request = step.request.text if step.request else ""
            focus = "\n".join([*map(str, scalars(call["args"])), step.lead.text, request])
            rows, hits = settings.rows, settings.hits
            return slim(result.text, limit, count, handle=handle, focus=focus, rows=rows, hits=hits)

        own = settings.tool_limits.get(call["name"])
        if not callable(own):
            return by_kind
        mark = f'\n[shortened; {RECALL_TOOL}("{handle}") has all]'

        def by_own_function(limit: int) -> str:
            text = own(result.text, max(limit - count(mark), 1))
            if not isinstance(text, str):
                kind = type(text).__name__
                raise TypeError(f"tool_limits[{call['name']!r}] must return a str, not {kind}")
            return shorten(text + mark, limit, count, handle=handle)

        return by_own_function

    def _stray_note(self, strays: list[Entry]) -> BaseMessage:
        """No provider takes a result without its call, so it is quoted as data."""
        limit = max(self.limits.short_result // len(strays), 1)
        return HumanMessage(
            "\n".join(
                f"[{entry.handle} is a tool result without its call, not the user's words: "
                f"{json.dumps(defuse(self._plain(entry)(limit)), ensure_ascii=False)}]"
                for entry in strays
            ),
            id=our_id(strays[0].handle),
        )

    def _repair(self, shown: Shown, message: BaseMessage) -> None:
        shown.add(message, size_of(message, self.meter))
        shown.repairs += 1

    def _media(self, entry: Entry) -> int:
        return 0 if isinstance(entry.message.content, str) else self.meter.media(entry.message)


def _is_recall(call: dict[str, Any], result: Entry) -> bool:
    """Whether the recall tool wrote this result, and no budget has answered it yet."""
    return bool(call["name"] == RECALL_TOOL and result.text == PLACEHOLDER)


def _no_result(call: dict[str, Any]) -> ToolMessage:
    return ToolMessage(
        NO_RESULT, tool_call_id=call["id"], name=call["name"], status="error", id=our_id(call["id"])
    )


def _level(sizes: list[int], total: int) -> int:
    """The highest cap under which `sizes` add up to at most `total`."""
    for index, size in enumerate(sorted(sizes)):
        level = total // (len(sizes) - index)
        if size > level:
            return level
        total -= size
    return max(sizes, default=0)


def _with_text(message: BaseMessage, text: str, media: list[Any]) -> BaseMessage:
    """A copy with other text. Ids, status, artifact and a cache marker stay."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    block: dict[str, Any] = {"type": "text", "text": text}
    for old in message.content:
        if isinstance(old, dict) and is_text(old) and "cache_control" in old:
            block["cache_control"] = old["cache_control"]
    return message.model_copy(update={"content": [block, *media]})
