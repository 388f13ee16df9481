"""The default `reserve`: the tokens of the window that are kept free for the reply.

It imports nothing, so that the command's `--help` can quote it and stay quick.
"""

WINDOW_PARTS = 8
_MOST = 4096

DEFAULT_IN_WORDS = f"1/{WINDOW_PARTS} of the window, up to {_MOST:,}"


def default_reserve(window: int) -> int:
    return min(window // WINDOW_PARTS, _MOST)
