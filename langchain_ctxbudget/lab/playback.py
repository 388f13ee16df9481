"""Plays a saved conversation through a budget, one recorded model call at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from itertools import takewhile
from time import perf_counter
from typing import Any

from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tracers.context import register_configure_hook

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.lab.hindsight import Said, holds, values_used
from langchain_ctxbudget.lab.results import Comparison, Prices, Replay, ReplayedCall
from langchain_ctxbudget.lab.transcripts import Transcript
from langchain_ctxbudget.recall.tool import recall_tool
from langchain_ctxbudget.report import Report

Strategy = ContextBudget | Callable[[list[Any]], Sequence[Any]]
"""A budget, or a function from the history so far to the messages to send."""

_USAGE: ContextVar[UsageMetadataCallbackHandler | None] = ContextVar("replay_usage", default=None)
register_configure_hook(_USAGE, inheritable=True)


def replay(
    messages: Sequence[Any],
    budget: Strategy,
    *,
    tools: Sequence[Any] | None = None,
    count_as: ContextBudget | None = None,
    prices: Prices | None = None,
    on_call: Callable[[ReplayedCall], object] | None = None,
) -> Replay:
    """Build the request that would have come before each recorded reply, and measure it.

    The agent's model is never called, so this shows what it would be sent, not what it would do.

    Args:
        messages: The conversation, as LangChain messages or OpenAI-format dicts.
        budget: A budget, or any function `messages -> messages`, which is given the same kind.
        tools: The conversation's tools. With a budget they gain `recall_history`, as in an agent.
        count_as: The budget whose counter and patterns do the measuring. By default `budget`,
            or for a function `o200k_base`.
        prices: What cached and uncached tokens cost.
        on_call: Called after each call, for a progress bar.

    Example:
        ```python
        result = replay(messages, ContextBudget(window=8_000), tools=tools)
        result.cached_share, result.values_lost, result.reports[-1]
        ```
    """
    if not isinstance(budget, ContextBudget) and not callable(budget):
        raise TypeError(f"budget must be a ContextBudget or a function, not {budget!r}")
    ruler = count_as or (budget if isinstance(budget, ContextBudget) else ContextBudget())
    ruler.count(messages, tools=tools)  # names a message that cannot be read
    prices, player = prices or Prices(), _Player(budget, tools or ())
    history = [_without_usage(message) for message in messages]
    patterns = [re.compile(pattern) for pattern in ruler.patterns]
    needs = values_used([Said.of(message) for message in history], str(tools), patterns)

    calls: list[ReplayedCall] = []
    last: list[Said] = []
    for index, used in needs.items():
        if not index:  # a greeting that opens the conversation came from no request
            continue
        request, report, seconds, spent = player.play(history[:index], prices)
        shown = [Said.of(message) for message in request]
        shared = len(list(takewhile(bool, map(Said.__eq__, shown, last))))
        tokens = ruler.count(request, tools=player.tools)
        cached = ruler.count(request[:shared], tools=player.tools) if calls else 0
        text = "\n".join(said.text for said in shown)
        call = ReplayedCall(
            tokens=tokens,
            cached=cached,
            cost=cached * prices.cache_read + (tokens - cached) * prices.cache_write + spent,
            used=tuple(used),
            lost=tuple(value for value in used if not holds(text, value)),
            seconds=seconds,
            report=report,
        )
        calls.append(call)
        last = shown
        if on_call:
            on_call(call)
    return Replay(tuple(calls))


def compare(
    transcripts: Iterable[Transcript],
    strategies: Mapping[str, Strategy],
    *,
    count_as: ContextBudget | None = None,
    prices: Prices | None = None,
) -> Comparison:
    """Replay every transcript under every strategy, all measured by one counter.

    That is `count_as`, or else the first budget among the strategies.
    """
    budgets = (budget for budget in strategies.values() if isinstance(budget, ContextBudget))
    ruler = count_as or next(budgets, None)
    results = Comparison.fromkeys(strategies, Replay())
    for saved in transcripts:
        for name, strategy in strategies.items():
            results[name] += replay(
                saved.messages, strategy, tools=saved.tools, count_as=ruler, prices=prices
            )
    return Comparison(results)


class _Player:
    """Runs one strategy through one conversation."""

    def __init__(self, strategy: Strategy, tools: Sequence[Any]) -> None:
        self.tools = list(tools)
        if isinstance(strategy, ContextBudget):
            strategy, recall = replace(strategy, report_only=False), recall_tool()
            if tools and recall.name not in map(tool_name, tools):
                self.tools.append(recall)
        self._strategy = strategy
        self._state: Any = None

    def play(
        self, history: list[Any], prices: Prices
    ) -> tuple[list[Any], Report | None, float, float]:
        """The request, its report, the seconds taken, and the cost of the models called for it."""
        token, started = _USAGE.set(meter := UsageMetadataCallbackHandler()), perf_counter()
        try:
            request, report = self._request(history)
        finally:
            _USAGE.reset(token)
        usages = meter.usage_metadata.values()
        spent = sum(u["input_tokens"] + u["output_tokens"] * prices.output for u in usages)
        return request, report, perf_counter() - started, spent

    def _request(self, history: list[Any]) -> tuple[list[Any], Report | None]:
        if not isinstance(self._strategy, ContextBudget):
            return list(self._strategy(history)), None
        fitted = self._strategy.fit(history, tools=self.tools, state=self._state)
        self._state = fitted.state
        return fitted.messages, fitted.report


def tool_name(tool: Any) -> str:
    """The name of a tool, a function or a schema."""
    if isinstance(tool, dict):
        return str(tool.get("function", tool).get("name") or tool.get("type", "tool"))
    return str(getattr(tool, "name", None) or getattr(tool, "__name__", "tool"))


def _without_usage(message: Any) -> Any:
    """Recorded usage is of the recorded request. A budget would take it to be of its own."""
    if not isinstance(message, AIMessage):
        return message
    metadata = {k: v for k, v in message.response_metadata.items() if "usage" not in k}
    return message.model_copy(update={"usage_metadata": None, "response_metadata": metadata})
