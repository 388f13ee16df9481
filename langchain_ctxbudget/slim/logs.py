"""Logs, test output and stack traces: each kind of line once, errors first, with a count."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest

from langchain_ctxbudget.slim.excerpt import Excerpt, share_matching, split_lines
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext
from langchain_ctxbudget.text.cutting import head
from langchain_ctxbudget.text.errors import (
    MAX_LINE,
    first_places,
    locate_errors,
    shapes,
    without_colour,
)

_MAX_KINDS = 3_000
_SAMPLE_CHARS = 20_000  # at each end, searched for the signs of a run
_MIN_LOG_LINES = 0.3  # the share of the lines
_NAMES_SHARE = 0.1
_MIN_KIND = 4  # bytes; lines that share less are not counted as one form
_FRAMES_ABOVE, _FRAMES_BELOW = 80, 40  # the lines around an error that may be its stack
_OWN_FRAMES = 6

# The lines of each sort come in tiers, so that no sort crowds out the others.
_FIRST_ERRORS, _FIRST_MENTIONED, _EXPLAINED_ERRORS = 3, 10, 10
_RARE = 3  # a line or a kind of line occurs less often than this
_AFTER_ERROR = 2  # lines
# The most that are considered, to bound the work.
_MAX_TRACED, _MAX_MENTIONED, _MAX_VARIANTS, _MAX_DISTINCT, _MAX_OTHERS = 30, 200, 200, 2_000, 20_000

_LOG_LINE = (
    r"^.{0,60}?(?:\d\d:\d\d:\d\d|\b(?:INFO|DEBUG|WARN(?:ING)?|ERROR|TRACE)\b)|\b(?:PASS|FAIL)(?:ED)?\b"
    r"|\.\.\. ok$|^(?:=== RUN|ok\s|\s*+[✓✔✗✕]|E {3})|^\s++(?:at \S|File \")|: (?:error|warning)\b"
    r"|^\S+:\d++:\d++: |^\{\".*\}\s*+$"
)
_RUN = (
    r"\n(?:Traceback \(most recent call last\):|=++ (?:test session starts|FAILURES|ERRORS) ="
    r"|goroutine \d++ \[|Exception in thread )"
)
_VARIABLE = (
    r"(?<![\w/.:-])(?:/[\w/.:-]++|[A-Za-z_/.:-]*+\d[\w/.:-]*+)"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"
)
_TIME = r"\d(?:\d{3}[-/]\d\d[-/]\d\d[T ]\d)?\d:\d\d:\d\d(?:[.,]\d++)?"
_WARNING = r"WARN|[Ww]arning\b|\[warn|[Ee]xception|警告|告警"
_PROGRESS = r"\d%\s?[|\[]|[█━▉▊▋▌▍▎▏]{3}|\[[=#]{3,80}+>?[ .-]*+\]|^[.sx]{20,}+\s*+(?:\[ *\d+%\])?$"
_FRAME = r"\s*+(?:File \"|at \S|[\w./\\-]++:\d++(?:: (?:in |\w*+$)| \+0x)|> {3})"
_LIBRARY = (
    r"-packages[/\\]|node_modules|[/\\][Ll]ib[/\\]python|<frozen |node:|/go/(?:src|pkg)/|/rustc/"
    r"|at (?:javax?|jdk|sun|scala|kotlin|System|org\.(?:apache|junit|springframework))\."
)


def draft_run(text: str, context: SlimContext) -> Draft | None:
    """A draft for what is plainly a log, a test run or a stack trace, though it may quote code."""
    start, end = text[:_SAMPLE_CHARS], text[-_SAMPLE_CHARS:]
    is_run = re.search(_RUN, f"\n{start}\n{end}")
    if is_run or share_matching(_LOG_LINE, split_lines(text)) > _MIN_LOG_LINES:
        return draft_log(text, context)
    return None


def draft_log(text: str, context: SlimContext) -> Draft:
    """A draft for any output in lines."""
    lines = split_lines(without_colour(text if "\n" in text.rstrip() else text.replace("\r", "\n")))
    if "\r" in text:  # a terminal shows only what was written last
        lines = [line.rstrip("\r").rpartition("\r")[2] for line in lines]
    kinds = _kinds(lines)
    counts, first = Counter(kinds), first_places(kinds)
    errors = dict(sorted([*locate_errors(lines), *_exceptions(lines)], reverse=True))
    error_kinds = sorted({kinds[index]: index for index in errors}.values())
    samples = _both_ends(sorted(first.values()))[:_MAX_KINDS]
    warnings = [index for index in samples if re.search(_WARNING, lines[index][:MAX_LINE])]
    scores = dict(islice(relevance(lines, context.focus).items(), _MAX_MENTIONED))
    best = max(scores.values(), default=0)
    outer_errors = _both_ends(error_kinds)
    frames = [run for error in outer_errors[:_MAX_TRACED] for run in _own_frames(lines, error)]
    repeats = Counter(lines)
    untimed = re.sub(_TIME, "\0", "\n".join(lines)).split("\n")
    distinct = sorted(first_places(untimed).values())
    asked = list({untimed[i]: i for i in scores if scores[i] >= best / 2}.values())

    def is_news(index: int) -> bool:
        line = lines[index]
        return repeats[line] < _RARE and not re.search(_PROGRESS, line[:MAX_LINE])

    def is_sample(index: int) -> bool:
        line = lines[index][:MAX_LINE]
        return not re.search(_PROGRESS, line) and not _is_library_frame(lines, index)

    def lines_after(error: int) -> list[int]:
        return list(filter(is_sample, range(error + 1, last)[:_AFTER_ERROR]))

    last = len(lines) - 1
    rare_errors = [index for index in error_kinds if counts[kinds[index]] < _RARE]
    failing = {kinds[index] for index in errors}
    variants = [index for index in distinct if kinds[index] in failing][:_MAX_VARIANTS]
    rest = _both_ends(range(len(lines)))[:_MAX_OTHERS]
    wanted: list[Iterable[int]] = [
        *_each([last, *outer_errors[:_FIRST_ERRORS], 0, *asked[:_FIRST_MENTIONED], *outer_errors]),
        *frames,
        *_each(warnings),
        *map(lines_after, rare_errors[:_EXPLAINED_ERRORS]),
        *_each(filter(is_sample, samples)),
        *_each([*asked, *variants, *filter(is_sample, _both_ends(distinct)[:_MAX_DISTINCT])]),
        *_each(filter(is_news, rest)),
    ]
    shown = [
        line if len(line) <= 2 * MAX_LINE else f"{head(line, MAX_LINE).rstrip()} […]"
        for line in lines
    ]
    for index, error in errors.items():
        if error not in shown[index]:
            shown[index] += (
                f" {error}" if lines[index].rstrip().endswith(error) else f" {error} […]"
            )
    wordings = Counter(kinds[index] for index in distinct)
    for kind, index in (first | {kinds[index]: index for index in error_kinds}).items():
        if counts[kind] > 1 + (index not in errors) and len(kind) >= _MIN_KIND:
            if repeats[lines[index]] == counts[kind]:
                shown[index] += f" [×{counts[kind]:,} identical]"
            else:
                differing = "times" if wordings[kind] == 1 else "values"
                shown[index] += f" [{counts[kind]:,} of this form; {differing} differ]"
    excerpt = Excerpt(context=context, lines=shown, wanted=wanted, names_share=_NAMES_SHARE)
    return Draft(excerpt.render)


def _kinds(lines: list[str]) -> list[bytes]:
    """For each line, a key shared by those that differ only in times, numbers, ids and paths."""
    found = shapes(lines)
    variable = re.compile(_VARIABLE)
    places = _both_ends(sorted(first_places(found).values()))[:_MAX_KINDS]
    kinds = {
        found[place]: variable.sub("", lines[place]).encode(errors="replace")
        for place in places
        if len(lines[place]) <= 2 * MAX_LINE
    }
    return [kinds.get(shape, shape) for shape in found]


def _exceptions(lines: list[str]) -> Iterator[tuple[int, str]]:
    """The lines that end Python's tracebacks, whatever the exception is called."""
    is_inside = False
    for index, line in enumerate(lines):
        if is_inside and not line.startswith(" "):
            yield index, head(line, MAX_LINE).strip()
        is_inside = line.startswith(" " if is_inside else "Traceback (most recent call last)")


def _own_frames(lines: list[str], error: int) -> Iterator[list[int]]:
    """The project's frames near an error, nearest first, each with its line of code."""
    around = range(max(0, error - _FRAMES_ABOVE), min(len(lines), error + _FRAMES_BELOW))
    near = sorted(around, key=lambda index: abs(index - error))
    own = (i for i in near if re.match(_FRAME, lines[i]) and not _is_library_frame(lines, i))
    for index in islice(own, _OWN_FRAMES):
        has_code = "".join(lines[index + 1 : index + 2]).startswith("    ")
        is_python = 'File "' in lines[index] or ": in " in lines[index]
        yield [index, index + 1] if has_code and is_python else [index]


def _is_library_frame(lines: list[str], index: int) -> bool:
    """Is this a frame of someone else's code, or the line that Python quotes under one?"""
    if index and lines[index - 1].startswith('  File "') and lines[index].startswith("    "):
        index -= 1
    line = lines[index][:MAX_LINE]
    return bool(re.match(_FRAME, line) and re.search(_LIBRARY, line))


def _both_ends(items: Sequence[int]) -> list[int]:
    """The last, the first, the second last, and so on inwards."""
    middle = len(items) // 2
    pairs = zip_longest(reversed(items[middle:]), items[:middle])
    return [item for pair in pairs for item in pair if item is not None]


def _each(indexes: Iterable[int]) -> list[list[int]]:
    return [[index] for index in indexes]
