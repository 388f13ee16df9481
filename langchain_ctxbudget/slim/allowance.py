"""Turns a limit in tokens into a size in characters, with few calls of the counter."""

from __future__ import annotations

from collections.abc import Callable

_AIM = 0.97
_TUNING = 3  # further attempts to use the limit well
_AIMS = (*[_AIM] * _TUNING, 0.8, 0.5, 0.0, 0.0)  # then ever lower, until something fits
_WELL_USED = 0.93


class Allowance:
    """The tokens that one result may use, and the handle under which all of it can be read."""

    def __init__(self, text: str, limit: int, count: Callable[[str], int], handle: str) -> None:
        self.limit = limit
        self._recall = f'recall_history("{handle}")'
        self._count = count
        self._characters_per_token = 4.0
        self.is_enough = self.holds(text)

    @property
    def size(self) -> int:
        """About how many characters fit."""
        return int(self.limit * self._characters_per_token)

    def holds(self, text: str) -> bool:
        """Does `text` fit? Of a long one, only enough is counted to tell that it does not."""
        size = 6 * max(self.limit, 50)
        while True:
            sample = text if len(text) <= 2 * size else text[:size]
            tokens = self._count(sample)
            self._characters_per_token = len(sample) / max(tokens, 1)
            if tokens > self.limit or len(sample) == len(text):
                return tokens <= self.limit
            size = int(max(2 * size, 1.5 * self.size))

    def fill(self, render: Callable[[int], str]) -> str | None:
        """The fullest rendering found to fit, or None if even a small one does not.

        `render` writes the result in about as many characters as it is given.
        """
        size = int(self.size * _AIM)
        best, best_tokens, best_size = None, 0, 0
        too_large = float("inf")
        counted: dict[str, int] = {}
        for attempt, aim in enumerate(_AIMS):
            text = render(size)
            if len(text) > 4 * self.size + 1_000:  # not worth counting
                counted[text] = int(len(text) / self._characters_per_token)
            elif text not in counted:
                counted[text] = max(1, self._count(text))
            if (tokens := counted[text]) > self.limit:
                too_large = size
            elif tokens > best_tokens:
                best, best_tokens, best_size = text, tokens, size
            if best_tokens >= _WELL_USED * self.limit or (best and attempt >= _TUNING):
                break
            size = int(size * min(3, aim * self.limit / tokens))
            if best and not best_size < size < too_large:
                size = int(min((best_size + too_large) / 2, 1.1 * best_size))
        return best

    def mark(self, missing: str) -> str:
        """The note that says what is missing and how to read it."""
        return f"[… {missing}; {self._recall} has all]"

    def tiny_mark(self) -> str:
        """The most that can be said when nothing of the result fits."""
        marks = (self.mark("cut"), self._recall, "…")
        return next((mark for mark in marks if self._count(mark) <= self.limit), "")
