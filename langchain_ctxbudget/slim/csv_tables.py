"""CSV and TSV: the header, the first rows and those mentioned, and the ids of the rest."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from itertools import islice

from langchain_ctxbudget.slim.excerpt import take
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext, mark_length
from langchain_ctxbudget.slim.table_rows import (
    INDEX_SHARE,
    NAMING_ROWS,
    index_rows,
    naming_columns,
    rank_rows,
)

_MAX_TITLE_ROWS = 8
_SAMPLE_CHARS, _SAMPLE_ROWS = 50_000, 60  # read to tell the layout
_MIN_ROWS, _MIN_AGREEING = 4, 0.8  # so many rows, and such a share of them, have the same width
_LABEL_CHARS = 100
_INDEX_FRAME = len("\n[cut rows by ]\n")
_TOTAL = r"(?i)\W*+(?:(?:grand )?total|sum\b|合计|总计)"
_NOT_A_LABEL = r"^\W*+\d|[{}=]|\w\(.*[^)]$|.{60}"


def draft_delimited(text: str, context: SlimContext) -> Draft | None:
    """A draft for rows under a header, split by commas, semicolons, tabs or bars."""
    layouts = [layout for mark in ",;\t|" if (layout := _layout(text[:_SAMPLE_CHARS], mark))]
    if not layouts:
        return None
    _, delimiter, titles = max(layouts)
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    columns = [cell.strip('\ufeff "') for cell in next(islice(reader, titles, None))]
    start = reader.line_num
    head, rows = "".join(lines[:start]).rstrip("\r\n"), []
    for cells in reader:  # a row stays as it was written, even over several lines
        if "".join(cells).strip(" -:+"):
            rows.append("".join(lines[start : reader.line_num]).rstrip("\r\n"))
        start = reader.line_num

    def record(row: str) -> dict[str, str]:
        cells = next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))
        return dict(zip(columns, map(str.strip, cells), strict=False))

    naming = naming_columns([record(row) for row in rows[:NAMING_ROWS]]) if rows else []
    ranked = rank_rows([row.replace("\n", " ") for row in rows], context.focus, context.rows)
    if rows and re.match(_TOTAL, rows[-1]) and len(rows) - 1 not in ranked:
        ranked.insert(1, len(rows) - 1)

    def index(kept: set[int], room: int) -> str:
        return index_rows(naming, (record(r) for at, r in enumerate(rows) if at not in kept), room)

    def render(size: int) -> str:
        room = size - len(head) - mark_length(context, "rows") - _INDEX_FRAME
        reserved = len(index(set(ranked[:1]), int(room * INDEX_SHARE)))
        kept = set(ranked[: len(take((rows[at] for at in ranked), room - reserved))])
        if not kept:
            raise ValueError("not even one row fits")
        shown = [rows[at] for at in sorted(kept)]
        others = index(kept, room - sum(len(row) + 1 for row in shown))
        mark = context.mark(f"{len(rows) - len(kept):,} of {len(rows):,} rows cut")
        return "\n".join([head, *shown, *([f"[cut rows by {others}]"] if others else []), mark])

    return Draft(render)


def _layout(sample: str, delimiter: str) -> tuple[int, str, int] | None:
    """The width, the delimiter and the rows above the header, if `sample` is such a table."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = list(islice(reader, _SAMPLE_ROWS))[:-1]
    widths = Counter(len(row) for row in rows[1:] if any(row))
    width, agreeing = max(widths.items(), key=lambda item: item[1], default=(0, 0))
    if width < 2 or agreeing < max(_MIN_ROWS, _MIN_AGREEING * widths.total()):
        return None
    for titles, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        labels = [cell for cell in row if cell.strip()]
        if len(row) >= width - 1 and len(labels) > max(1, width // 2):
            odd = sum(bool(re.search(_NOT_A_LABEL, label[:_LABEL_CHARS])) for label in labels)
            is_header = not re.search(_NOT_A_LABEL, labels[0][:_LABEL_CHARS]) and odd <= width - 2
            return (width, delimiter, titles) if is_header else None
    return None
