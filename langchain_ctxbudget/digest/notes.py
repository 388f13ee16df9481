"""The units that a digest is chosen from."""

from __future__ import annotations

import re
from typing import NamedTuple

WHOLE, USER, STEP, ROW, NAME, LINE = "whole", "user", "step", "row", "name", "line"
SPEECH = "speech"
"""The head of the assistant's sentences, which are written as prose."""

MAX_READ = 24_000  # characters of one message

_LINE_PREFIX = r"\s*+(?:[\w./-]++[:-](?=\d))?(?:\d++[:\t|→-])?"  # as grep or cat -n write it
_LETTERS = bytes(range(65, 91)) + bytes(range(97, 123)) + b" "


class Note(NamedTuple):
    """A piece of a folded message, copied by code.

    Attributes:
        number: The message that it comes from.
        section: `whole` (a message), `user` (a user's sentence), `step` (what a call returned or
            the assistant said), `row` (of a table), `name` (a lone value) or `line` (of a file).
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
        slot: What it states, such as one field of one record. A later note may state it anew.
    """

    note: Note
    cost: float
    values: tuple[str, ...] = ()
    terms: frozenset[str] = frozenset()
    slot: str = ""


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
    return re.sub(r" ?(?<![!-~])[!-~]*+$", "", line[: most + 1], count=1) + "…"


def ends(text: str, most: int = MAX_READ) -> str:
    """As much of `text` as is read: its start and its end, cut between lines or words."""
    if len(text) <= most:
        return text
    head, tail = text[: most * 2 // 3], text[-most // 3 :]
    cut = "\n" if "\n" in head and "\n" in tail else " "
    return f"{head.rpartition(cut)[0] or head}\n{tail.partition(cut)[2] or tail}"


def quotable(line: str) -> str:
    """`line` without its number and indent, if it is one that an edit might quote."""
    if not 24 <= len(line) <= 400:
        return ""
    content = re.sub(_LINE_PREFIX, "", line, count=1).strip()
    return content if 24 <= len(content) <= 200 and " " in content else ""
