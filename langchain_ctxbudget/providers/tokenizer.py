"""The tokens of plain text: loading tiktoken's vocabulary, and the estimate without one."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from functools import cache
from threading import Lock, RLock, Thread
from typing import TYPE_CHECKING

from langchain_ctxbudget.forks import after_fork
from langchain_ctxbudget.notes import logger

if TYPE_CHECKING:
    from tiktoken import Encoding


WAIT_SECONDS = 5.0
_SLICE = 20_000  # tiktoken's regex overflows its stack on much longer runs of one character


class _Vocabularies:
    """Loads vocabularies in the background, since tiktoken's download has no timeout."""

    def __init__(self) -> None:
        self._loaded: dict[str, Encoding] = {}
        self._asked: set[str] = set()
        self._offline = False
        self._lock = Lock()
        after_fork(self._forget_loaders)

    def _forget_loaders(self) -> None:
        """A child has no loader, so it asks again, and frees the lock that one held in tiktoken."""
        self._asked, self._lock = set(self._loaded), Lock()
        if registry := sys.modules.get("tiktoken.registry"):
            vars(registry)["_lock"] = RLock()

    def get(self, name: str) -> Encoding | None:
        """The vocabulary, or None until it has arrived. Only the first failure is waited for."""
        if name not in self._asked:
            with self._lock:
                if name not in self._asked:
                    self._fetch(name)
                    self._asked.add(name)
        return self._loaded.get(name)

    def _fetch(self, name: str) -> None:
        import tiktoken

        failures: list[str] = []

        def load() -> None:
            try:
                vocabulary_names()  # so that nobody has to wait for them behind this download
                self._loaded[name] = tiktoken.get_encoding(name)
            except Exception as error:
                failures.append(type(error).__name__)

        loader = Thread(target=load, name="ctxbudget-vocabulary", daemon=True)
        loader.start()
        if self._offline:
            return
        loader.join(WAIT_SECONDS)
        if name not in self._loaded:
            self._offline = True
            logger.warning(
                "The %s vocabulary could not be loaded (%s), so token counts are estimates. "
                "For exact counts offline, set TIKTOKEN_CACHE_DIR to a folder that holds it.",
                name,
                failures[0] if failures else "timed out",
            )


vocabulary = _Vocabularies().get


@cache
def vocabulary_names() -> list[str]:
    """Those that tiktoken knows."""
    import tiktoken

    return tiktoken.list_encoding_names()


def encoded_length(encoding: Encoding, text: str) -> int:
    """The number of tokens in `text`. Special tokens are ordinary text here."""
    if len(text) <= _SLICE:
        return len(encoding.encode_ordinary(text))
    slices = (text[start : start + _SLICE] for start in range(0, len(text), _SLICE))
    return sum(len(encoding.encode_ordinary(part)) for part in slices)


def digits_and_wide(text: str) -> tuple[int, int]:
    """The number of digits in `text`, and about how many three-byte characters it has."""
    data = text.encode("utf-8", "surrogatepass")
    return len(data) - len(data.translate(None, b"0123456789")), (len(data) - len(text)) // 2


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
    """About how many `o200k_base` tokens `text` has, with no vocabulary.

    The text is reduced to its shape, one letter a byte, and each pattern in that shape has a price.
    The prices are a quantile regression against `o200k_base`, weighted to err high, over chat,
    code, JSON, logs, encoded data and translated program messages.
    """
    data = text.encode("utf-8", "surrogatepass")
    shape, sound = data.translate(_SHAPE), data.translate(_SOUND)
    consonants = sound.replace(b"q", b"c")
    noise = _THREE_CONSONANTS * consonants.count(b"ccc")
    noise += _FOUR_CONSONANTS * consonants.count(b"cccc")
    noise += _RARE_LETTER * sound.count(b"q")
    total = noise + sum(price * shape.count(pattern) for pattern, price in _PRICES.items())
    return min(math.ceil(total), len(data))
