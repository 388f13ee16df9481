"""What one step shows of a file's text, or does to it: reads, edits, writes and diffs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from langchain_core.messages import ToolCall

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.digest.outcomes import DONE, FAILED, outcome_of
from langchain_ctxbudget.digest.reading import steps_backwards
from langchain_ctxbudget.digest.statements import QUOTABLE
from langchain_ctxbudget.digest.tools import as_call, command_of, files_named
from langchain_ctxbudget.digest.touches import EDIT, READ, WRITE, Touch
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.steps import Step, pair

ANY_FILE = "*"
"""The path of a change that may have been to any file."""

BETWEEN_HUNKS = re.compile(r"\n?\0\n?")

_LONGEST = 200_000  # characters that are read of one result
_PER_STEP = 200  # what looking at a step costs, in characters

_ELSEWHERE = re.compile(
    r"(?i)(?:repo\w*+|owner|ref|branch|sha|revision|project|bucket|host)(?:_\w++)?"
)
_REWRITES = re.compile(
    r"\bgit (?:stash(?! list| show)|reset --hard|switch(?! -c)|mv|pull|merge(?!-)|rebase|revert"
    r"|cherry-pick)\b|\Acd\b[^;&\n]*+\Z"  # after `cd`, the same path is another file
)
_REWRITES_SOME = re.compile(
    r"\bgit (?:checkout(?! -b)|restore(?! --staged)|apply)\b|\b(?:sed|perl) (?:-\w++ )*-\w?i"
)

_NUMBERED = re.compile(r"(?m)^ *+(\d{1,7})(?:[\t→:]|$)(.*+)")
_CONTINUED = re.compile(r"\n *+\d++\.\d++\t")  # a long line, on several rows
_MOSTLY = 0.7  # of a result's lines; a tool may say something before and after the file
_HAS_OWN_NUMBERS = re.compile(r"\.(?:[tc]sv|txt|log|dat)$")
_NUMBERING = re.compile(r"\b(?:nl|cat -n|open)\b")
_EXCERPT = r"(?:head|tail)(?: -n)?(?: [-+]?\d++)?|sed -n \d++(?:,\d++)?p"
_ONE_RUN = re.compile(rf"(?:(?:{_EXCERPT})(?: \| |$))*+")
_NUMBERED_RUNS = re.compile(rf"(?:(?:{_EXCERPT}|sed -n '[\d,p; ]++'|open[ \d]*+)(?: \| |$))*+")

# Only a diff against one revision or none has the files as they are on its new side.
_DIFF_OF_FILES = re.compile(r"git diff(?: [\w/~^]++(?:-\w++)*+)?(?: -- [^;|&\n]++)?")
_DIFFED_FILE = re.compile(r"(?m)^\+\+\+ (?:b/)?(.++)\n")
_HUNK = re.compile(r"(?m)^@@ -[\d,]++ \+(\d{1,7})(?:,(\d{1,7}))? @@.*+\n")

_EVENTS: CacheKeys[list[Event]] = CacheKeys()


class Piece(NamedTuple):
    """Adjacent lines of a file.

    Attributes:
        number: The message that showed or wrote them.
        first: The number of the first line, or 0 if it is not known.
        edits: The later messages whose edits are applied.
        edited: For each line that an edit wrote, without its indent, the message that did.
    """

    path: str
    number: int
    text: str
    first: int = 0
    edits: Sequence[int] = ()
    edited: Mapping[str, int] = {}


class Event(NamedTuple):
    """A step on a file that did not fail, with the pieces that it shows."""

    touch: Touch
    is_done: bool = False
    pieces: Sequence[Piece] = ()


def events_in(entries: Sequence[Entry], horizon: int) -> tuple[list[Event], bool]:
    """The latest steps on files, up to `horizon` characters, and whether those are all."""
    found: list[Event] = []
    for step in steps_backwards(entries):
        if horizon < 0:
            return found[::-1], False
        events = _events_of(step) if len(step.entries) > 1 else []
        horizon -= _PER_STEP + _size(events)
        found += reversed(events)
    return found[::-1], True


def is_elsewhere(call: ToolCall) -> bool:
    """Whether its path is in a place that it names, such as a repository or a branch."""
    return any(_ELSEWHERE.fullmatch(str(name)) for name in call["args"])


def unsettles_files(call: ToolCall) -> bool:
    """Whether it may change what any path stands for, as a checkout does."""
    command = command_of(call)
    if _REWRITES.search(command) or "undo_edit" in (call["name"], call["args"].get("command")):
        return True
    return bool(_REWRITES_SOME.search(command)) and not files_named(call)


def quotable_lines(lines: Iterable[str]) -> set[str]:
    """Those that an edit would have to quote, without their indents."""
    return {line for line in map(str.strip, lines) if len(line) >= QUOTABLE}


def _events_of(step: Step) -> list[Event]:
    name = (step.lead.number, *(entry.key for entry in step.entries))
    if (known := _EVENTS.get(name)) is None:
        answered = ((as_call(call), result) for call, result in pair(step)[1] if result)
        known = [event for call, result in answered for event in _events(step.lead, call, result)]
        _EVENTS.put(name, known, 2 * _size(known))
    return known


def _size(events: list[Event]) -> int:
    return sum(len(piece.text) for event in events for piece in event.pieces)


def _events(lead: Entry, call: ToolCall, result: Entry) -> Iterator[Event]:
    if unsettles_files(call):
        yield Event(Touch(ANY_FILE, WRITE))
        return
    command, touches = command_of(call), files_named(call)
    if not (touches or _DIFF_OF_FILES.fullmatch(command)):
        return
    outcome, is_here = outcome_of(result, call), not is_elsewhere(call)
    text = outcome.text[:_LONGEST].rpartition("\n")[0] if outcome.text[_LONGEST:] else outcome.text
    if not touches:
        yield from _diffed(result.number, text)
    for touch in touches:
        if touch.action == READ:
            if is_here and outcome.is_a_file():
                yield Event(touch, True, _read(touch, command, result.number, text))
        elif (verdict := outcome.verdict(touch)) != FAILED:
            new = [_written(touch, lead.number, text) for text in BETWEEN_HUNKS.split(touch.new)]
            yield Event(touch, is_here and verdict == DONE, new)


def _diffed(number: int, diff: str) -> Iterator[Event]:
    """A hunk of the wrong length was cut short, and those after it may be another file's."""
    files = _DIFFED_FILE.split(diff)[1:]
    for path, body in zip(files[::2], files[1::2], strict=True):
        hunks, pieces = _HUNK.split(body)[1:], []
        for first, length, text in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
            rows = takewhile(lambda row: row.startswith(tuple(" +-\\")), text.split("\n"))
            lines = [row[1:] for row in rows if row[0] in " +"]
            if len(lines) != int(length or 1):
                break
            pieces.append(Piece(path, number, "\n".join(lines), int(first)))
        yield Event(Touch(path, READ, how="diff"), True, pieces)


def _read(touch: Touch, command: str, number: int, text: str) -> list[Piece]:
    """The runs of lines in a result, without the numbers that a tool put in front."""
    whole = [Piece(touch.path, number, text := text.replace("\r\n", "\n"))]
    if command and not _NUMBERING.search(command):
        return whole if _ONE_RUN.fullmatch(touch.how) else []
    if command and not (
        _NUMBERING.search(command.partition("|")[0]) and _NUMBERED_RUNS.fullmatch(touch.how)
    ):
        return []
    numbered = _NUMBERED.findall(joined := _CONTINUED.sub("", text))
    if len(numbered) < _MOSTLY * joined.count("\n"):
        return [] if command else whole
    if not command and _HAS_OWN_NUMBERS.search(touch.path):
        return []
    runs: list[tuple[int, list[str]]] = []
    for digits, line in numbered:
        if not runs or int(digits) != runs[-1][0] + len(runs[-1][1]):
            runs.append((int(digits), []))
        runs[-1][1].append(line)
    return [Piece(touch.path, number, "\n".join(lines), first) for first, lines in runs]


def _written(touch: Touch, number: int, text: str) -> Piece:
    edited = quotable_lines(text.splitlines()) if touch.action == EDIT else ()
    return Piece(touch.path, number, text, edited=dict.fromkeys(edited, number))
