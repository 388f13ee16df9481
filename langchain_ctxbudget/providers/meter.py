"""`Meter`: the tokens of a message or of tool schemas, with framing, calls and reasoning."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import xxhash
from langchain_core.messages import AIMessage, BaseMessage

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.forks import cached_property
from langchain_ctxbudget.messages.attachments import Media
from langchain_ctxbudget.messages.blocks import (
    as_json,
    blocks_of,
    fields_of,
    is_reasoning,
    is_screenshot,
    is_text,
    pieces,
    walk,
    words_of,
)
from langchain_ctxbudget.messages.calls import calls_of, id_of, is_call
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.identity import key_of
from langchain_ctxbudget.providers import tokenizer
from langchain_ctxbudget.providers.families import SYSTEM_LABEL, Family
from langchain_ctxbudget.providers.media import media_tokens
from langchain_ctxbudget.providers.models import ModelInfo
from langchain_ctxbudget.providers.registry import signature_of

_SAMPLE = 'Tokenizers disagree on 订单号已发货, 1234567.89, {"naïve": true} and 🧮.\n\t' * 7
_FILLER_TOKENS = 4  # the most in the text of a turn that `rules` adds

_METERS: CacheKeys[Meter] = CacheKeys()
_COUNTER_ANSWERS: CacheKeys[int] = CacheKeys()

_MESSAGE_SIZES: CacheKeys[int] = CacheKeys()

_SAMPLES, _SAMPLE_CHARS = 16, 4000
_SAMPLED_FROM = 4 * _SAMPLES * _SAMPLE_CHARS

_SEALED = ("signature", "encrypted_content", "data", "redacted_content")
_UNBILLED = ("type", "id", "index", "cache_control", "cachePoint", "signature", "encrypted_index")
_SEALED_CHARS_A_TOKEN = 6  # four bytes of text, encrypted, as base64


class Meter:
    """Best estimates, with no safety margin.

    Args:
        info: The model to count for.
        counter: The user's own count of a text. It is called once for each new text.

    Attributes:
        exact: Whether text is counted by the model's own tokenizer.
    """

    def __init__(self, info: ModelInfo, counter: Callable[[str], int] | None = None) -> None:
        self._family = family = info.family
        self._counter = counter
        self._encoding = tokenizer.vocabulary(family.encoding) if counter is None else None
        self.exact = counter is not None or (self._encoding is not None and family.exact)

    @property
    def for_rules(self) -> int:
        """Tokens to leave for the turns that the family's rules may add just after a fold."""
        family = self._family
        return 2 * self._filler if family.refuses_after or family.signs_thinking else 0

    @property
    def around_system(self) -> int:
        """Tokens that the family's rules may add to a later system message."""
        family = self._family
        fillers = 2 * self._filler if family.refuses_after else 0
        return self.text(SYSTEM_LABEL) + 1 + fillers if family.refuses_later_system else 0

    def between(self, previous: str, following: str) -> int:
        """Tokens of the turn that the family's rules put between two types of message, if any."""
        return self._filler if (previous, following) in self._family.refuses_after else 0

    @property
    def _filler(self) -> int:
        return self._family.per_message + _FILLER_TOKENS

    @cached_property
    def name(self) -> str:
        """Says how it counts, the same in every process."""
        if self._counter is None:
            method = self._family.encoding if self._encoding else "estimate"
        else:  # lambdas share a name, so a counter is also known by one of its answers
            label = getattr(self._counter, "__qualname__", type(self._counter).__qualname__)
            method = f"{label}:{self.text(_SAMPLE)}"
        return f"{signature_of(self._family)}/{method}"

    def text(self, text: str) -> int:
        """The tokens in plain text."""
        if not text:
            return 0
        if self._counter is not None:
            return self._ask(self._counter, text)
        encoding, family = self._encoding, self._family
        count = tokenizer.encoded_length(encoding, text) if encoding else tokenizer.estimate(text)
        if family.exact:
            return count
        digits, wide = tokenizer.digits_and_wide(text)
        return round(count * family.scale + digits * family.per_digit + wide * family.per_wide)

    def message(self, message: BaseMessage) -> int:
        """The tokens in a message: framing, text, tool calls, reasoning and media."""
        family = self._family
        framing = family.per_message
        if message.name and message.type != "tool":
            framing += 1 + self.text(message.name)
        if message.type != "ai" and isinstance(message.content, str) and not is_screenshot(message):
            return framing + self.text(message.content)
        parts = _take_apart(message)
        joints = max(len(parts.texts) - parts.calls - 1, 0)
        return (
            framing
            + self.text("".join(parts.texts))
            + joints
            + parts.calls * family.per_call
            + max(self.text("".join(parts.thoughts)), parts.sealed)
            + sum(media_tokens(media, family) for media in parts.media)
        )

    def media(self, message: BaseMessage) -> int:
        """The part of `message` that is images, documents, audio and video."""
        if isinstance(message.content, str) and not is_screenshot(message):
            return 0
        return sum(media_tokens(media, self._family) for media in _take_apart(message).media)

    def droppable(self, message: BaseMessage) -> int:
        """The part of `message` that a provider may count as far less: reasoning and media."""
        parts = _take_apart(message)
        inline, _, _ = "".join(parts.texts).rpartition("</think>")  # templates drop it
        thoughts = self.text("".join([*parts.thoughts, inline]))
        return max(thoughts, parts.sealed) + sum(media_tokens(m, self._family) for m in parts.media)

    def tools(self, schemas: Sequence[dict[str, Any]]) -> int:
        """What a request costs beside its messages, given its OpenAI-format tool schemas."""
        family = self._family
        if not schemas:
            return family.per_request
        shown = _in_prompt(schemas, family)
        rendered = as_json(shown, (",", ":"))
        return (
            family.per_request
            + family.tool_prompt
            + family.per_tool * len(shown)
            + math.ceil(self.text(rendered) * family.schema_scale)
        )

    def _ask(self, counter: Callable[[str], int], text: str) -> int:
        key = (_identity(counter), xxhash.xxh3_128_digest(text.encode("utf-8", "surrogatepass")))
        if (known := _COUNTER_ANSWERS.get(key)) is not None:
            return known
        count = counter(text)
        if not hasattr(count, "__index__") or count < 0:
            found = count if isinstance(count, int) else f"a {type(count).__name__}"
            raise TypeError(f"counter must return the number of tokens, but returned {found}")
        return _COUNTER_ANSWERS.put(key, int(count))


def meter_for(info: ModelInfo, counter: Callable[[str], int] | None = None) -> Meter:
    """The meter for a model, shared by all who count the same way."""
    # A vocabulary that arrives late gives a new, better meter.
    method = tokenizer.vocabulary(info.family.encoding) if counter is None else _identity(counter)
    key = (info.family, method)
    return _METERS.get(key) or _METERS.put(key, Meter(info, counter))


def _identity(counter: Any) -> Hashable:
    return counter if isinstance(counter, Hashable) else counter.__call__  # hashed by its owner


def size_of(message: BaseMessage, meter: Meter, key: int | None = None) -> int:
    """The tokens of `message`, whose hash is `key` where the caller has it."""
    name = (meter, key or key_of(message))
    return _MESSAGE_SIZES.get(name) or _MESSAGE_SIZES.put(name, meter.message(message))


def size_or_sample(entry: Entry, meter: Meter, room: int) -> int:
    """The tokens of `entry`. A huge text that is plainly over `room` is only sampled."""
    text = entry.message.content
    if isinstance(text, str) and len(text) > _SAMPLED_FROM and entry.who != "assistant":
        name = (meter, entry.key, "sampled")
        if (estimate := _MESSAGE_SIZES.get(name)) is None:
            starts = range(0, len(text), len(text) // _SAMPLES)
            sample = "".join(text[start : start + _SAMPLE_CHARS] for start in starts)
            estimate = _MESSAGE_SIZES.put(name, meter.text(sample) * len(text) // len(sample))
        if estimate > 2 * room:
            return estimate
    return size_of(entry.message, meter, entry.key)


@dataclass
class _Parts:
    """The billed parts of a message.

    Attributes:
        texts: Its text, then each tool call.
        calls: How many tool calls it makes.
        thoughts: The readable text of its reasoning.
        sealed: About how many tokens of reasoning it carries in encrypted form.
        media: Its attachments.
    """

    texts: list[str] = field(default_factory=list)
    calls: int = 0
    thoughts: list[str] = field(default_factory=list)
    sealed: int = 0
    media: list[Media] = field(default_factory=list)


def _take_apart(message: BaseMessage) -> _Parts:
    """Split a message, whichever provider's format its blocks are in."""
    parts = _Parts()
    calls = calls_of(message)
    ids = [call.get("id") for call in calls]
    reasoned = False
    for block in blocks_of(message):
        if is_text(block):
            parts.texts.append(words_of(block))
        elif is_reasoning(block):
            reasoned = True
            _add_reasoning(block, parts)
        elif not (calls and is_call(fields := fields_of(block)) and id_of(fields) in ids):
            _add_block(block, parts)
    for call in calls:
        args = call.get("args") or {}
        parts.texts.append(f"{call.get('name')}{args if isinstance(args, str) else as_json(args)}")
    parts.calls += len(calls)
    if isinstance(thought := message.additional_kwargs.get("reasoning_content"), str):
        parts.thoughts.append(thought)
    if reasoned and isinstance(message, AIMessage) and message.usage_metadata:
        details = message.usage_metadata.get("output_token_details", {})
        parts.sealed = details.get("reasoning") or parts.sealed
    return parts


def _add_reasoning(block: dict[str, Any], parts: _Parts) -> None:
    for key, item in walk(block):
        if isinstance(item, str | bytes) and key in _SEALED:
            parts.sealed += len(item) // _SEALED_CHARS_A_TOKEN
        elif isinstance(item, str) and key not in _UNBILLED:
            parts.thoughts.append(item)


def _add_block(block: dict[str, Any], parts: _Parts) -> None:
    """Add any other block: its attachments as media, and the rest of its values as text."""
    for piece in pieces(block):
        if isinstance(piece, str):
            parts.texts.append(piece)
        else:
            parts.media.append(piece.media)
    sealed = (
        item for key, item in walk(block) if key == "encrypted_content" and isinstance(item, str)
    )
    parts.sealed += sum(map(len, sealed)) // _SEALED_CHARS_A_TOKEN


def _in_prompt(schemas: Sequence[dict[str, Any]], family: Family) -> list[Any]:
    """What the model is shown of these tools, before a search finds any with `defer_loading`."""
    shown = []
    for schema in schemas:
        tool = schema.get("function", schema)
        if family.defers == "nothing" or not isinstance(tool, dict):
            shown.append(tool)
        elif tool.get("type") == "namespace" and isinstance(inner := tool.get("tools"), list):
            shown.append(tool | {"tools": [each for each in inner if not _is_deferred(each)]})
        elif not (_is_deferred(schema) or _is_deferred(tool)):
            shown.append(tool)
        elif family.defers == "parameters":
            shown.append({key: tool[key] for key in ("name", "description") if key in tool})
    return shown


def _is_deferred(tool: object) -> bool:
    return isinstance(tool, dict) and bool(tool.get("defer_loading"))
