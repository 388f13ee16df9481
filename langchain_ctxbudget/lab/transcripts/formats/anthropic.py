"""The body of a request to Anthropic's Messages API, or its list of messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langchain_ctxbudget.lab.transcripts import openai_chat
from langchain_ctxbudget.lab.transcripts.formats import chat
from langchain_ctxbudget.lab.transcripts.originals import Converted, restored
from langchain_ctxbudget.lab.transcripts.transcript import Item, Transcript, reading
from langchain_ctxbudget.messages.blocks import as_blocks
from langchain_ctxbudget.messages.calls import answered_by, id_of, read_call


def recognises(record: Any) -> bool:
    """With no `system` and no tool result, its messages are as good as OpenAI's."""
    body = _body(record)
    items = body.get("messages")
    if not isinstance(items, list) or not (body.get("system") or any(map(_results, items))):
        return False
    return not any(map(_is_foreign, items))


def read(record: Any) -> Transcript:
    body = _body(record)
    messages = [*_system(body), *(each.message for each in _convert(body["messages"]))]
    return Transcript(messages, list(map(openai_chat.tool_of, openai_chat.tools_in(body))))


def write(record: Any, read: Transcript, messages: list[Any]) -> Any:
    if messages == read.messages:
        return record
    body = dict(_body(record))
    if system := _system(body):
        if not messages or messages[0]["role"] != "system":
            del body["system"]
        else:
            body |= {} if messages[:1] == system else {"system": messages[0]["content"]}
            messages = messages[1:]
    results = {answered_by(b): b for item in body["messages"] for b in _results(item)}
    calls = {id_of(b): b for item in body["messages"] for b in _blocks(item, "tool_use")}
    converted = _convert(body["messages"])
    items = restored(messages, converted, lambda said: [_write(said, calls, results)])
    body["messages"] = _packed(items)
    return body if isinstance(record, dict) else body["messages"]


def _body(record: Any) -> Item:
    return record if isinstance(record, dict) else {"messages": record}


def _is_foreign(item: Any) -> bool:
    """Whether it is a message that only OpenAI or LangChain would write."""
    if (dialect := chat.dialect_of(item)) is chat.OPENAI:
        return item["role"] in ("tool", "function") or bool(item.get("tool_calls"))
    return dialect is not None


def _results(item: Any) -> list[Item]:
    return _blocks(item, "tool_result")


def _blocks(item: Any, kind: str) -> list[Item]:
    content = item.get("content") if isinstance(item, dict) else None
    blocks = content if isinstance(content, list) else ()
    return [b for b in blocks if isinstance(b, dict) and b.get("type") == kind]


def _system(body: Item) -> list[Item]:
    with reading('"system"'):
        return [openai_chat.message("system", body["system"])] if body.get("system") else []


def _convert(items: list[Any]) -> Iterator[Converted]:
    for number, item in enumerate(items, 1):
        with reading(f"Anthropic message {number}", number):
            if not all(block.get("tool_use_id") for block in _results(item)):
                raise ValueError("one of its tool results has no 'tool_use_id'")
            parts = list(openai_chat.unpacked(item["role"], item["content"]))
        yield from (Converted(said, [item | {"content": share}]) for said, share in parts)


def _write(said: Item, calls: dict[str, Item], results: dict[str, Item]) -> Item:
    content = said.get("content") or ""
    content = content if isinstance(content, str) else list(map(_block, content))
    if said["role"] == "tool":
        new = {"type": "tool_result", "tool_use_id": said["tool_call_id"]}
        block = results.get(said["tool_call_id"], new) | {"content": content}
        return {"role": "user", "content": [block]}
    if uses := [calls.get(call["id"]) or _tool_use(call) for call in said.get("tool_calls", ())]:
        content = [*as_blocks(content or []), *uses]
    return {"role": said["role"], "content": content}


def _tool_use(call: Item) -> Item:
    made = read_call(call["function"]["name"], call["function"]["arguments"], call["id"])
    return {"type": "tool_use", "id": made["id"], "name": made["name"], "input": made["args"]}


def _block(part: Any) -> Any:
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}} if url.startswith("data:"):
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            source = {"type": "base64", "media_type": media_type, "data": data}
            return {"type": "image", "source": source}
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return {"type": "image", "source": {"type": "url", "url": url}}
    return part


def _packed(items: list[Item]) -> list[Item]:
    """The results of one reply, and what the user adds to them, share a message."""
    packed: list[Item] = []
    takes_more = False
    for item in items:
        has_results = bool(_results(item))
        if takes_more and item["role"] == "user":
            packed[-1]["content"] += as_blocks(item["content"] or [])
        else:
            packed.append(item | {"content": list(item["content"])} if has_results else item)
        takes_more = has_results
    return packed
