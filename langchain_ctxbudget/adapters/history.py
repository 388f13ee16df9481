"""`BudgetedChatMessageHistory`: the budget as a chat message history, for chains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.chat_history import BaseChatMessageHistory, InMemoryChatMessageHistory
from langchain_core.messages import AIMessage, BaseMessage

from langchain_ctxbudget.adapters.attempts import Attempts
from langchain_ctxbudget.adapters.headroom import Headroom, View
from langchain_ctxbudget.adapters.history_runs import Run, Seams, calling_run
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.messages.blocks import blocks_of, fields_of
from langchain_ctxbudget.messages.calls import answered_by, answers, calls_of, is_result
from langchain_ctxbudget.providers.cache_markers import NO_MARKERS
from langchain_ctxbudget.settings import Amount
from langchain_ctxbudget.threads import in_thread


class BudgetedChatMessageHistory(BaseChatMessageHistory):
    """A history whose `messages` fit the budget, over one that keeps everything.

    Each read shows what is stored at that moment. Calls may share one object, or make their own.

    Args:
        budget: The budget. It needs a `window` or a `model`.
        history: Where the messages are stored. By default, in memory.
        headroom: The least room left for the prompt and the new input: tokens, or a fraction of
            the budget. By default 2,000 tokens, but from a quarter to a half of the budget. It
            grows when the prompt's template, the input or an earlier request calls for more.
        user: Whose long-term memory to use.
    """

    def __init__(
        self,
        budget: ContextBudget,
        history: BaseChatMessageHistory | None = None,
        *,
        headroom: Amount | None = None,
        user: str | None = None,
    ) -> None:
        if not isinstance(budget, ContextBudget):
            raise TypeError(
                f"The first argument must be a ContextBudget, not {type(budget).__name__}"
            )
        self._headroom = Headroom(budget, headroom)
        # Passages answer the new input, which is not here yet.
        self._budget = replace(budget, shares=replace(budget.shares, recalled=0))
        self.history = InMemoryChatMessageHistory() if history is None else history
        self._user, self._seams = user, Seams()
        self._unanswered: View | None = None  # the latest, until a reply to it is stored

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        """The fitted view. The whole conversation is in `history.messages`."""
        if (view := self._view_of(run := calling_run())) is None:
            view = self._fit(list(self.history.messages), run)
        return list(view)

    async def aget_messages(self) -> list[BaseMessage]:
        if (view := self._view_of(run := calling_run())) is None:
            view = await in_thread(self._fit, list(await self.history.aget_messages()), run)
        return list(view)

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self.history.add_messages(self._noted(messages, calling_run()))

    async def aadd_messages(self, messages: Sequence[BaseMessage]) -> None:
        await self.history.aadd_messages(self._noted(messages, calling_run()))

    def clear(self) -> None:
        self.history.clear()

    async def aclear(self) -> None:
        await self.history.aclear()

    def _view_of(self, run: Run) -> list[BaseMessage] | None:
        """The view that `run` began with, if it is ending and reads only to find what is new."""
        view = None if run.joined is None else self._seams.view_in(run.joined)
        self._answering(view)
        return view

    def _fit(self, stored: list[BaseMessage], run: Run) -> list[BaseMessage]:
        at = _open_from(stored, run.input)
        stored, waiting = stored[:at], stored[at:]
        left = self._headroom.after(stored, [*waiting, *(run.input or ())], run.template)
        attempts = Attempts(
            BudgetedChatMessageHistory,  # and not `self`: a chain makes a new one for each call
            self._budget,
            stored,
            unseen=left,
            learns=False,
            by_session=False,  # a read outside the chain has no id, and must find the same summary
            user=self._user,
            cache=NO_MARKERS if run.input is None else None,  # any other reader may store them
        )
        view = [*attempts.fit(), *waiting]
        if run.input is not None:
            self._seams.note(view, run.input)
        self._unanswered = View(view, left, 0 if waiting else attempts.report.tokens_after - left)
        return view

    def _answering(self, view: list[BaseMessage] | None) -> None:
        """Where calls overlap, the next reply may be to another `view` than the latest."""
        latest = self._unanswered or View([], 0)
        if view is not None and len(view) != len(latest.messages):
            self._unanswered = View(view, latest.left)

    def _noted(self, messages: Sequence[BaseMessage], run: Run) -> Sequence[BaseMessage]:
        self._answering(run.history)
        view, messages = self._unanswered, list(messages)
        has_usage = any(getattr(message, "usage_metadata", None) for message in messages)
        if view is None or not (has_usage or run.trace) or self._budget.report_only:
            return messages
        self._unanswered = None
        return self._headroom.noted(messages, view, run)


def _open_from(stored: Sequence[BaseMessage], input: Sequence[BaseMessage] | None) -> int:
    """Where the last step begins if `input` answers its calls, as an unknown one may; else the end.

    Such a step is shown as it is, since a fit would give it results of its own.
    """
    at = len(stored) - 1
    while at > 0 and _answered(stored[at : at + 1]):
        at -= 1
    calls = {call["id"] for call in calls_of(stored[at])} if stored else set()
    waiting = calls - _answered(stored[at + 1 :])
    return at if waiting and (input is None or waiting & _answered(input)) else len(stored)


def _answered(messages: Sequence[BaseMessage]) -> set[str]:
    """The ids of the calls whose results a client gives in `messages`."""
    given = [message for message in messages if not isinstance(message, AIMessage)]
    blocks = (b for m in given for b in blocks_of(m) if isinstance(b, dict) and is_result(b))
    return {*map(answers, given), *(answered_by(fields_of(block)) for block in blocks)} - {""}
