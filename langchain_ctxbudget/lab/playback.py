"""`replay` and `compare`: each recorded call's tokens, cache hits and cost; the default prices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from os.path import commonprefix
from time import perf_counter
from typing import Any, NamedTuple

from langchain_core.callbacks import UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tracers.context import register_configure_hook

from langchain_ctxbudget.asking.model import resolved
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.lab.hindsight import AnswerKey
from langchain_ctxbudget.lab.message_text import billed_text, media_of, role_of, visible
from langchain_ctxbudget.lab.results import Comparison, Replay, ReplayedCall
from langchain_ctxbudget.lab.transcripts import Transcript
from langchain_ctxbudget.lab.transcripts.step_ids import SeenSteps
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.plan.static import read_tool
from langchain_ctxbudget.prices import USUAL_OUTPUT, Prices
from langchain_ctxbudget.recall.tool import recall_tool
from langchain_ctxbudget.report import Report

Strategy = ContextBudget | Callable[[list[Any]], Sequence[Any]]
"""A budget, or a function from the history so far to the messages to send."""

_USAGE: ContextVar[UsageMetadataCallbackHandler | None] = ContextVar("replay_usage", default=None)
register_configure_hook(_USAGE, inheritable=True)


@dataclass(frozen=True, kw_only=True)
class UsualPrices(Prices):
    """`Prices` with defaults, in multiples of a plain input token. It is public as `lab.Prices`."""

    input: float = 1
    cache_read: float = 0.1
    cache_write: float | None = 1.25
    output: float | None = USUAL_OUTPUT


class Sent(NamedTuple):
    """The request that a strategy made or, in `error`, the name of what stopped it."""

    messages: Sequence[Any] = ()
    tools: Sequence[Any] = ()
    report: Report | None = None
    error: str | None = None


class Step(NamedTuple):
    """One call's measures, its request, and the index of the reply that was recorded for it."""

    call: ReplayedCall
    sent: Sent
    reply: int

    @property
    def folded(self) -> int:
        """How many messages the request's digest stands for."""
        return self.sent.report.folded if self.sent.report else 0


def play(
    key: AnswerKey, send: Callable[[int], Sent], count: Callable[..., int], prices: Prices
) -> Iterator[ReplayedCall]:
    """Have `send` make the request for each reply in `key`, then bill it and score it."""
    meter, last, last_tokens = UsageMetadataCallbackHandler(), None, 0
    for index, needs in key.needs.items():
        if not index:  # a greeting that opens the conversation came from no request
            continue
        token, started = _USAGE.set(meter), perf_counter()
        try:
            sent = send(index)
        finally:
            _USAGE.reset(token)
        seconds, tokens, cached = perf_counter() - started, 0, 0
        sent = sent._replace(messages=CallerMessages(sent.messages).messages)
        if not sent.error:
            tokens = count(sent.messages, tools=sent.tools)
            cached = min(_cached(sent, last, last_tokens, count), tokens)
            last, last_tokens = sent, tokens
        cost = prices.in_input_tokens(tokens, cached)
        while meter.usage_metadata:  # the models that the strategy called
            _, usage = meter.usage_metadata.popitem()
            cost += usage["input_tokens"] + prices.in_input_tokens(output=usage["output_tokens"])
        missed = key.missed(index, sent.messages)
        yield ReplayedCall(
            tokens=tokens,
            cached=cached,
            cost=cost,
            used=needs.values,
            lost=missed.values,
            lines_used=needs.lines,
            lines_lost=missed.lines,
            seconds=seconds,
            report=sent.report,
            error=sent.error,
        )


def _cached(sent: Sent, last: Sent | None, last_tokens: int, count: Callable[..., int]) -> int:
    """The tokens at the start of a request that repeat the last one, even into a message."""
    if last is None or sent.tools != last.tools:
        return 0
    whole, part = 0, ""
    for new, old in zip(sent.messages, last.messages, strict=False):
        if new is not old and (billed_text(new), media_of(new)) != (
            billed_text(old),
            media_of(old),
        ):
            part = commonprefix([billed_text(new), billed_text(old)])  # noqa: RUF071
            break
        whole += 1
    if whole == len(last.messages):
        return last_tokens
    inside = count([HumanMessage(part)]) - count([HumanMessage("")])
    return count(sent.messages[:whole], tools=sent.tools) + inside


class Playback:
    """A conversation that is read once, to be played under any number of strategies.

    Attributes:
        messages: It, as LangChain messages. The id of each is its index, which edited copies keep.
    """

    def __init__(self, messages: Sequence[Any], tools: Sequence[Any], ruler: ContextBudget) -> None:
        ruler.count(messages, tools=tools)  # names a message that cannot be read
        self._given, self._tools, self._ruler = CallerMessages(messages), list(tools), ruler
        self.messages = [
            _without_usage(message).model_copy(update={"id": str(index)})
            for index, message in enumerate(self._given.messages)
        ]
        schemas = [read_tool(tool)[0] for tool in tools]  # an object's text may hold its data
        static = f"{schemas}\n{visible(m for m in self.messages if role_of(m) == 'system')}"
        self._key = AnswerKey(self.messages, static, ruler.compiled_patterns)

    def steps(self, strategy: Strategy | None, prices: Prices | None = None) -> Iterator[Step]:
        """Each recorded reply's request under `strategy` or, with none, as the whole history."""
        send, latest = self._sender(strategy), Sent()

        def watched(index: int) -> Sent:
            nonlocal latest
            return (latest := send(index))

        count = _GrowingCount(self._ruler) if strategy is None else self._ruler.count
        calls = play(self._key, watched, count, prices or UsualPrices())
        for index, call in zip(filter(None, self._key.needs), calls, strict=True):
            yield Step(call, latest, index)

    def _sender(self, strategy: Strategy | None) -> Callable[[int], Sent]:
        if strategy is None:
            return lambda index: Sent(self.messages[:index], self._tools)
        if not isinstance(strategy, ContextBudget):
            given = list(map(_without_usage, self._given.items))
            return lambda index: Sent(list(strategy(given[:index])), self._tools)
        budget, tools, state = _afresh(strategy), self._tools, None
        if tools and (recall := recall_tool()).name not in map(tool_name, tools):
            tools = [*tools, recall]

        def fit(index: int) -> Sent:
            nonlocal state
            fitted = budget.fit(self.messages[:index], tools=tools, state=state)
            state = fitted.state
            return Sent(fitted.messages, tools, fitted.report)

        return fit


def _afresh(budget: ContextBudget) -> ContextBudget:
    """It sends, and its models are new to the process, which keeps what they have written."""
    budget = replace(budget, report_only=False)

    def anew(part: Any) -> Any:
        return replace(part, model=resolved(part.model).bind()) if part and part.model else part

    return replace(budget, summarizer=anew(budget.active_summarizer), facts=anew(budget.facts))


class _GrowingCount:
    """Counts requests that each extend the last, by counting only what they add."""

    def __init__(self, ruler: ContextBudget) -> None:
        self._count, self._seen, self._tokens = ruler.count, 0, 0

    def __call__(self, messages: Sequence[BaseMessage], *, tools: Sequence[Any]) -> int:
        # What a system message costs depends on where it stands, and on what follows it.
        if self._seen and "system" not in map(role_of, messages[self._seen - 1 :]):
            self._tokens += self._count(messages[self._seen :]) - self._count([])
        else:
            self._tokens = self._count(messages, tools=tools)
        self._seen = len(messages)
        return self._tokens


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
        prices: What cached and uncached tokens cost. Costs are in plain input tokens.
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
    calls = []
    for step in Playback(messages, tools or (), ruler).steps(budget, prices):
        calls.append(step.call)
        if on_call:
            on_call(step.call)
    return Replay(tuple(calls))


def compare(
    transcripts: Iterable[Transcript],
    strategies: Mapping[str, Strategy],
    *,
    count_as: ContextBudget | None = None,
    prices: Prices | None = None,
) -> Comparison:
    """Replay every transcript under every strategy, all measured by one counter.

    That is `count_as`, or else the first budget among the strategies. A call of the model that
    several transcripts hold, as a session and its fork do, counts once.
    """
    budgets = (budget for budget in strategies.values() if isinstance(budget, ContextBudget))
    ruler = count_as or next(budgets, None)
    seen = SeenSteps()
    calls: dict[str, list[ReplayedCall]] = {name: [] for name in strategies}
    for saved in transcripts:
        repeated = seen.add(saved)
        for name, strategy in strategies.items():
            whole = replay(
                saved.messages, strategy, tools=saved.tools, count_as=ruler, prices=prices
            )
            calls[name] += whole.without(repeated).calls
    return Comparison({name: Replay(tuple(each)) for name, each in calls.items()})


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
