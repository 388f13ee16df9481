"""What a slimmer is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Request:
    """What the agent is after, and how to tell it what is missing."""

    mark: Callable[[str], str]
    focus: str = ""
    rows: int = 20
    hits: int = 5

    @property
    def arguments(self) -> str:
        """The start of the call's arguments, which open the focus."""
        return self.focus[:2_000].partition("\n")[0]


@dataclass(frozen=True)
class Plan:
    """A result, read once, that can be written at any size."""

    render: Callable[[int], str]
    """Writes it in about so many characters, with its mark."""
    lossless: Callable[[int], str | None] = lambda size: None
    """Writes all of it in a denser form, unless that is sure to be far above the size."""
