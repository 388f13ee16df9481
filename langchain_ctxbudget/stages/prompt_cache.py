"""When the provider's prompt cache counts as expired, and when to stop marking after misses."""

from __future__ import annotations

from collections.abc import Collection
from itertools import islice

from langchain_core.messages import AIMessage, BaseMessage

from langchain_ctxbudget.providers import read_usage
from langchain_ctxbudget.providers.cache_markers import SECONDS, lifetimes_in, marked, markers_in
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.state.state import State

_USUALLY_GONE = 3600  # seconds, for a cache that needs no markers and promises no lifetime
_RECENT = 4  # messages, among which a marker that moves with the conversation is found
_MISSES = 4  # in a row, after which a hit is too unlikely to pay for a write
_BREAK_EVEN = 0.2  # the part of a request that must be read, for its markers to cost nothing


def with_cache_markers(call: ModelCall, messages: list[BaseMessage]) -> list[BaseMessage]:
    """`messages`, marked so that the next request can read them from the cache."""
    wanted = call.marks_for
    return marked(messages, call.model.cache, wanted, call.tools) if wanted else messages


def cold_at(call: ModelCall, last: State, now: int) -> tuple[int, ...]:
    """The messages at which the cache had expired. None are noted where no fold can come early."""
    plan, history = last.plan, call.history
    if not ((last.sent_at or plan.cold) and plan.leads_to(history)):
        return ()
    has_expired = last.sent_at and now - last.sent_at > cache_seconds(call)
    return (*plan.cold, len(history)) if has_expired else plan.cold


def keeps_missing(call: ModelCall, last: State, cold: Collection[int]) -> bool:
    """Whether the last few requests missed the cache, and this one will. Writing it costs extra."""
    history = call.history
    if not (call.model.cache.lifetimes and last.plan.seen):
        return False
    if last.static == call.static.key and len(history) not in cold:
        return False
    replies = (e.message for e in reversed(history.entries) if isinstance(e.message, AIMessage))
    usages = [read_usage(reply, call.model) for reply in islice(replies, _MISSES)]
    return sum(u.cached < _BREAK_EVEN * u.input for u in usages if u) == _MISSES


def cache_seconds(call: ModelCall) -> float:
    """The idle time after which the provider has forgotten a request."""
    cache, wanted = call.model.cache, call.settings.prompt_cache
    if not (cache.lifetimes or call.model.family.name.startswith("claude")):
        return _USUALLY_GONE
    recent = [*call.static.system, *(entry.message for entry in call.history.entries[-_RECENT:])]
    asked = [*cache.tools, *cache.system, *cache.automatic, *lifetimes_in(call.tools)]
    asked += [lifetime for _, lifetime in markers_in(recent)]
    asked += [lifetime for lifetime in cache.lifetimes or SECONDS if lifetime == wanted]
    return max(map(SECONDS.__getitem__, asked), default=SECONDS["5m"])
