"""`Slimmer`, `SlimContext` and `Draft`: the interface of built-in slimmers and of a user's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

_ARGUMENT_CHARACTERS = 2_000


@dataclass(frozen=True, kw_only=True)
class SlimContext:
    """What the agent is after, and how to tell it what is missing.

    Attributes:
        mark: Turns a phrase such as "12 of 40 lines cut" into the mark that says how to read them.
        focus: The call's arguments, then what the assistant and the user last said, a line apart.
        rows: How many leading rows to keep of a table that must be cut.
        hits: The same for search hits.
    """

    mark: Callable[[str], str]
    focus: str = ""
    rows: int = 20
    hits: int = 5

    @property
    def arguments(self) -> str:
        """The start of the call's arguments, which open the focus."""
        return self.focus[:_ARGUMENT_CHARACTERS].partition("\n")[0]


def mark_length(context: SlimContext, unit: str) -> int:
    """The characters to set aside for a mark, before it is known how many of `unit` are cut."""
    return len(context.mark(f"0,000 of 0,000 {unit} cut"))


@dataclass(frozen=True)
class Draft:
    """A result, read once, that can be written at any size.

    Attributes:
        render: Writes it in about so many characters, with its mark. It is tried at a few sizes.
        lossless: Writes all of it in a denser form, unless that is sure to be far above the size.
    """

    render: Callable[[int], str]
    lossless: Callable[[int], str | None] = lambda size: None


@dataclass(frozen=True)
class Slimmer:
    """A slimmer for `tool_limits`, which is asked before the built-in ones.

    Attributes:
        read: Gives a `Draft` of a result, or `None` to leave it to them.
    """

    read: Callable[[str, SlimContext], Draft | None]

    def __post_init__(self) -> None:
        if not callable(self.read):
            raise TypeError(f"Slimmer takes a function(text, context), not {self.read!r}")

    def draft(self, text: str, context: SlimContext) -> Draft | None:
        draft = self.read(text, context)
        if not (draft is None or isinstance(draft, Draft)):
            raise TypeError(f"A Slimmer must return a Draft or None, not {type(draft).__name__}")
        return draft
