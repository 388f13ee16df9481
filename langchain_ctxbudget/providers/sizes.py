"""Token counts of messages, each made once."""

from __future__ import annotations

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.identity import key_of
from langchain_ctxbudget.providers import Meter

_COUNTS: CacheKeys[int] = CacheKeys()

_SAMPLES, _SAMPLE_CHARS = 16, 4000
_SAMPLED_FROM = 4 * _SAMPLES * _SAMPLE_CHARS


def size_of(message: BaseMessage, meter: Meter, key: int | None = None) -> int:
    """The tokens of `message`, whose hash is `key` where the caller has it."""
    name = (meter, key or key_of(message))
    return _COUNTS.get(name) or _COUNTS.put(name, meter.message(message))


def size_or_sample(entry: Entry, meter: Meter, room: int) -> int:
    """The tokens of `entry`. A huge text that is plainly over `room` is only sampled."""
    text = entry.message.content
    if isinstance(text, str) and len(text) > _SAMPLED_FROM and entry.who != "assistant":
        name = (meter, entry.key, "sampled")
        if (estimate := _COUNTS.get(name)) is None:
            starts = range(0, len(text), len(text) // _SAMPLES)
            sample = "".join(text[start : start + _SAMPLE_CHARS] for start in starts)
            estimate = _COUNTS.put(name, meter.text(sample) * len(text) // len(sample))
        if estimate > 2 * room:
            return estimate
    return size_of(entry.message, meter, entry.key)
