"""What the adapters share: fitting one model call, and again if the provider says "too long"."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from langchain_ctxbudget.archive import ARCHIVE_KEY
from langchain_ctxbudget.budget import ContextBudget, fit_and_announce
from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.messages.history import NOTHING_ARCHIVED, History
from langchain_ctxbudget.notes import logger
from langchain_ctxbudget.providers import Overflow, describe, read_overflow
from langchain_ctxbudget.stages.call import ModelCall, target_of
from langchain_ctxbudget.state.saver import Recent
from langchain_ctxbudget.state.state import State
from langchain_ctxbudget.threads import in_thread

if TYPE_CHECKING:
    from langchain_ctxbudget.archive.move import ThreadArchive

STATE_KEY = "context_budget"
"""Where the budget keeps its state in a graph's."""

MAX_RETRIES = 4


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
        learns: Whether `unseen` is known well enough for usage to correct our count.

    Attributes:
        update: What the graph's state should take on if the latest try succeeds.
    """

    def __init__(
        self,
        recent: Recent,
        budget: ContextBudget,
        messages: Sequence[BaseMessage],
        *,
        model: Any = None,
        tools: Sequence[Any] = (),
        graph_state: Mapping[str, Any] | None = None,
        config: RunnableConfig | None = None,
        user: str | None = None,
        unseen: int = 0,
        learns: bool = True,
    ) -> None:
        self._recent, self._budget, self._messages, self._tools = recent, budget, messages, tools
        self._model = describe(model if budget.model is None else budget.model)
        self._graph_state, self._unseen, self._learns = graph_state or {}, unseen, learns
        configurable = (config or var_child_runnable_config.get() or {}).get("configurable", {})
        self._user = user or _current_user(budget, configurable)
        self._owner = (str(configurable.get("thread_id")), self._user, id(budget.summarizer))
        self._archive: ThreadArchive | None = None
        self._history: History
        self._tries: list[tuple[ModelCall, State]] = []
        self._refusal: tuple[Exception, State] | None = None  # the last, and what it taught
        self.update: dict[str, Any] = {}

    def fit(self) -> list[BaseMessage]:
        """The request for the next try."""
        if not self._refusal:  # here rather than in `__init__`, to stay off the event loop
            self._archive = self._open_archive()
            self._history = History(
                self._messages, self._archive.archived if self._archive else NOTHING_ARCHIVED
            )
        last = self._refusal[1] if self._refusal else self._last_state()
        call = ModelCall(self._budget, self._model, self._history, self._tools, last, self._unseen)
        try:
            messages, _, state = fit_and_announce(call, self._user)
        except BudgetError as error:
            if not self._refusal:
                raise
            self._give_up()
            if call.calibration.limit:
                raise error from self._refusal[0]
            raise self._refusal[0] from None  # with no stated limit, our guess is not the cause
        state.counted = state.counted if self._learns else 0
        self._tries.append((call, state))
        self._keep(state)
        if self._archive and self._budget.archive and not self._budget.report_only:
            self.update |= self._archive.move(call, state)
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
            if len(self._tries) > MAX_RETRIES:
                self._give_up()
                raise
            self._refusal = error, self._learn(overflow)

    def _learn(self, overflow: Overflow) -> State:
        call, state = self._tries[-1]
        logger.warning("The provider refused %s tokens; fitting tighter.", f"{state.counted:,}")
        reserve = self._budget.reserve_in(call.limit)
        lesson = call.calibration.after_refusal(
            overflow, state.counted, call.static.tokens, reserve
        )
        # A limit that one call's own large `max_tokens` made is no lesson for the others.
        is_general = overflow.output <= max(self._model.output, reserve)
        if lesson.limit != call.calibration.limit and is_general:
            self._recent.limits[call.target] = lesson.limit
        return state.with_lesson(call.target, lesson)

    def _give_up(self) -> None:
        """Shrinking did not help, so it teaches the next call nothing."""
        self._keep(self._tries[0][1])

    def _last_state(self) -> State:
        state = self._recent.state(self._owner, self._history, self._graph_state.get(STATE_KEY))
        return self._recent.taught(state, target_of(self._budget, self._model))

    def _keep(self, state: State) -> None:
        given = self._graph_state.get(STATE_KEY)
        self.update = {STATE_KEY: self._recent.keep(self._owner, self._history, given, state)}

    def _open_archive(self) -> ThreadArchive | None:
        """An archive that exists is read even if the budget no longer adds to it."""
        state = self._graph_state
        if not (state and (self._budget.archive or state.get(ARCHIVE_KEY))):
            return None
        from langchain_ctxbudget.archive.move import ThreadArchive

        return ThreadArchive(state.get(ARCHIVE_KEY), state["messages"])


def _current_user(budget: ContextBudget, configurable: dict[str, Any]) -> str | None:
    if budget.memory is None:
        return None
    from langchain_ctxbudget.memory.tools import current_user

    return current_user(configurable.get("user_id"))
