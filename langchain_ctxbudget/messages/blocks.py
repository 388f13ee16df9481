"""The text of a content block of any provider, and whether it is reasoning or an attachment."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.attachments import NO_LOAD, Load, Media, read_media

Block = dict[str, Any]

_TEXT = ("text", "input_text", "output_text")
_REASONING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content", "reasoningContent")
_CITATIONS = ("citations", "annotations")
_BODIES = ("", "text", "content", "data", "output")  # keys that say nothing of their values
_UNREAD = (
    *("type", "index", "cache_control", "cachePoint", "citations", "media_type", "mime_type"),
    *("signature", "encrypted_content", "encrypted_index", "source_type", "tool_use_id", "call_id"),
)


class Attached(NamedTuple):
    """An attachment, with the block that holds it."""

    block: Block
    media: Media


def blocks_of(message: BaseMessage) -> list[Any]:
    """The content as blocks, with those that older clients keep outside it."""
    content, extra = message.content, message.additional_kwargs
    if isinstance(content, str) and is_screenshot(message):
        return [{"type": "input_image", "image_url": content}]
    return [*as_blocks(content), *(extra.get("tool_outputs") or ())]


def as_blocks(content: str | list[Any]) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def is_screenshot(message: BaseMessage) -> bool:
    """Whether it answers a computer call. It must be an image, even if it is given as a string."""
    return message.additional_kwargs.get("type") == "computer_call_output"


def fields_of(block: Block) -> Block:
    """The block's own fields and its `type`, out of LangChain's or Bedrock's wrapper."""
    if block.get("type") == "non_standard" and isinstance(block.get("value"), dict):
        block = block["value"]
    if "type" not in block and len(block) == 1:
        [(kind, inner)] = block.items()
        return {**inner, "type": kind} if isinstance(inner, dict) else {**block, "type": kind}
    return block


def is_text(block: str | Block) -> bool:
    if isinstance(block, str) or block.get("type") in _TEXT:
        return True
    return len(block) == 1 and isinstance(block.get("text"), str)  # Bedrock's has no type


def words_of(block: str | Block) -> str:
    """The text of a block that `is_text`."""
    return block if isinstance(block, str) else str(block.get("text") or "")


def is_reasoning(block: Block) -> bool:
    """Whether a block holds a model's reasoning, readable or not."""
    return fields_of(block).get("type") in _REASONING


def without_citations(block: Any) -> Any:
    """A text block with no pointers into other blocks."""
    if isinstance(block, dict) and is_text(block) and any(map(block.get, _CITATIONS)):
        return {key: value for key, value in block.items() if key not in _CITATIONS}
    return block


def cited_urls(blocks: list[Any]) -> list[str]:
    texts = (block for block in blocks if isinstance(block, dict) and is_text(block))
    citations = [block.get(key) for block in texts for key in _CITATIONS]
    return list(dict.fromkeys(str(url) for key, url in walk(citations) if key == "url" and url))


def pieces(content: Any) -> Iterator[str | Attached]:
    """All that blocks hold at any depth, in order: lines of text, and attachments."""
    stack: list[tuple[str, Any]] = [("", content)]
    while stack:
        key, item = stack.pop()
        if isinstance(item, list | tuple):
            stack += [(key, each) for each in reversed(item)]
        elif not isinstance(item, dict):
            if item is not None and item != "":
                yield str(item) if key in _BODIES else f"{key}: {item}"
        elif media := read_media(item):
            is_readable = media.kind == "text"
            yield media.data.decode(errors="replace") if is_readable else Attached(item, media)
        elif "text" in item and is_text(item):
            yield words_of(item)
        elif "json" in item and item.keys() <= {"type", "json"}:
            yield as_json(item["json"])
        elif "type" in item or len(item) == 1 or isinstance(item.get("content"), list):
            stack += [(name, v) for name, v in reversed(item.items()) if name not in _UNREAD]
        else:  # plain data, whose values must stay with their record
            stack.append((key, as_json(item)))


def attachments(content: Any) -> list[Attached]:
    return [piece for piece in pieces(content) if isinstance(piece, Attached)]


def load_of(message: BaseMessage) -> Load:
    if isinstance(message.content, str) and not message.additional_kwargs:
        return NO_LOAD
    others = [block for block in blocks_of(message) if not is_text(block)]
    return reduce(Load.plus, (media.load for _, media in attachments(others)), NO_LOAD)


def as_json(data: Any, separators: tuple[str, str] | None = None) -> str:
    """`data` as a server would render it, or just its keys and values if it is not JSON."""
    try:
        return json.dumps(data, ensure_ascii=False, separators=separators, default=str)
    except (RecursionError, TypeError, ValueError):
        return " ".join(f'"{key}": {"{}" if _nests(item) else item}' for key, item in walk(data))


def walk(data: Any) -> Iterator[tuple[Any, Any]]:
    """Every value inside `data` with its key, at any depth."""
    stack, seen = [("", data)], set()
    while stack:
        key, item = stack.pop()
        yield key, item
        if _nests(item) and id(item) not in seen:
            seen.add(id(item))
            children = item.items() if isinstance(item, dict) else [("", child) for child in item]
            stack.extend(reversed(children))


def _nests(item: Any) -> bool:
    return isinstance(item, dict | list | tuple)
