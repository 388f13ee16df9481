"""`ctxbudget replay`: plays each conversation uncut and in each window, and prints the verdict."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

from rich.text import Text

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cli import step as one_step
from langchain_ctxbudget.cli.choosing import Listed, choose, lines_of
from langchain_ctxbudget.cli.logs import Logs
from langchain_ctxbudget.cli.options import DEFAULT_WINDOW
from langchain_ctxbudget.cli.page import Page
from langchain_ctxbudget.cli.page.conversation import ConversationView
from langchain_ctxbudget.cli.terminal import console, print_json, printable, progress, table
from langchain_ctxbudget.cli.verdict import Outcome, Verdict
from langchain_ctxbudget.cli.wording import LANGUAGES, Count, Words
from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.lab import Replay, Transcript
from langchain_ctxbudget.lab.playback import Playback
from langchain_ctxbudget.lab.transcripts import blaming
from langchain_ctxbudget.lab.transcripts.step_ids import SeenSteps
from langchain_ctxbudget.prices import Prices
from langchain_ctxbudget.providers import describe

_LEAST_SUGGESTED = 2  # thousands of tokens


@dataclass(frozen=True, kw_only=True)
class ReplayCommand:
    """The command's options, and its run. A step and the page are of the smallest window."""

    paths: Sequence[str]
    number: int | None
    thread: str | None
    windows: list[int] | None
    reserve: int | None
    model: str | None
    prices: Prices | None
    step: int | None
    html: str | None
    lang: str
    as_json: bool
    as_list: bool

    @property
    def words(self) -> Words:
        return LANGUAGES[self.lang]

    def run(self) -> None:
        settings: dict[str, Any] = {"reserve": self.reserve, "model": self.model}
        windows = self.windows or [describe(self.model).window or DEFAULT_WINDOW]
        budgets = {window: ContextBudget(window=window, **settings) for window in windows}
        logs = Logs(self.paths, self.thread, self.words.reading)
        chosen = [choose(logs.listing, self.number)] if self.number or self.step else logs.listing
        if self.as_list:
            self._list(logs, chosen)
        elif not any(listed.steps for listed in chosen):
            which = f"{chosen[0].name} has no" if self.number else "no conversation has an"
            complaint = f"There is nothing to replay: {which} assistant's reply."
            raise ValueError("\n".join([complaint, *logs.first_skips()]))
        elif self.step:
            (listed, saved), budget = logs.one(chosen[0]), budgets[windows[0]]
            one_step.run(listed, saved, self.step, budget, self.words, as_json=self.as_json)
        else:
            self._replay(logs, [listed for listed in chosen if not listed.error], budgets)

    def _list(self, logs: Logs, chosen: list[Listed]) -> None:
        if self.as_json:
            keys = ("number", "name", "title", "steps")
            listing = [{k: getattr(each, k) for k in keys} for each in chosen if not each.error]
            print_json({"conversations": listing, "skipped": logs.skipped}, indent=2)
        else:
            print("\n".join(lines_of(chosen)))
            self._report_skips(logs.skipped, [f"  {line}" for line in logs.skipped])

    def _replay(self, logs: Logs, chosen: list[Listed], budgets: dict[int, ContextBudget]) -> None:
        outcomes, windows, seen = [], list(budgets), SeenSteps()
        work = sum(listed.steps for listed in chosen) * len(budgets)
        page = Page(self.html, windows[0], len(chosen), self.words) if self.html else None
        with page or nullcontext():
            with progress(self.words.replaying, work) as advance:
                for listed, saved in logs.read(chosen):
                    with logs.skipping(listed), blaming(listed.name):
                        whole = self._play(listed, saved, budgets, page, advance)
                        outcomes.append(whole.without(seen.add(saved)))
                    del saved  # before the next file is read
            if not outcomes:
                raise ValueError("\n".join(["Nothing could be replayed.", *logs.first_skips()]))
            verdict = Verdict(outcomes, windows, self.prices, self.words, self.model)
            if page:
                page.write(verdict, logs.skipped)
        if self.as_json:
            print_json({**verdict.to_dict(), "skipped": logs.skipped}, indent=2)
        else:
            self._show(verdict, self._hints(verdict, outcomes, windows[0], len(logs.listing)))
            self._report_skips(logs.skipped, logs.first_skips())
        if self.html:
            print(printable(self.words.written.format(path=self.html)), file=sys.stderr)

    def _play(
        self,
        listed: Listed,
        saved: Transcript,
        budgets: dict[int, ContextBudget],
        page: Page | None,
        advance: Callable[[int], None],
    ) -> Outcome:
        smallest = min(budgets)
        playback = Playback(saved.messages, saved.tools, budgets[smallest])
        view = ConversationView(listed, playback.messages, self.words) if page else None
        uncut, fitted = Replay(tuple(step.call for step in playback.steps(None, self.prices))), {}
        for window, budget in budgets.items():
            calls = []
            with suppress(BudgetError):
                for step in playback.steps(budget, self.prices):
                    calls.append(step.call)
                    advance(1)
                    if view and window == smallest:
                        view.add(step)
                fitted[window] = Replay(tuple(calls))
            advance(listed.steps - len(calls))
        if page and view:
            page.add(view.html(uncut, fitted.get(smallest), self.prices, is_open=page.is_of_one))
        return Outcome(listed, uncut, fitted)

    def _show(self, verdict: Verdict, hints: dict[str, str]) -> None:
        out, words, (headings, *rows) = console(), self.words, verdict.table()
        made = table(*headings, numbers=range(len(headings)))
        for index, row in enumerate(rows):
            made.add_row(*row, style=None if index else "dim")
        out.print(made)
        for first, *rest in filter(None, verdict.paragraphs()):
            out.print("", Text(first, "bold"), *rest, sep="\n", soft_wrap=True)
        out.print("", *verdict.small_print(), sep="\n", style="dim", soft_wrap=True)
        if hints:
            out.print(f"\n{words.add}")
        for option, purpose in hints.items():
            padded = f"  {option:<{max(map(len, hints))}}  "
            out.print(Text.assemble((padded, "cyan"), purpose), soft_wrap=True)

    def _hints(
        self, verdict: Verdict, outcomes: list[Outcome], window: int, conversations: int
    ) -> dict[str, str]:
        """The options that are worth trying next, each with its purpose."""
        words, hints = self.words, {}
        if verdict.has_nothing_to_cut and (half := verdict.uncut.peak // 2000) >= _LEAST_SUGGESTED:
            hints[f"--window {half}k"] = words.for_cuts
        models = Counter(o.listed.model for o in outcomes if o.listed.model and not self.model)
        for model, _ in models.most_common(1):
            if describe(model).family is not describe(None).family:
                hints[f"--model {model}"] = words.for_model
        if not self.prices:
            hints["--prices 3,0.3,3.75"] = words.for_money
        losses = (
            (outcome.listed, number, words.for_loss)
            for outcome in outcomes
            for number, call in outcome.numbered(window)
            if call.lost
        )
        played = [o.listed for o in outcomes if window in o.fitted and o.listed.steps]
        if played:
            longest = max(played, key=lambda listed: listed.steps)
            listed, number, purpose = next(losses, (longest, longest.steps, words.for_step))
            which = f"-n {listed.number} " * (conversations > 1 and not self.number)
            hints[f"{which}--step {number}"] = purpose
        return hints if self.html else hints | {"--html replay.html": words.for_page}

    def _report_skips(self, skipped: list[str], shown: list[str]) -> None:
        if skipped:
            heading = self.words.skipped.format(skipped=Count(len(skipped)))
            print("", heading, *shown, sep="\n", file=sys.stderr)
