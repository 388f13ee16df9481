"""Small builders for the histories that digests are made from."""

import json
import re

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from xxhash import xxh3_64_intdigest

from langchain_ctxbudget.core.entries import Entry

WHO = {"human": "user", "ai": "assistant", "tool": "tool"}


def count(text):
    """A tokenizer that needs no vocabulary."""
    return len(re.findall(r" ?[A-Za-z]{1,7}|\d{1,3}|\s+|.", text))


def entries(messages, start=1):
    return [
        Entry(number, WHO[message.type], message, xxh3_64_intdigest(ascii(message).encode()))
        for number, message in enumerate(messages, start)
    ]


def step(tool, result, *, status="success", **args):
    """A call and its result."""
    text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    return [
        AIMessage("", tool_calls=[{"name": tool, "args": args, "id": "call"}]),
        ToolMessage(text, tool_call_id="call", status=status),
    ]


def small_talk(turns):
    return [
        message
        for turn in range(turns)
        for message in (
            HumanMessage(f"The weather on day {turn} was mild, and the garden looked lovely."),
            AIMessage("That does sound like a pleasant way to spend an afternoon outside."),
        )
    ]


def lookups(calls):
    """Many tool steps, each with values of its own."""
    return [
        message
        for n in range(calls)
        for message in step(
            "list_parts",
            [{"part_id": f"P{n:03}{i:02}", "price": 100.25 + 10 * n + i} for i in range(8)],
            shelf=f"S{n:04}",
        )
    ]
