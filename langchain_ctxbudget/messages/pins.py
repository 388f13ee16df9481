"""`pin`: how a message is marked to stay in every request word for word."""

from __future__ import annotations

from typing import Any, TypeVar, cast

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.entries import Entry

PIN = "ctxbudget_pin"

M = TypeVar("M", bound=BaseMessage | dict[str, Any])


def pin(message: M) -> M:
    """Return a copy of `message`, marked to stay in every request word for word.

    Example:
        ```python
        agent.invoke({"messages": [pin(HumanMessage("Never touch the prod database."))]})
        ```
    """
    if isinstance(message, BaseMessage):
        marked = {**message.additional_kwargs, PIN: True}
        return cast(M, message.model_copy(update={"additional_kwargs": marked}))
    if isinstance(message, dict):
        return cast(M, {**message, PIN: True})
    raise TypeError(f"pin() takes a message or a message dict, not {type(message).__name__}")


def is_pinned(entry: Entry) -> bool:
    return PIN in entry.message.additional_kwargs
