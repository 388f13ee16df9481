"""Fitting again when later middleware changes an agent's request; writing its cache markers.

The request that is handed on watches its own overrides. One that would no longer fit is stopped
before it is sent, and the call is fitted again with room for the change. So is one that advises
the recall tool and no longer offers it.

Cache markers are added last, as the agent reads the request to send it. By then its model and any
other markers are known, and no middleware has had to read ours.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from langchain.agents.middleware.types import ModelRequest
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.runnables import RunnableBinding

from langchain_ctxbudget.adapters.attempts import Attempts, HandedOn
from langchain_ctxbudget.adapters.configurable import picked
from langchain_ctxbudget.adapters.proxy import ModelProxy
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.plan.static import Static
from langchain_ctxbudget.providers import describe, meter_for
from langchain_ctxbudget.providers.cache_markers import Lifetime, PromptCache, marked
from langchain_ctxbudget.providers.models import cache_of
from langchain_ctxbudget.recall.tool import RECALL_TOOL
from langchain_ctxbudget.report import Report
from langchain_ctxbudget.settings import input_limit

ADDED_KEY = "context_added"
"""Where a graph's state keeps the tokens to leave for later middleware."""

_COUNTED = {"model", "system_message", "system_prompt", "tools", "response_format"}
_SENDERS = ("_execute_model_sync", "_execute_model_async")  # in `create_agent`
_MOST_REFITS = 4
_LOSES_RECALL: CacheKeys[bool] = CacheKeys()  # by adapter, so that it is found out once


class _Refit(BaseException):
    """Not an `Exception`, which retries and fallbacks on the way out would take for the model's."""


class AgentCall:
    """One model call of an agent, fitted for what it will be when it reaches the model.

    Example:
        ```python
        while True:
            with call.watching() as attempts:
                return handler(call.request_with(attempts.fit()))
        ```
    """

    def __init__(self, adapter: str, budget: ContextBudget, request: ModelRequest[Any]) -> None:
        self._adapter, self._budget, self._request = adapter, budget, request
        saved = request.state.get(ADDED_KEY)
        self._saved = self._allowed = saved if isinstance(saved, int) else 0
        self._model, self._added, self._refits, self._is_open = request.model, 0, 0, False

    @contextmanager
    def watching(self) -> Iterator[Attempts]:
        """The tries at the call. The block is left early if it must be fitted again."""
        request, tools = self._request, _tools_of(self._request)
        if _LOSES_RECALL.get(self._adapter):
            tools = [tool for tool in tools if getattr(tool, "name", None) != RECALL_TOOL]
        self._tools = tools
        self._attempts = Attempts(
            self._adapter,
            self._budget,
            [*_system_of(request), *request.messages],
            model=self._model,
            tools=tools,
            graph_state=request.state,
            unseen=self._allowed,
            cache=_cache_of(request)._replace(form=None),
        )
        self._is_open = self._refits < _MOST_REFITS and not self._budget.report_only
        try:
            yield self._attempts
        except _Refit:
            self._refits += 1
        finally:
            self._is_open, self._fitted = False, request  # which also ends a cycle of references

    def request_with(self, messages: list[Any]) -> ModelRequest[Any]:
        has_system = bool(messages) and isinstance(messages[0], SystemMessage)
        parts: dict[str, Any] = {
            "system_message": messages[0] if has_system else None,
            "messages": messages[1:] if has_system else messages,
        }
        if type(self._request) not in (ModelRequest, _Watched):  # a subclass is the caller's own
            return self._request.override(**parts)
        self._fitted = fitted = object.__new__(_Watched)
        watch = _Watch(self._check, self._attempts.marks_for, self._attempts.refits)
        vars(fitted).update(vars(self._request), **parts, _watch=watch)
        return fitted

    @property
    def update(self) -> dict[str, Any]:
        """What the graph's state takes on. Room that is no longer used is given back."""
        allowed = self._allowed if 2 * self._added > self._allowed else self._added
        changed = {ADDED_KEY: allowed} if self._allowed and allowed != self._saved else {}
        return self._attempts.update | changed

    def _check(self, later: ModelRequest[Any]) -> None:
        if not self._is_open:
            return
        budget = self._budget
        model = describe(picked(later.model if budget.model is None else budget.model))
        meter = meter_for(model, budget.counter)
        before, after = (
            Static.of(History(_system_of(request)), tools, meter, 0)
            for request, tools in [(self._fitted, self._tools), (later, _tools_of(later))]
        )
        report = self._attempts.report
        has_lost_recall = RECALL_TOOL in before.tool_names and RECALL_TOOL not in after.tool_names
        if has_lost_recall and (report.folded or report.shortened):
            _LOSES_RECALL.put(self._adapter, True)
            raise _Refit
        self._added = added = max(after.tokens - before.tokens, 0)
        has_other_tools = after.tool_tokens != before.tool_tokens
        uncounted = after.tokens - before.tokens - self._allowed
        self._attempts.changed_later = uncounted if has_other_tools else 0
        is_rerouted = later.model is not self._request.model and later.model is not self._model
        if not (added > self._allowed or is_rerouted) or not (budget.window or model.window):
            return
        if self._attempts.counted - self._allowed + added > input_limit(budget, model):
            self._allowed = max(added, self._allowed)
            self._model = later.model if is_rerouted else self._model
            raise _Refit


class _Watch(NamedTuple):
    """What a request hands on to its overrides."""

    check: Callable[[ModelRequest[Any]], None]
    lifetime: Lifetime | None
    refits: list[Report]


class _Watched(ModelRequest[Any]):
    def override(self, **overrides: Any) -> ModelRequest[Any]:
        later = super().override(**overrides)
        if watch := vars(self).get("_watch"):
            vars(later).update(_watch=watch)
            if not _COUNTED.isdisjoint(overrides):
                watch.check(later)
        return later

    def __getattribute__(self, name: str) -> Any:
        """The agent has no hook after its last middleware, so we look at who is reading."""
        if name in ("messages", "system_message") and sys._getframe(1).f_code.co_name in _SENDERS:
            return _as_sent(self, vars(self).get("_watch")) if name == "messages" else None
        return super().__getattribute__(name)


def _as_sent(request: ModelRequest[Any], watch: _Watch | None) -> list[BaseMessage]:
    """All of its messages, the system prompt included."""
    messages = [*_system_of(request), *request.messages]
    if watch is None:
        return messages
    if watch.lifetime and not isinstance(request.model, ModelProxy):  # it would take ours for edits
        messages = marked(messages, _cache_of(request), watch.lifetime, request.tools)
    return HandedOn(messages, watch.refits)


def _cache_of(request: ModelRequest[Any]) -> PromptCache:
    model, settings = picked(request.model), request.model_settings
    return cache_of(RunnableBinding(bound=model, kwargs=settings) if settings else model)


def _system_of(request: ModelRequest[Any]) -> list[BaseMessage]:
    return [request.system_message] if request.system_message else []


def _tools_of(request: ModelRequest[Any]) -> list[Any]:
    return [*request.tools, *_output_schemas(request.response_format)]


def _output_schemas(response_format: Any) -> list[dict[str, Any]]:
    """Structured output is sent like a tool, but is not among the request's tools."""
    if response_format is None:
        return []
    if isinstance(response_format, ProviderStrategy):
        specs = [response_format.schema_spec]
    elif isinstance(response_format, ToolStrategy):
        specs = response_format.schema_specs
    else:
        is_auto = isinstance(response_format, AutoStrategy)
        specs = ToolStrategy(response_format.schema if is_auto else response_format).schema_specs
    return [
        {"name": spec.name, "description": spec.description, "parameters": spec.json_schema}
        for spec in specs
    ]
