"""For JSON and CSV tables alike: which rows are kept, and which columns name the others."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from langchain_ctxbudget.slim.excerpt import take
from langchain_ctxbudget.slim.json_tables import ABSENT
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.text.errors import locate_errors
from langchain_ctxbudget.text.parsing import write_data

INDEX_SHARE = 0.3
"""The most of a table's room that the ids of cut rows may take from whole rows."""

NAMING_ROWS = 50
"""How many rows `naming_columns` needs to see."""

_ERROR_ROWS = 3
_MAX_NAMING_COLUMNS = 4
_MIN_VARIETY = 0.5  # distinct values per row
_LONGEST_NAME, _BRIEF_NAME = 120, 20  # characters

_ID = r"(?i:(?:^|[_ .-])(?:id|uuid|key|number|no|code|sku|path|url)$)|[a-z]I[dD]$|编号|单号|号$"
_NAME = r"(?i)name$|title$|名称|姓名|名字|标题"


def rank_rows(texts: list[str], focus: str, first: int) -> list[int]:
    """The rows to show, best first: those mentioned, a few that report errors, and the first."""
    mentioned = list(relevance(texts, focus))[:first]
    errors = [row for row, _ in locate_errors(texts)[:_ERROR_ROWS]]
    return list(dict.fromkeys([*mentioned, *errors, *range(min(first, len(texts)))]))


def naming_columns(sample: Sequence[Mapping[str, Any]]) -> list[str]:
    """The column that best tells rows apart, then a few that say what they are."""
    variety = {}
    for column in sample[0]:
        values = [row.get(column) for row in sample]
        if all(
            isinstance(value, str | int | float | None) and len(str(value)) < _LONGEST_NAME
            for value in values
        ):
            variety[column] = len(set(values)) / len(values)
    varied = [column for column in variety if variety[column] > _MIN_VARIETY]
    ids = [column for column in varied if re.search(_ID, column)]
    names = [column for column in varied if re.search(_NAME, column)]
    brief = [column for column in varied if len(str(sample[0][column])) < _BRIEF_NAME]
    naming = ids[:1] + names[:1] or varied[:1]
    return list(dict.fromkeys([*naming, *brief]))[:_MAX_NAMING_COLUMNS]


def index_rows(columns: list[str], rows: Iterable[Mapping[str, Any]], room: int) -> str:
    """Rows by their naming columns, as `id (name): 7 (Lamp), 8 (Desk)`, or by id alone if tight."""
    rows = list(islice(rows, max(0, room // 2)))
    for width in range(max(1, len(columns)), 0, -1):
        used = columns[:width]
        labels = (_label([write_cell(row, column) for column in used]) + "," for row in rows)
        taken = take(labels, room - len(_label(used)))
        if len(taken) == len(rows):
            break
    if not columns or not taken:
        return ""
    listed = " ".join(taken)
    return f"{_label(used)}: {listed[:-1] if len(taken) == len(rows) else f'{listed} …'}"


def write_cell(row: Mapping[str, Any], column: str) -> str:
    """A value for a list, in quotes if it is empty or could be read as several."""
    value = row.get(column, ABSENT)
    is_plain = isinstance(value, str) and value and ", " not in value and "\n" not in value
    return value if is_plain else write_data(value)


def _label(words: Sequence[str]) -> str:
    return f"{words[0]} ({', '.join(words[1:])})" if len(words) > 1 else "".join(words)
