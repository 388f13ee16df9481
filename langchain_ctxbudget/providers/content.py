"""Taking a message apart into what a provider bills: text, calls, reasoning and media."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from langchain_ctxbudget.providers.media import Media, read_media

_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_CALLS = ("tool_use", "tool_call", "function_call", "custom_tool_call", "invalid_tool_call")
_SEALED = ("signature", "encrypted_content", "data", "redacted_content")
_UNBILLED = ("type", "id", "index", "cache_control", "cachePoint", "signature", "encrypted_index")
_SEALED_CHARS_A_TOKEN = 6  # four bytes of text, encrypted, as base64


@dataclass
class Parts:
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


def take_apart(message: BaseMessage) -> Parts:
    """Split a message whose blocks are in OpenAI's, Anthropic's or LangChain's format."""
    parts = Parts()
    calls: list[Any] = []
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
    ids = [call.get("id") for call in calls]
    reasoned = False
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, str):
            parts.texts.append(block)
        elif is_reasoning(block):
            reasoned = True
            _add_reasoning(block, parts)
        elif block.get("type") not in _CALLS:
            _add_block(block, parts)
        elif block.get("call_id", block.get("id")) not in ids:
            parts.calls += 1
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


def is_reasoning(block: dict[str, Any]) -> bool:
    """Whether a content block holds a model's reasoning, readable or not."""
    inner = block.get("value") if block.get("type") == "non_standard" else block
    return isinstance(inner, dict) and inner.get("type") in _REASONING


def as_json(data: Any, separators: tuple[str, str] | None = None) -> str:
    """`data` as a server would render it, or just its keys and values if it is not JSON."""
    try:
        return json.dumps(data, ensure_ascii=False, separators=separators, default=str)
    except (RecursionError, TypeError, ValueError):
        return " ".join(f'"{key}": {"{}" if _nests(item) else item}' for key, item in _walk(data))


def _add_reasoning(block: dict[str, Any], parts: Parts) -> None:
    for key, item in _walk(block):
        if isinstance(item, str | bytes) and key in _SEALED:
            parts.sealed += len(item) // _SEALED_CHARS_A_TOKEN
        elif isinstance(item, str) and key not in _UNBILLED:
            parts.thoughts.append(item)


def _add_block(block: dict[str, Any], parts: Parts) -> None:
    """Add any other block: its attachments as media, and the rest of its values as text."""
    stack: list[Any] = [block]
    while stack:
        item = stack.pop()
        if isinstance(item, list | tuple):
            stack.extend(reversed(item))
        elif not isinstance(item, dict):
            parts.texts.append("" if item is None else str(item))
        elif item.get("type") == "text" and isinstance(item.get("text"), str):
            parts.texts.append(item["text"])
        elif media := read_media(item):
            if media.kind == "text":
                parts.texts.append(media.data.decode(errors="replace"))
            else:
                parts.media.append(media)
        else:
            for key, value in reversed(item.items()):
                if key == "encrypted_content" and isinstance(value, str):
                    parts.sealed += len(value) // _SEALED_CHARS_A_TOKEN
                elif key not in _UNBILLED:
                    stack.append(value)


def _nests(item: Any) -> bool:
    return isinstance(item, dict | list | tuple)


def _walk(data: Any) -> Iterator[tuple[Any, Any]]:
    """Every value inside `data` with its key, at any depth."""
    stack, seen = [("", data)], set()
    while stack:
        key, item = stack.pop()
        yield key, item
        if _nests(item) and id(item) not in seen:
            seen.add(id(item))
            children = item.items() if isinstance(item, dict) else [("", child) for child in item]
            stack.extend(reversed(children))
