"""A message as the library sees it: numbered, and identified by what it says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage, ToolCall

_MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file", "document")


class Entry(NamedTuple):
    """One message of the history.

    Attributes:
        number: Its place in the conversation, from 1, not counting system messages.
        who: `user`, `assistant`, or `tool`.
        message: The message itself, never changed.
        key: A hash of its content, the same in every process. An edit gives a new key.
    """

    number: int
    who: str
    message: BaseMessage
    key: int

    @property
    def handle(self) -> str:
        """What the model passes to `recall_history` to read this message."""
        return f"m{self.number}"

    @property
    def calls(self) -> list[ToolCall]:
        return self.message.tool_calls if isinstance(self.message, AIMessage) else []

    @property
    def text(self) -> str:
        content = self.message.content
        if isinstance(content, str):
            return content
        # Citations split a reply in mid-sentence. Other blocks are separate texts.
        joint = "" if self.who == "assistant" else "\n"
        runs = (run for is_words, run in groupby(content, is_text) if is_words)
        return "\n".join(joint.join(map(_words, run)) for run in runs)

    @property
    def has_failed(self) -> bool:
        return getattr(self.message, "status", None) == "error"

    @property
    def speaker(self) -> str:
        """Its handle and author, such as `m12 user Ines` or `m13 tool read_file failed`."""
        name = " ".join(re.findall(r"[\w.@-]++", (self.message.name or "")[:64]))
        return " ".join(filter(None, [self.handle, self.who, name, "failed" * self.has_failed]))

    @property
    def media(self) -> list[str]:
        """The kind of each image, recording or file."""
        blocks = [] if isinstance(self.message.content, str) else self.message.content
        kinds = [
            block["type"]
            for block in blocks
            if isinstance(block, dict) and block.get("type") in _MEDIA
        ]
        return [kind.removesuffix("_url").removeprefix("input_") for kind in kinds]

    @property
    def full_text(self) -> str:
        """The text, a note of each attachment, then each tool call with its arguments unescaped."""
        more = [*(f"[{kind} left out]" for kind in self.media), *map(_written, self.calls)]
        return "\n".join(filter(None, [self.text, *more])) if more else self.text


def calls_of(message: BaseMessage) -> list[Any]:
    """The tool calls, with those whose arguments are not JSON."""
    if isinstance(message, AIMessage):
        return [*message.tool_calls, *message.invalid_tool_calls]
    return []


def is_text(block: str | dict[str, Any]) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "input_text", "output_text")


def is_blank(message: BaseMessage) -> bool:
    """Whether the content holds nothing but white space."""
    if isinstance(message.content, str):
        return not message.content or message.content.isspace()
    return all(
        is_text(block)
        and not (block if isinstance(block, str) else str(block.get("text") or "")).strip()
        for block in message.content
    )


def as_blocks(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _words(block: str | dict[str, Any]) -> str:
    return block if isinstance(block, str) else str(block.get("text") or "")


def _written(call: ToolCall) -> str:
    arguments = ", ".join(f"{name}={value}" for name, value in call["args"].items())
    return f"{call['name']}({arguments})"


def scalars(data: Any) -> Iterator[Any]:
    """Every leaf of JSON-like data, in order."""
    stack = [data]
    while stack:
        item = stack.pop()
        if isinstance(item, dict):
            stack.extend(reversed(item.values()))
        elif isinstance(item, list | tuple):
            stack.extend(reversed(item))
        else:
            yield item
