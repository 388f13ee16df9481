"""JSON and search hits: dense tables, then fewer rows and shorter strings. It stays JSON."""

from __future__ import annotations

import json
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Any

from langchain_ctxbudget.slim.excerpt import take
from langchain_ctxbudget.slim.json_tables import (
    SMALL_TABLE,
    Cut,
    Note,
    as_records,
    write_dense,
    write_densest,
)
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext, mark_length
from langchain_ctxbudget.slim.table_rows import (
    INDEX_SHARE,
    NAMING_ROWS,
    index_rows,
    naming_columns,
    rank_rows,
    write_cell,
)
from langchain_ctxbudget.text.cutting import LONGEST_VALUE, clip
from langchain_ctxbudget.text.parsing import write_data

_MAX_DEPTH = 12  # of parts that are opened to be cut
_MIN_PART = 60  # characters below which a part says nothing
_MIN_CELL = 160
_MANY_FIELDS = 12
_GROUP_MEMBERS = 5  # that name a group of records

# In characters.
_MARK_FRAME, _MEMBER_FRAME, _NOTE_FRAME = 8, 4, 20  # the punctuation and wording around each
_ROW_ROOM, _FEW_ROWS = 600, 3  # rows are pruned rather than cut: one for each room, up to a few
_HUGE_ROW_TIMES, _HUGE_ROW = 50, 100_000  # times the size, plus this: too much work to clip
_RANKED_MEMBER_CHARS, _RANKED_ROW_CHARS, _RANKED_ROWS = 200, 20_000, 100_000

# How many times shorter than plain JSON a dense form may be.
_LIKELY_SAVING, _GREATEST_SAVING = 5, 10

# Shares of a part's room.
_MEMBERS_SHARE = 0.8  # the rest lists the other keys
_FIELDS_SHARE, _FIELD_NAMES_SHARE = 0.75, 0.25  # of wide rows': fields kept, and names of the rest

_HIT_TEXT = {"snippet", "content", "page_content", "text", "body", "excerpt", "highlights"}
_HIT_SOURCE = {"url", "link", "href", "score", "_score", "source", "metadata"}

DraftText = Callable[[str, SlimContext], Callable[[int], str]]


def draft_data(
    data: dict[str, Any] | list[Any], context: SlimContext, draft_text: DraftText
) -> Draft:
    """A draft for an object or array. `draft_text` cuts the long strings in it."""
    pruner = _Pruner(context, draft_text)

    def render(size: int) -> str:
        if size < _MIN_PART:
            return write_data([context.mark("cut")])
        pruner.cuts.clear()
        kept = pruner.prune(data, size - mark_length(context, "rows") - _MARK_FRAME)
        if len(pruner.cuts) == 1:  # the items of different lists do not add up
            missing = "{:,} of {:,} items cut".format(*pruner.cuts[0])
        else:
            missing = f"about {max(1, 100 - 100 * _weight(kept) // pruner.weight(data))}% cut"
        mark = Note(context.mark(missing))
        if isinstance(kept, dict):
            return write_dense(_noted(kept, mark))
        return write_dense([*kept, mark] if isinstance(kept, list) else [mark])

    def lossless(size: int) -> str | None:
        if pruner.weight(data) > _GREATEST_SAVING * size:
            return None
        return write_densest(data)

    return Draft(render, lossless)


class _Pruner:
    """Cuts parsed data to a size in characters. What it learns of a part holds for every size."""

    def __init__(self, context: SlimContext, draft_text: DraftText) -> None:
        self._context = context
        self._draft_text = draft_text
        self._weights: dict[int, tuple[int, Any]] = {}  # holds each part, so that its id is its own
        self._ranks: dict[int, list[int]] = {}
        self._texts: dict[str, Callable[[int], str]] = {}
        self.cuts: list[tuple[int, int]] = []  # so many of so many, for each list or object

    def weight(self, part: Any) -> int:
        """The length of a part of the data as plain JSON."""
        if id(part) not in self._weights:
            self._weights[id(part)] = _weight(part), part
        return self._weights[id(part)][0]

    def prune(self, part: Any, size: int, depth: int = 0) -> Any:
        """`part` in about `size` characters."""
        if self._size(part, size) <= size:
            return part
        if isinstance(part, str):
            return self._clip(part, size)
        if not isinstance(part, dict | list):
            return part
        if depth > _MAX_DEPTH or size < _MIN_PART // 2:
            return Cut(f"… {len(part):,} items")
        if isinstance(part, list):
            kept, note = self._rows(part, part, size, depth)
            return [*kept.values(), note] if note else list(kept.values())
        keys = list(part)
        if len(keys) > SMALL_TABLE and (records := as_records(part)) and _share_keys(records):
            kept, note = self._rows(list(part.values()), records, size, depth, owner=part)
            return _noted({keys[at]: row for at, row in kept.items()}, note)
        return self._members(part, size, depth)

    def _size(self, part: Any, enough: int) -> int:
        """The written length of `part`, if that can be near `enough`."""
        weight = self.weight(part)
        return weight if weight > _LIKELY_SAVING * enough else len(write_dense(part))

    def _members(self, part: dict[str, Any], size: int, depth: int) -> dict[str, Any]:
        """Small members stay whole and large ones share the rest. If too many, the keys alone."""
        keys = list(part)
        if id(part) not in self._ranks:
            texts = [f"{key} {str(item)[:_RANKED_MEMBER_CHARS]}" for key, item in part.items()]
            best = relevance(texts, self._context.focus)
            self._ranks[id(part)] = list(dict.fromkeys([*best, *range(len(keys))]))
        ranked = [keys[at] for at in self._ranks[id(part)][:size]]
        least = [
            len(key) + _MEMBER_FRAME + min(self.weight(part[key]), _MIN_PART) for key in ranked
        ]
        note = None
        if sum(least) > size:
            count = bisect_left(list(accumulate(least)), size * _MEMBERS_SHARE)
            index_room = size - sum(least[:count]) - _NOTE_FRAME
            others = index_rows(["key"], ({"key": key} for key in ranked[count:]), index_room)
            note, ranked = self._note(len(keys), count, others), ranked[:count]
        room = size - len(note or "") - sum(len(key) + _MEMBER_FRAME for key in ranked)
        values = self._share([part[key] for key in ranked], room, depth)
        kept = dict(zip(ranked, values, strict=True))
        return _noted({key: kept[key] for key in keys if key in kept}, note)

    def _share(self, parts: list[Any], room: int, depth: int) -> list[Any]:
        """Each part in an equal share of `room`. What small ones leave goes to the large."""
        kept = list(parts)
        for done, at in enumerate(sorted(range(len(parts)), key=lambda at: self.weight(parts[at]))):
            kept[at] = self.prune(parts[at], room // (len(parts) - done), depth + 1)
            room -= len(write_dense(kept[at]))
        return kept

    def _rows(
        self, rows: list[Any], records: list[Any], size: int, depth: int, owner: Any = None
    ) -> tuple[dict[int, Any], Note]:
        """The rows to show by their index, and a note on the others."""
        ranked = self._rank(rows, records, id(owner or rows), size)
        sample = [_record(record) for record in records[:NAMING_ROWS]]
        naming = naming_columns(sample)

        def index(shown: list[int], room: int) -> str:
            skipped = set(shown)
            cut = (_record(record) for at, record in enumerate(records) if at not in skipped)
            return index_rows(naming, cut, room)

        def cost(count: int) -> int:
            others = len(index(ranked[:count], int(size * INDEX_SHARE)))
            return len(write_dense(short[:count])) + others + _NOTE_FRAME * (count < len(rows))

        cell = max(_MIN_CELL, size // len(ranked))
        short, room = [], _LIKELY_SAVING * size
        for at in ranked:
            if room < 0 or _weight(rows[at]) > _HUGE_ROW_TIMES * size + _HUGE_ROW:
                break
            short.append(self._clip_within(rows[at], cell))
            room -= _weight(short[-1])
        count = bisect_right(range(1, len(short) + 1), size, key=cost)
        fields_cut = ""
        if count < (few := min(len(ranked), _FEW_ROWS, max(1, size // _ROW_ROOM))):
            room = size - len(index(ranked[:few], int(size * INDEX_SHARE))) - _NOTE_FRAME
            count, short = few, [rows[at] for at in ranked[:few]]
            if all(isinstance(row, dict) and len(row) > _MANY_FIELDS for row in short):
                short, fields_cut = self._narrow(short, naming, room)
            short = self._share(short, room - len(fields_cut), depth)
        kept = dict(sorted(zip(ranked[:count], short, strict=False)))
        others = index(
            ranked[:count], size - len(write_dense(short[:count]) + fields_cut) - _NOTE_FRAME
        )
        places = "" if naming else _places(list(kept))
        notes = filter(None, [fields_cut, places, self._note(len(rows), count, others)])
        return kept, Note("; ".join(notes))

    def _narrow(self, rows: list[Any], naming: list[str], room: int) -> tuple[list[Any], str]:
        """Wide rows with only the fields that name them, are asked for or are small."""
        fields = list(dict.fromkeys(field for row in rows for field in row))
        cost = {
            f: sum(len(f) + _weight(row.get(f)) + _MEMBER_FRAME for row in rows) for f in fields
        }
        asked = [fields[at] for at in relevance(fields, self._context.focus)]
        ranked = dict.fromkeys([*naming, *asked, *sorted(fields, key=cost.__getitem__)])
        kept, spare = set(), int(room * _FIELDS_SHARE)
        for field in ranked:
            if cost.get(field, 0) <= spare:
                kept.add(field)
                spare -= cost.get(field, 0)
        cut = [field for field in fields if field not in kept]
        names = (write_data(field) if " " in field else field for field in cut)
        named = take(names, int(room * _FIELD_NAMES_SHARE))
        listed = " ".join(named + ["…"] * (len(named) < len(cut)))
        note = f"{len(cut):,} fields cut: {listed}" if cut else ""
        return [{field: row[field] for field in row if field in kept} for row in rows], note

    def _rank(self, rows: list[Any], records: list[Any], key: int, size: int) -> list[int]:
        if key not in self._ranks:
            first, context = rows[0], self._context
            is_hit = isinstance(first, dict) and _HIT_TEXT & set(first) and _HIT_SOURCE & set(first)
            is_row = isinstance(first, dict | list)
            most = context.hits if is_hit else context.rows if is_row else size
            encode = json.JSONEncoder(ensure_ascii=False).encode
            texts = [encode(record)[:_RANKED_ROW_CHARS] for record in records[:_RANKED_ROWS]]
            ranked = rank_rows(texts, context.focus, max(1, most))
            # A search engine has ranked its hits already.
            self._ranks[key] = sorted(ranked, key=lambda at: at >= most) if is_hit else ranked
        return self._ranks[key]

    def _clip_within(self, part: Any, size: int) -> Any:
        if isinstance(part, dict):
            return {key: self._clip_within(item, size) for key, item in part.items()}
        if isinstance(part, list):
            return [self._clip_within(item, size) for item in part]
        return self._clip(part, size) if isinstance(part, str) and len(part) > size else part

    def _clip(self, text: str, size: int) -> str:
        if (
            len(text) <= LONGEST_VALUE
            and not any(map(str.isspace, text))
            and text.startswith("http")
        ):
            return text  # half a link is of no use
        if size < 2 * _MIN_CELL:
            return Cut(clip(text, size))
        if text not in self._texts:
            context = replace(self._context, mark=lambda missing: f"[… {missing}]")
            self._texts[text] = self._draft_text(text, context)
        return Cut(self._texts[text](size))

    def _note(self, total: int, shown: int, others: str) -> Note | None:
        if shown == total:
            return None
        self.cuts.append((total - shown, total))
        return Note(f"{total - shown:,} more" + (f", by {others}" if others else ""))


def _weight(part: Any) -> int:
    return len(repr(part))


def _places(shown: list[int]) -> str:
    """Where the rows shown stood, unless they are simply the first."""
    leading = sum(at == place for place, at in enumerate(shown))
    first = [f"0-{leading - 1}" if leading > 1 else "0"] if leading else []
    later = [str(at) for at in shown[leading:]]
    return f"shown are indexes {', '.join(first + later)}" if later else ""


def _record(row: Any) -> dict[str, Any]:
    """The fields that can name a row. A group of records goes by all of theirs."""
    if isinstance(row, list) and row and all(isinstance(item, dict) for item in row):
        fields = [key for key, value in row[0].items() if isinstance(value, str | int)]
        more = "+…" * (len(row) > _GROUP_MEMBERS)
        named = row[:_GROUP_MEMBERS]
        return {key: "+".join(write_cell(item, key) for item in named) + more for key in fields}
    if isinstance(row, list):
        return {"first value": row[0]} if row else {}
    return row if isinstance(row, dict) else {}


def _share_keys(records: list[dict[str, Any]]) -> bool:
    return len(records[0].keys() & records[-1].keys()) > len(records[0]) / 2


def _noted(members: dict[str, Any], note: Note | None) -> dict[str, Any]:
    key = "…"
    while key in members:
        key += "…"
    return {**members, key: note} if note else members
