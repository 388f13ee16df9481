"""How one step's tool results share their tokens, and when JSON is made dense."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from langchain_core.messages import ToolMessage

from langchain_ctxbudget.messages.blocks import is_screenshot
from langchain_ctxbudget.messages.calls import answers
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.identity import our_id
from langchain_ctxbudget.messages.pins import is_pinned
from langchain_ctxbudget.messages.steps import Step, ToolPair
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.rewrite import Rewriter, Sized
from langchain_ctxbudget.providers import Meter
from langchain_ctxbudget.providers.meter import size_of, size_or_sample
from langchain_ctxbudget.recall.tool import RECALL_TOOL, is_placeholder

NO_RESULT = "[This call has no recorded result. It may or may not have run.]"

_DENSE_FROM, _DENSE_TOKENS = 1 / 20, 100  # of the room, and at least: less is not worth rewriting
_DENSE_UP_TO = 3  # times the share: a larger one will be cut anyway
_DENSE_AT_MOST = 0.95  # of its size, or it stays as the tool wrote it


class Result(NamedTuple):
    """The answer to one call. With `write`, `sized` only holds its place and its most tokens."""

    sized: Sized
    is_shortened: bool = False
    write: Callable[[], Sized] | None = None


class Results:
    """Shows results under one set of limits."""

    def __init__(self, meter: Meter, limits: Limits, rewriter: Rewriter) -> None:
        self._meter, self._limits, self._rewriter = meter, limits, rewriter

    def show(
        self, step: Step, pairs: list[ToolPair], tight: bool, squeeze: int | None
    ) -> list[Result]:
        """The answer to each call."""
        wholes = [self._whole(step, pair) for pair in pairs]
        if tight or sum(tokens for _, tokens in wholes) > self._limits.tool_results:
            wholes = list(map(self._densest, pairs, wholes))
        limits = self._share_out(pairs, [tokens for _, tokens in wholes], squeeze)
        return list(map(partial(self._within, step), pairs, wholes, limits))

    def _within(self, step: Step, pair: ToolPair, whole: Sized, limit: int) -> Result:
        call, result = pair
        if result is None:
            return Result(whole)
        if is_recall(call, result):

            def write() -> Sized:
                return _answering(call, self._rewriter.recalled(step, call, result, limit))

            # Only a result of its own can be swapped in later; a packed one has an artifact.
            if self._rewriter.assumed_size(step, call) and not getattr(
                whole.message, "artifact", 0
            ):
                return Result(Sized(whole.message, limit), write=write)
            return Result(write())
        if whole.tokens > limit and not is_screenshot(whole.message):
            whole = self._rewriter.slimmed(step, call, result, limit)
        return Result(_answering(call, whole), whole.message is not result.message)

    def _whole(self, step: Step, pair: ToolPair) -> Sized:
        """A result uncut. A recalled page is taken to fill the share."""
        call, result = pair
        if result is None:
            ids = {"tool_call_id": call["id"], "id": our_id(call["id"])}
            missing = ToolMessage(NO_RESULT, name=call["name"], status="error", **ids)
            return Sized(missing, size_of(missing, self._meter))
        if is_recall(call, result):
            share = max(self._limits.tool_results, self._limits.short_result)
            return Sized(
                result.message, min(share, self._rewriter.assumed_size(step, call) or share)
            )
        return Sized(result.message, size_or_sample(result, self._meter, self._limits.room))

    def _densest(self, pair: ToolPair, whole: Sized) -> Sized:
        (call, result), limits = pair, self._limits
        least = max(limits.room * _DENSE_FROM, _DENSE_TOKENS)
        if not (result and least < whole.tokens <= _DENSE_UP_TO * limits.tool_results):
            return whole
        if is_pinned(result) or call["name"] in (RECALL_TOOL, *self._limits.tools):
            return whole
        dense = self._rewriter.dense(result)
        return dense if dense and dense.tokens <= _DENSE_AT_MOST * whole.tokens else whole

    def _share_out(self, pairs: list[ToolPair], sizes: list[int], squeeze: int | None) -> list[int]:
        """Each result's limit. Parallel results share one allowance, unless they have their own."""
        limits, sharing = list(sizes), {}
        for index, (call, result) in enumerate(pairs):
            if result is None or is_pinned(result):
                continue
            media = self._meter.media(result.message)
            own = self._limits.tools.get(call["name"])
            if isinstance(own, int):
                limits[index] = min(sizes[index], own + media)
            elif own or call["name"] not in self._limits.tools:  # `None` exempts a tool
                sharing[index] = media
        texts = [sizes[index] - media for index, media in sharing.items()]
        level = max(_level(texts, self._limits.tool_results), self._limits.short_result)
        for index, media in sharing.items():
            limits[index] = min(sizes[index], level + media)
        if squeeze is None:
            return limits
        level = _level(limits, squeeze)
        return [min(limit, level) for limit in limits]


def _answering(call: dict[str, Any], sized: Sized) -> Sized:
    """Under the call's id, which a repair may have changed."""
    if answers(sized.message) == call["id"]:
        return sized
    return sized._replace(message=sized.message.model_copy(update={"tool_call_id": call["id"]}))


def is_recall(call: dict[str, Any], result: Entry) -> bool:
    """Whether the recall tool wrote this result, and no budget has answered it yet."""
    return bool(call["name"] == RECALL_TOOL and is_placeholder(result))


def _level(sizes: list[int], total: int) -> int:
    """The highest cap under which `sizes` add up to at most `total`."""
    for index, size in enumerate(sorted(sizes)):
        level = total // (len(sizes) - index)
        if size > level:
            return level
        total -= size
    return max(sizes, default=0)
