"""Recognising tool calls and results in every form: client, server-side, computer and legacy.

A call is in `tool_calls`, or only in a block, or is a legacy `function_call`. A result is a message
of its own, or is *packed* as a block in a user's message. A *server* call is answered in a reply.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall
from langchain_core.messages.tool import invalid_tool_call, tool_call

from langchain_ctxbudget.messages.blocks import Block, blocks_of, fields_of

FUNCTION_CALLS = ("tool_use", "toolUse", "tool_call", "function_call", "custom_tool_call")
"""The blocks that a plain result can answer."""

_LEGACY = "function:"  # and the name, in place of the id that such a call lacks
_ANSWERS = ("tool_use_id", "toolUseId", "tool_call_id", "call_id")


def calls_of(message: BaseMessage) -> list[Any]:
    """The calls that the client is to answer, with those whose arguments are not JSON."""
    if not isinstance(message, AIMessage):
        return []
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    if isinstance(message.content, str) and not message.additional_kwargs:
        return calls
    if not calls and isinstance(legacy := message.additional_kwargs.get("function_call"), dict):
        name = str(legacy.get("name"))
        return [read_call(name, legacy.get("arguments"), _LEGACY + name)]
    blocks = _fields(message)
    known = {call["id"] for call in calls} | set(map(answered_by, filter(_is_answer, blocks)))
    return calls + [
        call_in(block) for block in blocks if is_call(block) and id_of(block) not in known
    ]


def is_call(block: Block) -> bool:
    """Whether these fields are a call that a client answers."""
    is_function = block.get("type") in FUNCTION_CALLS
    return bool(id_of(block)) and (is_function or ("call_id" in block and not _is_answer(block)))


def call_in(block: Block) -> ToolCall | Any:
    """The call that these fields make. One to a built-in tool is named by its type."""
    given = (block.get(key) for key in ("input", "arguments", "args", "action", "operation"))
    written = next(filter(None, given), None)
    if isinstance(written, str) and "arguments" not in block:
        written = {"input": written}  # a custom tool takes free text
    return read_call(str(block.get("name") or block.get("type")), written, id_of(block))


def read_call(name: str, written: Any, id: str | None) -> ToolCall | Any:
    """Arguments that are not a JSON object stay text, as the model wrote them."""
    try:
        is_text = isinstance(written, str)
        arguments = json.loads(written or "{}", strict=False) if is_text else written
    except (ValueError, RecursionError):
        arguments = written
    if arguments is None or isinstance(arguments, dict):
        return tool_call(name=name, args=arguments or {}, id=id)
    return invalid_tool_call(name=name, args=str(written), id=id)


def id_of(block: Block) -> str:
    return str(block.get("call_id") or block.get("toolUseId") or block.get("id") or "")


def answered_by(block: Block) -> str:
    """The id of the call that these fields answer."""
    return str(next(filter(None, map(block.get, _ANSWERS)), ""))


def answers(result: BaseMessage) -> str:
    """The id of the call that a result's message answers."""
    is_legacy = result.type in ("function", "FunctionMessageChunk")
    return f"{_LEGACY}{result.name}" if is_legacy else getattr(result, "tool_call_id", "")


def is_result(block: str | Block) -> bool:
    return isinstance(block, dict) and _is_answer(fields_of(block))


def is_packed(message: BaseMessage) -> bool:
    """Whether a user's message holds tools' results, as in Anthropic's own format."""
    content = message.content
    return not isinstance(content, str) and message.type != "tool" and any(map(is_result, content))


def takes_any_result(message: BaseMessage, id: str | None) -> bool:
    """Whether the call with this id can be answered by text that we write."""
    kinds = (block.get("type") for block in _fields(message) if id_of(block) == id)
    return not str(id).startswith(_LEGACY) and all(kind in FUNCTION_CALLS for kind in kinds)


def late_results(message: BaseMessage) -> list[Block]:
    """The blocks of a reply that answer server calls of an earlier one, as after a paused turn."""
    if isinstance(message.content, str) or not isinstance(message, AIMessage):
        return []
    if not (results := list(filter(is_result, message.content))):
        return []
    made = ids_in(message)
    return [b for b in results if isinstance(b, dict) and answered_by(fields_of(b)) not in made]


def continues(message: BaseMessage) -> bool:
    """Whether it carries on, or approves, a server call that an earlier reply made."""
    if isinstance(message.content, str):
        return False
    earlier = set()
    for block in _fields(message):
        fields = block | extras if isinstance(extras := block.get("extras"), dict) else block
        caller = fields.get("caller")
        earlier |= {
            fields.get("approval_request_id"),
            isinstance(caller, dict) and caller.get("tool_id"),
        }
    return bool(late_results(message) or any(earlier - ids_in(message)))


def is_paused(message: BaseMessage) -> bool:
    """Whether a reply ends on a server call that the next one is to answer."""
    last = message.content[-1] if message.content else ""
    return isinstance(last, dict) and last.get("type") in ("server_tool_use", "server_tool_call")


def ids_in(message: BaseMessage) -> set[str]:
    """The ids of the calls in a message's blocks, a server's too."""
    return {id_of(block) for block in _fields(message) if not _is_answer(block)}


def server_pairs(message: BaseMessage) -> Iterator[list[Block]]:
    """Each server call that the same reply answers, with its result, oldest first."""
    waiting: dict[str, Block] = {}
    for block in message.content:
        if isinstance(block, dict):
            if not _is_answer(fields := fields_of(block)):
                waiting[id_of(fields)] = block
            elif call := waiting.pop(answered_by(fields), None):
                yield [call, block]


def _is_answer(block: Block) -> bool:
    return str(block.get("type")).endswith(("result", "Result", "output")) and any(
        map(block.get, _ANSWERS)
    )


def _fields(message: BaseMessage) -> list[Block]:
    return [fields_of(block) for block in blocks_of(message) if isinstance(block, dict)]
