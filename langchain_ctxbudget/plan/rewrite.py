"""Rewriting one message's text to a size. Each rewrite is made once and then looks the same."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.entries import Entry, is_text, scalars
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.recall.tool import answer
from langchain_ctxbudget.slim import Slimmer, densify, shorten, slim
from langchain_ctxbudget.slim.marks import mark_after_own_function
from langchain_ctxbudget.text.fitting import largest_fit

_REWRITES: CacheKeys[tuple[str, int]] = CacheKeys()

_MEDIA_SHARE, _LEAST_TEXT = 0.9, 30  # attachments may take this much of a limit, less these tokens
_BRIEF_ARGUMENT = 200  # characters


class Sized(NamedTuple):
    message: BaseMessage
    tokens: int


class Fetched(NamedTuple):
    """The archive's messages, for the recall tool, and why some could not be had, if so."""

    entries: Sequence[Entry] = ()
    trouble: str = ""


class Rewriter:
    """Each `limit` is for the whole message: its framing and attachments too."""

    def __init__(self, history: History, meter: Meter, limits: Limits, fetched: Fetched) -> None:
        self._history, self._meter, self._limits, self._fetched = history, meter, limits, fetched

    def shortened(self, entry: Entry, limit: int) -> Sized:
        """Its head, its tail and its error lines."""

        def write(room: int) -> str:
            return shorten(entry.text, room, self._meter.text, handle=entry.handle)

        return self._rewrite(entry, limit, write, "plain")

    def dense(self, result: Entry) -> Sized | None:
        """All of a JSON result, in its densest form."""
        content = result.message.content
        if not isinstance(content, str) and not all(map(is_text, content)):
            return None
        name = (self._meter, result.key)
        if (found := _REWRITES.get(name)) is None:
            text = densify(result.text) or ""
            tokens = self._meter.message(_with_text(result.message, text, [])) if text else 0
            found = _REWRITES.put(name, (text, tokens), 2 * len(text))
        return Sized(_with_text(result.message, found[0], []), found[1]) if found[0] else None

    def slimmed(self, step: Step, call: dict[str, Any], result: Entry, limit: int) -> Sized:
        """What matters most in a result, by its kind or by the user's own function."""
        limits, count, handle = self._limits, self._meter.text, result.handle
        own: Any = limits.tools.get(call["name"])
        rows, hits = limits.rows, limits.hits
        slimmer = own if isinstance(own, Slimmer) else None

        def by_kind(room: int) -> str:
            question = step.question.text if step.question else ""
            said = [_in_brief(call["args"]), *map(str, scalars(call["args"])), step.lead.text]
            focus = "\n".join([*said, question])
            return slim(
                result.text,
                room,
                count,
                handle=handle,
                focus=focus,
                rows=rows,
                hits=hits,
                own=slimmer,
            )

        def by_own_function(room: int) -> str:
            mark = f"\n{mark_after_own_function(handle)}"
            text = own(result.text, max(room - count(mark), 1))
            if not isinstance(text, str):
                kind = type(text).__name__
                raise TypeError(f"tool_limits[{call['name']!r}] must return a str, not {kind}")
            return shorten(text + mark, room, count, handle=handle)

        # A function is named by its `__call__`, which can be hashed even if it cannot.
        if callable(own):
            return self._rewrite(result, limit, by_own_function, own.__call__)
        how = (
            step.lead.key,
            step.question and step.question.key,
            rows,
            hits,
            slimmer and own.read.__call__,
        )
        return self._rewrite(result, limit, by_kind, how)

    def recalled(self, step: Step, call: dict[str, Any], result: Entry, limit: int) -> Sized:
        """The recall tool returns a placeholder. Its answer is read here, from this history."""
        history, count, (archived, trouble) = self._history, self._meter.text, self._fetched

        def write(room: int) -> str:
            earlier = [*archived, *history.between(history.archived.count, step.lead.number - 1)]
            arguments = call["args"] if isinstance(call["args"], dict) else {}
            warning = f"[{trouble}]\n" if trouble else ""
            return warning + answer(arguments, earlier, max(room - count(warning), 1), count)

        return self._rewrite(
            result, limit, write, (history.hash_up_to(step.last), history.archived.name)
        )

    def _rewrite(
        self, entry: Entry, limit: int, write: Callable[[int], str], how: Hashable
    ) -> Sized:
        """`write` gives the text in so many tokens, and `how` is all else that it depends on."""
        message, meter = entry.message, self._meter
        blocks = [] if isinstance(message.content, str) else message.content
        offered = [block for block in blocks if not is_text(block)]
        sizes = accumulate(meter.media(_with_text(message, "", [block])) for block in offered)
        most = limit * _MEDIA_SHARE - _LEAST_TEXT
        media = [b for b, size in zip(offered, sizes, strict=True) if size <= most]
        left_out = len(offered) - len(media)
        note = f"\n[{left_out} attachment(s) of {entry.handle} did not fit]" if left_out else ""
        name = (meter, entry.key, entry.number, limit, how)
        if (found := _REWRITES.get(name)) is None:

            @cache
            def tokens(text: str) -> int:
                return meter.message(_with_text(message, text + note, media))

            # Measured in the message, since joined texts can count for more than their sum.
            room = max(limit - tokens(""), 1)
            text = largest_fit(write, room, room, lambda text: tokens(text) - tokens(""))
            text = text or write(1)
            found = _REWRITES.put(name, (text + note, tokens(text)), 2 * len(text))
        return Sized(_with_text(message, found[0], media), found[1])


def _in_brief(arguments: Any) -> str:
    """The arguments that are set, by name and on one line. They tell how a file was read."""
    given = arguments.items() if isinstance(arguments, dict) else ()
    brief = {
        str(name): " ".join(map(str, scalars(value)))[:_BRIEF_ARGUMENT]
        for name, value in given
        if value
    }
    return json.dumps(brief, ensure_ascii=False)


def _with_text(message: BaseMessage, text: str, media: list[Any]) -> BaseMessage:
    """A copy with other text. Ids, status, artifact and a cache marker stay."""
    if isinstance(message.content, str):
        return message.model_copy(update={"content": text})
    block: dict[str, Any] = {"type": "text", "text": text}
    for old in message.content:
        if isinstance(old, dict) and is_text(old) and "cache_control" in old:
            block["cache_control"] = old["cache_control"]
    return message.model_copy(update={"content": [block, *media]})
