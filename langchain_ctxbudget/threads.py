"""Running blocking work off the event loop, or under a deadline."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")

# Not the loop's default executor: async stores and checkpointers need that one to answer us, and
# would deadlock once all its threads were waiting on them. Threads start only when needed.
_WORKERS = ThreadPoolExecutor(64, thread_name_prefix="ctxbudget")


async def in_thread(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """The result of `work`, which runs in a worker thread and sees the caller's context."""
    in_context = partial(copy_context().run, work, *args, **kwargs)
    return await asyncio.get_running_loop().run_in_executor(_WORKERS, in_context)


class Deadline:
    """One time limit for several calls that may hang. It ends `seconds` after it is made."""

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
