"""The thread pool behind async calls, background work and timeouts, also in a forked process.

Every thread is a daemon, so that a call that hangs cannot keep the process alive.
"""

from __future__ import annotations

import asyncio
import atexit
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from queue import SimpleQueue
from threading import Event, Lock, Thread, current_thread
from typing import Any, TypeVar

from langchain_ctxbudget.forks import after_fork

T = TypeVar("T")
_Job = Callable[[], None]

_KEPT = 16  # workers that start as soon as they are wanted, and that stay when idle
_ADDED = 4  # at a time, beyond those
_NAP, _LONGEST_STALL = 0.005, 0.1  # seconds
_BUSY = 0.25  # of one CPU
_LONGEST_EXIT = 2  # seconds


class _Pool:
    """Workers that grow in number while they are blocked, but not while they compute.

    The standard executors have a fixed size, and are waited for at exit. The loop's default one
    could also deadlock, since async stores and checkpointers need it to answer us.
    """

    def __init__(self) -> None:
        self._empty()
        after_fork(self._empty)

    def _empty(self) -> None:
        self._jobs: SimpleQueue[_Job] = SimpleQueue()
        self._lock = Lock()
        self._workers = 0
        self._spare = 0  # idle workers, less waiting jobs
        self._surplus = 0  # workers that are to leave after their job
        self._moved_at = 0.0  # when a job last began
        self._is_watched = False

    def submit(self, job: _Job) -> None:
        with self._lock:
            if self._spare <= 0 and self._workers < _KEPT:
                self._add_worker()
            elif self._spare <= 0 and not self._is_watched:
                Thread(target=self._watch, name="ctxbudget-watch", daemon=True).start()
                self._is_watched = True
            self._spare -= 1
            self._jobs.put(job)

    def _add_worker(self) -> None:
        Thread(target=self._work, name="ctxbudget", daemon=True).start()
        self._workers += 1
        self._spare += 1

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            self._moved_at = time.monotonic()
            job()
            del job  # or an idle worker would keep a conversation in memory
            with self._lock:
                if self._spare >= _KEPT or (self._surplus and self._workers > _KEPT):
                    self._workers -= 1
                    self._surplus = max(self._surplus - 1, 0)
                    return
                self._spare += 1

    def _watch(self) -> None:
        """While jobs wait, add workers if the queue stands still, and drop them if the CPU is busy.

        A busy process gets longer to move the queue, as more threads would only share its CPU.
        """
        while True:
            used = time.process_time()
            time.sleep(_NAP)
            is_busy = time.process_time() - used > _NAP * _BUSY
            with self._lock, suppress(RuntimeError):  # the system has no thread to give just now
                if self._spare >= 0:
                    self._is_watched, self._surplus = False, 0
                    return
                stall = time.monotonic() - self._moved_at
                if stall > (_LONGEST_STALL if is_busy else _NAP):
                    self._surplus = 0
                    for _ in range(min(_ADDED, -self._spare)):
                        self._add_worker()
                elif is_busy and stall < _NAP:
                    self._surplus += 1


_POOL = _Pool()


def _job(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> tuple[_Job, Future[T]]:
    """A call of `work` that sees the caller's context on any thread, and its outcome."""
    outcome: Future[T] = Future()
    context = copy_context()

    def job() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(context.run(work, *args, **kwargs))
            except BaseException as error:
                outcome.set_exception(error)

    return job, outcome


async def in_thread(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """The result of `work`, which runs in a worker thread and sees the caller's context."""
    job, outcome = _job(work, *args, **kwargs)
    _POOL.submit(job)
    return await asyncio.wrap_future(outcome)


def in_parallel(work: Callable[[Any], T], items: Sequence[Any], at_once: int) -> list[T]:
    """The result of `work` for each item. After an error, the items that wait are left undone."""
    jobs = [_job(work, item) for item in items]

    def drain(share: list[tuple[_Job, Future[T]]]) -> None:
        for job, _ in share:
            job()

    for first in range(min(at_once, len(jobs))):
        Thread(target=drain, args=(jobs[first::at_once],), daemon=True).start()
    try:
        return [outcome.result() for _, outcome in jobs]
    finally:
        for _, outcome in jobs:
            outcome.cancel()


_COMPUTING: set[Thread] = set()
_EXITING = Event()
after_fork(_COMPUTING.clear)


@contextmanager
def computing() -> Iterator[None]:
    """Work that an exit lets finish: it aborts if it catches a daemon inside the tokenizer."""
    try:
        _go_on()
        yield
    finally:
        _COMPUTING.discard(current_thread())


@contextmanager
def waiting() -> Iterator[None]:
    """A pause in `computing`, which an exit does not wait for. A daemon then goes no further."""
    _go_on()
    _COMPUTING.discard(current_thread())
    try:
        yield
    finally:
        _go_on()


def _go_on() -> None:
    _COMPUTING.add(thread := current_thread())
    if _EXITING.is_set() and thread.daemon:
        raise SystemExit


@atexit.register
def _stop_computing() -> None:
    _EXITING.set()
    end = time.monotonic() + _LONGEST_EXIT
    while _COMPUTING and time.monotonic() < end:
        time.sleep(_NAP)


def in_background(name: str, work: Callable[..., T], *arguments: Any) -> Future[T]:
    """Start `work` on a thread of its own. In the pool, it would queue behind other fits."""
    job, outcome = _job(work, *arguments)
    Thread(target=job, name=f"ctxbudget-{name}", daemon=True).start()
    return outcome


class Deadline:
    """One time limit for several calls that may hang. It ends `seconds` after it is made."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def run(self, work: Callable[..., T], *arguments: Any) -> T:
        """The result of `work`, or `TimeoutError`. A late call is left behind."""
        if time.monotonic() >= self._end:
            raise TimeoutError
        return self.wait(in_background("call", work, *arguments))

    def wait(self, outcome: Future[T]) -> T:
        """The result of work that has begun, or `TimeoutError`."""
        return outcome.result(self._end - time.monotonic())
