"""Splits a line into sentences, by punctuation and script rather than by language."""

from __future__ import annotations

import re
from itertools import pairwise

from langchain_ctxbudget.text.cutting import head

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han
_CLOSERS = "\"')\\]*_”’」』）"
_BREAK = re.compile(
    r"`[^`]{1,200}+`|\([^()]{1,200}+\)|（[^（）]{1,100}+）|「[^「」]{1,100}+」"  # never split
    rf"|(?P<stop>[.!?][{_CLOSERS}]{{0,3}}+ ++|[。！？；]++[{_CLOSERS}]{{0,3}}+ *+)"
    rf"|(?P<pause>[ \u3000](?<=[{_UNSPACED}].)(?=[{_UNSPACED}]))"
)
# An initial, "Dr.", "e.g.", "bzw.", or a number that opens a list item or a German date.
_ABBREVIATION = re.compile(
    r"(?:^|[\s(])(?:[^\W\d]|[A-Z][a-z]{1,2}|Prof|Dept|\w{1,2}(?:\.[^\W\d]{1,2})++"
    r"|[b-df-hj-np-tv-xz]{2,4}|etc|incl|inkl|evtl|a?p?prox|ca|\d{1,2}(?:\.\d{1,2})?)$"
)
_SHORT_NAME = re.compile(r"(?<!\w)[A-Z]\w{2,4}$")  # before a number, as in "Sept. 2025"
_WORDS_IN_A_ROW = re.compile(
    rf"(?:\b[^\W\d_]{{1,20}}+[,.]? ){{6}}"
    rf"|[{_UNSPACED}\uac00-\ud7a3][{_UNSPACED}\uac00-\ud7a3 ，、]{{11}}"
)
_LAID_OUT = re.compile(
    r"\s|\d++[\t→:]|\d{4}-\d\d-|//|[\w./-]++:\d++:"
)  # indented, numbered or dated

# In bytes, which follow tokens more closely than characters do.
_SHORTEST = 24  # "No." or "Friday." says little without what comes next
_BETWEEN_PAUSES = 66  # where spaces serve as punctuation, a few clauses make a sentence
_LONGEST = 480


def sentences(line: str) -> list[str]:
    """`line` in sentences, each with the space that follows it, so that they join up again.

    Where it is unsure it does not split. A run of more than about 100 words is split at a clause.

    Example:
        >>> sentences("Dr. Okoye paid $2.5M in spring. The rest is due later, e.g. by cheque.")
        ['Dr. Okoye paid $2.5M in spring. ', 'The rest is due later, e.g. by cheque.']
    """
    cuts = [0]
    for found in _BREAK.finditer(line) if size(line) >= 2 * _SHORTEST else ():
        if found.lastgroup is None or size(line[found.end() :][:_SHORTEST]) < _SHORTEST:
            continue
        so_far = size(line[cuts[-1] : found.start()][:_LONGEST])
        if found.lastgroup == "pause":
            is_end = so_far >= _BETWEEN_PAUSES
        else:
            word = line[max(found.start() - 8, 0) : found.start()]
            is_dated = line[found.end()].isdigit() and _SHORT_NAME.search(word)
            is_end = so_far >= _SHORTEST and not (
                found[0][0] == "." and (is_dated or _ABBREVIATION.search(word))
            )
        if is_end:
            cuts.append(found.end())
    return [part for a, b in pairwise([*cuts, len(line)]) for part in _clauses(line[a:b])]


def is_question(sentence: str) -> bool:
    return sentence.rstrip('*"”) ').endswith(("?", "？", "か。"))


def is_prose(text: str) -> bool:
    """Whether most of the start of `text` is in sentences, rather than code, a log or a list."""
    lines = [line for line in text[:3_000].splitlines() if line.strip()]
    wordy = [line for line in lines if not _LAID_OUT.match(line) and _WORDS_IN_A_ROW.search(line)]
    return 2 * sum(map(len, wordy)) > sum(map(len, lines))


def size(text: str) -> int:
    """The bytes of `text`."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _clauses(sentence: str) -> list[str]:
    if size(sentence) <= _LONGEST:
        return [sentence]
    parts, start, width = [], 0, _LONGEST * len(sentence) // size(sentence) * 2 // 3
    while len(sentence) - start > width * 3 // 2:
        ahead = sentence[start : start + 4 * width]
        ends = [ahead.rfind(mark, width // 3, width) + len(mark) for mark in (", ", "; ", "，")]
        length = max(ends) if max(ends) > 2 else len(head(ahead, width)) or len(ahead)
        parts.append(ahead[:length])
        start += length
    return [*parts, sentence[start:]] if start < len(sentence) else parts
