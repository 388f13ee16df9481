"""The list of formats, and the order in which they are tried. Each has a module in this folder.

A *record* is one JSON value that holds a whole conversation. A *log* is many rows, read together.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_ctxbudget.lab.transcripts.formats import (
    anthropic,
    chat,
    chatgpt,
    claude_code,
    codex,
    langsmith,
    responses,
    sharegpt,
)
from langchain_ctxbudget.lab.transcripts.openai_chat import as_record
from langchain_ctxbudget.lab.transcripts.transcript import ItemError, Transcript, last_model


class RecordFormat(NamedTuple):
    """With no `write`, a fitted conversation is written as OpenAI messages."""

    recognises: Callable[[Any], bool]
    read: Callable[[Any], Transcript]
    write: Callable[[Any, Transcript, list[Any]], Any] | None = None


class LogFormat(NamedTuple):
    """One row that it `recognises` is enough, as a log holds rows of many kinds."""

    name: str
    recognises: Callable[[Any], bool]
    read: Callable[[list[Any]], list[Transcript | ValueError]]


_CHAT = RecordFormat(chat.recognises, chat.read, chat.write)

RECORDS = (
    RecordFormat(sharegpt.recognises, sharegpt.read),
    RecordFormat(anthropic.recognises, anthropic.read, anthropic.write),
    RecordFormat(responses.recognises, responses.read, responses.write),
    _CHAT,
    RecordFormat(chatgpt.recognises, chatgpt.read),
)
LOGS = (
    LogFormat("a Claude Code log", claude_code.recognises, claude_code.read),
    LogFormat("a Codex rollout", codex.recognises, codex.read),
    LogFormat("a LangSmith export", langsmith.recognises, langsmith.read),
)


def log_format(rows: list[Any]) -> LogFormat | None:
    """Refuses a log among other formats, which its reader would pass over as rows of no use."""
    logs = list(map(_log_of, rows))
    if (log := next(filter(None, logs), None)) is None:
        return None
    for number, (row, own) in enumerate(zip(rows, logs, strict=True), 1):
        if own is not log and (own or _is_stray(row, log)):
            other = own.name if own else "a whole conversation"
            raise ItemError(f"it mixes {log.name} with {other}; give each its own file", number)
    return log


def _is_stray(row: Any, log: LogFormat) -> bool:
    return isinstance(row, dict) and is_record(row) and not ("type" in row or log.recognises(row))


def _log_of(row: Any) -> LogFormat | None:
    """A message or a conversation is no row of a log, whatever other keys it has."""
    if not isinstance(row, dict) or "role" in row or "messages" in row:
        return None
    return next((log for log in LOGS if log.recognises(row)), None)


def is_record(value: Any) -> bool:
    is_message = isinstance(value, dict) and "role" in value and "messages" not in value
    return not is_message and any(each.recognises(value) for each in RECORDS)


def are_records(values: list[Any]) -> bool:
    """Whether they are conversations, and not the messages of one. The first may be broken."""
    if not values or is_record(values[0]):
        return bool(values)
    return not chat.dialect_of(values[0]) and any(map(is_record, values))


def read_record(record: Any) -> Transcript:
    return replace(_format_of(record).read(record), model=last_model(record))


def write_record(record: Any, read: Transcript, messages: list[Any]) -> Any:
    write = _format_of(record).write
    return write(record, read, messages) if write else as_record(messages, read.tools)


def _format_of(record: Any) -> RecordFormat:
    return next((each for each in RECORDS if each.recognises(record)), _CHAT)
