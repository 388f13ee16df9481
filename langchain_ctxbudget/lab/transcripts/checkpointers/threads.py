"""A thread's messages without its graph: from the last checkpoint, its deltas and its archive."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from functools import reduce
from types import SimpleNamespace
from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.graph.message import add_messages

from langchain_ctxbudget.archive.transcript import read_transcript
from langchain_ctxbudget.lab.transcripts.checkpointers.database import Database
from langchain_ctxbudget.lab.transcripts.formats import chat
from langchain_ctxbudget.lab.transcripts.transcript import Transcript, attempt, reading, warn_of_gap

_KEY = "messages"
_LISTED = 5  # threads, in an error


def read(database: Database, thread: str | None) -> list[Transcript]:
    names = sorted(map(str, database.thread_ids())) if thread is None else [str(thread)]
    threads = [(name, attempt(_read_thread, database, name)) for name in names]
    if found := [_transcript(name, read) for name, read in threads if read]:
        return found
    if thread is None:
        raise ValueError(f'it has no thread with "{_KEY}" in its state')
    names = sorted(map(str, database.thread_ids()))
    if str(thread) in names:
        raise ValueError(f'thread {thread!r} has no "{_KEY}" in its state')
    some = ", ".join(map(repr, names[:_LISTED])) + ("…" if len(names) > _LISTED else "")
    raise ValueError(f"it has no thread {thread!r}, among {len(names):,}: {some}".rstrip(": "))


def _transcript(name: str, read: list[BaseMessage] | ValueError) -> Transcript:
    if isinstance(read, ValueError):
        return Transcript([], title=name, error=str(read))
    return Transcript(read, title=name)


def _read_thread(database: Database, name: str) -> list[BaseMessage]:
    with reading(f"thread {name!r}"):
        try:
            saved = database.saver.get_tuple({"configurable": {"thread_id": name}})
            return _with_archive(database, saved, name) if saved else []
        except NotImplementedError as error:
            raise ValueError(f"it is pickled, encrypted or in an unknown form ({error})") from error
        except zlib.error as error:
            raise ValueError(f"its archive is damaged ({error})") from error


def _with_archive(database: Database, saved: CheckpointTuple, name: str) -> list[BaseMessage]:
    def get(namespace: tuple[str, ...], key: str) -> SimpleNamespace | None:
        value = database.stored(".".join(namespace), key)
        return None if value is None else SimpleNamespace(value=value)

    messages = _in_state(database.saver, saved)
    state = SimpleNamespace(values={**saved.checkpoint["channel_values"], _KEY: messages})
    graph = SimpleNamespace(  # all that `read_transcript` asks of one
        get_state=lambda _: state, store=SimpleNamespace(get=get), checkpointer=database.saver
    )
    try:
        return read_transcript(graph, saved.config)
    except (KeyError, IndexError):
        raise
    except LookupError:
        warn_of_gap(f"thread {name!r} lacks its start, which is not archived in this database")
        return messages


def _in_state(saver: BaseCheckpointSaver[Any], saved: CheckpointTuple) -> list[BaseMessage]:
    """A deep agent's checkpoint has a snapshot only now and then, and otherwise the changes."""
    values, channel = saved.checkpoint["channel_values"], DeltaChannel[Any](_add_all)
    if _KEY in values or _KEY not in saved.checkpoint["channel_versions"]:
        channel = channel.from_checkpoint(values.get(_KEY))
    else:
        history = saver.get_delta_channel_history(config=saved.config, channels=[_KEY])[_KEY]
        channel = channel.from_checkpoint(history.get("seed"))
        channel.replay_writes(history["writes"])
    return [said for said in _messages(channel.get()) if not isinstance(said, RemoveMessage)]


def _add_all(messages: Any, writes: Sequence[Any]) -> Any:
    return reduce(add_messages, map(_messages, writes), _messages(messages))


def _messages(value: Any) -> Any:
    """A state may hold dicts, as does one whose messages are of a class that is not built."""
    return list(map(chat.read_any, value if isinstance(value, list) else [value]))
