"""Grouping messages into steps, which no cut may break, and pairing tool calls with results."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.blocks import blocks_of, fields_of
from langchain_ctxbudget.messages.calls import FUNCTION_CALLS, answers, call_in, calls_of, id_of
from langchain_ctxbudget.messages.entries import Entry, is_blank
from langchain_ctxbudget.messages.packed import results_in


class Step(NamedTuple):
    """A user message, a reply, or a tool call, with the tool results that follow it."""

    entries: Sequence[Entry]
    question: Entry | None
    """The user message that this step works on."""

    @property
    def lead(self) -> Entry:
        return self.entries[0]

    @property
    def last(self) -> int:
        return self.entries[-1].number


class ToolPair(NamedTuple):
    """A tool call and its result, if the history has one."""

    call: dict[str, Any]
    result: Entry | None


def split(entries: Sequence[Entry], question: Entry | None) -> list[Step]:
    """Group `entries` into steps. `question` is the latest user message before them."""
    steps: list[Step] = []
    group: list[Entry] = []
    for entry in entries:
        if entry.who == "tool" and group:
            group.append(entry)
            continue
        if entry.who == "user" and not is_blank(entry.message):
            question = entry
        steps.append(Step(group := [entry], question))
    return steps


def pair(step: Step) -> tuple[BaseMessage | None, list[ToolPair], list[Entry]]:
    """The step's own message, each of its calls with its result, and results with no call."""
    results = [result for e in step.entries if e.who == "tool" for result in results_in(e)]
    if step.lead.who == "tool":
        return None, [], results
    message = step.lead.message
    calls = calls_of(message)
    if not (calls or results):
        return message, [], []
    waiting: dict[str, deque[Entry]] = {}
    for entry in results:
        waiting.setdefault(answers(entry.message), deque()).append(entry)
    if unknown := waiting.keys() - {call["id"] or "" for call in calls} - {""}:
        # A block of a type that we do not know is a call if a result names it.
        blocks = [fields_of(block) for block in blocks_of(message) if isinstance(block, dict)]
        calls += [call_in(block) for block in blocks if id_of(block) in unknown]
    pairs = []
    for call in calls:
        found = waiting.get(call["id"] or "")
        pairs.append(ToolPair(call, found.popleft() if found else None))
    if len({call["id"] for call in calls if call["id"]}) < len(calls) and _lists_calls(message):
        message, pairs = _renumber(step.lead, pairs)
    place = {id(result): index for index, result in enumerate(results)}
    pairs.sort(key=lambda pair: place.get(id(pair.result), len(place)))
    used = {result.key for _, result in pairs if result}  # an exact repeat counts as used
    return message, pairs, [entry for entry in results if entry.key not in used]


def _lists_calls(message: BaseMessage) -> bool:
    return any(getattr(message, name, None) for name in ("tool_calls", "invalid_tool_calls"))


def _renumber(lead: Entry, pairs: list[ToolPair]) -> tuple[BaseMessage, list[ToolPair]]:
    """Give calls with missing or repeated ids new ones, and drop their provider-format copies."""
    message = lead.message
    calls = [{**call, "id": f"call{lead.number:03}{i:02}"} for i, (call, _) in enumerate(pairs)]
    content = message.content
    if not isinstance(content, str):
        content = [b for b in content if isinstance(b, str) or b.get("type") not in FUNCTION_CALLS]
    update = {
        "content": content,
        "tool_calls": [call for call in calls if isinstance(call["args"], dict)],
        "invalid_tool_calls": [call for call in calls if not isinstance(call["args"], dict)],
        "additional_kwargs": {
            name: value for name, value in message.additional_kwargs.items() if name != "tool_calls"
        },
    }
    renamed = [ToolPair(call, result) for call, (_, result) in zip(calls, pairs, strict=True)]
    return message.model_copy(update=update), renamed
