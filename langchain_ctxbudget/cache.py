"""Caches with a bound in bytes, shared by every budget and thread in the process."""

from __future__ import annotations

from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

V = TypeVar("V")

MEGABYTE = 2**20
_SLOT_BYTES = 200  # a dict slot, a small key and a small value


class Cache(Generic[V]):
    """Keeps what was used recently, in two generations, so that a hit takes no lock.

    When the young generation holds half of `max_bytes`, it replaces the old one.
    """

    def __init__(self, max_bytes: int) -> None:
        self._half = max_bytes // 2
        self._young: dict[Hashable, tuple[V, int]] = {}
        self._old: dict[Hashable, tuple[V, int]] = {}
        self._bytes = 0
        self._lock = Lock()

    def get(self, key: Hashable) -> V | None:
        """The value stored under `key`, if it is still there."""
        if found := self._young.get(key):
            return found[0]
        if found := self._old.get(key):
            return self.put(key, *found)
        return None

    def put(self, key: Hashable, value: V, size: int = 0) -> V:
        """Store and return `value`. `size` is the bytes that it holds, if it is not small."""
        if size + _SLOT_BYTES <= self._half:
            with self._lock:
                if self._bytes + size + _SLOT_BYTES > self._half:
                    self._young, self._old, self._bytes = {}, self._young, 0
                self._young[key] = (value, size)
                self._bytes += size + _SLOT_BYTES
        return value
