"""Drops a message's attachments beyond the provider's limits on their number and bytes."""

from __future__ import annotations

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.attachments import Load
from langchain_ctxbudget.messages.blocks import as_blocks, is_screenshot, load_of


def lightened(message: BaseMessage, most: Load, owner: str) -> BaseMessage:
    """`message` with its first attachments, up to `most`, and a note of the rest."""
    if not load_of(message).exceeds(most) or is_screenshot(message):
        return message
    kept, left_out = [], 0
    for block in as_blocks(message.content):
        if (load := load_of(message.model_copy(update={"content": [block]}))).exceeds(most):
            left_out += 1
        else:
            kept.append(block)
            most = most.minus(load)
    note = {"type": "text", "text": left_out_note(left_out, owner)}
    return message.model_copy(update={"content": [*kept, note]})


def left_out_note(count: int, owner: str) -> str:
    return f"\n[{count} attachment(s) of {owner} did not fit]" if count else ""
