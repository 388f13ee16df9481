"""Saved conversations: read from a file, and written back in the file's own shape."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from langchain_ctxbudget.lab.dialects import OPENAI, dialect_of, read_messages
from langchain_ctxbudget.lab.files import read_values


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
            values = read_values(path)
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
        if not isinstance(items, list) or (len(items) == 1 and not dialect_of(items[0])):
            raise ValueError(
                'expected a list of OpenAI or LangChain messages, or an object with "messages"'
            )
        if not isinstance(tools, list) or not all(map(_is_schema, tools)):
            raise ValueError('"tools" must be a list of tool schemas')
        if fields.get("system"):
            raise ValueError('"system" would not be counted; move it into "messages"')
        return Transcript(read_messages(items), tools, name)


def _write(record: Any, read: list[Any], messages: list[Any]) -> Any:
    items = record["messages"] if isinstance(record, dict) else record
    dialect = (dialect_of(items[0]) if items else None) or OPENAI
    untouched = {id(message): item for message, item in zip(read, items, strict=True)}
    written = [untouched.get(id(message)) or dialect.write(message) for message in messages]
    return {**record, "messages": written} if isinstance(record, dict) else written
