"""Unified diffs: the hunks that match the focus, unaltered, and a list of the other files."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate, zip_longest

from langchain_ctxbudget.slim.excerpt import Excerpt, split_lines
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext
from langchain_ctxbudget.slim.source_code import blocks, line_span

_SAMPLE_CHARS = 5_000  # in which the first hunk starts
_FILES_IN_TURN, _FILES_LISTED = 50, 2_000
_NAMES_SHARE = 0.25
_HUNK = r"@@ -\d++(?:,\d++)? \+(\d{1,9}+)"


def draft_diff(text: str, context: SlimContext) -> Draft | None:
    """A draft for the output of `git diff` or `diff -u`."""
    if not re.search(rf"\n\+\+\+ [^\n]*+\n{_HUNK}", text[:_SAMPLE_CHARS]):
        return None
    lines = split_lines(text)
    hunks = [index for index, line in enumerate(lines) if line.startswith("@@ -")]
    files = [i - 1 for i in hunks if i and lines[i - 1].startswith("+++ ")]
    new_lines = list(accumulate((not line.startswith(("-", "\\")) for line in lines), initial=0))
    # A hunk ends at the first line that is none of its own, such as the next file's header.
    others = [i for i, line in enumerate(lines) if line[:1] not in " +-\\\r"]
    others = sorted([*others, *(file - 1 for file in files), len(lines)])
    ends = {hunk: others[bisect_right(others, hunk)] for hunk in hunks}

    def gap(start: int, end: int) -> str:
        """Cut lines have numbers if they are all in one hunk, and all in the new file."""
        hunk, count = _last_before(hunks, start - 1), end - start
        if end <= ends.get(hunk, 0) and new_lines[end] - new_lines[start] == count:
            match = re.match(_HUNK, lines[hunk])
            first = int(match[1]) + new_lines[start] - new_lines[hunk + 1] if match else 0
            return line_span(first, first + count - 1, count)
        return line_span(None, None, count)

    def under_headers(part: range) -> list[int]:
        file, hunk = _last_before(files, part.start), _last_before(hunks, part.start)
        return [file - 1, file, hunk, *part]

    parts = blocks(lines, hunks)
    paths = {file: _path(lines[file - 1], lines[file]) for file in files}
    by_file: dict[int, list[range]] = {}
    for part in parts:
        by_file.setdefault(_last_before(files, part.start), []).append(part)
    texts = [
        "\n".join([paths.get(file, ""), *lines[part.start : part.stop]])
        for file, group in by_file.items()
        for part in group
    ]
    turns = zip_longest(*list(by_file.values())[:_FILES_IN_TURN])
    in_turn = [part for turn in turns for part in turn if part]
    best = [parts[part] for part in relevance(texts, context.focus)]
    signs: dict[int, list[str]] = {file: [] for file in files[:_FILES_LISTED]}
    for hunk, end in ends.items():
        end -= lines[end - 1] == "-- "  # the signature of a mailed patch
        signs.get(_last_before(files, hunk), []).extend(line[:1] for line in lines[hunk:end])
    outline = {file: f"{paths[file]} +{s.count('+')} -{s.count('-')}" for file, s in signs.items()}
    excerpt = Excerpt(
        context=context,
        lines=lines,
        wanted=[*map(under_headers, [*best, *in_turn, *parts])],
        gap=gap,
        outline=outline,
        names_share=_NAMES_SHARE,
    )
    return Draft(excerpt.render)


def _last_before(places: list[int], index: int) -> int:
    at = bisect_right(places, index)
    return places[at - 1] if at else -1


def _path(old: str, new: str) -> str:
    header = old if new.startswith("+++ /dev/null") else new
    return re.sub(r"^[ab]/", "", header[4:].partition("\t")[0].strip())
