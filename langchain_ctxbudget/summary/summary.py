"""`Summary`: the record that is kept from one fold to the next."""

from __future__ import annotations

from typing import NamedTuple

from langchain_ctxbudget.summary.lines import Line


class Summary(NamedTuple):
    """The summary of a conversation at one fold.

    Attributes:
        by: The signature of its summariser. After a fold with a focus, a slash and a hash of that
            fold follow, which every summary that builds on it keeps.
        cut: Where the fold cut.
        hash: The history's hash up to `reach`.
        read: The last message that was summarised. A failure leaves it before `cut`, and a
            summary that was prepared may end on either side.
        misses: Tries in a row that added nothing.
    """

    by: str = ""
    cut: int = 0
    hash: int = 0
    read: int = 0
    misses: int = 0
    lines: tuple[Line, ...] = ()

    @property
    def reach(self) -> int:
        """The last message that it depends on."""
        return max(self.cut, self.read)
