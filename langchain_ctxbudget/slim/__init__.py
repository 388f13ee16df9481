"""Cuts a tool result down to a limit in tokens, in the way that suits its content."""

from __future__ import annotations

from collections.abc import Callable

from langchain_ctxbudget.slim.allowance import Allowance
from langchain_ctxbudget.slim.plain import shorten_plainly

__all__ = ["shorten", "slim"]


def shorten(text: str, limit: int, count: Callable[[str], int], *, handle: str) -> str:
    """Keep the head, the tail and the error lines of `text`, in at most `limit` tokens."""
    allowance = Allowance(text, limit, count, handle)
    return text if allowance.is_enough else shorten_plainly(text, allowance)


def slim(
    text: str,
    limit: int,
    count: Callable[[str], int],
    *,
    handle: str,
    focus: str = "",
    rows: int = 20,
    hits: int = 5,
) -> str:
    """Keep what matters most in `text`, in at most `limit` tokens."""
    return shorten(text, limit, count, handle=handle)
