"""Turns JSON-like data into rows, with each key said once and a row's values together."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from langchain_ctxbudget.core.entries import scalars
from langchain_ctxbudget.digest.notes import one_line

MAX_CELL = 120
MAX_ROWS = 200
_FEW = 12
_ID_KEY = r"(?:^|_)(?:id|number|key)$|[a-z]I[dD]$|^ID$|[编单]号$"


class Row(NamedTuple):
    """A field, or a row of a table.

    Attributes:
        name: The key of the field or table.
        columns: The table's columns. A field has none.
        text: The row as it is written.
        cells: Its scalars.
        among: How many rows or fields stand beside it.
    """

    name: str
    columns: str
    text: str
    cells: list[str]
    among: int


def rows_of(data: Any, given: Mapping[str, Any], name: str = "", among: int = 1) -> Iterator[Row]:
    """The rows of `data`, in order, less the fields that only repeat the arguments in `given`."""
    if records := _records(data):
        said = {key for key in given if all(row.get(key) == given[key] for row in records)}
        for record in records[:MAX_ROWS]:
            yield from _record(record, said, name, among * len(records))
    elif isinstance(data, dict) and not (name and _is_small(data)):
        for key, value in list(data.items())[:MAX_ROWS]:
            if key not in given or given[key] != value:
                yield from rows_of(value, given, _cell(key), max(among, len(data) // _FEW))
    elif isinstance(data, list) and not _is_small(data):
        for item in data[:MAX_ROWS]:
            yield from rows_of(item, given, name, among * len(data))
    elif text := _cell(data):
        yield Row(name, "", f"{name}={text}" if name else text, _cells(data), among)


def identity(data: Any) -> str:
    """The field that says which record this is, such as `order_id=A123`, if there is one."""
    fields = data.items() if isinstance(data, dict) else ()
    ids = (f"{k}={v}" for k, v in fields if re.search(_ID_KEY, k) and isinstance(v, str | int))
    return next(ids, "")


def _records(data: Any) -> list[dict[str, Any]]:
    """The objects of a list, or of a mapping from ids to objects."""
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        return data
    if isinstance(data, dict) and all(isinstance(item, dict) for item in data.values()):
        if all(key in row.values() for key, row in data.items()):
            return list(data.values())
        if len({tuple(row) for row in data.values()}) == 1 < len(data):
            return [{"key": key, **row} for key, row in data.items()]
    return []


def _record(record: dict[str, Any], said: set[str], name: str, among: int) -> Iterator[Row]:
    fields = list(record.items())[:MAX_ROWS]
    shown = {key: value for key, value in fields if _is_small(value) and key not in said}
    if shown:
        columns, cells = zip(*(_column(key, value) for key, value in shown.items()), strict=True)
        yield Row(name, "|".join(columns), "|".join(cells), _cells(shown), among)
    for key, value in fields:
        if not _is_small(value):
            # A nested table says whose it is.
            owner = identity(record)
            for row in rows_of(value, {}, _cell(key), among):
                yield row._replace(text=f"({_cell(owner)}) {row.text}") if owner else row


def _column(key: str, value: Any) -> tuple[str, str]:
    """A column's title and cell. In a nested object, words speak for themselves; numbers do not."""
    title = _cell(key)
    if not isinstance(value, dict):
        return title, _cell(value).replace("|", r"\|")
    cells = {_cell(name): _cell(item) for name, item in value.items()}
    if all(isinstance(item, int | float) for item in value.values()):
        return f"{title}({'/'.join(cells)})", "/".join(cells.values())
    is_mute = re.compile(r"yes|no|none|true|false|[\d.]*").fullmatch
    return title, ",".join(f"{k}={cell}" if is_mute(cell) else cell for k, cell in cells.items())


def _is_small(data: Any) -> bool:
    """Is it a scalar, or a few scalars?"""
    if not isinstance(data, dict | list):
        return True
    items = data.values() if isinstance(data, dict) else data
    return len(items) <= _FEW and not any(isinstance(item, dict | list) for item in items)


def _cell(data: Any) -> str:
    if isinstance(data, dict):
        fields = [f"{_cell(key)}={cell}" for key, value in data.items() if (cell := _cell(value))]
        return f"({', '.join(fields)})" if fields else ""
    if isinstance(data, list):
        return ", ".join(map(_cell, data))
    if isinstance(data, bool):
        return str(data).lower()
    return "" if data is None else one_line(str(data), MAX_CELL)


def _cells(data: Any) -> list[str]:
    return [cell for leaf in scalars(data) if not isinstance(leaf, bool) and (cell := _cell(leaf))]
