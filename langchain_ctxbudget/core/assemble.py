"""The request itself: system prompt, digest, recent steps, and what is attached to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_ctxbudget.core.call import Call
from langchain_ctxbudget.core.fold import OPENER, Fold
from langchain_ctxbudget.core.history import History, is_pinned, is_text
from langchain_ctxbudget.core.sizes import size_of
from langchain_ctxbudget.core.state import State
from langchain_ctxbudget.core.static import as_blocks
from langchain_ctxbudget.core.steps import Step
from langchain_ctxbudget.core.view import View
from langchain_ctxbudget.providers import conform

PARTS = {"user": "user", "assistant": "assistant", "tool": "tool_results"}
"""The report's name for each speaker's tokens."""


@dataclass
class Request:
    """The messages to send, and their tokens by part."""

    messages: list[BaseMessage] = field(default_factory=list)
    parts: dict[str, int] = field(default_factory=dict)
    shortened: list[str] = field(default_factory=list)
    repairs: int = 0

    @property
    def tokens(self) -> int:
        return sum(self.parts.values())

    def charge(self, part: str, tokens: int) -> None:
        self.parts[part] = self.parts.get(part, 0) + tokens


def assemble(
    view: View, call: Call, state: State, steps: Sequence[Step], facts: Mapping[int, str]
) -> Request:
    """Build the request that `state` describes. `facts` go with the user messages they number."""
    static, meter, walk = call.static, view.meter, state.plan.walk
    fold = walk.fold
    request = Request(parts={"system": static.system_tokens, "tools": static.tool_tokens})
    messages = request.messages
    if static.system:
        messages.append(static.system)
    if fold.cut:
        messages.append(digest_message(state.digest[0], view.history, fold))
        request.charge("digest", size_of(messages[-1], meter))
    elif steps and steps[0].lead.who != "user":
        messages.append(HumanMessage(OPENER))
        request.charge("user", size_of(messages[-1], meter))

    recalled = {number: text for number, text, _ in walk.recalled}
    stale = 0
    for step in steps:
        shown, lead = view.show(step, fold.squeeze_for(step)), step.lead
        first = len(messages)
        messages += shown.messages
        request.shortened += shown.shortened
        request.repairs += shown.repairs
        if shown.sizes:
            request.charge(PARTS[lead.who], shown.sizes[0])
            request.charge("tool_results", shown.tokens - shown.sizes[0])
        for part, texts in [("recalled", recalled), ("memory", facts)]:
            if lead.number in texts:
                plain, messages[first] = (
                    messages[first],
                    _after(texts[lead.number], messages[first]),
                )
                request.charge(part, size_of(messages[first], meter) - size_of(plain, meter))
        if step.last <= state.rewritten:
            stale = len(messages)

    request.messages = conform(messages, call.model, rewritten=stale)
    if request.messages is not messages:
        old, new = ({id(m): m for m in some} for some in (messages, request.messages))
        added = sum(size_of(m, meter) for key, m in new.items() if key not in old)
        removed = sum(size_of(m, meter) for key, m in old.items() if key not in new)
        request.charge("assistant", added - removed)
    return request


def digest_message(text: str, history: History, fold: Fold) -> HumanMessage:
    """The turn that stands in for a fold. Attachments of the request and of pins go with it."""
    request = history.request_at(fold.at)
    media = [
        block
        for entry in (history[number] for number in fold.whole)
        if entry.who == "user" and (entry is request or is_pinned(entry))
        for block in as_blocks(entry.message.content)
        if not is_text(block)
    ]
    return HumanMessage([*as_blocks(text), *media] if media else text)


def _after(text: str, message: BaseMessage) -> BaseMessage:
    """`message` with `text` in front, so that the user's own words come last."""
    old = message.content
    content: Any = f"{text}\n\n{old}" if isinstance(old, str) else [*as_blocks(text), *old]
    return message.model_copy(update={"content": content})
