"""Splits text into sentences, by punctuation and script rather than by language."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from langchain_ctxbudget.text.cutting import cut_after, cut_before, head

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han
_CLOSERS = "\"')]*_”’」』）"
_CLOSED = rf"[{re.escape(_CLOSERS)}]{{0,3}}+"
_STOP = rf"(?P<stop>[.!?]{_CLOSED} ++|[。！？；]++{_CLOSED} *+)"
_STOP_OR_NEWLINE = re.compile(rf"{_STOP}|\n")
_LAST_STOP = re.compile(rf"(?s:.*){_STOP}")
_BREAK = re.compile(
    r"`[^`]{1,200}+`|\([^()]{1,200}+\)|（[^（）]{1,100}+）|「[^「」]{1,100}+」"  # never split
    rf"|{_STOP}"
    rf"|(?P<pause>[ \u3000](?<=[{_UNSPACED}].)(?=[{_UNSPACED}]))"
)
# An initial, "Dr.", "e.g.", "bzw.", or a number that opens a list item or a German date.
_ABBREVIATION = re.compile(
    r"(?:^|[\s(])(?:[^\W\d]|[A-Z][a-z]{1,2}|Prof|Dept|\w{1,2}(?:\.[^\W\d]{1,2})++"
    r"|[b-df-hj-np-tv-xz]{2,4}|etc|incl|inkl|evtl|a?p?prox|ca|\d{1,2}(?:\.\d{1,2})?)$"
)
_SHORT_NAME = re.compile(r"(?<!\w)[A-Z]\w{2,4}$")  # before a number, as in "Sept. 2025"
_NAME_OR_LETTER = re.compile(r" (?!Inc|Co$|Ltd|[JS]r)[A-Z][a-z]{0,2}$")  # "Rio. any tips?"
_NEVER_LAST = ("Mr", "Mrs", "Ms", "Dr", "Prof", "St", "Mt", "vs", "e.g", "i.e")
_AFTER_NEVER_LAST = re.compile("|".join(rf"(?<=\b{re.escape(word)})\." for word in _NEVER_LAST))
_WORD_CHARS = 8  # read before a stop: the longest abbreviation, and the space before it
_CLAUSE_ENDS = ("；", "，", " ")
_ASCII_RUN = re.compile(r"[!#-+\--:=?-~]*+")  # such as a link or base64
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

_SAMPLE_CHARS = 3_000
_STOPS_TRIED = 10  # for the end of one piece


def sentence_ends(text: str, start: int = 0) -> Iterator[int]:
    """The place after each sentence or line from `start` on, and after the spaces that follow."""
    for found in _STOP_OR_NEWLINE.finditer(text, start):
        if not found["stop"] or _ends_sentence(text, *found.span()):
            yield found.end()


def every_sentence(text: str) -> list[str]:
    """The sentences of `text`, however short or long, stripped. None spans two lines.

    Example:
        >>> every_sentence("Hi! I am Ada. I see Dr. Wu at 5 p.m. today.")
        ['Hi!', 'I am Ada.', 'I see Dr. Wu at 5 p.m. today.']
    """
    spans = pairwise([0, *sentence_ends(text), len(text)])
    return [sentence for start, end in spans if (sentence := text[start:end].strip())]


def sentences(line: str) -> list[str]:
    """`line` in sentences that can be quoted alone, each with the space that follows it.

    A very short one joins the next, as does one whose end is in doubt.
    A run of more than about 100 words is split at a clause.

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
            is_end = so_far >= _SHORTEST and not _may_abbreviate(line, *found.span())
        if is_end:
            cuts.append(found.end())
    return [part for a, b in pairwise([*cuts, len(line)]) for part in _clauses(line[a:b])]


def piece_end(text: str, start: int, width: int) -> int:
    """Where to end a piece of about `width` characters: after a line, sentence, clause or word.

    It runs over rather than cut a value.
    """
    low, high = start + width // 4, start + width
    if after_line := text.rfind("\n", low, high) + 1:
        return after_line
    before = high
    for _ in range(_STOPS_TRIED):
        if not (found := _LAST_STOP.match(text, low, before)):
            break
        before, end = found.span("stop")
        if _ends_sentence(text, before, end):
            return end
    if after_clause := max([text.rfind(mark, low, high) for mark in _CLAUSE_ENDS]) + 1:
        high = after_clause
    elif (run := _ASCII_RUN.match(text, low)) and run.end() > high:
        return cut_after(text, run.end())
    safe = cut_before(text, high)
    return safe if safe > start + 1 else cut_after(text, high)


def is_question(sentence: str) -> bool:
    return sentence.rstrip(f"{_CLOSERS} ").endswith(("?", "？", "か。"))


def is_prose(text: str) -> bool:
    """Whether most of the start of `text` is in sentences, rather than code, a log or a list."""
    lines = [line for line in text[:_SAMPLE_CHARS].splitlines() if line.strip()]
    wordy = [line for line in lines if not _LAID_OUT.match(line) and _WORDS_IN_A_ROW.search(line)]
    return 2 * sum(map(len, wordy)) > sum(map(len, lines))


def size(text: str) -> int:
    """The bytes of `text`."""
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _ends_sentence(text: str, start: int, end: int) -> bool:
    """Whether the stop at this span ends a sentence. In doubt, what follows it decides."""
    if not text[start].isascii():
        return text[start] != "；"
    if _AFTER_NEVER_LAST.match(text, start):
        return False
    following = text[end : end + 1]
    if not (following.islower() or following.isdigit()):
        return True
    if text[start + 1] in _CLOSERS:  # it ends a quotation or an aside
        return False
    if following.islower() and _NAME_OR_LETTER.search(text[max(start - _WORD_CHARS, 0) : start]):
        return True
    return text[start - 1 : start].isdigit() or not _may_abbreviate(text, start, end)


def _may_abbreviate(text: str, start: int, end: int) -> bool:
    """Whether the stop at this span may be the dot of an abbreviation."""
    if text[start] != ".":
        return False
    word = text[max(start - _WORD_CHARS, 0) : start]
    is_dated = text[end : end + 1].isdigit() and _SHORT_NAME.search(word)
    return bool(is_dated or _ABBREVIATION.search(word))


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
