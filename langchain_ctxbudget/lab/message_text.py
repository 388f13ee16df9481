"""A message's role, words, arguments and media, as a replay compares and bills them."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.calls import calls_of
from langchain_ctxbudget.messages.entries import scalars

_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}


def role_of(message: BaseMessage) -> str:
    """`system`, `user`, `assistant` or `tool`, whichever class the message has."""
    role: str = getattr(message, "role", message.type).removesuffix("MessageChunk").lower()
    return _ROLES.get(role, role)


def words_of(message: BaseMessage) -> str:
    """The text, without tool calls or media."""
    blocks = [message.content] if isinstance(message.content, str) else message.content
    return "".join(b if isinstance(b, str) else str(b.get("text", "")) for b in blocks)


def media_of(message: BaseMessage) -> list[Any]:
    """The blocks that are not text."""
    blocks = [] if isinstance(message.content, str) else message.content
    return [block for block in blocks if isinstance(block, dict) and "text" not in block]


def arguments_of(message: BaseMessage) -> list[str]:
    """Each string and number in the arguments of the tool calls."""
    leaves = scalars([call["args"] for call in calls_of(message)])
    return [str(leaf) for leaf in leaves if leaf is not None]


def visible(messages: Iterable[BaseMessage]) -> str:
    """The words and arguments of `messages`, free of JSON's quoting."""
    return "\n".join(part for m in messages for part in [words_of(m), *arguments_of(m)])


def billed_text(message: BaseMessage) -> str:
    """The words and tool calls, as they are sent."""
    calls = (
        f"{c['name']}{json.dumps(c['args'], ensure_ascii=False, default=str)}"
        for c in calls_of(message)
    )
    return words_of(message) + "".join(calls)
