"""A Codex rollout: Responses items, among events that the model never saw."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from langchain_ctxbudget.lab.transcripts import openai_chat, step_ids
from langchain_ctxbudget.lab.transcripts.formats import responses
from langchain_ctxbudget.lab.transcripts.formats.codex_replies import family_of, reply_ids, turn_of
from langchain_ctxbudget.lab.transcripts.originals import Converted
from langchain_ctxbudget.lab.transcripts.transcript import (
    Ids,
    Item,
    Transcript,
    attempt,
    last_model,
    reading,
    warn_of_gap,
)
from langchain_ctxbudget.messages.blocks import is_text, words_of

_NEVER_SENT = ("ghost_snapshot", "compaction_trigger", "other")
_CONTEXT = re.compile(r"\s*(# AGENTS\.md instructions|<([a-z]+(_[a-z]+)+|skill)[ >])")


def recognises(row: Any) -> bool:
    match row:
        case {"type": "session_meta" | "response_item", "payload": dict()}:
            return True
        case {"record_type": "state"} | {"id": _, "timestamp": _, "instructions": _}:
            return "input" not in row  # early versions had no `payload` round an item
    return False


def read(rows: list[Any]) -> list[Transcript | ValueError]:
    """One for each rollout, as several may have been joined into one file."""
    starts = [0, *_later_starts(rows), len(rows)]
    return [attempt(_transcript, rows[start:end], start + 1) for start, end in pairwise(starts)]


def _later_starts(rows: list[Any]) -> Iterator[int]:
    """A rollout may repeat its header, and a fork has those of its ancestors under its own."""
    known: set[str] = set()
    has_items = False
    for index, row in enumerate(rows):
        match row:
            case {"type": "session_meta", "payload": {"id": str(name)}} if name not in known:
                if has_items:
                    known, has_items = set(), False
                    yield index
                known.add(name)
            case {"type": "response_item"}:
                has_items = True


def _transcript(rows: list[Any], first: int) -> Transcript:
    said: list[Converted] = []
    turns: list[int] = []  # where in `said` each of the user's turns starts
    turn_ids: dict[int, Ids] = {}
    turn: Ids = ()
    for number, row in enumerate(rows, first):
        with reading(f"Codex row {number}", number):
            turn = turn_of(row) or turn
            for item in _items(row):
                turn_ids[id(item)] = turn
                converted = responses.convert_item(item)
                if row["type"] != "compacted" and _starts_turn(item, converted.message):
                    turns.append(len(said))
                said.append(converted)
            if (undone := _turns_undone(row)) and turns:
                del said[turns[-undone:][0] :], turns[-undone:]
    said = list(responses.with_whole_replies(said))
    messages = openai_chat.with_results_after_calls(each.message for each in said)
    with reading("the Codex session's header"):
        headers = _headers(rows)
        header = headers[0]
        if header.get("history_base"):
            warn_of_gap("it carries on from another rollout, whose messages are not in it")
        messages = _instructions(header, messages) + messages if messages else []
        tools = openai_chat.tools_of(header.get("dynamic_tools"))
    steps = step_ids.of_steps(messages, reply_ids(said, turn_ids, family_of(headers)))
    model = last_model(*(row.get("payload") for row in rows if row.get("type") == "turn_context"))
    title = str(header.get("id") or "")
    return Transcript(messages, tools, title=title, step_ids=steps, model=model)


def _items(row: Item) -> list[Item]:
    """What the row adds to the history. A compaction adds its summary, and takes nothing away."""
    match row.get("type"):
        case "response_item":
            items = [row["payload"]]
        case "compacted" if summary := row["payload"].get("message"):
            items = [{"role": "user", "content": summary}]
        case "compacted":
            kept = row["payload"].get("replacement_history") or ()
            items = [item for item in kept if str(item.get("type")).startswith("compaction")][-1:]
        case "inter_agent_communication":
            items = [{"type": "agent_message", "content": row["payload"].get("content")}]
        case str() if "payload" not in row:
            items = [row]
        case _:
            items = []
    return [item for item in items if item.get("type") not in _NEVER_SENT]


def _starts_turn(item: Item, said: Item) -> bool:
    """Codex also writes as the user, to give the environment or the project's instructions."""
    if said["role"] != "user" or "content" not in item:
        return False
    return not any(_CONTEXT.match(words_of(b)) for b in openai_chat.blocks_in(said) if is_text(b))


def _turns_undone(row: Item) -> int:
    match row:
        case {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": count}}:
            return max(int(count), 0)
    return 0


def _headers(rows: list[Any]) -> list[Item]:
    headers = [row.get("payload") for row in rows if row.get("type") == "session_meta"]
    return headers or [{} if "type" in rows[0] else rows[0]]


def _instructions(header: Item, messages: list[Item]) -> list[Item]:
    """The system prompt, and the project's instructions unless a message repeats them."""
    base, project = header.get("base_instructions"), header.get("instructions")
    blocks = (b for m in messages if m["role"] == "user" for b in openai_chat.blocks_in(m))
    if project and any(project in words_of(block) for block in blocks):
        project = None
    texts = [base.get("text") if isinstance(base, dict) else base, project]
    return [openai_chat.message("system", text) for text in texts if text]
