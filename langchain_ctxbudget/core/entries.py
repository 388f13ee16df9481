"""A message as the core sees it: numbered, and identified by what it says."""

from __future__ import annotations

from collections.abc import Iterator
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
        return content if isinstance(content, str) else str(self.message.text)

    @property
    def attachments(self) -> list[str]:
        """A note for each image, recording or file."""
        blocks = [] if isinstance(self.message.content, str) else self.message.content
        kinds = [
            block["type"]
            for block in blocks
            if isinstance(block, dict) and block.get("type") in _MEDIA
        ]
        return [f"[{kind.removesuffix('_url').removeprefix('input_')} attached]" for kind in kinds]

    @property
    def full_text(self) -> str:
        """The text, a note of each attachment, then each tool call with its arguments unescaped."""
        more = [*self.attachments, *map(_written, self.calls)]
        return "\n".join(filter(None, [self.text, *more])) if more else self.text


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
