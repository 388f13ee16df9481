"""The tree of a Claude Code log: its conversations, without the branches that were abandoned.

The chain of parents from the last message is not enough. Parallel tool results and replies that
were retried hang beside it, and a parent may be missing or come later in the file.
"""

from __future__ import annotations

from bisect import bisect
from dataclasses import dataclass
from typing import Any

from langchain_ctxbudget.lab.transcripts.transcript import Item, reading
from langchain_ctxbudget.messages.calls import is_result

_SPOKEN = ("user", "assistant")


@dataclass(eq=False, slots=True)
class Row:
    """A row of the log, with its place in it from 1. Its parent is always an earlier row."""

    place: int
    fields: Item
    parent: Row | None = None

    @property
    def kind(self) -> object:
        """The role of its message, whatever the row is called; otherwise its type."""
        said = self.fields.get("message")
        role = said.get("role") if isinstance(said, dict) else None
        return role if role in _SPOKEN else self.fields.get("type")

    @property
    def attachment(self) -> Item:
        return self.fields.get("attachment") or {}

    @property
    def subagent(self) -> str | None:
        """Its id, which early versions left empty. `None` in the session itself."""
        call = self.fields.get("parent_tool_use_id")  # as `claude --print` streams it
        is_side = self.fields.get("isSidechain") or call
        return str(self.fields.get("agentId") or call or "") if is_side else None

    @property
    def reply_id(self) -> str:
        return str(self.fields["message"].get("id") or "") if self.kind == "assistant" else ""

    @property
    def names(self) -> list[object]:
        """What it goes by. A fork may give its copy a new uuid, and note the old one."""
        source = self.fields.get("forkedFrom")
        copied = source.get("messageUuid") if isinstance(source, dict) else None
        return [self.fields.get("uuid"), copied, self.reply_id]

    @property
    def is_prompt(self) -> bool:
        """Whether the user typed it, to start a turn."""
        if self.kind != "user" or self.fields.get("isMeta") or self.fields.get("isCompactSummary"):
            return False
        content = self.fields["message"]["content"]
        return not isinstance(content, list) or not any(map(is_result, content))

    @property
    def is_queued_prompt(self) -> bool:
        """Whether the user typed it while a tool ran."""
        fields = self.attachment
        is_typed = fields.get("commandMode") in (None, "prompt")
        return fields.get("type") == "queued_command" and is_typed


def conversations(rows: list[Any]) -> list[list[Row]]:
    """Each tree's live rows in the order of the file. Subagents come last."""
    trees = [tree for tree in _trees(rows) if any(row.kind in _SPOKEN for row in tree)]
    answered = [tree for tree in trees if any(row.kind == "assistant" for row in tree)]
    return sorted(map(_live, answered or trees), key=lambda live: live[0].subagent is not None)


def _trees(rows: list[Any]) -> list[list[Row]]:
    by_id: dict[str, Row] = {}
    latest: dict[str | None, Row] = {}  # of the session, and of each subagent
    tree_of: dict[Row, list[Row]] = {}
    for place, fields in enumerate(rows, 1):
        with reading(f"Claude Code row {place}", place):
            row = _checked(Row(place, fields))
            is_in_tree = row.kind in (*_SPOKEN, "attachment") or "parentUuid" in fields
            if not is_in_tree or fields.get("uuid") in by_id:  # a resumed session repeats rows
                continue
            if not _is_root(fields):
                named = fields.get("parentUuid") or fields.get("logicalParentUuid")
                row.parent = by_id.get(named) or latest.get(row.subagent)
            if fields.get("uuid"):
                by_id[fields["uuid"]] = row
        latest[row.subagent] = row
        tree_of[row] = tree_of[row.parent] if row.parent else []
        tree_of[row].append(row)
    return [tree for row, tree in tree_of.items() if row.parent is None]


def _checked(row: Row) -> Row:
    if not isinstance(row.fields, dict):
        raise ValueError("it is not a JSON object")
    said = row.fields["message"] if row.kind in _SPOKEN else None
    if row.kind in _SPOKEN and not (isinstance(said, dict) and "content" in said):
        raise ValueError("its message has no 'content'")
    return row


def _is_root(fields: Item) -> bool:
    """A compaction starts a new chain, but not a new conversation."""
    return fields.get("parentUuid", "") is None and fields.get("subtype") != "compact_boundary"


def _live(tree: list[Row]) -> list[Row]:
    chain = _chain(next(row for row in reversed(tree) if row.kind in _SPOKEN))
    heirs = {row.parent: row for row in chain}
    spoken = [row for row in chain if row.kind in _SPOKEN]
    replies = {row.reply_id for row in spoken} - {""}

    def is_replaced(row: Row, heir: Row | None) -> bool:
        """Whether the chain went on without it later, after an edit or with another reply."""
        if heir is None or heir.place < row.place:
            return False
        if row.kind != "assistant" or row.reply_id in replies:
            return row.is_prompt
        return spoken[bisect(spoken, row.place, key=lambda each: each.place)].kind == "assistant"

    forks: dict[Row | None, Row] = {row: row for row in chain}  # where a live row left the chain
    for row in tree:
        fork = forks.get(row.parent)
        if row not in forks and fork and not is_replaced(row, heirs.get(fork)):
            forks[row] = fork
    return [row for row in tree if row in forks]


def _chain(last: Row) -> list[Row]:
    chain = [last]
    while parent := chain[-1].parent:
        chain.append(parent)
    return chain[::-1]
