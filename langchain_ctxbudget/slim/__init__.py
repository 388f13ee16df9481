"""Cuts one tool result to a limit in tokens, in the way that suits its content.

Each kind has a module that reads a result once and returns a `Draft`, which can write it at any
size in characters. `_Allowance` finds the size that fills the limit, with few calls of the counter.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from langchain_ctxbudget.slim.head_and_tail import draft_plain
from langchain_ctxbudget.slim.marks import Marks
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext, Slimmer
from langchain_ctxbudget.text.fitting import largest_fit

__all__ = ["Draft", "SlimContext", "Slimmer", "densify", "shorten", "slim"]

_AIM, _WELL_USED = 0.97, 0.93  # shares of the limit
_USUAL_CHARACTERS_PER_TOKEN = 4.0
_SAMPLE_MARGIN = 1.5  # a further sample is so many times what should fit
_SAMPLE_PER_TOKEN, _MIN_SAMPLE = 6, 300  # characters counted first: more than usually fit
_SURELY_OVER, _MARK_ROOM = 4, 1_000  # so many times the size, and these characters, go uncounted


def densify(text: str) -> str | None:
    """JSON, JSON Lines or a repr as compact JSON, with like records as tables. Nothing is lost."""
    from langchain_ctxbudget.slim.json_tables import write_densest
    from langchain_ctxbudget.text.parsing import parse_data, parse_records

    if data := parse_data(text):
        return write_densest(data)
    found = parse_records(text) if data is None else None
    return found[0] + write_densest(found[1]) + found[2] if found else None


def shorten(
    text: str, limit: int, count: Callable[[str], int], *, handle: str, can_recall: bool = True
) -> str:
    """Keep the head, the tail and the error lines of `text`.

    Args:
        text: Any text. It is returned unchanged if it fits.
        limit: The most tokens that the result may have.
        count: Counts tokens. It is called a few times, on texts not far above the limit.
        handle: What `recall_history` takes to show the whole text.
        can_recall: Whether the model has that tool.
    """
    allowance = _Allowance(text, limit, count, Marks(handle, can_recall))
    return text if allowance.is_enough else allowance.plainly(text)


def slim(
    text: str,
    limit: int,
    count: Callable[[str], int],
    *,
    handle: str,
    can_recall: bool = True,
    focus: str = "",
    rows: int = 20,
    hits: int = 5,
    own: Slimmer | None = None,
) -> str:
    """Keep what matters most in `text`, by its kind. What cannot be read is cut as by `shorten`.

    Args:
        text: A tool result. It is returned unchanged if it fits, and with no mark if a denser
            form holds all of it.
        limit: The most tokens that the result may have.
        count: Counts tokens. It is called a few times, on texts not far above the limit.
        handle: What `recall_history` takes to show the whole text.
        can_recall: Whether the model has that tool.
        focus: The call's arguments, then what the assistant and the user last said, a line apart.
        rows: How many leading rows to keep of a table that must be cut.
        hits: The same for search hits.
        own: The user's slimmer for this tool.
    """
    from langchain_ctxbudget.slim.kinds import UNREADABLE, draft_by_kind

    allowance = _Allowance(text, limit, count, Marks(handle, can_recall))
    if allowance.is_enough:
        return text
    context = SlimContext(mark=allowance.mark, focus=focus, rows=rows, hits=hits)
    with suppress(*UNREADABLE):
        if draft := draft_by_kind(text, context, own):
            whole = draft.lossless(allowance.size)
            if whole and allowance.holds(whole):
                return whole
            if short := allowance.fill(draft.render):
                return short
    return allowance.plainly(text)


class _Allowance:
    """The tokens that one result may use, and the marks that say what it lacks."""

    def __init__(self, text: str, limit: int, count: Callable[[str], int], marks: Marks) -> None:
        self.limit = limit
        self._marks = marks
        self._count = count
        self._characters_per_token = _USUAL_CHARACTERS_PER_TOKEN
        self.is_enough = self.holds(text)

    @property
    def size(self) -> int:
        """About how many characters fit."""
        return int(self.limit * self._characters_per_token)

    def holds(self, text: str) -> bool:
        """Does `text` fit? Of a long one, only enough is counted to tell that it does not."""
        size = max(_SAMPLE_PER_TOKEN * self.limit, _MIN_SAMPLE)
        while True:
            sample = text if len(text) <= 2 * size else text[:size]
            tokens = self._count(sample)
            self._characters_per_token = len(sample) / max(tokens, 1)
            if tokens > self.limit or len(sample) == len(text):
                return tokens <= self.limit
            size = int(max(2 * size, _SAMPLE_MARGIN * self.size))

    def fill(self, render: Callable[[int], str]) -> str:
        """The fullest rendering found to fit, or "" if even a small one does not.

        `render` writes the result in about as many characters as it is given.
        """
        size = int(self.size * _AIM)
        return largest_fit(render, size, self.limit, self._tokens, aim=_AIM, enough=_WELL_USED)

    def mark(self, missing: str) -> str:
        """The note that says what is missing and how to read it."""
        return self._marks.cut(missing)

    def plainly(self, text: str) -> str:
        """Its head, tail and errors or, if none of it fits, the most that can be said."""
        if short := self.fill(draft_plain(text, SlimContext(mark=self.mark)).render):
            return short
        marks = (self.mark("cut"), self._marks.source, "…")
        return next((said for said in marks if self._count(said) <= self.limit), "")

    def _tokens(self, text: str) -> int:
        if len(text) > _SURELY_OVER * self.size + _MARK_ROOM:
            return int(len(text) / self._characters_per_token)
        return self._count(text)
