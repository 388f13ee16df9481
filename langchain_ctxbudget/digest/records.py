"""Turns JSON-like data into rows, with each key said once and a row's values together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from langchain_ctxbudget.digest.notes import one_line

MAX_CELL = 120
MAX_ROWS = 200


class Row(NamedTuple):
    """A field, a small object or a table's row. `head` names a table and its columns."""

    head: str
    text: str
    cells: list[str]


def rows_of(data: Any, name: str = "") -> Iterator[Row]:
    """The rows of `data`, in order."""
    if records := _records(data):
        yield from _table(records[:MAX_ROWS], name)
    elif isinstance(data, dict) and (not name or not _is_small(data)):
        for key, value in list(data.items())[:MAX_ROWS]:
            yield from rows_of(value, one_line(key, MAX_CELL))
    elif isinstance(data, list) and not _is_small(data):
        for item in data[:MAX_ROWS]:
            yield from rows_of(item, name)
    elif text := _cell(data):
        yield Row("", f"{name}={text}" if name else text, _leaves(data))


def _records(data: Any) -> list[dict[str, Any]]:
    """The objects of a list, or of a mapping from ids to objects."""
    if isinstance(data, list) and all(isinstance(item, dict) for item in data):
        return data
    if isinstance(data, dict) and all(isinstance(item, dict) for item in data.values()):
        keyed = [row if key in row.values() else {"key": key, **row} for key, row in data.items()]
        return keyed if all(key in row.values() or not key.isalpha() for key, row in data.items()) else []
    return []


def _table(records: list[dict[str, Any]], name: str) -> Iterator[Row]:
    for record in records:
        flat = dict(_columns(record))
        head = one_line(f"{name}[{'|'.join(flat)}]", 4 * MAX_CELL)
        if flat:
            yield Row(head, "|".join(map(_cell, flat.values())), _leaves(flat))
        for key, value in record.items():
            if not _is_small(value):
                yield from rows_of(value, one_line(key, MAX_CELL))


def _columns(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and _is_small(value):
            if len(inner := [k for k in value if k not in record]) == len(value):
                yield "/".join(inner), _Joined(value.values())
            else:
                yield key, value
        elif _is_small(value):
            yield key, value


class _Joined(list[Any]):
    """The values of a nested object whose keys are in the table's head."""


def _is_small(data: Any) -> bool:
    """Is it a scalar, or a few scalars?"""
    if not isinstance(data, dict | list):
        return True
    items = data.values() if isinstance(data, dict) else data
    return len(items) <= 12 and not any(isinstance(item, dict | list) for item in items)


def _cell(data: Any) -> str:
    if isinstance(data, _Joined):
        return "/".join(map(_cell, data))
    if isinstance(data, dict):
        fields = [f"{one_line(k, MAX_CELL)}={cell}" for k, v in data.items() if (cell := _cell(v))]
        return f"({', '.join(fields)})" if fields else ""
    if isinstance(data, list):
        return ", ".join(map(_cell, data))
    if isinstance(data, bool):
        return str(data).lower()
    return "" if data is None else one_line(str(data), MAX_CELL)


def _leaves(data: Any) -> list[str]:
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        return [leaf for item in items for leaf in _leaves(item)]
    return [] if data is None or isinstance(data, bool) else [_cell(data)]
