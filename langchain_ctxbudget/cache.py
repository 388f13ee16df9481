"""The one in-process cache, and `set_cache_size`. It is not the provider's prompt cache."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Generic, TypeVar

from langchain_ctxbudget.forks import fork_safe_lock

V = TypeVar("V")

_MEGABYTE = 2**20
_DEFAULT_MEGABYTES = 200
_SLOT_BYTES = 256  # a dict slot, a small key and a small value


class _Cache:
    """Keeps what was used recently, in two generations, so that a hit takes no lock.

    When the young generation holds half of the limit, it replaces the old one.
    """

    def __init__(self, max_bytes: int) -> None:
        self.young: dict[Hashable, tuple[Any, int]] = {}
        self.old: dict[Hashable, tuple[Any, int]] = {}
        self._half, self._bytes, self._lock = max_bytes // 2, 0, fork_safe_lock()

    def put(self, key: Hashable, value: object, size: int) -> None:
        if size + _SLOT_BYTES <= self._half:
            with self._lock:
                if self._bytes + size + _SLOT_BYTES > self._half:
                    self.young, self.old, self._bytes = {}, self.young, 0
                self.young[key] = (value, size)
                self._bytes += size + _SLOT_BYTES


_cache = _Cache(_DEFAULT_MEGABYTES * _MEGABYTE)


class CacheKeys(Generic[V]):
    """One kind of value in the cache. It holds nothing itself, and only keeps its keys apart."""

    def get(self, key: Hashable) -> V | None:
        """The value stored under `key`, if it is still there."""
        found: tuple[V, int] | None
        if found := _cache.young.get((self, key)):
            return found[0]
        if found := _cache.old.get((self, key)):
            return self.put(key, *found)
        return None

    def put(self, key: Hashable, value: V, size: int = 0) -> V:
        """Store and return `value`. `size` is the bytes that it holds, if it is not small."""
        _cache.put((self, key), value, size)
        return value


def set_cache_size(megabytes: int) -> None:
    """Limit the memory that the library keeps between calls, and empty its cache.

    The cache holds counts, slimmed results, digests and each thread's latest state. The default
    is 200.

    Example:
        >>> set_cache_size(64)
    """
    global _cache
    if type(megabytes) is not int or megabytes < 1:
        raise ValueError(f"megabytes must be an integer of 1 or more, not {megabytes!r}")
    _cache = _Cache(megabytes * _MEGABYTE)
