"""Source files: the parts that match the focus, unaltered, and an outline of the rest."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from itertools import pairwise

from langchain_ctxbudget.slim.excerpt import Excerpt, share_matching, split_lines
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext
from langchain_ctxbudget.text.errors import locate_errors

_BLOCK_LINES = 24
_LONGEST_DEFINITION = 20  # blocks
_NAMES_SHARE = 0.25
_MIN_QUOTE = 20
_QUOTING_CHARS = 50_000  # of the focus
_MIN_CODE, _MIN_NUMBERED = 0.3, 0.5  # shares of the lines
_OPENING_LINES, _CLOSING_LINES, _ERROR_LINES = 3, 2, 3
_MAX_OUTLINED = 5_000
_NUMBER = r" {0,8}+(\d{1,7}+)(?:[\t|→]|[:-](?!\d\d[:-])|$)"  # cat -n, nl, grep -n
_DEFINITION = (
    rf"(?:{_NUMBER})?(?P<indent>[ \t]*+)"
    r"(?:(?:export|default|public|private|protected|static|async|abstract|final|pub)\s)*+"
    r"(?:(?:def|class|function|interface|struct|enum|trait|impl|fn|type|module"
    r"|func(?: \([^)]*+\))?)"
    r" (?P<named>\w++(?:(?:[.$-]|::?)\w++)*+)(?! [a-z]++ [a-z])"
    r"|(?!(?:if|for|while|switch|catch|else|return)\b)(?:[\w<>\[\]*]++ )?"
    r"(?P<method>\w++)\([^()]*+\)[^;(){]*+\{\s*+$"
    r"|const (?P<arrow>\w++) = (?:async )?\([^()]*+\)[^=]*+=>)"
)
_CODE = (
    rf"^{_NUMBER}|^[\w./-]++[:-]\d++[:-](?! ?(?:\d|error|warning))"
    r"|[;{}(\[]\s*+$|\w\([^)]*+\)[:,]?\s*+$"
    r"|^\s*+(?:(?:def|class|import|from|return|if|elif|for|try|else|except|raise)\b|#|//|\"\"\"|</?\w)"
    r"|^\s*+[\w.]++ ?= ?\S|^\s++\S.*[,)]$"
)
# A call that may read part of a file, or several files: its first line need not be line 1.
_PARTIAL_READ = (
    r"\b(?:sed|tail|awk|grep|rg|offset|start\w*+|\w*range|line\w*+)\b|&&|[;|*]"
    r"|\bcat(?: -\w++)*+ [^\s\"]++ [^\s\"]"
    r"|\"(?!limit|max|timeout)\w++\": [\[\"]?-?\d++[\s\",\]}:-]"
)


def draft_source(text: str, context: SlimContext) -> Draft | None:
    """A draft for source code, plain or with line numbers."""
    lines = split_lines(text)
    if share_matching(_CODE, lines) < _MIN_CODE:
        return None
    number = _numbering(lines, context)
    found = definitions(lines)
    parts = blocks(lines, found)
    best = relevance(["\n".join(lines[part.start : part.stop]) for part in parts], context.focus)
    named = relevance([found.get(part.start, "") for part in parts], context.focus)
    wanted: list[Iterable[int]] = [range(_OPENING_LINES), range(len(lines))[::-1][:_CLOSING_LINES]]
    wanted += [[index] for index, _ in locate_errors(lines)[:_ERROR_LINES]]
    wanted += [[index] for index in _quoted(lines, context.focus)]
    for part in best:
        wanted.append(parts[part])
        if part in named:  # a definition that was asked for by name is wanted to its end
            rest = parts[part + 1 : part + _LONGEST_DEFINITION]
            # Functions nested in a function are part of it. A class's methods are not.
            start = lines[parts[part].start]
            is_function = re.search(r"\b(?:def|function|func|fn) ", start)
            depth = _indent(start) if is_function else math.inf
            ends = (
                n
                for n, p in enumerate(rest)
                if p.start in found and _indent(lines[p.start]) <= depth
            )
            wanted += rest[: next(ends, len(rest))]
    outermost = sorted(found, key=lambda index: _indent(lines[index]))[:_MAX_OUTLINED]
    excerpt = Excerpt(
        context=context,
        lines=lines,
        wanted=[*wanted, *parts],
        gap=lambda start, end: line_span(number(start), number(end - 1), end - start),
        outline={i: f"{found[i]}:{n}" if (n := number(i)) else found[i] for i in outermost},
        names_share=_NAMES_SHARE,
    )
    return Draft(excerpt.render)


def definitions(lines: list[str]) -> dict[int, str]:
    """The names of the classes and functions, by the index of the line that defines them."""
    matches = enumerate(map(re.compile(_DEFINITION).match, lines))
    return {index: match[match.lastgroup or 0] for index, match in matches if match}


def blocks(lines: list[str], starts: Iterable[int]) -> list[range]:
    """Runs of lines that begin at `starts`, with the long ones split evenly."""
    parts = []
    for start, end in pairwise(sorted({0, *starts, len(lines)})):
        pieces = -((start - end) // _BLOCK_LINES)
        step = -((start - end) // pieces)
        parts += [range(at, min(at + step, end)) for at in range(start, end, step)]
    return parts


def line_span(first: int | None, last: int | None, count: int) -> str:
    """Cut lines by their numbers in the file, or by their count where those are not known."""
    if first and last and last - first == count - 1:
        return f"lines {first}-{last}" if count > 1 else f"line {first}"
    return f"{count} lines" if count > 1 else "1 line"


def _quoted(lines: list[str], focus: str) -> list[int]:
    """The lines that the focus quotes, as an edit does."""
    unescaped = focus[:_QUOTING_CHARS].replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"')
    quotes = {quote for line in unescaped.split("\n") if len(quote := line.strip()) >= _MIN_QUOTE}
    numbers = re.compile(f"^{_NUMBER}")
    return [at for at, line in enumerate(lines) if numbers.sub("", line).strip() in quotes]


def _numbering(lines: list[str], context: SlimContext) -> Callable[[int], int | None]:
    """From the index of a line to its number in the file, where that can be told."""
    if share_matching(f"^{_NUMBER}", lines) > _MIN_NUMBERED:
        return lambda index: int(m[1]) if (m := re.match(_NUMBER, lines[index])) else None
    is_framed = re.fullmatch(r"<\w++>.*|\[.*\]", lines[0]) or re.fullmatch(r"\[.+\]", lines[-1])
    if is_framed or re.search(_PARTIAL_READ, context.arguments):
        return lambda index: None
    return lambda index: index + 1


def _indent(line: str) -> int:
    match = re.match(_DEFINITION, line)
    return len(match["indent"]) if match else 0
