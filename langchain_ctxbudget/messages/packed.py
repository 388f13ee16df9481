"""Tool results inside a user's message, as Anthropic has them: unpacked, and put back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from langchain_ctxbudget.messages.blocks import Block, as_blocks, fields_of, is_text, words_of
from langchain_ctxbudget.messages.calls import answered_by, is_packed, is_result
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.identity import key_of


def results_in(entry: Entry) -> list[Entry]:
    """A result for each block, under the entry's number. Its `artifact` is the block."""
    if not is_packed(entry.message):
        return [entry]
    results = []
    for block in filter(is_result, entry.message.content):
        assert isinstance(block, dict)
        fields = fields_of(block)
        has_failed = fields.get("is_error") or fields.get("status") in ("error", "failed")
        body = fields.get(_body(fields)) or ""
        result = ToolMessage(
            [body] if isinstance(body, dict) else body,
            tool_call_id=answered_by(fields),
            status="error" if has_failed else "success",
            artifact=block,
            additional_kwargs=entry.message.additional_kwargs,
        )
        results.append(entry._replace(message=result, key=key_of(result)))
    return results


def said_beside(entry: Entry) -> Entry | None:
    """What the user added to the results, if anything."""
    if not (entry.who == "tool" and is_packed(entry.message) and (rest := _rest(entry.message))):
        return None
    message = entry.message.model_copy(update={"content": rest})
    return Entry(entry.number, "user", message, key_of(message))


def packed_block(result: BaseMessage, original: BaseMessage) -> Block:
    """The block that `original` came from, as `result` has rewritten it."""
    block: Block = getattr(original, "artifact")  # noqa: B009
    if result is original:
        return block
    fields = {**fields_of(block), "content": result.content}
    if "toolUseId" in fields:  # Bedrock's blocks have no type
        texts = [{"text": words_of(b)} if is_text(b) else b for b in as_blocks(result.content)]
        return {fields.pop("type"): {**fields, "content": texts}}
    if _body(fields_of(block)) == "output":
        fields["output"] = fields.pop("content")
    return fields if "value" not in block else {**block, "value": fields}


def repacked(message: BaseMessage, blocks: Sequence[Block]) -> BaseMessage | None:
    """`message` with these results, in front of what the user added. None if that is nothing."""
    content = [*blocks, *_rest(message)]
    if content == message.content:
        return message
    return message.model_copy(update={"content": content}) if content else None


def _rest(message: BaseMessage) -> list[Any]:
    return [block for block in message.content if not is_result(block)]


def _body(fields: Block) -> str:
    return "output" if "output" in fields else "content"
