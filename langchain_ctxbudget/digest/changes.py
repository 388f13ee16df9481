"""Marks what a later message changed, so that nobody takes it for current."""

from __future__ import annotations

import re
from collections.abc import Sequence

from langchain_ctxbudget.digest.notes import NAME, USER, Candidate, Note
from langchain_ctxbudget.digest.reading import Reading
from langchain_ctxbudget.digest.values import held_by

_MARK_TOKENS = 7


class Changes:
    """The fields that a tool later reported anew, and the values that the user took back."""

    def __init__(self, readings: Sequence[Reading]) -> None:
        self._fields = {c.slot: c.note for r in readings for c in r.candidates if c.slot}
        self._values: dict[str, int] = {}  # each with the message that corrects it
        self._messages: dict[int, int] = {}
        said: dict[str, tuple[str, int]] = {}  # the user's last value of each shape
        for reading in readings:
            if reading.who != "user":
                continue
            shapes = {value: _shape(value) for value in reading.mentions}
            for value, shape in shapes.items():
                if reading.corrects and shape in said and said[shape][0] != value:
                    old, number = said[shape]
                    self._values[old] = self._messages[number] = reading.number
            for value, shape in shapes.items():
                if self._values.get(value) != reading.number:
                    said[shape] = (value, reading.number)
                    self._values.pop(value, None)

    def remark(self, note: Note) -> Note:
        """A user's note, pointing to its correction if it has one."""
        later = self._messages.get(note.number)
        return note._replace(head=f"see the correction in m{later}") if later else note

    def in_summary(self, summary: str) -> str:
        """A model's summary, with a mark on each line that holds a value since taken back."""
        lines = summary.split("\n")
        for index, line in enumerate(lines if self._values else ()):
            held = set(held_by(line))
            if later := max((self._values[v] for v in held & self._values.keys()), default=0):
                lines[index] += f" (see the correction in m{later})"
        return "\n".join(lines)

    def mark(self, candidate: Candidate) -> Candidate:
        """`candidate`, with a mark if it is out of date."""
        note, later = candidate.note, None
        if candidate.slot and (latest := self._fields[candidate.slot]).text != note.text:
            later = latest.number
        elif self._values and note.section == NAME and candidate.values:
            later = self._values.get(candidate.values[0])
        elif note.section == USER and note.number in self._messages:
            return candidate._replace(note=self.remark(note))
        if later is None or later <= note.number:
            return candidate
        marked = note._replace(text=f"{note.text} (changed in m{later})")
        return candidate._replace(note=marked, cost=candidate.cost + _MARK_TOKENS)


def _shape(value: str) -> str:
    """What a value has in common with its correction: `A-123` and `B-456` are both `a-999`."""
    return re.sub(r"\d", "9", re.sub(r"[^\W\d]++", "a", value))
