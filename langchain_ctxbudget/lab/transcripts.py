"""`load_transcripts`: the file and message formats that are read and written, and size limits."""

from __future__ import annotations

import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.load import dumpd
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict

from langchain_ctxbudget.text.parsing import is_shallow

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 100

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep, which is the limit"

Item = dict[str, Any]

_LONGEST_CAUSE = 200  # characters of an error's message


@dataclass(frozen=True)
class Transcript:
    """One conversation.

    Attributes:
        messages: LangChain messages or OpenAI-format dicts.
        tools: The tools that went with its requests.
        name: Where it came from.
    """

    messages: list[Any] = field(repr=False)
    tools: Sequence[Any] = field(default=(), repr=False)
    name: str = ""


def load_transcripts(*paths: str | os.PathLike[str]) -> list[Transcript]:
    """The conversations in JSON or JSON Lines files, which may be gzipped.

    A conversation is a list of messages, or an object with `messages` and maybe `tools`.

    Raises:
        ValueError: A file is not such a file, or is over the limit on size or nesting.
    """
    return [transcript for path in paths for transcript in TranscriptFile(path).transcripts]


class TranscriptFile:
    """A file of conversations.

    Attributes:
        transcripts: Its conversations.
        is_lines: Whether it is JSON Lines.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        name = "standard input" if path == "-" else os.fspath(path)
        with blaming(name):
            values = _read_values(path)
            if not values:
                raise ValueError("it is empty")
        self._is_flat = not _is_conversation(values[0])  # one message a line
        self._is_array = len(values) == 1 and _is_collection(values[0])
        self._records = [values] if self._is_flat else values[0] if self._is_array else values
        self.is_lines = (
            self._is_flat or len(values) > 1 or name.lower().endswith((".jsonl", ".jsonl.gz"))
        )
        self.transcripts = [
            _read(record, f"{name}, conversation {number}" if len(self._records) > 1 else name)
            for number, record in enumerate(self._records, 1)
        ]

    def with_messages(self, conversations: Sequence[list[Any]]) -> list[Any]:
        """The file's JSON values, with other messages in each conversation. Other keys stay."""
        rows = zip(self._records, self.transcripts, conversations, strict=True)
        records = [_write(record, read.messages, messages) for record, read, messages in rows]
        return records[0] if self._is_flat else [records] if self._is_array else records


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put `name` in front of any complaint about the input."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name}: {error}") from error


def _read_values(path: str | os.PathLike[str]) -> list[Any]:
    """The one value of a JSON file, or each value of a JSON Lines file. `-` is standard input."""
    data = _read_bytes(os.fspath(path))
    try:
        values = _parse(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text (at byte {error.start:,})") from error
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"it is not JSON or JSON Lines ({place}: {error.msg})") from error
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not all(is_shallow(value, MAX_DEPTH) for value in values):
        raise ValueError(_TOO_DEEP)
    return values


def _read_bytes(path: str) -> bytes:
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else opener(path, "rb") as file:
            data: bytes = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file ({error})") from error
    if len(data) > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES >> 20} MB, which is the size limit")
    return data


def _parse(text: str) -> list[Any]:
    decoder, visible = json.JSONDecoder(), re.compile(r"\S")
    values, position = [], 0
    while start := visible.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return values


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and "messages" in value)


def _is_collection(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and _is_conversation(value[0])


def _is_schema(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("function", tool), dict)


def _read(record: Any, name: str) -> Transcript:
    with blaming(name):
        fields = record if isinstance(record, dict) else {"messages": record}
        items, tools = fields.get("messages"), fields.get("tools") or []
        if not isinstance(items, list) or (len(items) == 1 and not _dialect_of(items[0])):
            raise ValueError(
                'expected a list of OpenAI or LangChain messages, or an object with "messages"'
            )
        if not isinstance(tools, list) or not all(map(_is_schema, tools)):
            raise ValueError('"tools" must be a list of tool schemas')
        if fields.get("system"):
            raise ValueError('"system" would not be counted; move it into "messages"')
        return Transcript(_read_messages(items), tools, name)


def _write(record: Any, read: list[Any], messages: list[Any]) -> Any:
    items = record["messages"] if isinstance(record, dict) else record
    dialect = (_dialect_of(items[0]) if items else None) or OPENAI
    untouched = {id(message): item for message, item in zip(read, items, strict=True)}
    written = [untouched.get(id(message)) or dialect.write(message) for message in messages]
    return {**record, "messages": written} if isinstance(record, dict) else written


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


def _dialect_of(item: object) -> Dialect | None:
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


def _read_messages(items: list[Any]) -> list[Any]:
    """`items` as a budget takes them: OpenAI dicts, or LangChain messages."""
    first, messages = _dialect_of(items[0]) if items else None, []
    for number, item in enumerate(items, 1):
        if (dialect := _dialect_of(item)) is None:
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
