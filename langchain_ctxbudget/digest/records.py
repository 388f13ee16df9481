"""Statements from JSON results: fields and rows, each under the record that owns it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import ToolCall

from langchain_ctxbudget.digest.quotes import DATA, Quotes
from langchain_ctxbudget.digest.statements import LABEL, PROSE, RECORD, Record, Statement
from langchain_ctxbudget.text.parsing import write_data

Fields = dict[str, Any]

_MAX_STATEMENTS = 600  # from one result
_MAX_DEPTH = 8
_DEEPEST_CELL = 3  # levels of nesting
_LONGEST_CELL = 160  # characters; a longer text is read in sentences
_LONGEST_GROUP, _LARGEST_GROUP = 200, 20  # characters and items of what is kept or dropped as one
_LONGEST_ROW = 320
_FEW = 4  # more rows say once what they all have, and more fields leave out the null ones
_NAMING = 3  # fields that go with a record to say which it is
_ID_KEY = re.compile(r"(?i:(?:^|[_ -])(?:id|number|no|key|sku|uuid)$)|[a-z]I[dD]$|[编单]号$")
_NAME_KEY = re.compile(r"(?i)^(?:name|title)$|名称")
_OUTCOME_KEY = re.compile(r"(?i)status|state|ok|success|errors?|error_\w+|reason|状态|错误")
_AMBIGUOUS = re.compile(r"^\s|\s$|^$|[|;{}\"\x00-\x1f\x85\u2028\u2029]|, \w++=| → ")


def record_of(data: Any, call: ToolCall) -> Record | None:
    """What identifies `data`, if it is one record. A bare `id` holds only within its tool."""
    fields = data.items() if isinstance(data, dict) else ()
    ids = {k: v for k, v in fields if _ID_KEY.search(k) and isinstance(v, str | int)}
    if not ids:
        return None
    ids = {
        key if len(key) > len("number") else f"{call['name']} {key}": v for key, v in ids.items()
    }
    asked = {str(key): str(value)[:_LONGEST_GROUP] for key, value in call["args"].items()}
    return Record(ids, list(data)[:_MAX_STATEMENTS], asked)


def add_data(
    quotes: Quotes,
    data: Any,
    given: Mapping[str, Any] | None = None,
    under: Statement | None = None,
) -> list[Statement]:
    """Add `data`, less the fields that repeat `given`. Returns those that say what it is."""
    parent, given = under or quotes.root, given or {}
    if not isinstance(data, dict) or _rows(data):
        _add_member(quotes, "", data, parent, 0)
        return []
    news = {key: value for key, value in data.items() if given.get(key, ...) != value}
    is_named = any(map(_ID_KEY.search, data.keys() - news.keys()))
    return _add_object(quotes, news or data, parent, 0, is_named=is_named)


def cell(value: Any) -> str:
    """`value` on one line, with every key. Text is bare unless it could be misread."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{cell(key)}={cell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        items = (_quoted(i) if isinstance(i, str) and ", " in i else cell(i) for i in value)
        return f"[{', '.join(items)}]"
    return value if isinstance(value, str) and not _AMBIGUOUS.search(value) else _quoted(value)


def small_cell(value: Any, depth: int = _DEEPEST_CELL) -> str | None:
    """`value` as a cell, if it is short enough to be kept or dropped as one."""
    if isinstance(value, str):
        is_link = value.startswith("http") and len(value) <= _LONGEST_ROW and " " not in value
        return cell(value) if len(value) <= _LONGEST_CELL or is_link else None
    if not isinstance(value, dict | list | tuple):
        return cell(value)
    items = value.values() if isinstance(value, dict) else value
    if not depth or len(items) > _LARGEST_GROUP:
        return None
    if any(small_cell(item, depth - 1) is None for item in items):
        return None
    return text if len(text := cell(value)) <= _LONGEST_GROUP else None


def _quoted(value: Any) -> str:
    return re.sub("[\x85\u2028\u2029]", r"\\n", write_data(value))


def _flat_cell(value: Any) -> str | None:
    """A small cell, unless it holds several records: those are better chosen one by one."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    is_nested = len(items) > 1 and any(isinstance(item, dict | list) for item in items)
    return None if is_nested else small_cell(value)


def _add_object(
    quotes: Quotes, record: Fields, parent: Statement, depth: int, *, is_named: bool = False
) -> list[Statement]:
    """Small fields go on the line of `parent`, and large ones on lines of their own after it."""
    naming: list[Statement] = []
    outcomes, large = [], {}
    for key, value in record.items():
        key = str(key)
        if isinstance(value, dict) and key in value.values():  # it would say its key twice
            value = {name: item for name, item in value.items() if item != key} or value
        if (value is None and len(record) > _FEW) or len(quotes.statements) > _MAX_STATEMENTS:
            quotes.skip()
        elif (text := _flat_cell(value)) is None:
            large[key] = value
        else:
            is_id = bool(_ID_KEY.search(key))
            field = quotes.add(RECORD, f"{cell(key)}={text}", "; ", "field", under=parent)
            if _OUTCOME_KEY.fullmatch(key):
                outcomes.append(field)
            elif _NAME_KEY.search(key) or (not is_named and (is_id or (depth and not naming))):
                naming.append(field)
    for key, value in large.items():
        start = len(quotes.statements)
        _add_member(quotes, cell(key), value, parent, depth)
        if _OUTCOME_KEY.fullmatch(key):
            outcomes += quotes.statements[start : start + 2]
    return naming[:_NAMING] + outcomes


def _add_member(quotes: Quotes, name: str, value: Any, parent: Statement, depth: int) -> None:
    margin = DATA + " " * depth
    if depth > _MAX_DEPTH or len(quotes.statements) > _MAX_STATEMENTS:
        quotes.skip()
    elif (rows := _rows(value)) and _add_table(quotes, name, rows, parent, margin):
        pass
    elif (text := _flat_cell(value)) is not None:
        quotes.add(RECORD, f"{name}={text}" if name else text, margin, "row", under=parent)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value[:_MAX_STATEMENTS]):
            _add_member(quotes, f"{name}[{index}]", item, parent, depth + isinstance(item, list))
    else:
        owner = quotes.add(LABEL, name or "text", margin, under=parent)
        if isinstance(value, str):
            quotes.add_prose(PROSE, value, f"{margin} ", owner)
        else:
            owner.needs = tuple(_add_object(quotes, value, owner, depth + 1))


def _add_table(
    quotes: Quotes, name: str, rows: list[Fields], parent: Statement, margin: str
) -> bool:
    """Add `rows` under one header, if they have the same keys and each makes a short line."""
    read = rows[:_MAX_STATEMENTS]
    if any(row.keys() != rows[0].keys() or None in map(_flat_cell, row.values()) for row in read):
        return False
    columns, extras = _columns(read)
    shared = {key: cells[0] for key, cells in columns.items() if len(set(cells)) == 1}
    if len(rows) < _FEW or len(shared) == len(columns) or len(read) < len(rows):
        shared = {}
    varied = {key: cells for key, cells in columns.items() if key not in shared}
    lines = ["|".join(cells) for cells in zip(*varied.values(), strict=True)]
    if not lines or max(map(len, lines)) > _LONGEST_ROW:
        return False
    if shared:
        fields = "; ".join(f"{key}={text}" for key, text in shared.items())
        parent = quotes.add(RECORD, f"{name or 'rows'}, all with {fields}", margin, under=parent)
    title = f"{name}: " if name and not shared else ""
    header = quotes.add(LABEL, title + "|".join(varied), margin, under=parent)
    for row, line in zip(read, lines, strict=True):
        added = quotes.add(RECORD, line, margin, "row", under=header)
        for key in extras:
            quotes.add(RECORD, f"{cell(key)}={cell(row[key])}", "; ", "field", under=added)
    if len(read) < len(rows):
        quotes.skip()
    return True


def _columns(rows: list[Fields]) -> tuple[dict[str, list[str]], list[str]]:
    """The cells by column, and the keys of the objects that vary too much to be columns."""
    columns, extras = {}, []
    for key in rows[0]:
        values = [row[key] for row in rows]
        if all(isinstance(v, dict) and v and v.keys() == values[0].keys() for v in values):
            for inner in values[0]:
                columns[f"{cell(key)}.{cell(inner)}"] = [cell(value[inner]) for value in values]
        elif any(isinstance(value, dict) for value in values):
            extras.append(key)
        else:
            columns[cell(key)] = list(map(cell, values))
    return columns, extras


def _rows(data: Any) -> list[Fields]:
    """Two or more objects: of a list, of a list of groups, or of a mapping from ids."""
    items = list(data.values()) if isinstance(data, dict) else data
    if not isinstance(items, list) or len(items) < 2:
        return []
    if isinstance(data, list) and all(isinstance(group, list) for group in items):
        is_grouped = all(isinstance(row, dict) for group in items for row in group)
        return [
            {"(group)": n, **row} for n, group in enumerate(items * is_grouped) for row in group
        ]
    if not all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        return []
    if isinstance(data, list) or all(key in row.values() for key, row in data.items()):
        return items
    return [{"(key)": key, **row} for key, row in data.items()]
