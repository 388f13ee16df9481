"""How much a call may send, given what the provider has taught this thread."""

from __future__ import annotations

from dataclasses import replace

from langchain_core.messages import AIMessage

from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.plan.limits import MIN_ROOM
from langchain_ctxbudget.providers import Usage, read_usage
from langchain_ctxbudget.providers.sizes import size_or_sample
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.state.calibration import LEAST_REAL_WINDOW, Calibration
from langchain_ctxbudget.state.state import State

_STEADY = 0.9  # a room this near to the best one is kept, so that the prefix is too
_SLACK = 0.97  # a room that had to shrink takes this much, so that it need not shrink again
_LEAST_LEFT = 0.2  # of the room, after one report of usage


class Capacity:
    """The size of a request, by our count.

    Attributes:
        usage: What the provider reported for the last request.
        calibration: That of the state, with what `usage` adds.
        tokens: The most that the request may have, after the margin and the calibration.
    """

    def __init__(self, call: ModelCall, last: State) -> None:
        self._call, self._last = call, last
        self.usage = self._usage()
        self.calibration = self._calibration()
        margin = 0 if call.meter.exact else call.settings.margin
        self.tokens = self.calibration.capacity(call.limit, margin)

    def room(self) -> int:
        """Tokens for the messages. It stays as it was unless there is real cause to change."""
        call, last = self._call, self._last
        room = self.tokens - call.static.tokens - call.meter.for_rules
        if last.signature == call.signature and last.target == call.target:
            if _STEADY * room <= last.room <= room:
                return last.room
            if room < last.room < room / _STEADY and room * _SLACK >= MIN_ROOM:
                return int(room * _SLACK)
        return room

    def require(self, room: int) -> None:
        """Raise unless the messages fit in `room`, or can be cut to fit."""
        if room >= MIN_ROOM:
            return
        call, history, static = self._call, self._call.history, self._call.static
        sizes = (size_or_sample(entry, call.meter, MIN_ROOM) for entry in history.entries)
        least = MIN_ROOM if history.archived.count else min(sum(sizes), MIN_ROOM)
        if least > room:
            tools = {f"tool {name}": tokens for name, tokens in static.by_tool().items()}
            parts = {
                "system prompt": static.system_tokens,
                **(tools or {"the request's own framing": static.tool_tokens}),
                "messages, at their shortest": least,
                "safety margin, and the provider's own count": max(call.limit - self.tokens, 0),
            }
            raise BudgetError(parts, call.limit)

    def _usage(self) -> Usage | None:
        history, last = self._call.history, self._last
        is_ours = last.counted and last.target == self._call.target and last.plan.leads_to(history)
        if is_ours and len(history) > last.plan.seen:
            reply = history[last.plan.seen + 1].message
            if isinstance(reply, AIMessage):
                return read_usage(reply, self._call.model)
        return None

    def _calibration(self) -> Calibration:
        call, last = self._call, self._last
        known = last.calibrations.get(call.target, Calibration())
        if known.ceiling < LEAST_REAL_WINDOW / 2 and len(call.history) != last.plan.seen:
            known = replace(known, ceiling=0)  # no window is so small: it was a passing fault
        if not self.usage:
            return known
        taught = known.after_usage(last.counted, self.usage.input, exact=call.meter.exact)
        # Relays misreport. A report alone may narrow the room, but never close it.
        room = known.capacity(call.limit, 0) - call.static.tokens
        left = taught.capacity(call.limit, call.settings.margin) - call.static.tokens
        if left >= MIN_ROOM and (taught.limit != known.limit or left >= room * _LEAST_LEFT):
            return taught
        return replace(known, stall=taught.stall)
