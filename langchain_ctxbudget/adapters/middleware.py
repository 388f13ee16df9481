"""`ContextBudgetMiddleware` for `create_agent`: its arguments, state keys and added tools."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired
from uuid import uuid4

from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    PrivateStateAttr,
)
from langchain_core.tools import BaseTool
from langgraph.types import Command

from langchain_ctxbudget.adapters.later_middleware import AgentCall
from langchain_ctxbudget.adapters.pickling import OffersTools
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.recall.tool import recall_tool


class _State(AgentState[Any]):
    context_budget: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    context_archive: NotRequired[Annotated[dict[str, Any], PrivateStateAttr]]
    context_added: NotRequired[Annotated[int, PrivateStateAttr]]


class ContextBudgetMiddleware(OffersTools, AgentMiddleware[_State, Any, Any]):
    """Fits every request of an agent. List it last, so that it sees the final request.

    What the budget leaves open comes from each request's model, so fallbacks and routers work.
    An agent with tools also gets `recall_history`.

    Args:
        budget: A budget, or a function of the request that returns one.
        name: The middleware's name. In a deep agent, `"SummarizationMiddleware"` makes it take
            the place of the built-in summariser.
        **settings: Instead of a budget, its settings, such as `window=`.

    Example:
        ```python
        agent = create_agent(model, tools, middleware=[ContextBudgetMiddleware(window=32_000)])
        ```
    """

    state_schema = _State

    def __init__(
        self,
        budget: ContextBudget | Callable[[ModelRequest[Any]], ContextBudget] | None = None,
        *,
        name: str | None = None,
        **settings: Any,
    ) -> None:
        if budget is not None and settings:
            raise TypeError(f"Pass a budget or its settings, not both: {', '.join(settings)}")
        if not (budget is None or isinstance(budget, ContextBudget) or callable(budget)):
            raise TypeError(f"budget must be a ContextBudget. Did you mean window={budget!r}?")
        self.budget = budget or ContextBudget(**settings)
        self._name, self._identity = name, uuid4().hex
        self._recall = recall_tool()
        self.tools: list[BaseTool] = [self._recall]
        if isinstance(self.budget, ContextBudget):
            if self.budget.report_only:
                self.tools = []
            elif self.budget.memory is not None:
                self.tools += self.budget.memory.tools

    @property
    def name(self) -> str:
        return self._name or super().name

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        call = self._begin(request)
        while True:
            with call.watching() as attempts:
                response = attempts.send(lambda fitted: handler(call.request_with(fitted)))
                return ExtendedModelResponse(response, Command(update=call.update))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        call = self._begin(request)
        while True:
            with call.watching() as attempts:
                response = await attempts.asend(lambda fitted: handler(call.request_with(fitted)))
                return ExtendedModelResponse(response, Command(update=call.update))

    def _begin(self, request: ModelRequest[Any]) -> AgentCall:
        budget = self.budget(request) if callable(self.budget) else self.budget
        if not isinstance(budget, ContextBudget):
            raise TypeError(f"The budget function returned {type(budget).__name__}, not a budget")
        # By schema, since middleware that marks a tool for the cache hands on a copy.
        ours = self._recall.args_schema
        others = [tool for tool in request.tools if getattr(tool, "args_schema", None) is not ours]
        if budget.report_only or not others:  # a model that has no tools may not support them
            request = request.override(tools=others)
        return AgentCall(self._identity, budget, request)
