"""Runs memory's store and extractor under their timeouts, and rests one that has failed."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from langchain_ctxbudget.memory.fact import IncompatibleStoreError
from langchain_ctxbudget.threads import Deadline

T = TypeVar("T")

_REST_SECONDS = 30


class UnavailableError(Exception):
    """A service failed. The message has no text from the conversation, so a report may show it."""


class Guard:
    """Runs calls under a deadline.

    After a failure that took longer than `patience` seconds, it fails at once for a while.
    """

    def __init__(self, name: str, timeout: float, patience: float) -> None:
        self._name = name
        self._timeout = timeout
        self._patience = patience
        self._resting_until = 0.0

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_resting_until": 0.0}  # another machine has another clock

    def run(self, work: Callable[[], T]) -> T:
        began = time.monotonic()
        if began < self._resting_until:
            raise UnavailableError(f"{self._name} failed a moment ago and was not tried")
        try:
            return Deadline(self._timeout).run(work)
        except Exception as error:
            now = time.monotonic()
            if now - began > self._patience:
                self._resting_until = now + _REST_SECONDS
            cause = error if isinstance(error, IncompatibleStoreError) else type(error).__name__
            raise UnavailableError(f"{self._name} failed ({cause})") from error
