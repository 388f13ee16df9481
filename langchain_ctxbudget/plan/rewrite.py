"""Cuts one message to a size: by head and tail, by a slimmer, or by the user's own function."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.attachments import Load, read_media
from langchain_ctxbudget.messages.blocks import as_blocks, fields_of, is_text
from langchain_ctxbudget.messages.entries import Entry, scalars
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.identity import our_id
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.attachments import left_out_note, lightened
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.providers.meter import size_of, size_or_sample
from langchain_ctxbudget.recall.tool import answer, names_handles, opened
from langchain_ctxbudget.slim import Slimmer, densify, shorten, slim
from langchain_ctxbudget.slim.marks import Marks
from langchain_ctxbudget.text.fitting import largest_fit

_REWRITES: CacheKeys[tuple[str, int]] = CacheKeys()

_MEDIA_SHARE, _LEAST_TEXT = 0.9, 30  # attachments may take this much of a limit, less these tokens
_SHORT_HISTORY = 500  # messages
_OPENED, _TITLE = 1.2, 80  # an opened message against its own size, and the tokens of its label
_PAGE_OF_HITS = 2000  # tokens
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
            return self._shorten(entry.readable, room, entry)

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
        limits, count = self._limits, self._meter.text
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
                handle=result.handle,
                can_recall=limits.can_recall,
                focus=focus,
                rows=rows,
                hits=hits,
                own=slimmer,
            )

        def by_own_function(room: int) -> str:
            mark = f"\n{self._marks(result).shortened}"
            text = own(result.text, max(room - count(mark), 1))
            if not isinstance(text, str):
                kind = type(text).__name__
                raise TypeError(f"tool_limits[{call['name']!r}] must return a str, not {kind}")
            return self._shorten(text + mark, room, result)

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
        history, count, trouble = self._history, self._meter.text, self._fetched.trouble

        def write(room: int) -> str:
            warning = f"[{trouble}]\n" if trouble else ""
            limit = max(room - count(warning), 1)
            return warning + answer(_arguments(call), self._before(step), limit, count)

        past = history.hash_up_to(step.last), history.system_hash(step.last), history.archived.name
        return self._rewrite(result, limit, write, past)

    def recalled_attachments(
        self, step: Step, call: dict[str, Any], result: Entry, limit: int, load: Load
    ) -> Sized | None:
        """Those of the message that a recall opens. Only a user's turn can hold them everywhere."""
        entry = self._opened(step, call)
        if entry is None or not (blocks := [block for block, _ in entry.attachments]):
            return None
        label = as_blocks(f"[Recalled, not new: what was attached to {entry.speaker}]")
        whole = HumanMessage([*label, *blocks], id=our_id(f"attached-{result.handle}"))
        message = lightened(whole, load, entry.handle)
        tokens = size_of(message, self._meter)
        return Sized(message, tokens) if tokens <= limit else None

    def assumed_size(self, step: Step, call: dict[str, Any]) -> int | None:
        """In a long history, the most that a recall's answer may take, if not the whole share.

        A walk then need not read the history again for each old recall, only to learn its size.
        """
        if step.last <= _SHORT_HISTORY:
            return None
        if entry := self._opened(step, call):
            return int(size_or_sample(entry, self._meter, self._limits.room) * _OPENED) + _TITLE
        return self._limits.room if names_handles(_arguments(call)) else _PAGE_OF_HITS

    def _opened(self, step: Step, call: dict[str, Any]) -> Entry | None:
        number, history = opened(_arguments(call)), self._history
        if not 0 < number < step.lead.number:
            return None
        if number > history.archived.count:
            return history[number]
        return next(
            (entry for entry in self._fetched.entries if entry.handle == f"m{number}"), None
        )

    def _before(self, step: Step) -> list[Entry]:
        """All that a recall in `step` can read, in order."""
        history, last = self._history, step.lead.number - 1
        archived = history.archived.count
        later = [*history.system_between(archived, last), *history.between(archived, last)]
        older = [entry for entry in self._fetched.entries if entry.number <= archived]
        return [*older, *sorted(later, key=lambda entry: entry.number)]

    def _marks(self, entry: Entry) -> Marks:
        return Marks(entry.handle, self._limits.can_recall)

    def _shorten(self, text: str, limit: int, entry: Entry) -> str:
        can_recall = self._limits.can_recall
        return shorten(text, limit, self._meter.text, handle=entry.handle, can_recall=can_recall)

    def _rewrite(
        self, entry: Entry, limit: int, write: Callable[[int], str], how: Hashable
    ) -> Sized:
        """`write` gives the text in so many tokens, and `how` is all else that it depends on."""
        message, meter = entry.message, self._meter
        offered = [block for block, _ in entry.attachments]
        sizes = accumulate(meter.media(_with_text(message, "", [block])) for block in offered)
        most = limit * _MEDIA_SHARE - _LEAST_TEXT
        media = [b for b, size in zip(offered, sizes, strict=True) if size <= most]
        note = left_out_note(len(offered) - len(media), entry.handle)
        name = (meter, entry.key, entry.number, limit, self._limits.can_recall, how)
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


def _arguments(call: dict[str, Any]) -> dict[str, Any]:
    return call["args"] if isinstance(call["args"], dict) else {}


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
    points = []
    for old in (old for old in message.content if isinstance(old, dict)):
        fields = fields_of(old)
        if fields.get("type") == "custom_tool_call_output":  # its call takes no other answer
            block = {**fields, "output": text}
        elif "cache_control" in old and not read_media(old):
            block["cache_control"] = old["cache_control"]
        elif "cachePoint" in old:
            points.append(old)
    return message.model_copy(update={"content": [block, *media, *points]})
