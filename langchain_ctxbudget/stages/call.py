"""One model call as the budget finds it: the history, the model, and the room that is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage

from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.plan.limits import MIN_ROOM
from langchain_ctxbudget.plan.static import Static
from langchain_ctxbudget.plan.walk import Plan
from langchain_ctxbudget.providers import ModelInfo, Usage, meter_for, read_usage
from langchain_ctxbudget.providers.sizes import size_or_sample
from langchain_ctxbudget.settings import Settings
from langchain_ctxbudget.state.calibration import LEAST_REAL_WINDOW, Calibration
from langchain_ctxbudget.state.state import State

_STEADY = 0.9  # a room this near to the best one is kept, so that the prefix is too
_SLACK = 0.97  # a room that had to shrink takes this much, so that it need not shrink again


class ModelCall:
    """All that is settled before anything is cut.

    Attributes:
        limit: The tokens that the request may use, as the provider counts.
        capacity: The same by our count, after the margin and what usage has taught.
        follows: Whether the history extends the one that `last` was made for.
        usage: What the provider reported for the last request.
    """

    def __init__(
        self,
        settings: Settings,
        model: ModelInfo,
        history: History,
        tools: Sequence[Any],
        last: State,
        unseen: int = 0,
    ) -> None:
        self.settings, self.model, self.history, self.last = settings, model, history, last
        self.meter = meter_for(model, settings.counter)
        self.static = Static.of(history.system, tools, self.meter, unseen)
        self.limit = input_limit(settings, model)
        self.target = target_of(settings, model)
        self.signature = f"{self.meter.name}/{settings.signature}"
        self.follows = last.plan.leads_to(history)
        self.usage = self._usage()
        self.calibration = self._lesson()
        margin = 0 if self.meter.exact else settings.margin
        self.capacity = self.calibration.capacity(self.limit, margin)

    def room(self) -> int:
        """Tokens for the messages. It stays as it was unless there is real cause to change."""
        room = self.capacity - self.static.tokens - self.meter.for_rules
        if self.last.settings == self.signature and self.last.target == self.target:
            if _STEADY * room <= self.last.room <= room:
                return self.last.room
            if room < self.last.room < room / _STEADY and room * _SLACK >= MIN_ROOM:
                return int(room * _SLACK)
        return room

    def require(self, room: int) -> None:
        """Raise unless the messages fit in `room`, or can be cut to fit."""
        if room >= MIN_ROOM:
            return
        sizes = (size_or_sample(entry, self.meter, MIN_ROOM) for entry in self.history.entries)
        least = MIN_ROOM if self.history.archived.count else min(sum(sizes), MIN_ROOM)
        if least > room:
            tools = {f"tool {name}": tokens for name, tokens in self.static.by_tool().items()}
            parts = {
                "system prompt": self.static.system_tokens,
                **(tools or {"the request's own framing": self.static.tool_tokens}),
                "messages, at their shortest": least,
                "safety margin, and the provider's own count": max(self.limit - self.capacity, 0),
            }
            raise BudgetError(parts, self.limit)

    def plan_so_far(self, room: int) -> Plan:
        """The last plan if it still holds, or else an empty one."""
        holds = self.follows and (self.last.settings, self.last.room) == (self.signature, room)
        return self.last.plan if holds else Plan()

    def _usage(self) -> Usage | None:
        last = self.last
        ours = self.follows and last.counted and last.target == self.target
        if ours and len(self.history) > last.plan.seen:
            reply = self.history[last.plan.seen + 1].message
            if isinstance(reply, AIMessage):
                return read_usage(reply, self.model)
        return None

    def _lesson(self) -> Calibration:
        lesson = self.last.lessons.get(self.target, Calibration())
        if lesson.ceiling < LEAST_REAL_WINDOW / 2 and len(self.history) != self.last.plan.seen:
            lesson = replace(lesson, ceiling=0)  # no window is so small: it was a passing fault
        if not self.usage:
            return lesson
        taught = lesson.after_usage(self.last.counted, self.usage.input, exact=self.meter.exact)
        # Relays misreport. A report alone may narrow the room, but never close it.
        room = lesson.capacity(self.limit, 0) - self.static.tokens
        left = taught.capacity(self.limit, self.settings.margin) - self.static.tokens
        if left >= MIN_ROOM and (taught.limit != lesson.limit or left >= room / 5):
            return taught
        return replace(lesson, stall=taught.stall)


def input_limit(settings: Settings, model: ModelInfo) -> int:
    """The user's cap or the model's own limit, whichever leaves less for the input."""
    limits = []
    if settings.window:
        limits.append(settings.window - settings.reserve_in(settings.window))
    if model.window:
        limits.append(model.window - max(model.output, settings.reserve_in(model.window)))
    if not limits:
        which = repr(model.name) if model.name else "the model"
        raise ValueError(f"The context window of {which} is not known. Pass window=, in tokens.")
    return min(limits)


def target_of(settings: Settings, model: ModelInfo) -> str:
    """What lessons are kept under. A new window starts afresh, as the server may have changed."""
    return f"{model.name}@{settings.window}-{model.output}"
