"""A token count with no vocabulary, from the scripts in a text and the seams between them.

The text is reduced to its shape, one letter a byte, and each pattern in that shape has a price.
The prices are a quantile regression against `o200k_base`, weighted to err high, over chat, code,
JSON, logs, encoded data and translated program messages.
"""

from __future__ import annotations

import math
from collections.abc import Iterable


def _table(classes: dict[str, Iterable[int]], rest: str) -> bytes:
    letters = {byte: letter for letter, members in classes.items() for byte in members}
    return "".join(letters.get(byte, rest) for byte in range(256)).encode()


# Beyond ASCII, a character is known by the first byte of its UTF-8.
_SHAPE = _table(
    {
        "a": range(ord("a"), ord("z") + 1),
        "A": range(ord("A"), ord("Z") + 1),
        "0": b"0123456789",
        " ": b" ",
        "x": range(32),  # control characters
        "n": b"\n\r\t",
        "-": range(0x80, 0xC0),  # the later bytes of a character
        "l": range(0xC2, 0xCE),  # accented Latin
        "g": range(0xCE, 0xE2),  # Greek, Cyrillic, Arabic, Indic, Thai
        "s": [0xE2],  # symbols
        "k": [0xE3, *range(0xEA, 0xF0)],  # kana, Hangul, wide punctuation
        "H": range(0xE4, 0xEA),  # Han
        "e": range(0xF0, 0x100),  # emoji
    },
    rest=".",
)
_PRICES = {
    b"a": 0.1, b"A": 0.18, b"0": 0.34, b" ": 0.02, b"n": 0.06, b".": 0.67, b"x": 1.0,
    b"l": 1.6, b"g": 0.48, b"s": 1.3, b"k": 0.8, b"H": 0.95, b"e": 2.25,
    b" a": 0.52, b" A": 1.16, b".a": 0.25, b".A": 0.52, b"na": 1.08, b"n ": 0.64,
    b"0a": 1.67, b"A0": 1.82, b" 0": 1.46, b".0": 0.25, b"0.": 0.55,
}  # fmt: skip

# Runs of consonants and rare letters mark what is not a word: hashes, keys, base64.
_SOUND = _table({"c": b"bcdfgklmnprstvwBCDFGKLMNPRSTVW", "q": b"jqxzJQXZ"}, rest=" ")
_THREE_CONSONANTS, _FOUR_CONSONANTS, _RARE_LETTER = 0.51, 3.44, 1.15  # more prices


def estimate(text: str) -> int:
    """About how many `o200k_base` tokens `text` has."""
    data = text.encode("utf-8", "surrogatepass")
    shape, sound = data.translate(_SHAPE), data.translate(_SOUND)
    consonants = sound.replace(b"q", b"c")
    noise = _THREE_CONSONANTS * consonants.count(b"ccc")
    noise += _FOUR_CONSONANTS * consonants.count(b"cccc")
    noise += _RARE_LETTER * sound.count(b"q")
    total = noise + sum(price * shape.count(pattern) for pattern, price in _PRICES.items())
    return min(math.ceil(total), len(data))
