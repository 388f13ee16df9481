"""The budget as a chat message history, for chains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from langchain_core.chat_history import BaseChatMessageHistory, InMemoryChatMessageHistory
from langchain_core.messages import BaseMessage

from langchain_ctxbudget.adapters.attempts import Attempts
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.providers import describe
from langchain_ctxbudget.settings import Amount, check_amount, tokens_of
from langchain_ctxbudget.settings.tokens import input_limit
from langchain_ctxbudget.threads import in_thread


class BudgetedChatMessageHistory(BaseChatMessageHistory):
    """A history whose `messages` fit the budget, over one that keeps everything.

    `messages` is fixed between writes through this object, because `RunnableWithMessageHistory`
    finds the new messages by comparing lengths. Make one object for each call to see what other
    writers have added.

    Args:
        budget: The budget. It needs a `window` or a `model`.
        history: Where the messages are stored. By default, in memory.
        headroom: Room left for the prompt and the new input, which a history cannot see: tokens,
            or a fraction of the budget.
        user: Whose long-term memory to use.
    """

    def __init__(
        self,
        budget: ContextBudget,
        history: BaseChatMessageHistory | None = None,
        *,
        headroom: Amount = 0.25,
        user: str | None = None,
    ) -> None:
        if not isinstance(budget, ContextBudget):
            raise TypeError(
                f"The first argument must be a ContextBudget, not {type(budget).__name__}"
            )
        check_amount("headroom", headroom)
        limit = input_limit(budget, describe(budget.model))
        self._headroom = tokens_of(headroom, limit)
        if self._headroom >= limit:
            raise ValueError(f"headroom must leave some of the {limit} tokens, not {headroom!r}")
        # Passages answer the new input, which is not here yet.
        self._budget = replace(budget, shares=replace(budget.shares, recalled=0))
        self.history = InMemoryChatMessageHistory() if history is None else history
        self._user = user
        self._view: list[BaseMessage] | None = None

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        """The fitted view. The whole conversation is in `history.messages`."""
        view = self._view
        return list(self._fit(self.history.messages) if view is None else view)

    async def aget_messages(self) -> list[BaseMessage]:
        view = self._view
        if view is None:
            view = await in_thread(self._fit, await self.history.aget_messages())
        return list(view)

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self.history.add_messages(messages)
        self._view = None

    async def aadd_messages(self, messages: Sequence[BaseMessage]) -> None:
        await self.history.aadd_messages(messages)
        self._view = None

    def clear(self) -> None:
        self.history.clear()
        self._view = None

    async def aclear(self) -> None:
        await self.history.aclear()
        self._view = None

    def _fit(self, stored: list[BaseMessage]) -> list[BaseMessage]:
        attempts = Attempts(
            BudgetedChatMessageHistory,  # and not `self`: a chain makes a new one for each call
            self._budget,
            stored,
            unseen=self._headroom,
            learns=False,
            user=self._user,
        )
        self._view = view = attempts.fit()
        return view
