"""`compact_now` and `compact_tool`, which ask for a fold, and the longest focus.

Both stand in the history, so every entry point and every worker sees them.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from langchain_core.messages import SystemMessage

from langchain_ctxbudget.messages.steps import Step, pair

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

M = TypeVar("M")

COMPACT, COMPACT_TOOL = "ctxbudget_compact", "compact_history"
COMPACTED = "Earlier messages may now be condensed. Carry on."
LONGEST_FOCUS = 2_000  # characters


def compact_now(focus: str = "") -> SystemMessage:
    """A message to add to a conversation, which folds all before it. It is never sent.

    Args:
        focus: What the digest should keep first, until the next such request.

    Example:
        ```python
        agent.update_state(config, {"messages": [compact_now("keep the migration details")]})
        ```
    """
    if not isinstance(focus, str):
        raise TypeError(f"compact_now() takes the focus as text, not a {type(focus).__name__}")
    if len(focus) > LONGEST_FOCUS:
        raise ValueError(f"focus must be at most {LONGEST_FOCUS:,} characters. Pin a longer text.")
    return SystemMessage(COMPACTED, additional_kwargs={COMPACT: focus})


def compact_tool() -> BaseTool:
    """The tool through which an agent folds its own history."""
    from langchain_core.tools import StructuredTool

    return StructuredTool.from_function(
        _acknowledge,
        name=COMPACT_TOOL,
        description="Condense the conversation so far. Use it when a part of the work is finished "
        "and its details are no longer needed.",
        args_schema={
            "type": "object",
            "properties": {"focus": {"type": "string", "description": "Subjects to keep"}},
        },
    )


def _acknowledge(**_: object) -> str:
    return COMPACTED


def focus_asked_in(step: Step) -> str | None:
    """The focus, if the agent asks for a fold in this step."""
    if not any(entry.message.content == COMPACTED for entry in step.entries):
        return None
    for call, result in pair(step)[1]:
        if call["name"] == COMPACT_TOOL and result and result.text == COMPACTED:
            focus = call["args"].get("focus") if isinstance(call["args"], dict) else None
            return str(focus or "")[:LONGEST_FOCUS]
    return None


def is_compaction(message: object) -> bool:
    return isinstance(message, SystemMessage) and COMPACT in message.additional_kwargs


def without_compactions(messages: Iterable[M]) -> list[M]:
    return [message for message in messages if not is_compaction(message)]
