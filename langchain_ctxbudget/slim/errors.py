"""Finds the lines that report an error, in English or Chinese."""

from __future__ import annotations

import re
from collections.abc import Iterator

MAX_LINE = 400  # of a longer line, only the surroundings of the error are read
MAX_CANDIDATES = 4_000

# Plain substring search finds the few lines that are worth a pattern.
_HINTS = (
    "err", "exception", "fail", "fatal", "panic", "critical", "severe", "denied", "refused",
    "not found", "no such", "cannot", "can't", "could not", "unable to", "timed out", "fault",
    "forbidden", "unauthorized", "unavailable", "bad ", "too many", "killed", "ora-", "\ne  ",
    "错误", "失败", "异常", "报错", "出错", "超时", "无法", "拒绝", "不存在", "找不到", "未找到",
)  # fmt: skip
_REPORT = (
    r"\b(?:ERROR|FATAL|CRITICAL|SEVERE|PANIC|FAIL(?:ED|URE)?)\b(?![\"'(.,_]| ?=)|\bERR!|\bORA-\d"
    r"|(?:Error|Exception)(?:: |$)|^E {2,}\S|^Exception in "
    r"|(?i:\b(?:error|fatal|panic)(?:\[\w{1,12}\]| [a-z]{0,4}\d{1,6})?: |\[(?:error|fatal|crit)\w*+\]"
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
    r"|var|with|func|case|yield)\b|#(?!\d)|//|/\*|\* |:\w++[ :]|>>>|[rfb]?[\"'](?!error\")|[})]"
    r"|[\w.]++\((?!\d++[,)]|Exception)|[\w.\[\]]++ [+:]?= |\w++\??: [\w.]++[;,]$)"
)
_COLOUR = r"\x1b\[[0-9;?]{0,40}+[A-Za-z]"


def error_lines(text: str) -> list[str]:
    """The distinct lines of `text` that report an error, in order, stripped and without colour.

    Source code that only mentions an error is left out. A line over `MAX_LINE` characters yields
    the parts around its errors. Past `MAX_CANDIDATES` lines, those that differ only in numbers
    count as one, and then the first and last are read.
    """
    lines = list(dict.fromkeys(without_colour(text).split("\n")))
    if len(lines) > MAX_CANDIDATES:
        lines.reverse()  # so that the first of each shape wins
        found = shapes(lines)
        first = dict(zip(found, lines, strict=True))
        lines = [first[shape] for shape in dict.fromkeys(reversed(found))]
    text = "\n" + "\n".join(lines)
    candidates = [text[start:end].strip() for start, end in sorted(set(_hinted(text)))]
    return [line for line in dict.fromkeys(candidates) if is_error(line)]


def is_error(line: str) -> bool:
    """Does the start of this line report an error?"""
    line = line[:MAX_LINE].strip()
    return bool(re.search(_REPORT, line, re.ASCII)) and not re.match(_CODE, line)


def shapes(lines: list[str]) -> list[bytes]:
    """For each line, a key shared by the lines that differ from it only in numbers and hex ids."""
    data = "\n".join(lines).encode(errors="replace")
    return data.translate(None, b"0123456789abcdef-. ").split(b"\n") if lines else []


def without_colour(text: str) -> str:
    """`text` without terminal colour and cursor codes."""
    return re.sub(_COLOUR, "", text) if "\x1b[" in text else text


def _hinted(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the lines that hold a hint, searching from both ends."""
    lowered = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    for hint in _HINTS:
        low, high = 0, len(text)
        for turn in range(MAX_CANDIDATES):
            at = lowered.rfind(hint, low, high) if turn % 2 else lowered.find(hint, low, high)
            if at < 0:
                break
            start, end = _span(text, at + 1)
            low, high = (low, start) if turn % 2 else (end, high)
            yield start, end


def _span(text: str, at: int) -> tuple[int, int]:
    """The line around `at`, or the near part of a long one."""
    start = text.rfind("\n", max(0, at - MAX_LINE + 100), at) + 1 or max(0, at - 100)
    end = text.find("\n", at, start + MAX_LINE)
    return start, end if end >= 0 else min(len(text), start + MAX_LINE)
