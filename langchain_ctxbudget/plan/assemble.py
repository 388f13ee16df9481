"""Builds the messages to send, in order: system prompt, digest, recent steps and additions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage

from langchain_ctxbudget.messages.blocks import as_blocks, is_text
from langchain_ctxbudget.messages.history import History, who_wrote
from langchain_ctxbudget.messages.identity import our_id
from langchain_ctxbudget.plan.attachments import lightened
from langchain_ctxbudget.plan.fold import OPENER, Fold
from langchain_ctxbudget.plan.later_system import standing
from langchain_ctxbudget.plan.passages import Passages
from langchain_ctxbudget.plan.static import Static
from langchain_ctxbudget.plan.view import View
from langchain_ctxbudget.plan.walk import Plan
from langchain_ctxbudget.providers import Meter, ModelInfo, conform
from langchain_ctxbudget.providers.meter import size_of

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


class Additions(NamedTuple):
    """The text that a request gains.

    Attributes:
        memories: By the number of their user message, or by the fold's cut to go with the digest.
    """

    digest: str
    passages: Sequence[Passages]
    memories: Mapping[int, str]


def assemble(
    view: View, plan: Plan, additions: Additions, static: Static, model: ModelInfo, rewritten: int
) -> Request:
    """Build the request that `plan` describes.

    `rewritten` is the newest message that no longer follows the prefix that it was made under.
    """
    history, meter, fold, memories = view.history, view.meter, plan.fold, additions.memories
    request = Request(parts={"system": static.system_tokens, "tools": static.tool_tokens})

    def attach(part: str, text: str, message: BaseMessage) -> BaseMessage:
        attached = _after(text, message)
        request.charge(part, size_of(attached, meter) - size_of(message, meter))
        return attached

    head = list(static.system)
    if fold.cut:
        for entry in standing(view, fold.cut, fold.system):
            head.append(entry.message)
            request.charge("system", view.size(entry))
        most = view.limits.load.minus(plan.load.minus(fold.load(history)))
        head.append(lightened(digest_message(additions.digest, history, fold), most, "the above"))
        request.charge("digest", size_of(head[-1], meter))
        if fold.cut in memories:  # those of a request that the digest holds
            head[-1] = attach("memory", memories[fold.cut], head[-1])
    elif fold.digest:
        head.append(HumanMessage(OPENER, id=our_id("opener")))
        request.charge("user", size_of(head[-1], meter))

    # What each message of the history turns into, where it is not itself.
    changes: dict[int, list[BaseMessage]] = {}
    for who, part in PARTS.items():
        request.charge(part, plan.as_is.get(who, 0))
    system: dict[int, list[BaseMessage]] = {}
    for step, planned in plan.edited_steps(view):
        first, last, shown = step.lead.number, step.last, planned.written()
        system[first] = [message for message, _ in shown.system]
        request.charge("system", sum(tokens for _, tokens in shown.system))
        changes |= {number: [] for number in range(first, last + 1)} | {first: shown.messages}
        request.shortened += shown.shortened
        request.repairs += shown.repairs
        request.charge(PARTS[step.lead.who], sum(shown.sizes[:1]))
        request.charge("tool_results", sum(shown.sizes[1:]))
    recalled = {number: text for number, text, _ in additions.passages}
    for part, texts in [("recalled", recalled), ("memory", memories)]:
        for number, text in texts.items():
            if number > fold.cut:
                plain, *rest = changes.get(number, [history[number].message])
                changes[number] = [attach(part, text, plain), *rest]

    messages = [*head, *history.given(fold.cut, len(history)).messages, *static.closing]
    offset = len(head) - fold.cut - 1
    stale = offset + rewritten + 1 if rewritten else 0
    for number in sorted(changes, reverse=True):
        shown_as = [*system.get(number, ()), *changes[number]]
        messages[offset + number : offset + number + 1] = shown_as
        stale += len(shown_as) - 1 if number <= rewritten else 0

    request.messages = conform(messages, model, rewritten=stale)
    if request.messages is not messages:
        _account_for_rules(request, messages, meter)
    return request


def _account_for_rules(request: Request, before: list[BaseMessage], meter: Meter) -> None:
    """Charge for what a provider's rules changed, and name the turns that they added."""
    old, new = (set(map(id, messages)) for messages in (before, request.messages))
    known = {message.id for message in before}
    for index, message in enumerate(request.messages):
        if id(message) not in old and message.id not in known:
            message.id = our_id(f"turn-{index}")
    for sign, messages, other in [(1, request.messages, old), (-1, before, new)]:
        for message in messages:
            if id(message) not in other:
                part = PARTS.get(who_wrote(message), "system")
                request.charge(part, sign * size_of(message, meter))


def digest_message(text: str, history: History, fold: Fold) -> HumanMessage:
    """The turn that stands in for a fold. Attachments of the question and of pins go with it."""
    blocks = (b for entry in fold.attached(history) for b in as_blocks(entry.message.content))
    media = [block for block in blocks if not is_text(block)]
    return HumanMessage([*as_blocks(text), *media] if media else text, id=our_id("digest"))


def _after(text: str, message: BaseMessage) -> BaseMessage:
    """`message` with `text` in front, so that the user's own words come last."""
    old = message.content
    content: Any = f"{text}\n\n{old}" if isinstance(old, str) else [*as_blocks(text), *old]
    return message.model_copy(update={"content": content})
