"""Choosing one of several conversations: the numbered list, and what is said of a wrong number."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cli.terminal import one_line, unbroken
from langchain_ctxbudget.lab import Transcript
from langchain_ctxbudget.lab.message_text import words_of
from langchain_ctxbudget.lab.transcripts import blaming, name_of
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.messages.history import who_wrote

_TITLE_WIDTH, _OWN_TITLE_WIDTH = 60, 40  # in columns; a UUID stays whole
_MOST_LISTED = 20  # where the list was not asked for


class Listed(NamedTuple):
    """What is remembered of a conversation while its messages are not in memory.

    Attributes:
        number: What `-n` takes to choose it.
        name: Where it came from.
        title: Its own title, if it has one, and the start of its first user message, on one line.
        steps: Its recorded replies, but for a greeting that opens it.
        error: Why it cannot be read, if so. It keeps its number, so that the others keep theirs.
        model: The model that it names.
    """

    number: int
    name: str
    title: str
    steps: int
    error: str = ""
    model: str | None = None

    @classmethod
    def of(cls, saved: Transcript, number: int) -> Listed:
        try:
            with blaming(saved.name):
                messages = CallerMessages(saved.messages).messages
                speakers = list(map(who_wrote, messages))
        except ValueError as error:
            return cls(number, unbroken(saved.name), "", 0, str(error))
        asked = (words_of(m) for m, who in zip(messages, speakers, strict=True) if who == "user")
        parts = one_line(saved.title, _OWN_TITLE_WIDTH), next(filter(str.strip, asked), "")
        title, name = one_line(": ".join(filter(None, parts)), _TITLE_WIDTH), unbroken(saved.name)
        return cls(number, name, title, speakers[1:].count("assistant"), saved.error, saved.model)

    def checked(self) -> Listed:
        if self.error:
            raise ValueError(self.error)
        return self


def lines_of(listing: Sequence[Listed]) -> list[str]:
    """Each conversation's number, steps and title, under the name of its file."""
    lines, width, last_file = [], len(str(listing[-1].number)) + 2, None
    for number, name, title, steps, error, _ in listing:
        if (file := re.sub(r", (conversation \d+|thread .*)$", "", name)) != last_file:
            lines.append(last_file := file)
        size = f"{steps:>5,} step{' ' if steps == 1 else 's'}"
        about = " cannot be read" if error else f"{size}  {title}"
        lines.append(f"{number:>{width}} {about}".rstrip())
    return lines


def how_to_choose(listing: Sequence[Listed]) -> str:
    lines = [f"Choose one of the {len(listing):,} conversations with -n or --number:"]
    lines += lines_of(listing[:_MOST_LISTED])
    if len(listing) > _MOST_LISTED:
        lines.append(f"and {len(listing) - _MOST_LISTED:,} more: `replay --list` shows them all.")
    return "\n".join(lines)


def choose(listing: Sequence[Listed], number: int | None) -> Listed:
    """The conversation with this number. With none, there must be only one."""
    if number is None and len(listing) > 1:
        raise ValueError(how_to_choose(listing))
    if number and number > len(listing):
        complaint = f"--number is {number}, but the input holds only {len(listing):,}."
        raise ValueError(f"{complaint}\n{how_to_choose(listing)}" if listing[1:] else complaint)
    return listing[(number or 1) - 1].checked()


def for_its_model(budget: ContextBudget, saved: Transcript) -> ContextBudget:
    """Unless the user chose a model, a conversation is counted for the one that it names."""
    return budget if budget.model or not saved.model else replace(budget, model=saved.model)


def check_thread(transcripts: Sequence[Transcript], thread: str | None, path: str) -> None:
    """A reader of anything but a checkpointer ignores `thread`, which would mislead."""
    if thread is not None and any(saved.title != thread for saved in transcripts):
        raise ValueError(f"{name_of(path)}: --thread is for a checkpointer; choose here with -n")
