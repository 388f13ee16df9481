"""Lossless compaction of JSON: records that share their keys say them once."""

from __future__ import annotations

from typing import Any

from langchain_ctxbudget.text.parsing import write_data

Record = dict[str, Any]

_MAX_TABLE_DEPTH = 3  # tables within tables
_MIN_FILLED = 0.75  # the share of a table's cells that its records must have
SMALL_TABLE = 3  # rows; so few are a table only if that is shorter
ABSENT = "(absent)"


class Cut(str):
    """Stands for a value that was cut short. Two that read the same need not be equal."""

    __slots__ = ()


class Note(Cut):
    """Says what was cut, as the last item of an array or the last member of an object."""

    __slots__ = ()


def write_densest(value: Any) -> str:
    """`value` as JSON, with tables if they make it shorter."""
    return min(write_data(value), write_dense(value), key=len)


def write_dense(value: Any, depth: int = 0) -> str:
    """`value` as JSON, with each array or object of like records as a table, a row to a line.

    A table is `{"same_below": {...}, "columns": [...], "rows": [[...], ...]}`. Nested fields become
    columns such as `price.net`, and a field that a record lacks reads "(absent)". A table with a
    note has `same_in_rows_shown` instead, as the rows that were cut may differ.
    """
    if not isinstance(value, dict | list) or depth >= _MAX_TABLE_DEPTH:
        return write_data(value)
    if (table := _table(value, depth)) and (
        len(value) > SMALL_TABLE or len(table) < len(write_data(value))
    ):
        return table
    if isinstance(value, list):
        return "[" + ",".join([write_dense(item, depth) for item in value]) + "]"
    members = [f"{write_data(key)}:{write_dense(item, depth)}" for key, item in value.items()]
    return "{" + ",".join(members) + "}"


def as_records(value: Record) -> list[Record] | None:
    """The members of an object of records, each with its key, unless a field repeats that."""
    if not value or not all(isinstance(item, dict) and item for item in value.values()):
        return None
    key, first = next(iter(value.items()))
    for field in [field for field in first if first[field] == key]:
        if all(item.get(field) == key for key, item in value.items()):
            return list(value.values())
    if any("(key)" in item for item in value.values()):
        return None
    return [{"(key)": key, **item} for key, item in value.items()]


def _table(value: Record | list[Any], depth: int) -> str | None:
    members = list(value.values()) if isinstance(value, dict) else value
    notes = [member for member in members[-2:] if isinstance(member, Note)]
    if isinstance(value, dict):
        items = as_records({k: v for k, v in value.items() if not isinstance(v, Note)}) or []
    else:
        items = value[: len(value) - len(notes)]
    # Rows may come in groups, as the legs of journeys do.
    is_grouped = all(isinstance(item, list) for item in items)
    records: list[Any] = [record for group in items for record in group] if is_grouped else items
    if len(records) < 2 or not all(isinstance(record, dict) for record in records):
        return None
    if not _are_alike(records):
        return None
    values = _columns(records)
    columns = {name: [write_dense(cell, depth + 1) for cell in values[name]] for name in values}
    same = {
        name: cells[0]
        for name, cells in columns.items()
        if len(set(cells)) == 1 and _is_whole(values[name])
    }
    if len(same) == len(columns):
        same = {}
    varied = {name: cells for name, cells in columns.items() if name not in same}
    rows = ["[" + ",".join(row) + "]" for row in zip(*varied.values(), strict=True)]
    if is_grouped:
        remaining = iter(rows)
        rows = ["[" + ",".join([next(remaining) for _ in group]) + "]" for group in items]
    shared = ",".join(f"{write_data(name)}:{cell}" for name, cell in same.items())
    label = "same_in_rows_shown" if notes else "same_below"
    return "".join(
        [
            f'{{"{label}":{{{shared}}},' if same else "{",
            f'\n"columns":{write_data(list(varied))},"rows":[\n',
            ",\n".join(rows),
            f'],\n"…":{write_data(" ".join(notes))}}}' if notes else "]}",
        ]
    )


def _is_whole(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_whole, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Cut)


def _are_alike(records: list[Record]) -> bool:
    keys = {key for record in records for key in record}
    return sum(map(len, records)) >= max(1, _MIN_FILLED * len(keys) * len(records))


def _columns(records: list[Record]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for record in records for key in record)
    has_dots = any("." in key for key in keys)  # a nested column could take such a name
    columns: dict[str, list[Any]] = {}
    # A record that ends in a note may have had the field.
    blanks = [
        Cut("…") if isinstance(next(reversed(record.values()), None), Note) else ABSENT
        for record in records
    ]
    for key in keys:
        cells = [record.get(key, blank) for record, blank in zip(records, blanks, strict=True)]
        if not has_dots and all(isinstance(cell, dict) for cell in cells):
            nested: list[Any] = cells
            if _are_alike(nested):
                columns |= {f"{key}.{name}": inner for name, inner in _columns(nested).items()}
                continue
        columns[key] = cells
    return columns
