"""Which lines of a log or a tool's output report an error, in English or Chinese."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import TypeVar

from langchain_ctxbudget.text.cutting import cut_after, cut_before

Key = TypeVar("Key", bound=Hashable)

MAX_LINE = 400  # of a longer line, only the surroundings of the error are read
MAX_CANDIDATES = 4_000
_NEAR = 90  # characters kept on each side of an error in a long line
# Python runs no other thread during a call into C, so megabytes are read in parts of this size.
_CHARACTERS_AT_ONCE, _LINES_AT_ONCE = 200_000, 4_000

# Plain substring search finds the few lines that are worth a pattern.
_HINTS = (
    "err", "exception", "fail", "fatal", "panic", "critical", "severe", "denied", "refused",
    "not found", "no such", "cannot", "can't", "could not", "unable to", "timed out", "fault",
    "forbidden", "unauthorized", "unavailable", "bad ", "too many", "killed", "ora-", "\ne  ",
    "错误", "失败", "异常", "报错", "出错", "超时", "无法", "拒绝", "不存在", "找不到", "未找到",
)  # fmt: skip
# Each hint is one pass over the text, so megabytes of distinct lines get only the main ones.
_MAIN_HINTS = ("error", "exception", "fail", "fatal", "错误", "失败", "异常")
_HUGE, _HUGE_CANDIDATES = 4_000_000, 1000
_REPORT = (
    r"\b(?:ERROR|FATAL|CRITICAL|SEVERE|PANIC|FAIL(?:ED|URE)?)\b(?![\"'(.,_]| ?=)|\bERR!|\bORA-\d"
    r"|(?:Error|Exception): |(?:^|: |\.)\w*(?:Error|Exception)$|^E {2,}\S|^Exception in "
    r"|(?i:\b(?:error|fatal|panic)(?:\[\w{1,12}\]| [a-z]{0,4}\d{1,6})?: "
    r"|\[(?:error|fatal|crit)\w*+\]"
    r"|\b(?:level|severity|status)\"?[=:] ?\"?(?:error|fatal|failed)|\"error\": ?[\"{]"
    r"|\b[1-9]\d{0,8} (?:failed|errors?|failures?)\b|\b(?:failed|unable) (?:to|with)\b|\w failed\b"
    r"|\b(?:got|caught|uncaught|unhandled|unexpected) (?:an )?(?:exception|error)\b"
    r"|\berror (?:while|when|occurred)\b|(?:^|: )(?:cannot|can't|could not|failed)\b"
    r"|(?:permission|access) denied|connection refused|\bnot found\b|no such file|timed out"
    r"|segmentation fault|^killed\b|\b[45]\d\d (?:forbidden|unauthorized|bad |too many|internal"
    r"|service unavailable))"
    r"|(?:错误|异常)(?:[:：\]】]|码)|(?:发生|出现|系统)(?:错误|异常)"
    r"|失败|报错|出错|超时(?!时间)|无法|被拒绝|拒绝访问|不存在|找不到|未找到"
)
# Source code, perhaps behind a line number, a grep prefix or a diff sign.
_CODE = (
    r"(?:[\w./-]++[:-](?=\d))?(?:\d++[:\t|→-]|\d++ {2})?[+>-]?\s*+"
    r"(?:(?:raise|except|class|def|import|from|return|if|elif|else|assert|throw|catch|const|let"
    r"|var|with|func|case|yield|new|await)\b"
    r"|#(?!\d)|//|/\*|\* |:\w++[ :]|>>>|[rfb]?[\"'](?!error\")|[})]"
    r"|[\w.]++\((?!\d++[,)]|Exception)|[\w.\[\]]++ [+:]?= |\w++\??: [\w.]++[;,]$)"
)
_PASSED = r"^(?:=== RUN|--- PASS|PASS|ok |[✓✔])| PASSED\b|\.\.\. ok$"
_COLOUR = r"\x1b\[[0-9;?]{0,40}+[A-Za-z]"
_CURSOR_MOVE = r"\x1b(?<=\S.)\[[0-9;]{0,40}+[A-Hf](?=\S)"  # it parts what stands beside it


def error_lines(text: str) -> list[str]:
    """The distinct lines of `text` that report an error, in order, stripped and without colour.

    Source code that only mentions an error is left out. A line over `MAX_LINE` characters yields
    the parts around its errors. Past `MAX_CANDIDATES` lines, those that differ only in numbers
    count as one, and then the first and last are read.
    """
    return list(dict.fromkeys(error for _, error in locate_errors(distinct_lines(text))))


def distinct_lines(text: str) -> list[str]:
    """Each line of `text` once, in order and without colour."""
    lines: dict[str, None] = {}
    start = 0
    while start <= len(text):
        end = text.find("\n", start + _CHARACTERS_AT_ONCE)
        part = text[start:] if end < 0 else text[start:end]
        lines |= dict.fromkeys(without_colour(part).split("\n"))
        start += len(part) + 1
    return list(lines)


def locate_errors(lines: list[str]) -> list[tuple[int, str]]:
    """The errors in `lines`, each with the index of its line."""
    places: Sequence[int] = range(len(lines))
    if len(lines) > MAX_CANDIDATES:
        places = sorted(first_places(shapes(lines)).values())
        lines = [lines[place] for place in places]
    text = "\n" + "\n".join(lines)
    starts = list(accumulate((len(line) + 1 for line in lines), initial=1))
    hints, most = (_HINTS, MAX_CANDIDATES) if len(text) < _HUGE else (_MAIN_HINTS, _HUGE_CANDIDATES)
    spans = sorted(_hinted(text, hints, most))
    if len(spans) > most:
        spans = spans[: most // 2] + spans[-most // 2 :]
    found, reached = [], 0
    for start, end in spans:
        if start >= reached - _NEAR and end > reached and is_error(text[start:end]):
            found.append((places[bisect_right(starts, start) - 1], _whole_values(text, start, end)))
            reached = end
    return found


def first_places(keys: Sequence[Key]) -> dict[Key, int]:
    """Where each distinct key first occurs."""
    return {keys[place]: place for place in reversed(range(len(keys)))}


def is_error(line: str) -> bool:
    """Does the start of this line report an error?"""
    line = line[:MAX_LINE].strip()
    if re.match(_CODE, line) or not re.search(_REPORT, line, re.ASCII):
        return False
    return not re.search(_PASSED, line)


def shapes(lines: list[str]) -> list[bytes]:
    """For each line, a key shared by the lines that differ from it only in numbers and hex ids."""
    found: list[bytes] = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        data = "\n".join(lines[start : start + _LINES_AT_ONCE]).encode(errors="replace")
        found += data.translate(None, b"0123456789abcdef-. ").split(b"\n")
    return found


def lower_case(text: str) -> str:
    """`text` in lower case, with every character in its place."""
    text = text.replace("İ", "I")  # the one letter whose lower case is longer
    starts = range(0, len(text), _CHARACTERS_AT_ONCE)
    return "".join(text[start : start + _CHARACTERS_AT_ONCE].lower() for start in starts)


def without_colour(text: str) -> str:
    """`text` without terminal colour and cursor codes."""
    return re.sub(_COLOUR, "", re.sub(_CURSOR_MOVE, " ", text)) if "\x1b[" in text else text


def _whole_values(text: str, start: int, end: int) -> str:
    """An error's span less any value that it cuts, or with it if the error lies in that value."""
    inner = text[cut_after(text, start) : cut_before(text, end)]
    if len(inner) < end - start and not is_error(inner):
        return text[cut_before(text, start) : cut_after(text, end)].strip()
    return inner.strip()


def _hinted(text: str, hints: Sequence[str], most: int) -> set[tuple[int, int]]:
    """The spans of the lines that hold a hint, searching from both ends."""
    lowered, spans = lower_case(text), set()
    for hint in hints:
        low, high = 0, len(text)
        for turn in range(most):
            at = lowered.rfind(hint, low, high) if turn % 2 else lowered.find(hint, low, high)
            if at < 0:
                break
            start, end = _span(text, at + 1)
            low, high = (low, start) if turn % 2 else (end, high)
            spans.add((start, end))
    return spans


def _span(text: str, at: int) -> tuple[int, int]:
    """The line around `at`, or the near part of a long one."""
    start = text.rfind("\n", max(0, at - MAX_LINE + _NEAR), at) + 1
    start, longest = (start, MAX_LINE) if start else (at - _NEAR, 2 * _NEAR)
    end = text.find("\n", at, start + longest)
    return start, end if end >= 0 else min(len(text), start + longest)
