"""Cutting the results of server-side tools, such as web search, out of a reply."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.messages.blocks import Block, fields_of, without_citations
from langchain_ctxbudget.messages.calls import answered_by, ids_in, late_results, server_pairs
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.providers.meter import size_of
from langchain_ctxbudget.slim.marks import Marks


def orphans(reply: Entry, history: History, cut: int) -> list[Block]:
    """Its answers to server calls that a fold at `cut` has taken."""
    late = late_results(reply.message) if cut else []
    earlier = history.between(cut, reply.number - 1) if late else []
    made = {id for entry in earlier for id in ids_in(entry.message)}
    return [block for block in late if answered_by(fields_of(block)) not in made]


def with_fewer_results(
    reply: BaseMessage, gone: list[Block], limit: int, meter: Meter, marks: Marks
) -> BaseMessage:
    """`reply` without `gone`, and without its oldest server calls and results until it fits."""
    mark = marks.cut("results of server tools cut")
    message = _without(reply, gone, mark) if gone else reply
    for pair in server_pairs(reply):
        if size_of(message, meter) <= limit:
            break
        message = _without(reply, gone := [*gone, *pair], mark)
    return message


def _without(reply: BaseMessage, gone: list[Block], mark: str) -> BaseMessage:
    """A mark takes the place of the first block that goes. Citations may point into them."""
    going = set(map(id, gone))
    for block, following in reversed(list(pairwise(reply.content))):
        is_item = isinstance(block, dict) and block.get("type") == "reasoning" and "id" in block
        if is_item and id(following) in going:  # OpenAI refuses one without the item after it
            going.add(id(block))
    blocks: list[Any] = []
    for block in reply.content:
        if id(block) not in going:
            blocks.append(without_citations(block))
        elif mark:
            blocks.append({"type": "text", "text": mark})
            mark = ""
    return reply.model_copy(update={"content": blocks})
