"""Small builders for conversations, and the digests that a budget makes of them."""

import json
import re
from itertools import count as numbers

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_ctxbudget import ContextBudget, Shares, recall_tool

DULL = "The guide goes on in general terms about good habits, and holds nothing of note here. "
_IDS = numbers()


def count(text):
    """A tokenizer that needs no vocabulary."""
    return len(re.findall(r" ?[A-Za-z]{1,7}|\d{1,3}|\s+|.", text))


def fold(messages, limit=600, *, asked="Go on.", then=(), **settings):
    """The fit in which all of `messages` are folded, into a digest of `limit` tokens."""
    settings = {"counter": count, "shares": Shares(digest=limit, recalled=0), **settings}
    budget = ContextBudget(window=10_000_000, trigger=1.0, max_turns=1, **settings)
    fitted = budget.fit([*messages, HumanMessage(asked), *then], tools=[recall_tool()])
    assert fitted.report.folded == len(messages)
    return fitted


def digest(messages, limit=600, **options):
    """The digest of `messages`, which follow a greeting that is `m1`."""
    return fold([HumanMessage("Hi."), *messages], limit, **options).messages[0].text


def lines(text):
    """A digest's lines after its introduction and the greeting."""
    return text.split("\n")[3:-1]


def step(tool, result, *, said="", status="success", **args):
    """A call and its result."""
    text = json.dumps(result, ensure_ascii=False) if isinstance(result, dict | list) else result
    call = {"name": tool, "args": args, "id": f"call{next(_IDS)}"}
    answer = ToolMessage(text, tool_call_id=call["id"], name=tool, status=status)
    return [AIMessage(said, tool_calls=[call]), answer]


def talk(*turns):
    """The assistant and the user in turn."""
    return [(HumanMessage if n % 2 else AIMessage)(text) for n, text in enumerate(turns)]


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
