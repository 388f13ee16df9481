"""The room for messages after prompt, tools, margin and usage; when `BudgetError` is raised."""

from __future__ import annotations

import sys
from dataclasses import replace

from langchain_core.messages import AIMessage

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.messages.attachments import ANY_LOAD, Load
from langchain_ctxbudget.messages.entries import Entry, is_compacted
from langchain_ctxbudget.plan.limits import MIN_ROOM, Limits
from langchain_ctxbudget.providers import Usage, read_usage
from langchain_ctxbudget.providers.meter import size_or_sample
from langchain_ctxbudget.settings import limits_of
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.state.learnt import LEAST_REAL_WINDOW, Learnt
from langchain_ctxbudget.state.state import State

_STEADY = 0.9  # a room this near to the best one is kept, so that the prefix is too
_SLACK = 0.97  # a room that had to shrink takes this much, so that it need not shrink again
_TOOLS_PERIOD = 2  # windows of conversation, for one or two of which absent tools keep their room
_TOOLS_MAY_HOLD = 0.75  # of the room that there would be with no tools
_RETREAT = 0.04  # the least of the room that is given up for another try, so that few are needed
_LEAST_LEFT = 0.2  # of the room, after one report of usage
_MISLED = 2  # times what usage shows now: an earlier correction was for something that has left
_EXPLAINED = 0.9  # a report below this much of our count is worth looking for a cause
_BYTES_A_TOKEN = 8  # at most, of text in a request's body

_DROPPABLE: CacheKeys[int] = CacheKeys()


class Capacity:
    """The size of a request, by our count.

    It also stops the call from advising a recall tool that comes and goes, since the digest and
    the marks would change each time.

    Attributes:
        usage: What the provider reported for the last request.
        learnt: That of the state, with what `usage` and time add.
        tokens: The most that the request may have, after the margin and the calibration.
    """

    def __init__(self, call: ModelCall, last: State) -> None:
        self._call, self._last = call, last
        self.usage = self._usage()
        self.learnt = self._with_tools(self._learnt())
        call.can_recall = self.learnt.tools.no_recall_at is None
        margin = 0 if call.meter.exact else call.settings.margin
        self.tokens = self.learnt.capacity(call.limit, margin)

    def room(self) -> int:
        """Tokens for the messages. It stays as it was unless there is real cause to change.

        Closing system messages come and go, so they take room only when a request does not fit.
        So do tools that are added once there are cuts, which a new room would move.
        """
        call, last, closing = self._call, self._last, self._call.static.closing_tokens
        room, tools = self._sure_room() + closing, self.learnt.tools
        if call.has_settings_of(last.signature) and last.target == call.target:
            added = tools.most - tools.least if last.has_cuts else 0
            if _STEADY * (room - closing) <= last.room <= room + added:
                return last.room
            if room < last.room < room / _STEADY and room * _SLACK >= MIN_ROOM:
                return int(room * _SLACK)
        return room

    def retreat(self, room: int, excess: int) -> int:
        """The room for another try, after a request in `room` was `excess` tokens too large."""
        sure = self._sure_room()
        return sure if room > sure else room - max(excess, int(room * _RETREAT))

    def limits(self, room: int) -> Limits:
        """What the plan keeps to in `room`: the settings, and the provider's limits."""
        call, (images, size) = self._call, self.learnt.load
        family = call.model.family
        alone = min(self.learnt.bytes_alone, family.most_bytes or ANY_LOAD.size)
        if body := family.most_bytes:
            size = min(size, max(body - _BYTES_A_TOKEN * call.limit, body // 2))
        load = Load(min(images, family.most_images or ANY_LOAD.images), size)
        limits = limits_of(call.settings, room)
        return limits._replace(load=load, bytes_alone=alone, can_recall=call.can_recall)

    def require(self, room: int) -> None:
        """Raise unless the messages fit in `room`, or can be cut to fit."""
        if room >= MIN_ROOM:
            return
        call, history, static = self._call, self._call.history, self._call.static
        sizes = (
            size_or_sample(entry, call.meter, MIN_ROOM)
            for entry in (*history.entries, *history.later_system)
        )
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

    def _sure_room(self) -> int:
        """What the prompt and the tools leave, counting those that may soon be back."""
        static = self._call.static
        free = self.tokens - static.system_tokens - self._call.meter.for_rules
        held = min(self.learnt.tools.most, int(free * _TOOLS_MAY_HOLD), free - MIN_ROOM)
        return free - max(static.tool_tokens, held)

    def _with_tools(self, learnt: Learnt) -> Learnt:
        call, now = self._call, self._last.plan.tokens
        tools = learnt.tools.after(
            call.static.tool_tokens, now, _TOOLS_PERIOD * call.limit, has_recall=call.can_recall
        )
        return replace(learnt, tools=tools)

    def _usage(self) -> Usage | None:
        history, last = self._call.history, self._last
        is_ours = last.counted and last.target == self._call.target and last.plan.leads_to(history)
        if is_ours and len(history) > last.plan.seen:
            reply = history[last.plan.seen + 1].message
            if isinstance(reply, AIMessage):
                return read_usage(reply, self._call.model)
        return None

    def _learnt(self) -> Learnt:
        call, last, now = self._call, self._last, self._last.plan.tokens
        known = last.learnt.get(call.target, Learnt())
        if len(call.history) != last.plan.seen:  # and so not between the tries at one call
            if 0 < known.ceiling < LEAST_REAL_WINDOW / 2:
                known = replace(known, ceiling=0)  # no window is so small: it was a passing fault
            if last.target == call.target:
                known = known.relaxed(now, last.room, call.limit)
        if not self.usage:
            return known
        counted, reported = last.counted, self.usage.input
        droppable = self._droppable(self.usage) if reported < _EXPLAINED * counted else 0
        taught = known
        if not call.model.is_hosted:
            taught = known.after_usage(counted - droppable, reported, now)
        is_cut = (taught.limit, taught.until) != (known.limit, known.until)
        if not is_cut:
            believed = max(reported, min(reported + droppable, counted))
            calibration = known.calibration.after_usage(
                counted, believed, now, exact=call.meter.exact, lasts=call.limit
            )
            taught = replace(taught, calibration=calibration)
            if known.calibration.correct(counted) > _MISLED * calibration.correct(counted):
                taught = replace(taught, ceiling=0)  # it was guessed from the same wrong count
        # Relays misreport. A report alone may narrow the room, but never close it.
        room = known.capacity(call.limit, 0) - call.static.tokens
        left = taught.capacity(call.limit, call.settings.margin) - call.static.tokens
        if left >= MIN_ROOM and (is_cut or left >= room * _LEAST_LEFT):
            return taught
        return replace(known, plateau=taught.plateau)

    def _droppable(self, usage: Usage) -> int:
        """The tokens of the last request that a provider may leave out for reasons of its own."""
        call, plan = self._call, self._last.plan
        shown = call.history.between(plan.fold.cut, plan.seen)
        if usage.was_edited or call.model.server_edits:
            return self._last.counted
        return min(sum(map(self._droppable_in, shown)), self._last.counted)

    def _droppable_in(self, entry: Entry) -> int:
        meter, message = self._call.meter, entry.message
        if (tokens := _DROPPABLE.get((meter, entry.key))) is None:
            tokens = sys.maxsize if is_compacted(message) else meter.droppable(message)
            _DROPPABLE.put((meter, entry.key), tokens)
        return tokens
