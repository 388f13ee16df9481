"""`ctxbudget inspect`: shows where a saved conversation's tokens go."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from langchain_ctxbudget.budget import ContextBudget, Fitted
from langchain_ctxbudget.cli.choosing import choose, for_its_model, how_to_choose
from langchain_ctxbudget.cli.logs import Logs
from langchain_ctxbudget.cli.terminal import console, one_line, printable, table, unbroken
from langchain_ctxbudget.lab import Transcript
from langchain_ctxbudget.lab.hindsight import holds
from langchain_ctxbudget.lab.message_text import role_of, visible
from langchain_ctxbudget.lab.playback import tool_name
from langchain_ctxbudget.lab.transcripts import blaming
from langchain_ctxbudget.messages.calls import calls_of
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.report import Report
from langchain_ctxbudget.text.values import values_in

_NO_WINDOW = sys.maxsize
_LISTED = 5  # of the largest tools, and of the largest messages
_SHORTEST_VALUE = 3  # in characters
_BAR_WIDTH, _TOOL_WIDTH, _SOURCE_WIDTH, _OPENING_WIDTH, _LEFT_OUT_WIDTH = 24, 50, 20, 30, 140
_PARTS = {"system": "system", "user": "user", "assistant": "assistant", "tool": "tool_results"}


def run(path: str, number: int | None, thread: str | None, settings: dict[str, Any]) -> None:
    """Print the sizes in one conversation."""
    # A count needs no window, though a budget refuses a model whose window it does not know.
    settings = {**settings, "window": settings["window"] or _NO_WINDOW}
    budget, logs = ContextBudget(**settings), Logs([path], thread)
    (listed, saved), out = (
        logs.one(choose(logs.listing, number or logs.readable[0].number)),
        console(),
    )
    with blaming(saved.name):
        budget = for_its_model(budget, saved)
        sections = list(_sections(saved, budget, "█" if out.encoding.startswith("utf") else "#"))
    for index, section in enumerate(sections):
        out.print(*([""] if index else []), section, sep="\n")
    if logs.listing[1:] and not number:
        which = "the first" if listed.number == 1 else "the first that can be read"
        print(f"\nThis is {which}. {how_to_choose(logs.listing)}")


def _sections(saved: Transcript, budget: ContextBudget, block: str) -> Iterator[RenderableType]:
    total, framing = budget.count(saved.messages, tools=saved.tools), budget.count([])
    said = CallerMessages(saved.messages).messages
    sizes = [budget.count([message]) - framing for message in saved.messages]
    fitted = budget.fit(saved.messages, tools=saved.tools) if budget.window != _NO_WINDOW else None
    report = fitted.report if fitted else None

    counts = f"Tokens: {total:,}. Messages: {len(said):,}. Tools: {len(saved.tools):,}."
    counts += f" Counted for {printable(budget.model)}." if isinstance(budget.model, str) else ""
    yield Text.assemble((unbroken(saved.name), "bold"), f"\n{counts}")
    parts = {"system": 0, "tools": budget.count([], tools=saved.tools)}
    for message, size in zip(said, sizes, strict=True):
        part = _PARTS.get(role_of(message), "user")
        parts[part] = parts.get(part, 0) + size
    yield _parts(report.before if report else parts, report, block, has_tools=bool(saved.tools))
    if saved.tools:
        yield _tools(saved, budget)
    if any(role_of(message) != "system" for message in said):
        yield _messages(said, sizes, report)
    if fitted:
        yield _outcome(said, fitted, budget)


def _parts(before: dict[str, int], report: Report | None, block: str, *, has_tools: bool) -> Table:
    after = report.after if report else {}
    headings = ["Part", "tokens", *(["fitted"] if report else []), "share"]
    made, total = table(*headings, "", numbers=range(1, len(headings))), sum(before.values())
    for part in before | after:
        size, left = before.get(part, 0), after.get(part, 0)
        if size or left:
            cells = [f"{size:,}", *([f"{left:,}"] if report else []), f"{size / total:.0%}"]
            bar = Text(block * round(_BAR_WIDTH * size / total), "cyan")
            name = "framing" if part == "tools" and not has_tools else part.replace("_", " ")
            made.add_row(name, *cells, bar)
    return made


def _tools(saved: Transcript, budget: ContextBudget) -> Table:
    """A tool's size is what a second copy would add, which leaves out the cost of having any."""
    sizes = [
        (budget.count([], tools=[tool, tool]) - budget.count([], tools=[tool]), tool_name(tool))
        for tool in saved.tools
    ]
    made = table("Largest tools", "tokens", numbers=range(1, 2))
    for size, name in sorted(sizes, reverse=True)[:_LISTED]:
        made.add_row(one_line(name, _TOOL_WIDTH), f"{size:,}")
    return made


def _messages(said: list[BaseMessage], sizes: list[int], report: Report | None) -> Table:
    tools = {call["id"]: str(call["name"]) for message in said for call in calls_of(message)}
    spoken = [pair for pair in zip(sizes, said, strict=True) if role_of(pair[1]) != "system"]
    made = table("Largest messages", "tokens", *(["fate"] if report else []), numbers=range(1, 2))
    made.add_column("begins", style="dim", overflow="crop", no_wrap=True)
    for number, (size, message) in sorted(enumerate(spoken, 1), key=lambda m: -m[1][0])[:_LISTED]:
        source = one_line(
            tools.get(getattr(message, "tool_call_id", ""), role_of(message)), _SOURCE_WIDTH
        )
        fate = [_fate(number, report)] if report else []
        made.add_row(
            f"m{number} {source}", f"{size:,}", *fate, one_line(visible([message]), _OPENING_WIDTH)
        )
    return made


def _fate(number: int, report: Report) -> str:
    if number <= report.folded:
        return "folded"
    return "shortened" if f"m{number}" in report.shortened else "whole"


def _outcome(said: list[BaseMessage], fitted: Fitted[Any], budget: ContextBudget) -> Text:
    report, shown = fitted.report, visible(CallerMessages(fitted.messages).messages)
    lines = [report.headline]
    if report.folded:
        counts = f"{report.values_kept:,} exact values and leaves {report.values_dropped:,}"
        lines.append(f"The digest of m1-m{report.folded} keeps {counts} to recall.")
    spoken = visible(m for m in said if role_of(m) in ("user", "assistant"))
    values = [value.text for value in values_in(spoken) if len(value.text) >= _SHORTEST_VALUE]
    gone = [value for value in values if not holds(shown, value)]
    if values:
        counts = f"{len(values) - len(gone):,} of the {len(values):,} values"
        lines.append(f"The request holds {counts} that the user and the agent wrote.")
    if gone:
        lines.append(f"Left out: {one_line(', '.join(gone), _LEFT_OUT_WIDTH)}")
    heading = (f"In a window of {budget.window:,}\n", "bold")
    return Text.assemble(heading, printable("\n".join([*lines, *report.notes])))
