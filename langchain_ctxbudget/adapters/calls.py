"""What the adapters share: state between calls, and recovery when a provider says "too long"."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from langchain_ctxbudget.archive import ARCHIVE_KEY
from langchain_ctxbudget.budget import ContextBudget, run
from langchain_ctxbudget.cache import MEGABYTE, Cache
from langchain_ctxbudget.core.call import Call, target_of
from langchain_ctxbudget.core.history import History
from langchain_ctxbudget.core.lessons import Lesson
from langchain_ctxbudget.core.past import NO_PAST
from langchain_ctxbudget.core.state import State, StateDict
from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.events import logger
from langchain_ctxbudget.providers import describe, read_overflow
from langchain_ctxbudget.threads import in_thread

if TYPE_CHECKING:
    from langchain_ctxbudget.archive.move import ThreadArchive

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
        graph_state: The state of the graph that the call is made in, if it can be updated.
        unseen: Tokens that are added to the request after it is fitted.

    Attributes:
        update: What the graph's state should take on if the latest try succeeds.
    """

    def __init__(
        self,
        caller: Caller,
        budget: ContextBudget,
        messages: Sequence[BaseMessage],
        *,
        model: Any = None,
        tools: Sequence[Any] = (),
        graph_state: Mapping[str, Any] | None = None,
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
        self._graph_state = graph_state or {}
        self._started_from = self._graph_state.get(STATE_KEY)
        self.update: dict[str, Any] = {}
        self._refusals: list[Exception] = []

    def fit(self) -> list[BaseMessage]:
        """The request for the next try."""
        if not self._refusals:
            self._archive = self._open_archive()
            self._history = History(
                self._messages, self._archive.past if self._archive else NO_PAST
            )
            self._state = self._last_state()
        self._call = Call(
            self._budget, self._model, self._history, self._tools, self._state, self._unseen
        )
        try:
            messages, _, state = run(self._call, self._user)
        except BudgetError as error:
            if not self._refusals:
                raise
            self._give_up()
            if self._call.lesson.limit:
                raise error from self._refusals[-1]
            raise self._refusals[-1] from None  # with no stated limit, our guess is not the cause
        if not self._refusals:
            self._first = state
        self._keep(state)
        if self._archive and self._budget.archive and messages is not None:
            self.update |= self._archive.move(self._call, state)
        return list(self._messages) if messages is None else messages

    async def afit(self) -> list[BaseMessage]:
        """`fit`, off the event loop."""
        return await in_thread(self.fit)

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Swallow an overflow error, having learned from it, if a tighter try is worthwhile."""
        try:
            yield
        except Exception as error:
            overflow = None if self._budget.report_only else read_overflow(error)
            if overflow is None:
                raise
            if len(self._refusals) == MAX_RETRIES:
                self._give_up()
                raise
            call, state = self._call, self._state
            reserve = self._budget.reserve_in(call.limit)
            lesson = call.lesson.after_refusal(overflow, state.counted, call.static.tokens, reserve)
            if lesson.limit != call.lesson.limit:
                self._caller.limits[self._target] = lesson.limit
            self._state = replace(state, lessons={**state.lessons, self._target: lesson})
            self._refusals.append(error)
            logger.warning("The provider refused %s tokens; fitting tighter.", f"{state.counted:,}")

    def _give_up(self) -> None:
        """Shrinking did not help, so it teaches the next call nothing."""
        self._keep(self._first)

    def _open_archive(self) -> ThreadArchive | None:
        """An archive that exists is read even if the budget no longer adds to it."""
        state = self._graph_state
        if not (state and (self._budget.archive or state.get(ARCHIVE_KEY))):
            return None
        from langchain_ctxbudget.archive.move import ThreadArchive

        return ThreadArchive(state.get(ARCHIVE_KEY), state["messages"])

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
        saved = state.dump()
        self._state, self.update = state, {STATE_KEY: saved}
        last = _LastFit(self._started_from, saved, state)
        _LAST_FITS.put(self._conversation(), last, 2000 + 6 * len(saved["body"]))

    def _conversation(self) -> Hashable:
        """Tells conversations apart. A clash costs only time: state is checked against history."""
        task = self._history.task
        return (
            self._caller,
            self._thread,
            self._user,
            id(self._budget.summarizer),
            task and task.key,
        )


def _current_user(budget: ContextBudget, configurable: dict[str, Any]) -> str | None:
    if budget.memory is None:
        return None
    if (user := configurable.get("user_id")) is not None:
        return str(user)
    from langchain_ctxbudget.memory.tools import current_user

    return current_user()
