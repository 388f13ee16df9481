"""Finds the size at which a text fills a limit in tokens, with few calls of the counter."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

# The most of the limit that the attempt after each aims at: ever less, until something fits.
_AIMS = (1.0, 0.97, 0.93, 0.8, 0.5, 0.0, 0.0)
_TUNING_ATTEMPTS = 4  # after so many, any text that fits will do
_MAX_GROWTH = 3


def largest_fit(
    render: Callable[[int], str],
    size: int,
    limit: int,
    count: Callable[[str], int],
    *,
    aim: float = 0.99,
    enough: float = 0.0,
) -> str:
    """The fullest text found that has at most `limit` tokens, or "" if even a small one has more.

    Args:
        render: Writes the text at a size, in any unit that tokens roughly follow.
        size: The size to try first.
        limit: The most tokens that the text may have.
        count: Counts tokens. It is called at most once for each text.
        aim: The share of `limit` to aim at after a miss. Less suits a text that grows unevenly.
        enough: The share of `limit` below which a larger size is tried. By default none is.

    Example:
        >>> largest_fit(lambda size: "ab " * size, 100, 10, len)
        'ab ab ab '
    """
    count = cache(count)
    best, best_tokens, best_size, too_large = "", 0, 0, 0
    for attempt, most in enumerate(_AIMS, 1):
        text = render(size)
        if (tokens := max(count(text), 1)) > limit:
            too_large = size
        elif tokens > best_tokens:
            best, best_tokens, best_size = text, tokens, size
        if best_tokens and (best_tokens >= enough * limit or attempt >= _TUNING_ATTEMPTS):
            break
        size = max(int(size * min(min(aim, most) * limit / tokens, _MAX_GROWTH)), 1)
        if best_tokens and too_large and not best_size < size < too_large:
            size = (best_size + too_large) // 2
    return best
