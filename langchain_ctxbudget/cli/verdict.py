"""`Verdict`: a replay's totals for each window, as a table, as JSON and in plain words."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from langchain_ctxbudget.cli.choosing import Listed
from langchain_ctxbudget.cli.wording import Count, Words
from langchain_ctxbudget.lab import Prices as UsualPrices
from langchain_ctxbudget.lab import Replay, ReplayedCall
from langchain_ctxbudget.prices import Prices
from langchain_ctxbudget.providers import describe

_NOTICEABLE = 0.005  # of the cost


class Outcome(NamedTuple):
    """One conversation's replays. `fitted` lacks the windows that its prompt and tools fill.

    They leave out the `repeated` steps, which count in another conversation.
    """

    listed: Listed
    uncut: Replay
    fitted: dict[int, Replay]
    repeated: Collection[int] = ()

    def without(self, repeated: Collection[int]) -> Outcome:
        fitted = {window: result.without(repeated) for window, result in self.fitted.items()}
        return Outcome(self.listed, self.uncut.without(repeated), fitted, repeated)

    def numbered(self, window: int) -> Iterator[tuple[int, ReplayedCall]]:
        """The calls that count, each with the number of its step in the whole conversation."""
        numbers = (number for number in count(1) if number not in self.repeated)
        return zip(numbers, self.fitted.get(window, Replay()).calls, strict=False)


class _Row(NamedTuple):
    """The totals for one window, and in `uncut` those of the same conversations with no budget."""

    window: int | None
    result: Replay
    uncut: Replay
    refused: int = 0


class Verdict:
    """What all the conversations come to. With `prices`, costs are given in money."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        windows: Sequence[int],
        prices: Prices | None,
        words: Words,
        model: str | None,
    ) -> None:
        self._counter = model or describe(None).family.encoding
        self._conversations, self._prices, self._words = Count(len(outcomes)), prices, words
        self._repeated = Count(sum(len(outcome.repeated) for outcome in outcomes))
        self.uncut = _total(outcome.uncut for outcome in outcomes)
        self._rows = [_Row(None, self.uncut, self.uncut)]
        for window in windows:
            played = [outcome for outcome in outcomes if window in outcome.fitted]
            result, uncut = (
                _total(o.fitted[window] for o in played),
                _total(o.uncut for o in played),
            )
            self._rows.append(_Row(window, result, uncut, len(outcomes) - len(played)))

    def to_dict(self) -> dict[str, Any]:
        results = []
        for window, result, _, refused in self._rows:
            money = {"money": round(_money(result.cost, self._prices), 6)} if self._prices else {}
            results.append({"window": window, **result.to_dict(), "refused": refused, **money})
        return {
            "conversations": self._conversations,
            "repeated": self._repeated,
            "results": results,
        }

    def table(self) -> list[list[str]]:
        """The headings, the uncut row, and a row for each window."""
        rows = [list(map(self._words.heading, ["window", *self._cells(Replay())]))]
        for window, result, _, _ in self._rows:
            cells = [cell if result.calls else "-" for cell in self._cells(result).values()]
            rows.append([f"{window:,}" if window else self._words.without, *cells])
        return rows

    def paragraphs(self) -> list[list[str]]:
        """The sentences about each window, the main one first."""
        return [list(self._sentences(row)) for row in self._rows[1:]]

    def small_print(self) -> list[str]:
        words, prices = self._words, self._prices or UsualPrices()
        is_exact = all(report.exact for row in self._rows for report in row.result.reports)
        scope = words.scope.format(
            conversations=self._conversations, steps=Count(len(self.uncut.calls))
        )
        counts = (words.exact if is_exact else words.estimated).format(counter=self._counter)
        unit = words.in_money if self._prices else words.in_tokens
        return [
            scope + words.space + counts,
            *([words.repeated.format(steps=self._repeated)] if self._repeated else []),
            unit.format(read=prices.cache_read, write=prices.cache_write or prices.input),
            words.no_output,
            words.lost_means,
        ]

    @property
    def has_nothing_to_cut(self) -> bool:
        return not any(row.refused or _has_cuts(row.result) for row in self._rows)

    def _cells(self, result: Replay) -> dict[str, str]:
        cells = {key: cell.replace(" of ", self._words.of) for key, cell in result.cells().items()}
        if not self._prices:
            return cells
        money = ("cost", cost_in_words(result.cost, self._prices))
        return dict(money if cell[0] == "cost/call" else cell for cell in cells.items())

    def _sentences(self, row: _Row) -> Iterator[str]:
        words, (window, result, uncut, refused) = self._words, row
        if result.calls:
            yield from self._on_cost(row)
            pairs = zip(uncut.calls, result.reports, strict=True)
            if over := sum(call.tokens > report.limit for call, report in pairs):
                yield words.overflow.format(over=over, steps=Count(len(uncut.calls)))
        if (used := Count(result.values_used)) and _has_cuts(result):
            lost = result.values_lost
            sentence = words.some_lost if lost else words.none_lost
            yield sentence.format(used=used, lost=lost, share=_percent(lost / used))
        if refused:
            conversations = self._conversations
            yield words.refused.format(window=window, refused=refused, conversations=conversations)

    def _on_cost(self, row: _Row) -> Iterator[str]:
        words, (window, result, uncut, _) = self._words, row
        change = result.cost / uncut.cost - 1
        is_dearer, is_same = change >= _NOTICEABLE, abs(change) < _NOTICEABLE
        sentence = words.same if is_same else words.dearer if is_dearer else words.cheaper
        yield sentence.format(window=window, share=_percent(abs(change)))
        if self._prices:
            before, after = (cost_in_words(each.cost, self._prices) for each in (uncut, result))
            yield words.money.format(uncut=before, fitted=after)
        if not _has_cuts(result):
            yield words.no_cuts.format(peak=uncut.peak)
            if is_dearer and any(report.after.get("tools") for report in result.reports):
                yield words.recall_tool
        elif result.tokens < uncut.tokens:
            yield words.fewer.format(share=_percent(1 - result.tokens / uncut.tokens))
            if is_dearer:
                yield words.cache_breaks


def cost_in_words(cost: float, prices: Prices | None) -> str:
    """A cost in input tokens or, with `prices`, in money to at least three figures."""
    if not (prices and cost):
        return f"{cost:,.0f}"
    money = _money(cost, prices)
    return f"{money:,.{max(2, 2 - math.floor(math.log10(money)))}f}"


def _money(input_tokens: float, prices: Prices | None) -> float:
    return input_tokens * prices.input / 1_000_000 if prices else 0


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" if share >= 0.001 else "<0.1%"


def _has_cuts(result: Replay) -> bool:
    return any(report.folded or report.shortened for report in result.reports)


def _total(replays: Iterable[Replay]) -> Replay:
    return Replay(tuple(call for replay in replays for call in replay.calls))
