"""One time limit for several calls that may hang."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")


class Deadline:
    """Ends `seconds` after it is made."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """The result of `work`, or `TimeoutError`. A late call is left behind."""
        if (left := self._end - time.monotonic()) <= 0:
            raise TimeoutError
        outcome: Future[T] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work(*arguments))
            except Exception as error:
                outcome.set_exception(error)

        # A daemon, unlike an executor's thread, lets the process exit while a call hangs.
        Thread(target=copy_context().run, args=[attempt], daemon=True).start()
        return outcome.result(left)
