"""What the adapters share: state between calls, and recovery when a provider says "too long"."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from langchain_ctxbudget.budget import ContextBudget, run
from langchain_ctxbudget.cache import MEGABYTE, Cache
from langchain_ctxbudget.core.call import Call, target_of
from langchain_ctxbudget.core.history import History
from langchain_ctxbudget.core.lessons import Lesson
from langchain_ctxbudget.core.state import State, StateDict
from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.events import logger
from langchain_ctxbudget.providers import describe, read_overflow

STATE_KEY = "context_budget"
"""Where the budget keeps its state in a graph's."""

MAX_RETRIES = 4

_LAST_FITS: Cache[_LastFit] = Cache(32 * MEGABYTE)


class _LastFit(NamedTuple):
    started_from: StateDict | None
    saved: StateDict
    state: State


class Caller:
    """One adapter's memory of its conversations, and of the limits that servers have stated.

    It stands in where a graph has no state to give, and keeps the work of a call that failed.
    """

    def __init__(self) -> None:
        self.limits: dict[str, int] = {}


class Attempts:
    """The tries at one model call.

    Example:
        ```python
        while True:
            messages = attempts.fit()
            with attempts.recovering():
                return model.invoke(messages)
        ```

    Args:
        unseen: Tokens that are added to the request after it is fitted.

    Attributes:
        saved: The state after the latest fit, for the graph to keep.
    """

    def __init__(
        self,
        caller: Caller,
        budget: ContextBudget,
        messages: Sequence[BaseMessage],
        *,
        model: Any = None,
        tools: Sequence[Any] = (),
        saved: StateDict | None = None,
        user: str | None = None,
        unseen: int = 0,
        config: RunnableConfig | None = None,
    ) -> None:
        self._caller, self._budget, self._messages, self._tools = caller, budget, messages, tools
        self._model = describe(model if budget.model is None else budget.model)
        self._target = target_of(budget, self._model)
        self._unseen = unseen
        config = config or var_child_runnable_config.get() or {}
        configurable = config.get("configurable", {})
        self._thread = str(configurable.get("thread_id"))
        self._user = user or _current_user(budget, configurable)
        self._started_from = self.saved = saved
        self._refusals: list[Exception] = []

    def fit(self) -> list[BaseMessage]:
        """The request for the next try."""
        if not self._refusals:
            self._history = History(self._messages)
            self._state = self._last_state()
        self._call = Call(
            self._budget, self._model, self._history, self._tools, self._state, self._unseen
        )
        try:
            messages, _, state = run(self._call, self._user)
        except BudgetError as error:
            raise error from (self._refusals[-1] if self._refusals else None)
        self._keep(state)
        return list(self._messages) if messages is None else messages

    async def afit(self) -> list[BaseMessage]:
        """`fit`, off the event loop."""
        return await asyncio.to_thread(self.fit)

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Swallow an overflow error, having learned from it, if a tighter try is worthwhile."""
        try:
            yield
        except Exception as error:
            overflow = None if self._budget.report_only else read_overflow(error)
            if overflow is None or len(self._refusals) == MAX_RETRIES:
                raise
            call, state = self._call, self._state
            reserve = self._budget.reserve_in(call.limit)
            lesson = call.lesson.after_refusal(overflow, state.counted, call.static.tokens, reserve)
            if lesson.limit != call.lesson.limit:
                self._caller.limits[self._target] = lesson.limit
            self._state = replace(state, lessons={**state.lessons, self._target: lesson})
            self._refusals.append(error)
            logger.warning("The provider refused %s tokens; fitting tighter.", f"{state.counted:,}")

    def _last_state(self) -> State:
        given, last = self._started_from, _LAST_FITS.get(self._conversation())
        if last and given in (None, last.saved, last.started_from):
            state = last.state
        else:
            state = State.load(given) or State()
        lesson = state.lessons.get(self._target, Lesson())
        if not lesson.limit and (limit := self._caller.limits.get(self._target)):
            lessons = {**state.lessons, self._target: replace(lesson, limit=limit)}
            return replace(state, lessons=lessons)
        return state

    def _keep(self, state: State) -> None:
        self._state, self.saved = state, state.dump()
        last = _LastFit(self._started_from, self.saved, state)
        _LAST_FITS.put(self._conversation(), last, 2000 + 6 * len(self.saved["body"]))

    def _conversation(self) -> Hashable:
        """Tells conversations apart. A clash costs only time: state is checked against history."""
        task = self._history.task
        return self._caller, self._thread, self._user, task and task.key


def _current_user(budget: ContextBudget, configurable: dict[str, Any]) -> str | None:
    if budget.memory is None:
        return None
    if (user := configurable.get("user_id")) is not None:
        return str(user)
    from langchain_ctxbudget.memory.tools import current_user

    return current_user()
