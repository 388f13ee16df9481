"""`Replay` and `Comparison`: a replay's totals, and their tables as text, JSON and HTML."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from langchain_ctxbudget.report import Report


@dataclass(frozen=True, kw_only=True)
class ReplayedCall:
    """One model call of a replay.

    Attributes:
        tokens: The size of the request.
        cached: The tokens at its start, tools included, that repeat the last request.
        cost: Its cost, and that of any model that the strategy called, in input tokens.
        used: The exact values that the recorded reply took from the history.
        lost: Those of them that the request did not hold.
        lines_used: The lines of tool output that the recorded reply quoted in its arguments.
        lines_lost: Those of them that the request did not hold.
        seconds: The time that the strategy took.
        report: The budget's report. A plain function has none.
        error: In an agent, the name of the error that ended the call. It then sent nothing.
    """

    tokens: int
    cached: int
    cost: float
    used: tuple[str, ...]
    lost: tuple[str, ...]
    lines_used: tuple[str, ...] = ()
    lines_lost: tuple[str, ...] = ()
    seconds: float = field(compare=False)
    report: Report | None
    error: str | None = None


@dataclass(frozen=True, repr=False)
class Replay:
    """The calls of a replay, and their totals. Add replays to total several conversations."""

    calls: tuple[ReplayedCall, ...] = ()

    def __add__(self, other: Replay) -> Replay:
        return Replay(self.calls + other.calls)

    def without(self, steps: Container[int]) -> Replay:
        """All but the calls with these numbers, which start from 1."""
        return Replay(tuple(call for n, call in enumerate(self.calls, 1) if n not in steps))

    @property
    def reports(self) -> list[Report]:
        """The budget's report for each call."""
        return [call.report for call in self.calls if call.report]

    @property
    def tokens(self) -> int:
        """All the tokens sent."""
        return sum(call.tokens for call in self.calls)

    @property
    def peak(self) -> int:
        """The tokens of the largest request."""
        return max((call.tokens for call in self.calls), default=0)

    @property
    def cached_share(self) -> float:
        """The share of the tokens sent that a prompt cache could serve."""
        return sum(call.cached for call in self.calls) / max(self.tokens, 1)

    @property
    def cost(self) -> float:
        """The cost of all calls, in input tokens."""
        return sum(call.cost for call in self.calls)

    @property
    def folds(self) -> int:
        """How often the budget folded."""
        return sum(report.new_fold for report in self.reports)

    @property
    def values_used(self) -> int:
        """How many exact values the recorded replies took from the history."""
        return sum(len(call.used) for call in self.calls)

    @property
    def values_lost(self) -> int:
        """How many of those were missing from the request when they were needed."""
        return sum(len(call.lost) for call in self.calls)

    @property
    def seconds(self) -> float:
        """The time that the strategy took in all."""
        return sum(call.seconds for call in self.calls)

    def per_call(self, total: float) -> float:
        """One of the totals, as a mean for one call."""
        return total / max(len(self.calls), 1)

    def to_dict(self) -> dict[str, Any]:
        """The totals as JSON-ready data, the same on every run."""
        return {
            "calls": len(self.calls),
            "tokens": self.tokens,
            "peak": self.peak,
            "cached_share": round(self.cached_share, 4),
            "cost": round(self.cost),
            "folds": self.folds,
            "values_used": self.values_used,
            "values_lost": self.values_lost,
        }

    def cells(self) -> dict[str, str]:
        """The totals as a row of a table, by heading."""
        return {
            "calls": f"{len(self.calls):,}",
            "tokens/call": f"{self.per_call(self.tokens):,.0f}",
            "peak": f"{self.peak:,}",
            "cached": f"{self.cached_share:.0%}",
            "cost/call": f"{self.per_call(self.cost):,.0f}",
            "values lost": f"{self.values_lost:,} of {self.values_used:,}",
        }

    def __str__(self) -> str:
        return ", ".join(f"{heading}: {cell}" for heading, cell in self.cells().items())

    def __repr__(self) -> str:
        return f"<Replay {self}>"

    def _repr_html_(self) -> str:
        rows = [
            [str(number), f"{c.tokens:,}", f"{c.cached:,}", f"{c.cost:,.0f}", _event(c)]
            for number, c in enumerate(self.calls, 1)
        ]
        totals, calls = self.cells(), _table(["call", "tokens", "cached", "cost", ""], rows)
        summary = _table(list(totals), [list(totals.values())])
        return f"{summary}<details><summary>Call by call</summary>{calls}</details>"


class Comparison(dict[str, Replay]):
    """Replays by name, which show as one table."""

    def __str__(self) -> str:
        return "\n".join(f"{name}: {result}" for name, result in self.items())

    def _repr_html_(self) -> str:
        rows = [[name, *result.cells().values()] for name, result in self.items()]
        return _table(["", *Replay().cells()], rows)


def _event(call: ReplayedCall) -> str:
    fold = ["fold"] if call.report and call.report.new_fold else []
    return ", ".join([*fold, *(f"lost {value}" for value in call.lost)])


def _table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    # The classes keep Jupyter from reading two dollar signs as a formula.
    return f'<table class="tex2jax_ignore mathjax_ignore">{row("th", headings)}{body}</table>'
