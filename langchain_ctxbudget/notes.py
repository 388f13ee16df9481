"""The logger, and the list of notes that a fit adds to its report."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("langchain_ctxbudget")


class Notes(list[str]):
    """The lines that one fit adds to its report. They hold no text of the conversation."""

    def add(self, note: str) -> None:
        if note not in self:
            self.append(note)

    def warn(self, note: str) -> None:
        self.add(note)
        logger.warning("%s", note)

    @contextmanager
    def surviving(self, service: str) -> Iterator[None]:
        """Report a failure by its kind alone: an error's message may quote the conversation."""
        try:
            yield
        except Exception as error:
            is_late = isinstance(error, TimeoutError)
            what = "ran out of time" if is_late else f"failed ({type(error).__name__})"
            self.warn(f"{service} {what}.")
            logger.debug("The cause:", exc_info=True)
