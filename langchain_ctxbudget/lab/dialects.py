"""The ways in which a message is saved as JSON, and the way back to each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.load import dumpd
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict

Item = dict[str, Any]

_LONGEST_CAUSE = 200  # characters of an error's message


class Dialect(NamedTuple):
    name: str
    read: Callable[[Item], Any]
    write: Callable[[Any], Item]


def _read_openai(item: Item) -> Item:
    """The budget takes these as they are. Look-alikes are refused, as it would misread them."""
    content = item.get("content")
    blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
    if any(block.get("type") == "tool_result" for block in blocks):
        raise ValueError("it is in Anthropic's format; use OpenAI's or LangChain's")
    if "content" not in item and item["role"] != "assistant":
        raise KeyError("content")
    if not isinstance(content, str | list | None):
        raise ValueError("its content is neither text nor a list of blocks")
    for call in item.get("tool_calls") or ():
        if not isinstance((call.get("function") or call.get("custom") or call).get("name"), str):
            raise ValueError("one of its tool calls has no name")
    return item


def _read_fields(fields: Item) -> BaseMessage:
    return messages_from_dict([{"type": fields["type"], "data": fields}])[0]


def _read_dumpd(item: Item) -> BaseMessage:
    """Read as data. `langchain_core.load` would build whatever class the file names."""
    kind = item["id"][-1].removesuffix("Message").lower()
    return _read_fields({"type": kind, **item["kwargs"]})


OPENAI = Dialect("OpenAI", _read_openai, dict)
DUMPD = Dialect("dumpd", _read_dumpd, dumpd)
TO_DICT = Dialect("messages_to_dict", lambda item: messages_from_dict([item])[0], message_to_dict)
MODEL_DUMP = Dialect("model_dump", _read_fields, lambda message: message.model_dump())


def dialect_of(item: object) -> Dialect | None:
    """How `item` was saved, or `None` if it is not a message."""
    match item:
        case {"lc": 1, "kwargs": dict()}:
            return DUMPD
        case {"type": str(), "data": dict()}:
            return TO_DICT
        case {"role": str(), **rest} if "additional_kwargs" not in rest or "type" not in rest:
            return OPENAI
        case {"type": str(), "content": _}:
            return MODEL_DUMP
    return None


def read_messages(items: list[Any]) -> list[Any]:
    """`items` as a budget takes them: OpenAI dicts, or LangChain messages."""
    first, messages = dialect_of(items[0]) if items else None, []
    for number, item in enumerate(items, 1):
        if (dialect := dialect_of(item)) is None:
            raise ValueError(f"item {number} is not an OpenAI or LangChain message")
        if first and dialect is not first:
            raise ValueError(f"message {number} is in {dialect.name} format, after {first.name}")
        try:
            messages.append(_with_text(dialect.read(item)))
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else _brief(error)
            raise ValueError(f"message {number} cannot be read: {cause}") from error
    return messages


def _with_text(message: Any) -> Any:
    content = message.get("content") if isinstance(message, dict) else message.content
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and not isinstance(block.get("text", ""), str):
            raise ValueError('the "text" of one of its blocks is not a string')
    return message


def _brief(error: Exception) -> str:
    """Pydantic names the model, then the field, then the fault, a line each."""
    cause = " ".join(" ".join(str(error).splitlines()[:3]).split())
    return cause.partition(" [type=")[0][:_LONGEST_CAUSE]
