"""What a digest says of a tool call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from langchain_core.messages import ToolCall

from langchain_ctxbudget.core.entries import Entry, scalars
from langchain_ctxbudget.digest.notes import MAX_READ, ends, one_line
from langchain_ctxbudget.digest.values import spans

_LONG_ARGUMENT = 400
_CHANGING_TOOL = (
    r"(?i)(?:^|[_.-])(?:add|book|cancel|charge|create|delete|edit|exchange|insert|modify|move|patch"
    r"|pay|post|refund|remove|replace|return|save|send|set|submit|transfer|update|write)(?:$|[_.-])"
)
_CHANGING_COMMAND = (
    r"^(?:rm|mv|cp|edit|create|insert|str_replace|patch|git (?:commit|apply|checkout|push))\b"
    r"|\bsed -i|(?<![\d&=-])> ?(?!/dev/)[\w/-]++\."
)


def answered(result: Entry, lead: Entry) -> ToolCall | None:
    """The call of `lead` that `result` answers."""
    wanted = getattr(result.message, "tool_call_id", None)
    return next((call for call in lead.calls if wanted and call["id"] == wanted), None)


def describe(call: ToolCall, handle: str) -> str:
    """The call on one line. A long one is cut, and points to `handle`."""
    described, is_alone = [], len(call["args"]) == 1
    for name, value in islice(call["args"].items(), 20):
        text = ", ".join(str(leaf)[:400] for leaf in islice(scalars(value), 20))
        first, *more = text.strip().splitlines() or [""]
        shown = one_line(first, 100 if is_alone else 60)
        shown += "…" if more and not shown.endswith("…") else ""
        described.append(shown if is_alone and " " in shown else f"{name}={shown}")
    line = one_line(f"{call['name']}({', '.join(described)})", 240)
    is_long = any(len(text) > _LONG_ARGUMENT for _, text in arguments(call))
    return f"{line} [in {handle}]" if is_long else line


def arguments(call: ToolCall) -> Iterator[tuple[str, str]]:
    """The text of each scalar argument with its name, up to `MAX_READ` characters in all."""
    left = MAX_READ
    for name, argument in call["args"].items():
        for leaf in scalars(argument):
            if left <= 0:
                return
            text = ends(str(leaf))
            left -= len(text) + 100
            yield name, text


def subject(call: ToolCall) -> str:
    """The file or page that the call is about, or else the name of its tool."""
    for line in _first_lines(call):
        for _, value, kind in spans(line):
            if kind == "url" or (kind == "path" and "." in value[-6:]):
                return value
    return one_line(call["name"], 80)


def changes_something(call: ToolCall) -> bool:
    """Does it look like a write? An agent that forgets a write may do it twice."""
    commands = (re.search(_CHANGING_COMMAND, line) for line in _first_lines(call))
    return bool(re.search(_CHANGING_TOOL, call["name"])) or any(commands)


def _first_lines(call: ToolCall) -> list[str]:
    texts = [value for value in call["args"].values() if isinstance(value, str)]
    return [text[:300].partition("\n")[0] for text in texts[:8]]
