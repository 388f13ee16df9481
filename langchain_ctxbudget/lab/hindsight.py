"""What a recorded agent took from its history, as shown by what it said next."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.text.values import values_in

_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
_SHORTEST, _LONGEST_NAME = 3, 40


class Said(NamedTuple):
    """What a model reads in a message, whichever kind of message it is."""

    role: str
    content: Any
    calls: list[tuple[str, str, Any]]
    """The id, tool name and arguments of each call."""
    answers: str | None
    """The id of the call whose result this is."""

    @classmethod
    def of(cls, message: BaseMessage | dict[str, Any]) -> Said:
        fields = message if isinstance(message, dict) else vars(message)
        role = (fields.get("role") or fields["type"]).removesuffix("MessageChunk").lower()
        calls = [*(fields.get("tool_calls") or ()), *(fields.get("invalid_tool_calls") or ())]
        return cls(
            _ROLES.get(role, role),
            fields.get("content") or "",
            [_read_call(call) for call in calls],
            fields.get("tool_call_id"),
        )

    @property
    def words(self) -> str:
        """The text, without tool calls or media."""
        blocks = self.content if isinstance(self.content, list) else [self.content]
        return "\n".join(str(b.get("text", "") if isinstance(b, dict) else b) for b in blocks)

    @property
    def arguments(self) -> list[str]:
        return [leaf for _, _, arguments in self.calls for leaf in _leaves(arguments)]

    @property
    def text(self) -> str:
        return "\n".join([self.words, *self.arguments])


def values_used(
    conversation: Sequence[Said], static: str = "", patterns: Sequence[re.Pattern[str]] = ()
) -> dict[int, list[str]]:
    """By the index of each reply, the exact values that it can only have had from the history.

    Args:
        conversation: The messages.
        static: Text that is in every request anyway, such as tool schemas.
        patterns: Patterns for ids of your own.
    """
    used, history = {}, ""
    for index, said in enumerate(conversation):
        if said.role == "system":
            static += f"\n{said.text}"
            continue
        if said.role == "assistant":
            found = [value.text for value in values_in(said.text, patterns)]
            # A Chinese name has no shape to be known by, but is often a whole argument.
            found += [a for a in said.arguments if not a.isascii() and len(a) <= _LONGEST_NAME]
            used[index] = [
                value
                for value in dict.fromkeys(found)
                if len(value) >= _SHORTEST and holds(history, value) and not holds(static, value)
            ]
        history += f"\n{said.text}"
    return used


def holds(text: str, value: str) -> bool:
    """Whether `value` is in `text`, and not just inside a longer word or number."""
    if value not in text or not value.isascii():
        return value in text
    literal = re.escape(value)
    # A JSON result keeps its escapes, so `\n` can stand right before a value.
    starts = rf"(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nt]{literal}))" if value[0].isalnum() else ""
    return bool(re.search(rf"{literal}{starts}(?![A-Za-z0-9])", text))


def _read_call(call: dict[str, Any]) -> tuple[str, str, Any]:
    function = call.get("function") or call.get("custom") or call
    arguments = function.get("arguments") or function.get("args") or function.get("input")
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        arguments = str(arguments)  # what the model wrote, though it is not JSON
    return str(call.get("id")), str(function.get("name")), arguments or {}


def _leaves(data: Any) -> Iterator[str]:
    stack = [data]
    while stack:
        item = stack.pop()
        if isinstance(item, dict | list):
            stack.extend(reversed(item.values() if isinstance(item, dict) else item))
        elif item is not None:
            yield str(item)
