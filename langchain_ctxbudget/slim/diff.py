"""Unified diffs: the hunks that match the focus, unaltered, and a list of the other files."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, pairwise, zip_longest

from langchain_ctxbudget.slim.excerpt import Excerpt, split_lines
from langchain_ctxbudget.slim.plan import Plan, Request
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.source import blocks, line_span

_HUNK = r"@@ -\d++(?:,\d++)? \+(\d{1,9}+)"


def plan_diff(text: str, request: Request) -> Plan | None:
    """A plan for the output of `git diff` or `diff -u`."""
    if not re.search(rf"\n\+\+\+ [^\n]*+\n{_HUNK}", text[:5_000]):
        return None
    lines = split_lines(text)
    hunks = [index for index, line in enumerate(lines) if line.startswith("@@ -")]
    files = [i - 1 for i in hunks if i and lines[i - 1].startswith("+++ ")]
    new_lines = list(accumulate((not line.startswith(("-", "\\")) for line in lines), initial=0))

    def number(index: int) -> int | None:
        hunk = _last_before(hunks, index)
        match = re.match(_HUNK, lines[hunk]) if _last_before(files, index) < hunk < index else None
        return int(match[1]) + new_lines[index] - new_lines[hunk + 1] if match else None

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
    in_turn = [part for turn in zip_longest(*list(by_file.values())[:50]) for part in turn if part]
    best = [parts[part] for part in relevance(texts, request.focus)]
    wanted: list[Iterable[int]] = [range(3), *map(under_headers, [*best, *in_turn][:2_000]), *parts]
    outline = {}
    for file, end in pairwise([*files, len(lines) + 1][:2_000]):
        signs = [line[:1] for line in lines[file + 1 : end - 1]]
        outline[file] = f"{paths[file]} +{signs.count('+')} -{signs.count('-')}"
    excerpt = Excerpt(
        request=request,
        lines=lines,
        wanted=wanted,
        gap=lambda start, end: line_span(number(start), number(end - 1), end - start),
        outline=outline,
        names_share=0.25,
    )
    return Plan(excerpt.render)


def _last_before(places: list[int], index: int) -> int:
    at = bisect_right(places, index)
    return places[at - 1] if at else -1


def _path(old: str, new: str) -> str:
    header = old if new.startswith("+++ /dev/null") else new
    return re.sub(r"^[ab]/", "", header[4:].partition("\t")[0].strip())
