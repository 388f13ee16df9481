"""Takes over an earlier digest's notes, where their messages are no longer at hand."""

from __future__ import annotations

from collections.abc import Iterator

from langchain_ctxbudget.digest import speech
from langchain_ctxbudget.digest.notes import LINE, USER, WHOLE, Candidate, Note, estimate, quotable
from langchain_ctxbudget.digest.values import Patterns, held_by


def as_candidates(note: Note, patterns: Patterns) -> Iterator[Candidate]:
    """`note`, ready to compete again. A user's whole message competes as sentences."""
    if note.section == WHOLE and note.source == "user":
        for place, (sentence, worth) in enumerate(speech.weighed(note.text)):
            worth = max(worth, speech.REQUEST)
            piece = Note(note.number, USER, place, note.source, "", sentence, worth)
            yield from as_candidates(piece, patterns)
    elif note.section != WHOLE:
        values = held_by(note.text, patterns)
        if note.section == LINE:
            values.insert(0, quotable(note.text) or note.text)
        yield Candidate(note, estimate(note.text), tuple(dict.fromkeys(values)))
