"""The background thread in which a summary is written before a fold needs it."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future

from langchain_core.runnables.config import ensure_config, var_child_runnable_config

from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.summary.rolling import SummaryWriter
from langchain_ctxbudget.summary.summary import Summary
from langchain_ctxbudget.threads import Deadline, in_background

_OF_THE_RUN = ("__", "checkpoint_")  # how LangGraph's own keys in `configurable` begin


class Preparation:
    """One stretch of reading, which later fits of the conversation look in on.

    Args:
        writer: Carries `summary` on to its `cut`. With none, there is nothing left to do.

    Attributes:
        summary: The summary that it builds on and, once it has finished, the new one.
    """

    def __init__(self, summary: Summary, writer: SummaryWriter | None = None) -> None:
        self.summary = summary
        self._writers = [writer] if writer else []  # a list, since only one fit can pop it
        self._outcome: Future[None] = Future()
        if writer is None:
            self._outcome.set_result(None)

    @property
    def is_running(self) -> bool:
        return not self._outcome.done()

    def start(self, unread: Sequence[Entry], limit: int, focus: str) -> None:
        """Begin to read, for a summary of `limit` tokens."""
        try:
            in_background("summary", self._write, unread, limit, focus)
        except RuntimeError:  # the system has no thread to give, so the fold will ask
            self._outcome.set_result(None)

    def wait(self, deadline: Deadline) -> None:
        """Return when it has finished, or raise `TimeoutError`."""
        deadline.wait(self._outcome)

    def collect(self) -> SummaryWriter | None:
        """Its writer, with the tokens and notes, for the first to ask after it has finished."""
        try:
            return None if self.is_running else self._writers.pop()
        except IndexError:
            return None

    def _write(self, unread: Sequence[Entry], limit: int, focus: str) -> None:
        try:
            _leave_the_run()
            [writer], last = self._writers, self.summary
            self.summary = writer.extend(last, unread, last.cut, limit, focus)
        finally:
            self._outcome.set_result(None)


def _leave_the_run() -> None:
    """Drop its callbacks and streams. The user's own keys stay: they may choose the model."""
    given = ensure_config()["configurable"]
    own = {key: value for key, value in given.items() if not key.startswith(_OF_THE_RUN)}
    var_child_runnable_config.set({"configurable": own})
