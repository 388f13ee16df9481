"""A wrapped model's streams and `v3` events: until which chunk a refused one can be retried."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Iterable, Iterator
from contextvars import copy_context
from typing import Any, TypeVar

from langchain_core.language_models.chat_model_stream import AsyncChatModelStream, ChatModelStream
from langchain_core.messages import AIMessage, BaseMessage

from langchain_ctxbudget.adapters.attempts import Attempts, Sender

T = TypeVar("T")


def stream(attempts: Attempts, sender: Sender[Iterable[T]]) -> Iterator[T]:
    """The pieces of a reply. A try is final from its first content, so that none is repeated.

    A server may open a stream and then refuse, so empty pieces are held back until that content.
    """

    def begin(messages: list[BaseMessage]) -> tuple[list[T], Iterator[T]]:
        first, pieces = [], iter(sender(messages))
        for piece in pieces:
            first.append(piece)
            if not _is_empty(piece):
                break
        return first, pieces

    first, rest = attempts.send(begin)
    yield from first
    yield from rest


async def astream(attempts: Attempts, sender: Sender[AsyncIterable[T]]) -> AsyncIterator[T]:
    async def begin(messages: list[BaseMessage]) -> tuple[list[T], AsyncIterator[T]]:
        first, pieces = [], aiter(sender(messages))
        async for piece in pieces:
            first.append(piece)
            if not _is_empty(piece):
                break
        return first, pieces

    first, rest = await attempts.asend(begin)
    try:
        for piece in first:
            yield piece
        async for piece in rest:
            yield piece
    finally:
        await _close(rest)


def _is_empty(piece: object) -> bool:
    """Whether a chunk, one of its blocks, a `v3` event or a raw output holds nothing to show."""
    match piece:
        case AIMessage(content=content, additional_kwargs=more):
            has_calls = piece.tool_calls or getattr(piece, "tool_call_chunks", None)
            return not (has_calls or any(more.values())) and _is_empty(content)
        case list():
            return all(map(_is_empty, piece))
        case {"raw": AIMessage() as raw, **parsed} if not parsed:
            return _is_empty(raw)
        case "" | {"type": "text", "text": ""} | {"event": "message-start"}:
            return True
    return False


async def _close(pieces: AsyncIterator[T]) -> None:
    """End a stream that its reader has left, which Python does not do for an inner one."""
    if aclose := getattr(pieces, "aclose", None):
        await aclose()


def relay(events: Iterator[Any]) -> ChatModelStream:
    """A `v3` stream. Like a model's, it sends nothing until read, and raises to its reader."""
    stream, context = ChatModelStream(), copy_context()

    def pump() -> bool:
        try:
            if event := context.run(next, events, None):
                stream.dispatch(event)
                return True
        except BaseException as error:
            stream.fail(error)
        return False

    stream.bind_pump(pump)
    return stream


async def arelay(events: AsyncIterator[Any]) -> AsyncChatModelStream:
    stream, context = AsyncChatModelStream(), copy_context()

    async def pump() -> None:
        try:
            async for event in events:
                stream.dispatch(event)
        except BaseException as error:
            stream.fail(error)
            if not isinstance(error, Exception):
                raise

    async def start() -> None:
        if stream._producer_task is None:  # the task that closing the stream cancels
            stream._producer_task = asyncio.create_task(pump(), context=context)

    stream.set_start(start)
    return stream


async def events_of(opening: Awaitable[AsyncChatModelStream]) -> AsyncIterator[Any]:
    """The events of a model's stream, which is closed when its reader stops."""
    async with await opening as stream:
        async for event in stream:
            yield event
