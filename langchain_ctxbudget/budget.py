"""`ContextBudget`: the way from a history to a request."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.plan.assemble import assemble
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.view import View
from langchain_ctxbudget.plan.walk import extend
from langchain_ctxbudget.providers import describe
from langchain_ctxbudget.providers.sizes import size_of
from langchain_ctxbudget.report import Report
from langchain_ctxbudget.settings import Settings
from langchain_ctxbudget.stages.call import ModelCall, input_limit
from langchain_ctxbudget.stages.events import announce
from langchain_ctxbudget.stages.explain import explain
from langchain_ctxbudget.stages.succession import successor
from langchain_ctxbudget.stages.tiers import Tiers
from langchain_ctxbudget.state.state import State, StateDict
from langchain_ctxbudget.threads import in_thread

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import BaseMessage
    from langchain_core.runnables import Runnable

M = TypeVar("M")


@dataclass(frozen=True)
class Fitted(Generic[M]):
    """A request that fits.

    Attributes:
        messages: What to send, as the kind of message that was given.
        report: What was cut, and why.
        state: JSON to pass to the next `fit` of this conversation. It saves work and carries
            what usage has taught. Without it, the request still fits.
    """

    messages: list[M]
    report: Report
    state: StateDict


def fit_call(call: ModelCall, user: str | None) -> tuple[list[BaseMessage], Report, State]:
    """The whole flow: history -> steps -> slim -> count -> fold -> assemble."""
    tiers = Tiers(call, user)
    room = call.room()  # what the system prompt, the tools and the reserve leave
    while True:
        call.require(room)
        # Steps, slim and count: how each step looks in this room, and its size.
        view = View(call.history, call.meter, Limits.of(call.settings, room), call.settings)
        # Fold: take the new steps, folding whenever the request is full.
        plan = extend(call.plan_so_far(room), view, tiers.recall)
        digest = tiers.digest(plan.walk.fold)
        facts = tiers.facts(view, plan.walk.fold)
        # Assemble, and check the result.
        state = successor(call, room, plan, digest, facts, tiers.saved)
        request = assemble(view, call, state, facts)
        if (excess := request.tokens - call.capacity) <= 0:
            break
        room -= max(excess, room // 25)  # rare: a provider's rules added more than was allowed for

    state.counted, state.cuts = request.tokens, state.cuts or bool(request.shortened)
    return request.messages, explain(call, request, state, tiers.notes, tiers.summary_tokens), state


@dataclass(frozen=True, kw_only=True)
class ContextBudget(Settings):
    """Keeps requests inside a token budget. Immutable, and safe to share between threads.

    See `Settings` for the arguments.

    Example:
        ```python
        budget = ContextBudget(window=32_000, model="gpt-4.1")
        fitted = budget.fit(messages, tools=tools)
        model.invoke(fitted.messages)
        ```
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model is not None:
            input_limit(self, describe(self.model))  # an unknown window is refused now

    def count(
        self,
        messages: Sequence[Any],
        *,
        tools: Sequence[Any] | None = None,
        state: StateDict | None = None,
    ) -> int:
        """The tokens of the whole request as it stands, with no safety margin.

        With the `state` of the last fit, the count is corrected by the provider's usage.
        """
        history, last = History(CallerMessages(messages).messages), State.load(state) or State()
        # A count needs no window.
        settings = self if self.window or self.model else replace(self, window=2**40)
        call = ModelCall(settings, describe(self.model), history, tools or (), last)
        sizes = (size_of(entry.message, call.meter, entry.key) for entry in history.entries)
        return call.calibration.correct(call.static.tokens + sum(sizes))

    def fit(
        self,
        messages: Sequence[M],
        *,
        tools: Sequence[Any] | None = None,
        state: StateDict | None = None,
        user: str | None = None,
    ) -> Fitted[M]:
        """Build a request that fits. `messages` is never changed.

        Args:
            messages: The whole history, as LangChain messages or OpenAI-format dicts.
            tools: The tools that go with the request.
            state: The `state` of the last fit of this conversation.
            user: Whose long-term memory to use.

        Raises:
            BudgetError: The system prompt and tools leave no room.
        """
        given, last = CallerMessages(messages), State.load(state) or State()
        call = ModelCall(self, describe(self.model), History(given.messages), tools or (), last)
        request, report, new = fit_and_announce(call, user)
        return Fitted(
            given.items if request is None else given.restore(request), report, new.dump()
        )

    async def afit(
        self,
        messages: Sequence[M],
        *,
        tools: Sequence[Any] | None = None,
        state: StateDict | None = None,
        user: str | None = None,
    ) -> Fitted[M]:
        """`fit`, off the event loop."""
        return await in_thread(self.fit, messages, tools=tools, state=state, user=user)

    def wrap(self, model: Runnable[Any, Any]) -> BaseChatModel:
        """`model`, with every request fitted and overflow errors recovered from.

        `bind_tools`, `with_structured_output` and streaming work as before.
        """
        from langchain_ctxbudget.adapters.model import BudgetedChatModel

        return BudgetedChatModel.around(model, self)


def fit_and_announce(
    call: ModelCall, user: str | None
) -> tuple[list[BaseMessage] | None, Report, State]:
    """In report-only mode there are no messages, and no `BudgetError`.

    A thread with an archive is fitted even then: its messages alone would lack their start.
    """
    if not call.settings.report_only or call.history.archived.count:
        messages, report, state = fit_call(call, user)
        announce(call, report)
        return messages, report, state
    try:
        _, report, state = fit_call(call, user)
    except BudgetError as error:
        parts, notes = error.parts, (str(error),)
        report = Report(call.limit, parts, parts, call.meter.exact, notes=notes, applied=False)
        state = State()
    announce(call, report)
    return None, report, replace(state, counted=0)  # the usage will not be of this request
