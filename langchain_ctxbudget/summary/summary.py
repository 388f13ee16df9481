"""A summary as it is kept from one fold to the next."""

from __future__ import annotations

from typing import NamedTuple

from langchain_ctxbudget.summary.lines import Line


class Summary(NamedTuple):
    """The summary of a conversation at one fold.

    Attributes:
        by: The signature of its summariser.
        cut: Where the fold cut.
        hash: The history's hash up to `cut`.
        read: The last message that was summarised. It is before `cut` after a failure.
        misses: Folds in a row that added nothing.
    """

    by: str = ""
    cut: int = 0
    hash: int = 0
    read: int = 0
    misses: int = 0
    lines: tuple[Line, ...] = ()
