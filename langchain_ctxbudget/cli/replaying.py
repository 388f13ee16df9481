"""`ctxbudget replay`: the table of tokens, cost and lost values for each window."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.progress import MofNCompleteColumn, Progress

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cli.terminal import console, print_json, table
from langchain_ctxbudget.errors import BudgetError
from langchain_ctxbudget.lab import Prices, Replay, Transcript, load_transcripts, replay
from langchain_ctxbudget.lab.message_text import role_of
from langchain_ctxbudget.lab.playback import Strategy
from langchain_ctxbudget.lab.transcripts import blaming
from langchain_ctxbudget.messages.dicts import CallerMessages


class _Row(NamedTuple):
    window: int | None
    result: Replay
    refused: int
    """Conversations whose system prompt and tools leave no room in this window."""


def run(
    paths: Sequence[str], windows: list[int], settings: dict[str, Any], *, as_json: bool
) -> None:
    """Replay every conversation uncut and in each window, and print the totals."""
    transcripts = load_transcripts(*paths)
    budgets = [ContextBudget(window=window, **settings) for window in windows]
    rows = _play(transcripts, budgets)
    if as_json:
        totals = [{"window": r.window, **r.result.to_dict(), "refused": r.refused} for r in rows]
        print_json({"conversations": len(transcripts), "results": totals}, indent=2)
    else:
        _show(rows, len(transcripts))


def _play(transcripts: list[Transcript], budgets: list[ContextBudget]) -> list[_Row]:
    ruler, replies = budgets[0], []
    for saved in transcripts:
        with blaming(saved.name):
            ruler.count(saved.messages, tools=saved.tools)  # fail before the wait, not after it
        later = CallerMessages(saved.messages[1:]).messages
        replies.append(sum(role_of(message) == "assistant" for message in later))
    if not any(replies):
        raise ValueError("There is nothing to replay: no conversation has an assistant's reply.")

    strategies: dict[int | None, Strategy] = {None: list, **{b.window: b for b in budgets}}
    errors, rows = console(stderr=True), []
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Replaying", total=sum(replies) * len(strategies))
        for window, strategy in strategies.items():
            total, refused = Replay(), 0
            for saved, calls in zip(transcripts, replies, strict=True):
                try:
                    total += replay(
                        saved.messages,
                        strategy,
                        tools=saved.tools,
                        count_as=ruler,
                        on_call=lambda _: bar.advance(task),
                    )
                except BudgetError:
                    refused += 1
                    bar.advance(task, calls)
            rows.append(_Row(window, total, refused))
    return rows


def _show(rows: list[_Row], conversations: int) -> None:
    out, prices, headings = console(), Prices(), list(Replay().cells())
    made = table("window", *headings, numbers=range(len(headings) + 1))
    for window, result, _ in rows:
        cells = result.cells().values() if result.calls else ["-"] * len(headings)
        made.add_row(f"{window:,}" if window else "uncut", *cells, style=None if window else "dim")
    out.print(made, "", sep="\n")
    for window, _, refused in rows:
        if refused:
            out.print(
                f"The row for {window:,} leaves out {refused:,} of {conversations:,} "
                "conversations, whose system prompt and tools fill that window.",
                style="yellow",
            )
    is_exact = all(report.exact for row in rows for report in row.result.reports)
    out.print(
        f"Conversations: {conversations:,}. Counts are {'exact' if is_exact else 'estimates'}.\n"
        f"Cost is in input tokens: {prices.cache_read} for a cached one, "
        f"{prices.cache_write} for any other.\n"
        "A value is lost when a recorded reply used it and the request did not hold it.",
        style="dim",
    )
