"""Reads one message: the notes that it offers, and the values that it mentions."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, islice
from typing import Any

from langchain_core.messages import ToolCall

from langchain_ctxbudget.core.entries import Entry, scalars
from langchain_ctxbudget.core.history import is_pinned
from langchain_ctxbudget.digest import calls, records, speech, weights
from langchain_ctxbudget.digest.notes import (
    LINE,
    NAME,
    ROW,
    SPEECH,
    STEP,
    USER,
    Candidate,
    Note,
    ends,
    estimate,
    one_line,
    quotable,
)
from langchain_ctxbudget.digest.values import (
    Patterns,
    Span,
    as_field,
    held_by,
    parts,
    spans,
    speaks_for_itself,
    with_label,
)
from langchain_ctxbudget.slim.errors import error_lines
from langchain_ctxbudget.slim.parsing import parse_data
from langchain_ctxbudget.words import terms

MAX_DATA = 100_000  # characters; longer data is read as text
MAX_LOG = 1_000_000  # characters searched for errors
MAX_ROWS = 400
SHORT_RESULT = 160
_RECEIPT = 400  # a longer result of a change mostly repeats the record

_DEFINITION = r"(?:async |export )?(?:def|class|function|func|fn) (\w++)"
_PASSED = r"\b\d{1,6} passed\b|^OK$|^ok(?= )"  # the last word of a test run


class Reading:
    """What a message offers to a digest. It does not change once it is built.

    Attributes:
        candidates: Its notes.
        mentions: For each value or line in it, how strongly that suggests a later use.
        holds: The values that it shows along with their meaning, and its lines.
        lines: Its lines that an edit might quote.
        terms: The words of a user or the assistant.
        size: The characters that were read.
        lasts: Whether it was said to or by the user, or is the receipt for a change.
        corrects: Whether it is a user taking something back.
    """

    def __init__(self, entry: Entry, lead: Entry, patterns: Patterns) -> None:
        """`lead` is what `entry` answers: a tool call, a user's message, or else itself."""
        text, call = ends(entry.text), calls.answered(entry, lead)
        self.number, self.who, self.size = entry.number, entry.who, len(text)
        self.candidates: list[Candidate] = []
        self.mentions: dict[str, float] = {}
        self.holds: set[str] = set()
        self.lines: set[str] = set()
        self.terms = set() if entry.who == "tool" else set(_words(text))
        self.corrects = entry.who == "user" and speech.corrects(text)
        is_receipt = call and len(text) <= _RECEIPT and calls.changes_something(call)
        self.lasts = bool(is_receipt or (entry.who != "tool" and not entry.calls))
        self._patterns = patterns
        self._source = calls.describe(call, lead.handle) if call else entry.who
        self._in_source = held_by(self._source, patterns) if call else []

        if entry.who == "user":
            self._user(text)
        elif entry.who == "tool":
            self._result(entry, text, call)
        else:
            self._assistant(entry, text, lead.text if lead.who == "user" else "")
        for made in entry.calls:
            self._arguments(made)
        for remark in _remarks(entry):
            self._offer(USER if entry.who == "user" else STEP, *remark)
        self.holds |= self.lines

    def _user(self, text: str) -> None:
        for sentence, worth in speech.weighed(text):
            self._offer(USER, sentence, worth, held_by(sentence, self._patterns))
        self._ledger(text, self.who, weights.IN_USER_MESSAGE, weights.KINDS_IN_SPEECH)

    def _assistant(self, entry: Entry, text: str, question: str) -> None:
        is_reply = not entry.calls
        strength = weights.IN_REPLY if is_reply else weights.IN_THOUGHT
        if data := parse_data(text):
            self._rows(data, strength, None)
            text = text.replace("\\n", " \n")
        else:
            per_token = weights.REPLY_TOKEN if is_reply else weights.THOUGHT_TOKEN
            for sentence in speech.statements(text, question if is_reply else ""):
                tokens = estimate(sentence)
                worth = per_token * min(tokens, 25) if tokens > 9 else 0
                self._offer(STEP, sentence, worth, held_by(sentence, self._patterns), head=SPEECH)
        self._ledger(text, self.who, strength, weights.KINDS_IN_SPEECH)

    def _arguments(self, call: ToolCall) -> None:
        subject = calls.subject(call)
        for name, text in calls.arguments(call):
            self.size += len(text)
            self.terms.update(_words(text[:400]))
            if " " not in text:
                self._ledger(text, subject, weights.IN_ARGUMENTS, weights.KINDS_IN_SPEECH, name)
                continue
            self._ledger(text, subject, weights.IN_ARGUMENTS, weights.KINDS_IN_COMMANDS)
            for line in filter(None, map(quotable, text.splitlines())):
                self.mentions[line] = weights.LINE_WRITTEN
                self.lines.add(line)

    def _result(self, entry: Entry, text: str, call: ToolCall | None) -> None:
        if getattr(entry.message, "status", "") == "error":
            self._offer(STEP, "failed", weights.ERROR)
        elif call:
            self._offer(STEP, "", weights.CHANGE if calls.changes_something(call) else weights.CALL)
        log = ends(entry.text, MAX_LOG)
        self.size += len(log) // 50
        strength = weights.IN_RECEIPT if self.lasts else weights.IN_DATA
        if len(log) <= MAX_DATA and (data := parse_data(log)):
            self._rows(data, strength, call)
            texts = (leaf for leaf in scalars(data) if isinstance(leaf, str))
            text = log = ends("\n".join(leaf for leaf in texts if len(leaf) > records.MAX_CELL))
        elif len(text) <= SHORT_RESULT:
            self._outcome(text)
        errors = [one_line(line, 200) for line in error_lines(log)]
        for line in errors[:1] + errors[1:][-2:] if self.size > SHORT_RESULT else []:
            self._offer(STEP, line, weights.ERROR, held_by(line, self._patterns))
        if self.size > SHORT_RESULT and (passed := re.search(_PASSED, text[-600:], re.MULTILINE)):
            self._offer(STEP, passed[0], weights.ERROR)
        subject = calls.subject(call) if call else self.who
        if self.size <= SHORT_RESULT and "\n" not in text:
            self._ledger(text, subject, strength, weights.KINDS_IN_DATA)
        else:
            found = self._ledger(text, subject, weights.IN_OUTPUT, weights.KINDS_IN_OUTPUT)
            self._lines(text, subject, found)

    def _outcome(self, text: str) -> None:
        """A short result, whole but for its markup."""
        plain = re.sub(r"<(\w++)>\s*+([^<]*+)</\1>", lambda m: m[2] and f"{m[1]}: {m[2]}", text)
        worth = weights.ERROR if error_lines(text) else weights.OUTCOME
        self._offer(STEP, one_line(plain, SHORT_RESULT), worth, held_by(text, self._patterns))

    def _rows(self, data: Any, strength: float, call: ToolCall | None) -> None:
        record, given = (records.identity(data), call["args"]) if call else ("", {})
        about = one_line(" ".join(map(str, islice(scalars(given), 3))), 60)
        for row in islice(records.rows_of(data, given), MAX_ROWS):
            values, crowded = [], strength / row.among**weights.CROWDING
            for cell in row.cells:
                whole_cell = (0, cell, "id" if cell.isupper() and len(cell) > 4 else "word")
                for _, value, kind in spans(cell, self._patterns) or [whole_cell]:
                    self._mention(value, kind, crowded, weights.KINDS_IN_DATA)
                    values += parts(value)
            self.holds.update(values)
            words = _words(" ".join([row.name, *row.cells]))
            if row.columns:
                table = f"{call['name'] if call else self.who} {row.name}".strip()
                head = one_line(f"{table}[{row.columns}]", 500)
                self._offer(ROW, row.text, weights.FIELD, values, words, source=about, head=head)
            else:
                worth = weights.FIELDS.get(row.name, weights.FIELD)
                slot = f"{record} {row.name}" if record else ""
                self._offer(STEP, row.text, worth, values, words, slot=slot)

    def _ledger(
        self, text: str, source: str, strength: float, kinds: Mapping[str, float], name: str = ""
    ) -> list[Span]:
        """Offer each value of `text` alone. `name` is the argument that `text` was passed as."""
        found = spans(text, self._patterns)
        repeats = Counter(value for _, value, _ in found)
        for start, value, kind in found:
            if not (times := repeats.pop(value, 0)):
                continue
            is_output = self.who == "tool"
            self._mention(value, kind, strength * (min(times, 4) ** 0.7 if is_output else 1), kinds)
            held, shown = parts(value), value
            if not (is_plain := speaks_for_itself(value, kind)):
                shown = f"{name}={value}" if name else with_label(text, start, value)
            if is_output and kind != "code":
                shown = as_field(text, start) or shown
            if is_plain or not name:
                self.holds.update(held)
            if not (source in ("user", "assistant") and _needs_its_sentence(value, kind)) and (
                shown or kind != "number"
            ):
                words = _words(value.rpartition("/")[2]) if is_output else []
                self._offer(NAME, one_line(shown or value, 400), 0, held, words, source=source)
        return found

    def _lines(self, text: str, source: str, found: list[Span]) -> None:
        """Offer the lines that an edit might quote, unaltered."""
        lines = text.splitlines(keepends=True)
        starts = list(accumulate(map(len, lines)))
        values: dict[int, list[str]] = {}
        for start, value, _ in found:
            values.setdefault(bisect_right(starts, start), []).extend(parts(value))
        for name in self.mentions.keys() & re.findall(_DEFINITION, text):
            self.mentions[name] *= weights.DEFINED
        for index, line in enumerate(lines):
            if content := quotable(line):
                self.mentions[content] = weights.LINE_READ
                self.lines.add(content)
                shown = line.rstrip() if content == line.strip() else line.strip()
                held = [content, *values.get(index, ())]
                self._offer(LINE, shown, 0, held, _words(content), source=source)

    def _mention(self, value: str, kind: str, strength: float, kinds: Mapping[str, float]) -> None:
        value = value.lstrip("#$")
        if kind == "number":
            kind = "digits" if len(value) < 4 else kind if len(value) < 8 else "id"
        elif kind == "path" and re.fullmatch(r"[A-Za-z-]++/[A-Za-z-]++", value):
            kind = "pair"  # more often "and/or" than a folder
        strength *= kinds.get(kind, 1)
        self.mentions[value] = max(strength, self.mentions.get(value, 0))
        if kind == "code" and "." in value:
            for name in value.split("."):
                if "_" in name or not (name.islower() or name.istitle()):
                    self.mentions[name] = max(strength / 2, self.mentions.get(name, 0))

    def _offer(
        self,
        section: str,
        text: str,
        worth: float,
        values: Iterable[str] = (),
        words: Iterable[str] = (),
        *,
        source: str | None = None,
        head: str = "",
        slot: str = "",
    ) -> None:
        source = self._source if source is None else source
        note = Note(self.number, section, len(self.candidates), source, head, text, worth)
        held = dict.fromkeys([*values, *self._in_source] if section in (STEP, ROW) else values)
        self.candidates.append(Candidate(note, estimate(text), tuple(held), frozenset(words), slot))


def _remarks(entry: Entry) -> Iterator[tuple[str, float]]:
    """What to say of the parts that a digest cannot hold, and how much that matters."""
    if is_pinned(entry):
        yield f"[{entry.handle} is pinned, but does not fit whole]", speech.REMEMBER
    for note in entry.attachments:
        yield note, speech.REQUEST


def _needs_its_sentence(value: str, kind: str) -> bool:
    """In speech, the words next to a time or a Chinese price rarely say whose it is."""
    if kind == "money":
        return not value.isascii()
    return kind in ("number", "date") or bool(re.fullmatch(r"\d{3,4}-\d{7,8}", value))


def _words(text: str) -> list[str]:
    """Search terms, with code names taken apart: `retry_delay` matches "the retry delay"."""
    return terms(re.sub(r"[_.](?!\d)|(?<=[a-z])(?=[A-Z])", " ", text))
