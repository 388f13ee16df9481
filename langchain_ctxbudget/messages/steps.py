"""Steps: the units that no cut may break, with broken tool pairs repaired."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.entries import Entry, calls_of, is_blank

_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")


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
    if step.lead.who == "tool":
        return None, [], list(step.entries)
    message = step.lead.message
    waiting: dict[str | None, deque[Entry]] = {}
    for entry in step.entries[1:]:
        waiting.setdefault(getattr(entry.message, "tool_call_id", None), deque()).append(entry)
    answers = []
    for call in calls_of(message):
        results = waiting.get(call["id"] or "")
        answers.append(ToolPair(call, results.popleft() if results else None))
    if len({call["id"] for call, _ in answers if call["id"]}) < len(answers):
        message, answers = _renumber(step.lead, answers)
    answers.sort(key=lambda answer: answer.result.number if answer.result else step.last + 1)
    used = {result.key for _, result in answers if result}  # an exact repeat counts as used
    return message, answers, [entry for entry in step.entries[1:] if entry.key not in used]


def _renumber(lead: Entry, answers: list[ToolPair]) -> tuple[BaseMessage, list[ToolPair]]:
    """Give calls with missing or repeated ids new ones, and drop their provider-format copies."""
    message, valid = lead.message, len(lead.calls)
    calls = [{**call, "id": f"call{lead.number:03}{i:02}"} for i, (call, _) in enumerate(answers)]
    content = message.content
    if not isinstance(content, str):
        content = [b for b in content if isinstance(b, str) or b.get("type") not in _CALL_BLOCKS]
    update = {
        "content": content,
        "tool_calls": calls[:valid],
        "invalid_tool_calls": calls[valid:],
        "additional_kwargs": {
            name: value for name, value in message.additional_kwargs.items() if name != "tool_calls"
        },
    }
    renamed = [ToolPair(call, result) for call, (_, result) in zip(calls, answers, strict=True)]
    return message.model_copy(update=update), renamed
