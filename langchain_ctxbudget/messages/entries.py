"""`Entry`: one message with its number, handle (`m12`), speaker, text and hash."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, ToolCall

from langchain_ctxbudget.messages.blocks import (
    Attached,
    attachments,
    blocks_of,
    cited_urls,
    fields_of,
    is_reasoning,
    is_screenshot,
    is_text,
    pieces,
    words_of,
)
from langchain_ctxbudget.messages.calls import calls_of, is_call, is_result

_NO_NEWS = ("cachePoint", "compaction")  # one says nothing, and the other is read as text
_LONGEST_TYPE = 40


class Entry(NamedTuple):
    """One message of the history.

    Attributes:
        number: Its place in the conversation, from 1, not counting system messages. A later
            system message has the number of the step that follows it.
        who: `user`, `assistant`, `tool` or `system`.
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
        return f"{'s' if self.who == 'system' else 'm'}{self.number}"

    @property
    def calls(self) -> list[ToolCall]:
        """The tool calls whose arguments can be read."""
        return [call for call in calls_of(self.message) if isinstance(call["args"], dict)]

    @property
    def text(self) -> str:
        """What its author wrote. All that a result holds is the tool's; a quoted file is not."""
        content = self.message.content
        if self.who == "tool":
            return self.readable
        if isinstance(content, str):
            return content
        return self._joined([block for block in content if is_text(block) or _compacts(block)])

    @property
    def readable(self) -> str:
        """The text of all its blocks, but for reasoning and calls."""
        message = self.message
        if isinstance(message.content, str) and not is_screenshot(message):
            return message.content
        return self._joined(self._content)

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
        """The kind of each attachment, and of each other block that `text` leaves out."""
        if isinstance(self.message.content, str) and not self.message.additional_kwargs:
            return []
        kinds = []
        for block in (block for block in self._content if not is_text(block)):
            if found := attachments(block):
                kinds += [media.kind for _, media in found]
            elif self.who != "tool" and not is_result(block):
                kind = str(fields_of(block).get("type", "data"))
                kinds += [re.sub(r"\W", "_", kind[:_LONGEST_TYPE])] * (kind not in _NO_NEWS)
        return kinds

    @property
    def attachments(self) -> list[Attached]:
        return attachments([block for block in self._content if not is_text(block)])

    @property
    def full_text(self) -> str:
        """All that is readable, a note of each attachment, then each call, unescaped."""
        return self.full_text_without(None)

    def full_text_without(self, tool: str | None) -> str:
        is_plain = isinstance(self.message.content, str) and not self.message.additional_kwargs
        notes = [] if is_plain else [f"[{m.kind} left out]" for _, m in self.attachments]
        notes += [] if is_plain else [f"[cited: {url}]" for url in cited_urls(self._content)]
        more = [*notes, *(_written(c) for c in calls_of(self.message) if c["name"] != tool)]
        return "\n".join(filter(None, [self.readable, *more])) if more else self.readable

    @property
    def _content(self) -> list[Any]:
        return [
            block
            for block in blocks_of(self.message)
            if is_text(block) or not (is_reasoning(block) or is_call(fields_of(block)))
        ]

    def _joined(self, blocks: list[Any]) -> str:
        # Citations split a reply in mid-sentence. Other blocks are separate texts.
        joint = "" if self.who == "assistant" else "\n"
        lines = []
        for is_words, run in groupby(blocks, is_text):
            if is_words:
                lines.append(joint.join(map(words_of, run)))
            else:
                lines += [piece for piece in pieces(list(run)) if isinstance(piece, str)]
        return "\n".join(lines)


def is_compacted(message: BaseMessage) -> bool:
    """Whether it holds the provider's own summary, which replaces all that came before."""
    return not isinstance(message.content, str) and any(map(_compacts, message.content))


def _compacts(block: Any) -> bool:
    return isinstance(block, dict) and fields_of(block).get("type") == "compaction"


def is_blank(message: BaseMessage) -> bool:
    """Whether the content holds nothing but white space."""
    if isinstance(message.content, str):
        return not message.content or message.content.isspace()
    return all(is_text(block) and not words_of(block).strip() for block in message.content)


def _written(call: ToolCall) -> str:
    given = call["args"]
    if isinstance(given, dict):
        return f"{call['name']}({', '.join(f'{name}={value}' for name, value in given.items())})"
    return f"{call['name']}({given or ''})"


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
