"""Reads one message, once: the notes that it offers, and the values that it mentions."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from langchain_core.messages import ToolCall

from langchain_ctxbudget.cache import MEGABYTE, Cache
from langchain_ctxbudget.core.entries import Entry, scalars
from langchain_ctxbudget.digest import speech
from langchain_ctxbudget.digest.notes import (
    LINE, NAME, STEP, USER, Candidate, Note, estimate, one_line,
)
from langchain_ctxbudget.digest.records import rows_of
from langchain_ctxbudget.digest.values import label_at, locate, spans
from langchain_ctxbudget.slim.errors import error_lines
from langchain_ctxbudget.slim.parsing import parse_data
from langchain_ctxbudget.words import terms

MAX_READ = 24_000  # characters of one message: its start and its end
MAX_DATA = 200_000
SHORT_RESULT = 160
Patterns = Sequence[re.Pattern[str]]

K = dict(call=0.25, outcome=0.3, error=0.6, row=0.02, said=0.04, args=1.0, prose=0.5, user=0.8, tool=0.12,
         data=0.35, dilute=60, word=0.3, line=0.05, ldilute=60, wline=0.15, num=0.3, small=0.1, part=0.5, custom=8,
         code=1.0, path=1.0, id=1.0, key=0.3, date=1.0, money=1.0, name=1.0)
_SELF_EVIDENT = frozenset({"code", "path", "url", "email", "name"})
_NUMBERED = r"\s*+(?:[\w./-]++[:-](?=\d))?(?:\d++[:\t|→-])?"
_MEDIA = frozenset({"image", "image_url", "audio", "input_audio", "video", "file", "document"})


class Reading(NamedTuple):
    """What a message offers.

    Attributes:
        candidates: Its notes.
        mentions: For each value or line in it, how strongly that suggests a later use.
        holds: The values that a reader of the whole message has.
        terms: The words of a user or the assistant.
    """

    candidates: list[Candidate]
    mentions: dict[str, float]
    holds: frozenset[str]
    terms: frozenset[str]


_readings: Cache[Reading] = Cache(48 * MEGABYTE)


def read(entry: Entry, call: ToolCall | None, patterns: Patterns) -> Reading:
    """The reading of `entry`. For a tool result, `call` is the call that it answers."""
    source = describe(call) if call else entry.who
    key = (entry.key, entry.number, source, *patterns)
    if reading := _readings.get(key):
        return reading
    reader = _Reader(entry, source, patterns)
    if entry.who == "tool":
        reader.result(call)
    else:
        reader.speech()
    reader.media()
    holds = frozenset(part for value in reader.mentions for part in parts(value))
    reading = Reading(reader.candidates, reader.mentions, holds, reader.terms)
    return _readings.put(key, reading, 400 * len(reader.candidates) + 200 * len(holds))


def describe(call: ToolCall) -> str:
    """A call on one line."""
    args = call["args"]
    most = 90 if len(args) == 1 else 50
    shown = [
        ("" if len(args) == 1 and " " in str(value)[:most] else f"{name}=") + one_line(str(value), most)
        for name, value in args.items()
    ]
    return one_line(f"{call['name']}({', '.join(shown)})", 200)


def parts(value: str) -> list[str]:
    """`value`, and the shorter values that can be read from it: `a/b.py` gives `b.py` too."""
    if value.isalnum() or " " in value:
        return [value]
    cuts = [match.start() for match in re.finditer(r"[./:#$]", value)][:12]
    if not cuts or value.replace(".", "").isdigit():
        return [value]
    ends = [value[cut + 1 :] for cut in cuts] + [value[:cut] for cut in cuts]
    return [value, *ends, *re.split(r"[./:]", value)[1:-1]]


def held_by(text: str, patterns: Patterns = ()) -> tuple[str, ...]:
    """The values that a reader of `text` has."""
    return tuple(dict.fromkeys(p for v in locate(text, patterns) for p in parts(_bare(v))))


def _bare(value: str) -> str:
    return value.lstrip("#$")


def _ends(text: str) -> str:
    """As much of `text` as is read, cut between lines or words."""
    if len(text) <= MAX_READ:
        return text
    head, tail = text[: MAX_READ * 2 // 3], text[-MAX_READ // 3 :]
    cut = "\n" if "\n" in head and "\n" in tail else " "
    return f"{head.rpartition(cut)[0]}\n{tail.partition(cut)[2]}"


class _Reader:
    def __init__(self, entry: Entry, source: str, patterns: Patterns) -> None:
        self.entry, self.source, self.patterns = entry, source, patterns
        self.text = _ends(entry.text)
        self.candidates: list[Candidate] = []
        self.mentions: dict[str, float] = {}
        self.terms: frozenset[str] = frozenset()

    def offer(
        self, section: str, text: str, worth: float, values: Sequence[str] = (), *,
        source: str = "", head: str = "", words: Sequence[str] = (),
    ) -> None:
        place = len(self.candidates)
        note = Note(self.entry.number, section, place, source or self.source, head, text, worth)
        self.candidates.append(Candidate(note, estimate(text), tuple(values), frozenset(words)))

    def mention(self, value: str, kind: str, strength: float) -> None:
        value = _bare(value)
        if kind == "number":
            strength *= K["small"] if len(value) < 4 else K["num"] if self.entry.who == "tool" and not self.is_data else 1
        else:
            strength *= K.get(kind, 1)
        self.mentions[value] = max(strength, self.mentions.get(value, 0))
        if kind == "code" and "." in value:
            for last in value.split("."):
                if "_" in last or not last.islower() and not last.istitle():
                    self.mentions[last] = max(strength * K["part"], self.mentions.get(last, 0))

    is_data = False

    def speech(self) -> None:
        text, is_user = self.text, self.entry.who == "user"
        self.terms = frozenset(terms(text))
        found = locate(text, self.patterns)
        for value, (_, kind) in found.items():
            self.mention(value, kind, K["user"] if is_user else K["prose"])
        if not is_user and (data := parse_data(text)):
            self.is_data = True
            self.rows(data, K["prose"])
        else:
            for sentence in speech.sentences(text):
                values = held_by(sentence, self.patterns)
                if is_user:
                    self.offer(USER, sentence.strip(), speech.weight(sentence), values)
                elif len(sentence) > 12 or values:
                    self.offer(STEP, one_line(sentence.replace("**", "").lstrip("- "), 800), K["said"], values, head=" ")
        self.ledger(text, found, self.source)
        for call in self.entry.calls:
            written = _ends("\n".join(map(str, scalars(call["args"]))))
            found = locate(written, self.patterns)
            for value, (_, kind) in found.items():
                self.mention(value, kind, K["args"])
            self.ledger(written, found, _subject(call))
            self.terms |= frozenset(terms(written[:400]))
            if "\n" in written:
                for line in written.splitlines():
                    if _is_quotable(line := line.strip()):
                        self.mentions[line] = K["wline"]

    def result(self, call: ToolCall | None) -> None:
        text = self.text
        data = parse_data(self.entry.text) if len(self.entry.text) <= MAX_DATA else None
        failed = getattr(self.entry.message, "status", "") == "error"
        self.offer(STEP, "failed" if failed else "", K["error"] if failed else K["call"])
        if data:
            self.is_data = True
            self.rows(data, K["data"])
            return
        found = locate(text, self.patterns)
        strength = K["tool"] / (1 + len(found) / K["dilute"]) ** 0.5
        for value, (_, kind) in found.items():
            self.mention(value, kind, strength)
        plain = re.sub(r"</?\w{1,20}+>", " ", text) if len(text) < 2 * SHORT_RESULT else text
        if len(plain) <= SHORT_RESULT:
            self.offer(STEP, one_line(plain, SHORT_RESULT), K["outcome"] if plain == text else K["outcome"] / 3, held_by(plain, self.patterns))
        else:
            errors = error_lines(text)
            for line in errors[:1] + errors[1:][-2:]:
                line = one_line(line, 200)
                self.offer(STEP, line, K["error"], held_by(line, self.patterns))
        subject = _subject(call) if call else "tool"
        self.ledger(text, found, subject)
        self.lines(subject)

    def rows(self, data: object, strength: float) -> None:
        for _, row in zip(range(600), rows_of(data), strict=False):
            values = []
            for cell in row.cells:
                found = locate(cell, self.patterns)
                for value, (_, kind) in found.items():
                    self.mention(value, kind, strength)
                    values += parts(_bare(value))
                if not found and cell:
                    self.mention(cell, "word", strength)
                    values.append(cell)
            self.offer(STEP, row.text, K["row"], list(dict.fromkeys(values)), head=row.head, words=terms(" ".join(row.cells)))

    def ledger(self, text: str, found: dict[str, tuple[int, str]], source: str) -> None:
        for value, (start, kind) in found.items():
            shown = value
            if kind not in _SELF_EVIDENT:
                label = label_at(text, start)
                if not label and kind == "number":
                    continue
                shown = f"{label} {value}".strip()
            self.offer(NAME, one_line(shown, 400), 0, parts(_bare(value)), source=source)

    def lines(self, subject: str) -> None:
        lines = self.text.splitlines(keepends=True)
        starts = list(accumulate(map(len, lines), initial=0))
        values: dict[int, list[str]] = {}
        for start, value, _ in spans(self.text, self.patterns):
            values.setdefault(bisect_right(starts, start) - 1, []).extend(parts(_bare(value)))
        strength = K["line"] / (1 + len(lines) / K["ldilute"])
        for index, line in enumerate(lines):
            line = line.splitlines()[0].rstrip()
            prefix = re.match(_NUMBERED, line)
            content = line[prefix.end() if prefix else 0 :].strip()
            if _is_quotable(content):
                self.mentions[content] = strength
                held = dict.fromkeys([content, *values.get(index, ())])
                shown = line.lstrip() if content != line.strip() else line
                self.offer(LINE, shown, 0, list(held), source=subject)

    def media(self) -> None:
        content = self.entry.message.content
        for block in [] if isinstance(content, str) else content:
            if isinstance(block, dict) and block.get("type") in _MEDIA:
                kind = block["type"].removesuffix("_url").removeprefix("input_")
                section = USER if self.entry.who == "user" else STEP
                self.offer(section, f"[{kind} attached]", speech.REQUEST)


def _is_quotable(line: str) -> bool:
    return 24 <= len(line) <= 200 and " " in line


def _subject(call: ToolCall) -> str:
    """The file that a call is about, or else the name of its tool."""
    for argument in scalars(call["args"]):
        for value, (_, kind) in locate(str(argument)[:300].partition("\n")[0]).items():
            if kind in ("path", "url") and "." in value[-6:]:
                return value
    return one_line(call["name"], 80)
