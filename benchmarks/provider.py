"""A strict stand-in for a model provider. It counts and checks without the library's own code."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import tiktoken
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_ctxbudget.lab.message_text import billed_text

ENCODING = "o200k_base"
FRAMING = 4  # the tokens around each message, and around the tools
_SLICE = 20_000  # tiktoken overflows its stack on much longer runs of one character
_COUNTS_KEPT = 50_000


@lru_cache(maxsize=_COUNTS_KEPT)
def tokens(text: str) -> int:
    encode = tiktoken.get_encoding(ENCODING).encode_ordinary
    return sum(len(encode(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))


def size(messages: Sequence[BaseMessage]) -> int:
    return sum(tokens(billed_text(message)) + FRAMING for message in messages)


def tools_size(tools: Sequence[Any]) -> int:
    schemas = [convert_to_openai_tool(tool)["function"] for tool in tools]
    return tokens(json.dumps(schemas, ensure_ascii=False, separators=(",", ":")))


def request_size(messages: Sequence[BaseMessage], tools: Sequence[Any] = ()) -> int:
    return (tools_size(tools) if tools else 0) + FRAMING + size(messages)


def admit(messages: Sequence[BaseMessage], tools: Sequence[Any], window: int) -> int:
    """The size of a request. One that is too long or out of order is refused."""
    if (sent := request_size(messages, tools)) > window:
        raise ContextOverflowError(
            f"Input tokens exceed the configured limit of {window} tokens. "
            f"Your messages resulted in {sent} tokens."
        )
    body = messages[1:] if messages and messages[0].type == "system" else messages
    if not body or body[0].type != "human" or body[-1].type == "ai":
        raise ValueError("the request must start with the user, and not end with the assistant")
    unanswered: set[str] = set()
    for message in body:
        if isinstance(message, ToolMessage):
            if message.tool_call_id not in unanswered:
                raise ValueError("a tool result without its call")
            unanswered.remove(message.tool_call_id)
        elif unanswered:
            break
        elif message.type == "system":
            raise ValueError("a system message after the first")
        elif message.type == "human" and not message.text.strip():
            raise ValueError("a blank user message")
        else:
            unanswered = {call["id"] for call in getattr(message, "tool_calls", ())}
    if unanswered:
        raise ValueError("a tool call without its result")
    return sent
