"""Making OpenAI chat messages and tools, which every format is read into."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, convert_to_openai_messages

from langchain_ctxbudget.lab.transcripts.transcript import Item
from langchain_ctxbudget.messages.blocks import (
    as_blocks,
    as_json,
    blocks_of,
    fields_of,
    is_text,
    words_of,
)
from langchain_ctxbudget.messages.calls import (
    answered_by,
    answers,
    call_in,
    calls_of,
    id_of,
    is_call,
    is_result,
)
from langchain_ctxbudget.messages.history import who_wrote

_ROLES = ("system", "developer", "user", "assistant")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")


def message(role: str, content: Any, calls: Sequence[Item] = ()) -> Item:
    if role not in _ROLES:
        raise ValueError(f"its role is {role!r:.40}, and not one of {', '.join(_ROLES)}")
    made: Item = {"role": role, "content": content_of(content)}
    return made | {"tool_calls": list(calls)} if calls else made


def result(call_id: str, content: Any, *, failed: bool = False) -> Item:
    """A tool's message. OpenAI has no mark for a failure, so it gets LangChain's."""
    if not isinstance(call_id, str):
        raise ValueError("the id of a tool call is not a string")
    made = {"role": "tool", "tool_call_id": call_id, "content": content_of(content)}
    return made | {"status": "error"} if failed else made


def function_call(call_id: str | None, name: str, arguments: Any) -> Item:
    written = arguments if isinstance(arguments, str) else as_json(arguments or {})
    return _call(call_id, "function", name, arguments=written)


def custom_call(call_id: str, name: str, text: str) -> Item:
    """A call whose input is free text."""
    return _call(call_id, "custom", name, input=text)


def _call(call_id: str | None, kind: str, name: str, **written: str) -> Item:
    if not isinstance(name, str):
        raise ValueError("one of its tool calls has no name")
    if not isinstance(call_id, str | None):
        raise ValueError("the id of a tool call is not a string")
    return {"id": call_id, "type": kind, kind: {"name": name, **written}}


def call_of(block: Item) -> Item:
    """The call that any provider's block makes."""
    call = call_in(fields_of(block))
    return function_call(call["id"], call["name"], call["args"])


def content_of(content: Any) -> str | list[Item]:
    """A string if it is all text. Blocks that OpenAI has no form for, such as reasoning, stay."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list) or not all(isinstance(b, str | dict) for b in content):
        raise ValueError("its content is neither text nor a list of blocks")
    parts = [_part(block) for block in content if block != ""]
    return "\n".join(map(words_of, parts)) if all(map(is_text, parts)) else parts


def _part(block: Any) -> Any:
    match block:
        case {"text": text} if not isinstance(text, str):
            raise ValueError('the "text" of one of its blocks is not a string')
        case _ if is_text(block):
            return {"type": "text", "text": words_of(block)}
        case {"type": "input_image" | "computer_screenshot", "image_url": str(url)}:
            return image(url, block.get("detail"))
        case {"type": "image", "source": {"url": str(url)}}:
            return image(url)
        case {"type": "image" | "audio" | "file"}:
            with suppress(ValueError):  # such as a provider's own file id
                return convert_to_openai_messages(HumanMessage([block]))["content"][0]
    return block


def image(url: str, detail: str | None = None) -> Item:
    return {"type": "image_url", "image_url": {"url": url} | ({"detail": detail} if detail else {})}


def blocks_in(said: Item) -> list[Any]:
    return as_blocks(said.get("content") or [])


def text_of(said: Item) -> str:
    """The same whether its text is a string or is spread over blocks."""
    return "".join(map(words_of, filter(is_text, blocks_in(said))))


def joined(parts: Sequence[Item]) -> Item:
    """One message from the pieces that a log saved apart."""
    if len(parts) == 1:
        return parts[0]
    whole = parts[0] | {"content": content_of([b for part in parts for b in blocks_in(part)])}
    calls = [call for part in parts for call in part.get("tool_calls", ())]
    return whole | {"tool_calls": calls} if calls else whole


def unpacked(role: str, content: Any) -> Iterator[tuple[Item, Any]]:
    """The messages for content with calls or results among its blocks, each with its share."""
    if not isinstance(content, list):
        yield message(role, content), content
    elif role == "assistant":
        calls = [call_of(block) for block in content if _is_call(block)]
        yield message(role, [b for b in content if not _is_call(b)], calls), content
    else:
        for block in filter(is_result, content):
            fields = fields_of(block)
            failed = bool(fields.get("is_error")) or fields.get("status") == "error"
            body = fields.get("content", fields.get("output"))
            yield result(answered_by(fields), body, failed=failed), [block]
        if (rest := [block for block in content if not is_result(block)]) or not content:
            yield message(role, rest), rest


def _is_call(block: Any) -> bool:
    return isinstance(block, dict) and is_call(fields_of(block))


def from_langchain(said: BaseMessage) -> list[Item]:
    """Unlike `convert_to_openai_messages`, it keeps invalid calls and takes any block."""
    role, blocks = who_wrote(said), blocks_of(said)
    if role == "tool" and not any(map(is_result, blocks)):
        return [result(answers(said), blocks, failed=getattr(said, "status", "") == "error")]
    if role == "assistant":
        calls = [function_call(call["id"], call["name"], call["args"]) for call in calls_of(said)]
        ids = {call["id"] for call in calls}
        rest = [b for b in blocks if not (_is_call(b) and id_of(fields_of(b)) in ids)]
        made = [message(role, rest, calls)]
    else:
        made = [each for each, _ in unpacked("user" if role == "tool" else role, blocks)]
    extras = {"name": said.name}
    extras |= {key: said.additional_kwargs.get(key) for key in ("reasoning_content", "refusal")}
    made[-1] |= {key: value for key, value in extras.items() if value}
    return made


def with_results_after_calls(messages: Iterable[Item]) -> list[Item]:
    """A log has them as they came, with whatever else happened while a tool ran in between."""
    steps: list[list[Item]] = []
    step_of: dict[str, list[Item]] = {}
    for said in messages:
        if said["role"] == "tool" and said["tool_call_id"] in step_of:
            step_of[said["tool_call_id"]].append(said)
        else:
            steps.append([said])
            step_of |= {call["id"]: steps[-1] for call in said.get("tool_calls", ())}
    return [said for step in steps for said in step]


def tools_in(body: Item) -> list[Item]:
    """A request's tools, with OpenAI's legacy `functions` and those in Bedrock's `toolConfig`."""
    config = body.get("toolConfig")
    bedrock = config.get("tools") if isinstance(config, dict) else None
    functions = tools_of(body.get("functions"))
    return [*_checked_tools(body.get("tools")), *functions, *_checked_tools(bedrock)]


def _checked_tools(tools: Any) -> list[Item]:
    with suppress(TypeError, ValueError, RecursionError):  # data sets keep the list as JSON text
        tools = json.loads(tools)
    tools = tools or []
    if not isinstance(tools, list) or not all(map(_is_schema, tools)):
        raise ValueError('"tools" must be a list of tool schemas')
    return tools


def _is_schema(tool: Any) -> bool:
    return isinstance(tool, dict) and isinstance(tool.get("function", tool), dict)


def tools_of(tools: Any) -> list[Item]:
    return list(map(tool_of, _checked_tools(tools)))


def tool_of(tool: Item) -> Item:
    """A function in OpenAI's chat format. A provider's built-in tool stays as it is."""
    schema = next((tool[key] for key in _SCHEMA_KEYS if key in tool), None)
    if "name" not in tool or (schema is None and tool.get("type") not in (None, "function")):
        return tool
    function = {key: tool[key] for key in ("name", "description") if tool.get(key) is not None}
    function |= {} if schema is None else {"parameters": schema}
    function |= {"strict": True} if tool.get("strict") else {}
    made = {"type": "function", "function": function}
    return made | {"defer_loading": True} if tool.get("defer_loading") else made


def as_openai(messages: Iterable[Any]) -> list[Item]:
    return [
        item
        for said in messages
        for item in (from_langchain(said) if isinstance(said, BaseMessage) else [said])
    ]


def as_record(messages: Iterable[Any], tools: Sequence[Any]) -> list[Item] | Item:
    """A conversation to save: its messages, or if it has tools an object with both."""
    items = as_openai(messages)
    return {"messages": items, "tools": list(tools)} if tools else items
