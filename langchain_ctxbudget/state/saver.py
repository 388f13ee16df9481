"""What an adapter remembers between calls, in this process."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.state.calibration import Calibration
from langchain_ctxbudget.state.state import State, StateDict

_ALIKE = 8  # conversations remembered among those with no thread id and the same first message

_FITS: CacheKeys[tuple[_Fit, ...]] = CacheKeys()


class _Fit(NamedTuple):
    started_from: StateDict | None
    saved: StateDict
    state: State


class Recent:
    """One adapter's latest fits, and the limits that servers have stated to it.

    It stands in where a graph has no state to give, and keeps the work of a call that failed.
    """

    def __init__(self) -> None:
        self.limits: dict[str, int] = {}

    def state(self, owner: Hashable, history: History, given: StateDict | None) -> State:
        """The state to go on from. `given` is the graph's, which a later fit may have overtaken."""
        fits = _FITS.get(self._name(owner, history)) or ()
        if given is not None:
            known = (fit.state for fit in fits if given in (fit.saved, fit.started_from))
            return next(known, None) or State.load(given) or State()
        afresh = State(lessons=fits[0].state.lessons if fits else {})  # those are of the server
        known = (fit.state for fit in fits if fit.state.plan.leads_to(history))
        return max(known, key=lambda state: state.plan.seen, default=afresh)

    def taught(self, state: State, target: str) -> State:
        """`state`, with the limit that another conversation has learned."""
        lesson = state.lessons.get(target, Calibration())
        if lesson.limit or target not in self.limits:
            return state
        return state.with_lesson(target, replace(lesson, limit=self.limits[target]))

    def keep(
        self, owner: Hashable, history: History, given: StateDict | None, state: State
    ) -> StateDict:
        """Remember `state` in place of those that led to it, and return it as JSON."""
        name, saved = self._name(owner, history), state.dump()
        earlier = () if given else _FITS.get(name) or ()
        others = [fit for fit in earlier if not fit.state.plan.leads_to(history)]
        fits = (_Fit(given, saved, state), *others[: _ALIKE - 1])
        _FITS.put(name, fits, sum(3000 + 6 * len(fit.saved["body"]) for fit in fits))
        return saved

    def _name(self, owner: Hashable, history: History) -> Hashable:
        return self, owner, history.task and history.task.key
