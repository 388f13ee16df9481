"""Stream events, `on_fit`, log lines and warnings: which are sent, and when."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.notes import logger
from langchain_ctxbudget.plan.walk import Plan
from langchain_ctxbudget.providers import Usage
from langchain_ctxbudget.report import Report
from langchain_ctxbudget.settings import tokens_of
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.explain import is_new_fold
from langchain_ctxbudget.state.state import State

_WARNED: CacheKeys[bool] = CacheKeys()

_FAR_ABOVE, _FAR_ABOVE_TOKENS = 1.4, 200  # more than tokenizers and hidden prompts account for
_SAME_PROMPT = 200  # tokens by which a prompt may vary, say with the date, and warn only once
_TOOLS_NAMED = 3


def announce_fold(call: ModelCall, last: State, plan: Plan) -> None:
    """Say that a fold begins, if `plan` has a new one."""
    if call.is_sent and not call.is_compacting and is_new_fold(last, plan):
        call.is_compacting = True
        _stream(call, "ctxbudget_compaction", {"thread_id": call.thread_id, "status": "started"})


@contextmanager
def ending_failed_fold(call: ModelCall) -> Iterator[None]:
    """Around a fit, so that a fold which has begun is said to end whatever happens."""
    try:
        yield
    finally:
        _end_fold(call, "failed")


def announce(call: ModelCall, report: Report) -> None:
    """Log and stream what a fit did, give any warning once, and call `on_fit`."""
    _warn(call)
    _end_fold(call, "finished")
    if report.new_fold:
        logger.info("Folded: %s", report.headline)
        _stream(call, "ctxbudget", report.to_dict())
    if not call.awaits_reply:
        announce_call(call, report)
    if call.settings.on_fit:
        try:
            call.settings.on_fit(report)
        except Exception:  # an observer must not cost the user a turn
            logger.exception("on_fit raised an error.")


def announce_call(call: ModelCall, report: Report) -> None:
    """Stream the one event of a model call, however many fits it took."""
    _stream(call, "ctxbudget_call", report.to_dict())


def warn_of_unseen_text(call: ModelCall, counted: int, usage: Usage | None) -> None:
    """Warn once if the provider counted far more than we had `counted` in the last request."""
    is_far_above = usage and usage.input > _FAR_ABOVE * counted + _FAR_ABOVE_TOKENS
    if usage and is_far_above and _is_first("usage", call.target, call.static.key):
        logger.warning(
            "The provider counted %s input tokens where the budget counted %s. Text is probably "
            "added after the budget: list ContextBudgetMiddleware last, or tell ContextBudgetNode "
            "of the tools and system prompt and send the model its llm_input_messages.",
            f"{usage.input:,}",
            f"{counted:,}",
        )


def _end_fold(call: ModelCall, status: str) -> None:
    if call.is_compacting:
        call.is_compacting = False
        _stream(call, "ctxbudget_compaction", {"thread_id": call.thread_id, "status": status})


def _stream(call: ModelCall, name: str, data: dict[str, Any]) -> None:
    """Send an event to a graph's custom stream and to `astream_events`, if there are any."""
    if not (config := call.run):
        return
    if config.get("configurable"):  # a plain chain need not import LangGraph
        copy_context().run(_write_to_graph, config, {name: data})
    run = config.get("callbacks")
    if isinstance(run, BaseCallbackManager) and run.parent_run_id:
        # Only the handlers of streams: this may be the event loop, which others could block.
        streams = [handler for handler in run.handlers if hasattr(handler, "tap_output_aiter")]
        manager = CallbackManager(streams, tags=run.tags, metadata=run.metadata)
        manager.on_custom_event(name, data, run_id=run.parent_run_id)


def _write_to_graph(config: RunnableConfig, event: dict[str, Any]) -> None:
    from langgraph.config import get_stream_writer

    var_child_runnable_config.set(config)  # LangGraph leaves it unset in the later steps of a node
    with suppress(RuntimeError, KeyError):  # outside a graph there is no stream
        get_stream_writer()(event)


def _warn(call: ModelCall) -> None:
    static, limit = call.static, call.limit
    is_seen = static.system or static.schemas  # headroom is the user's own choice
    is_large = is_seen and static.tokens > tokens_of(call.settings.shares.static, limit)
    if is_large and _is_first(
        "static", limit, static.tool_tokens, static.system_tokens // _SAME_PROMPT
    ):
        largest = [f"{name} ({tokens:,})" for name, tokens in static.by_tool().items()][
            :_TOOLS_NAMED
        ]
        logger.warning(
            "The system prompt (%s tokens) and tools (%s) take %.0f%% of the budget.%s",
            f"{static.system_tokens:,}",
            f"{static.tool_tokens:,}",
            100 * static.tokens / max(limit, 1),
            f" The largest tools: {', '.join(largest)}." if largest else "",
        )
    if call.model.server_history and _is_first("server history", call.target):
        logger.warning(
            "The server keeps this model's history, so the budget cannot limit it. "
            "Send the messages yourself instead of a conversation or previous response id."
        )


def _is_first(*warning: object) -> bool:
    return not _WARNED.get(warning) and _WARNED.put(warning, True)
