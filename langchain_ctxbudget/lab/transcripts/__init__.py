"""`load_transcripts`: conversations from a file or a checkpointer, and the way back to JSON."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langchain_ctxbudget.lab.transcripts import checkpointers, formats
from langchain_ctxbudget.lab.transcripts.json_file import JsonFile, LineError, read_json
from langchain_ctxbudget.lab.transcripts.openai_chat import as_record
from langchain_ctxbudget.lab.transcripts.transcript import (
    ItemError,
    Transcript,
    attempt,
    blaming,
    warn_of_gap,
)

__all__ = ["Transcript", "TranscriptFile", "blaming", "load_transcripts", "name_of"]


def load_transcripts(
    *paths: str | os.PathLike[str], thread: str | None = None, strict: bool = True
) -> list[Transcript]:
    """The conversations in files and checkpointers. Each format is recognised by its content.

    Args:
        paths: JSON or JSON Lines files, which may be compressed; `-` for standard input; or
            a LangGraph checkpointer's SQLite file or `postgresql://` URL.
        thread: The one thread to read from a checkpointer. By default, all of them.
        strict: With `False`, a conversation that cannot be read comes back with its `error` and no
            messages, so long as its path holds another that can.

    Raises:
        ValueError: A path holds no conversation, is broken, or is over a limit on size or nesting.
    """
    files = (TranscriptFile(path, thread=thread, strict=strict) for path in paths)
    return [saved for file in files for saved in file.transcripts]


def name_of(path: str | os.PathLike[str]) -> str:
    """What to call `path` in a message. A URL loses its user, password and options."""
    return "standard input" if path == "-" else checkpointers.without_secrets(os.fspath(path))


class TranscriptFile:
    """A file or a checkpointer of conversations. Its arguments are those of `load_transcripts`.

    Attributes:
        transcripts: Its conversations.
        is_lines: Whether it is written back as JSON Lines.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, thread: str | None = None, strict: bool = True
    ) -> None:
        self.transcripts: list[Transcript] = []
        self._name, path = name_of(path), os.fspath(path)
        self._records: list[Any] | None = None  # a log or a checkpointer has none
        self._is_flat = self._is_array = False
        self.is_lines = False
        with blaming(self._name):
            is_checkpointer = checkpointers.recognises(path)
        if is_checkpointer:
            self._read_threads(path, thread)
        else:
            self._read_file(path)
        error = next((saved.error for saved in self.transcripts if saved.error), "")
        if error and (strict or not any(saved.messages for saved in self.transcripts)):
            raise ValueError(error)

    def with_messages(self, conversations: Sequence[list[Any]]) -> list[Any]:
        """The file's JSON values, with other messages in each conversation.

        Lists of messages and request bodies keep their format and their other keys. Any other
        conversation becomes OpenAI messages, in an object beside its `tools` if it has any.
        """
        pairs = list(zip(self.transcripts, conversations, strict=True))
        if self._records is None:
            return [as_record(messages, read.tools) for read, messages in pairs]
        rows = zip(self._records, pairs, strict=True)
        records = [
            None if read.error else formats.write_record(record, read, messages)
            for record, (read, messages) in rows
        ]
        if self._is_flat and isinstance(records[0], list):
            return records[0]
        return [records] if self._is_array else records

    def _read_file(self, path: str) -> None:
        with blaming(self._name):
            file = read_json(path)
            is_log = self._read_log(file)
        if not is_log:
            self._read_records(file)
        self.is_lines = (
            self._is_flat
            or len(file.values) > 1
            or (is_log and len(self.transcripts) > 1)
            or path.lower().endswith((".jsonl", ".jsonl.gz", ".jsonl.zst"))
        )

    def _read_threads(self, path: str, thread: str | None) -> None:
        with blaming(self._name):
            found = checkpointers.read_threads(path, thread)
        for saved in found:
            name, error = f"{self._name}, thread {saved.title}", f"{self._name}: {saved.error}"
            self.transcripts.append(replace(saved, name=name, error=saved.error and error))
        self.is_lines = len(found) > 1

    def _read_log(self, file: JsonFile) -> bool:
        """Read the rows, if they are those of a log."""
        values = file.values[:-1] if file.is_cut_off else file.values
        is_array = len(values) == 1 and isinstance(values[0], list)
        rows, lines = (values[0], []) if is_array else (values, file.lines[: len(values)])
        with _locating(lines):
            if (log := formats.log_format(rows)) is None:
                return False
            file._replace(values=values).check()
            found = [s for s in log.read(rows) if isinstance(s, ValueError) or s.messages]
        if not found:
            raise ValueError(f"it is {log.name} with no messages")
        if file.is_cut_off:
            warn_of_gap("its last line is unfinished, and is left out")
        for number, saved in enumerate(found, 1):
            name = self._name_of(number, len(found))
            if isinstance(saved, ValueError):
                self._add(ValueError(f"{name}: {_located(saved, lines)}"), name)
            else:
                self._add(saved, name)
        return True

    def _read_records(self, file: JsonFile) -> None:
        """Read values that are each a whole conversation, or else each one message."""
        values = file.values
        self._is_flat = not formats.are_records(values)
        if self._is_flat:
            with blaming(self._name):
                file.check()
        is_list = len(values) == 1 and isinstance(values[0], list)
        self._is_array = is_list and formats.are_records(values[0])
        self._records = [values] if self._is_flat else values[0] if self._is_array else values
        for number, record in enumerate(self._records, 1):
            name = self._name_of(number, len(self._records))
            is_on_own_line = len(values) > 1 and not self._is_flat
            place = f"{name}: line {file.lines[number - 1]}" if is_on_own_line else name
            if isinstance(record, LineError):  # it names its own line
                self._add(ValueError(f"{name}: {record}"), name)
            else:
                lines = file.lines if self._is_flat else []
                self._add(attempt(_read_record, record, place, lines), name)

    def _name_of(self, number: int, count: int) -> str:
        return f"{self._name}, conversation {number}" if count > 1 else self._name

    def _add(self, read: Transcript | ValueError, name: str) -> None:
        saved = Transcript([], error=str(read)) if isinstance(read, ValueError) else read
        self.transcripts.append(replace(saved, name=name))


def _read_record(record: Any, place: str, lines: Sequence[int]) -> Transcript:
    with blaming(place), _locating(lines):
        return formats.read_record(record)


@contextmanager
def _locating(lines: Sequence[int]) -> Iterator[None]:
    try:
        yield
    except ItemError as error:
        raise ValueError(_located(error, lines)) from error


def _located(error: ValueError, lines: Sequence[int]) -> str:
    """Name the line of an item that is at fault, where the items have lines of their own."""
    number = error.number if isinstance(error, ItemError) and len(lines) > 1 else 0
    return f"line {lines[number - 1]}: {error}" if number else str(error)
