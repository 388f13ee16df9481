"""The wording of the mark in a shortened result, which says what was cut and how to read it."""

from __future__ import annotations

from typing import NamedTuple


class Marks(NamedTuple):
    """The marks for one message. They name the recall tool only where the model has it."""

    handle: str
    can_recall: bool = True

    @property
    def source(self) -> str:
        return f'recall_history("{self.handle}")' if self.can_recall else self.handle

    def cut(self, missing: str) -> str:
        return f"[… {missing}{self._where}]"

    @property
    def shortened(self) -> str:
        """For a user's function, which does not say what it left out."""
        return f"[shortened{self._where}]"

    @property
    def _where(self) -> str:
        return f"; {self.source} has all" if self.can_recall else f" ({self.handle})"
