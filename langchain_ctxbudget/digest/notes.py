"""The units that a digest is chosen from."""

from __future__ import annotations

from typing import NamedTuple

WHOLE, USER, STEP, NAME, LINE = "whole", "user", "step", "name", "line"

_LETTERS = bytes(range(65, 91)) + bytes(range(97, 123)) + b" "


class Note(NamedTuple):
    """A piece of a folded message, copied by code.

    Attributes:
        number: The message that it comes from.
        section: `whole` (a pinned message), `user` (a user's sentence), `step` (what a call
            returned or the assistant said), `name` (a path or code name) or `line` (of a file).
        place: Its order within the message.
        source: Who said it, or the call or file that it came from.
        head: What it shares with its neighbours, such as a table's columns.
        text: The piece itself. It is empty where the source says it all.
        worth: Its use to a reader apart from the values that it holds.
    """

    number: int
    section: str
    place: int
    source: str
    head: str
    text: str
    worth: float


class Candidate(NamedTuple):
    """A note with what it takes to rank it.

    Attributes:
        note: The note.
        cost: Its estimated tokens.
        values: The values that a reader of the note has.
        terms: Its words, where they tell whether it is relevant.
    """

    note: Note
    cost: float
    values: tuple[str, ...] = ()
    terms: frozenset[str] = frozenset()


def estimate(text: str) -> float:
    """Roughly the tokens in `text`, with its separator."""
    data = text.encode(errors="replace")
    others = len(data.translate(None, _LETTERS))
    wide = len(data) - len(text)
    return 1 + 0.2 * (len(data) - others - 3 * data.count(b"    ")) + 0.56 * others - 0.45 * wide


def one_line(text: str, most: int) -> str:
    """`text` on one line, cut between words to about `most` characters."""
    line = " ".join(text[: 4 * most].split())
    if len(line) <= most and len(text) <= 4 * most:
        return line
    start = line[:most]
    return f"{start.rpartition(' ')[0] or (start if not start.isascii() else '')}…"
