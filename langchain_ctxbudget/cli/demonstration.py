"""`ctxbudget demo`: runs the sample agent, and shows its request beside a trimmed one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain_core.messages import BaseMessage
from langsmith import tracing_context
from rich.table import Table
from rich.text import Text

from langchain_ctxbudget.adapters.middleware import ContextBudgetMiddleware
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cli.terminal import console, one_line, table
from langchain_ctxbudget.lab import sample
from langchain_ctxbudget.lab.baselines import Window
from langchain_ctxbudget.lab.message_text import role_of, words_of
from langchain_ctxbudget.messages.calls import calls_of
from langchain_ctxbudget.report import Report

_REFUND_TURN = 2
_TABLE_WIDTH, _OPENING_WIDTH, _DETAIL_WIDTH = 140, 80, 160  # at most, in columns


def run(window: int, *, full: bool) -> None:
    """Run the sample conversation, and compare two last requests."""
    out = console()
    reports: list[Report] = []
    sent: list[ModelRequest[Any]] = []
    budget = ContextBudget(window=window, on_fit=reports.append)

    @wrap_model_call
    def watch(request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        sent.append(request)
        return handler(request)

    with out.status("Running the agent"), tracing_context(enabled=False):
        saved = sample.talk(middleware=[ContextBudgetMiddleware(budget), watch])
        *history, answer = saved.messages
        report, ours = reports[-1], [*filter(None, [sent[-1].system_message]), *sent[-1].messages]
        trimmed = Window(report.limit, saved.tools)(history)
        answers = [sample.SCRIPTED.invoke(trimmed).text, answer.text]
    sizes = [budget.count(trimmed, tools=saved.tools), budget.count(ours, tools=sent[-1].tools)]

    turns, whole = len(sample.QUESTIONS), budget.count(history, tools=saved.tools)
    out.print(f"A support agent, {turns} turns, a window of {window:,} tokens", style="bold")
    out.print(
        f"The history has grown to {whole:,} tokens{'' if report.exact else ' (estimated)'}, "
        f"and a request may use {report.limit:,}.\n"
    )
    for turn in (_REFUND_TURN, turns):
        out.print(Text.assemble((f"Turn {turn:<3}", "cyan"), sample.QUESTIONS[turn - 1]))
    out.print("", _side_by_side([trimmed, ours], sizes, answers, full=full), sep="\n")
    out.print("\nThe model is scripted: it gives its last answer only if it is sent the details.")
    out.print("To do the same in your own agent:\n")
    line = f"create_agent(model, tools, middleware=[ContextBudgetMiddleware(window={window:_})])"
    out.print(line, style="cyan", soft_wrap=True)


def _side_by_side(
    requests: list[Sequence[BaseMessage]], sizes: list[int], answers: list[str], *, full: bool
) -> Table:
    made = table("", "trim_messages", "ctxbudget")
    made.expand, made.width = True, min(console().width, _TABLE_WIDTH)
    for column in made.columns[1:]:
        column.ratio = 1
    made.add_row("last\nrequest", *(_outline(r, full=full) for r in requests), end_section=True)
    made.add_row("tokens", *(f"{size:,}" for size in sizes))
    found = [sample.details_in(request) for request in requests]
    for name, value in sample.DETAILS.items():
        cells = (Text(value, "green") if has[name] else Text("lost", "red") for has in found)
        made.add_row(name.split()[0], *cells)
    made.add_section()
    made.add_row("answer", *answers)
    return made


def _outline(request: Sequence[BaseMessage], *, full: bool) -> Text:
    """The start and end of a request, and between them the lines that hold the details."""
    outline, wanted = Text(), list(sample.DETAILS.values())
    for index, message in enumerate(request):
        text = words_of(message) or ", ".join(f"{call['name']}(...)" for call in calls_of(message))
        first, *rest = text.splitlines() or [""]
        lines = [text if full else one_line(first, _OPENING_WIDTH)]
        for line in [] if full else rest:
            if line == sample.QUESTIONS[-1] or any(value in line for value in wanted):
                wanted = [value for value in wanted if value not in line]
                lines.append(f"... {one_line(line, _DETAIL_WIDTH)}")
        if full or len(lines) > 1 or not 1 < index < len(request) - 1:
            outline.append(f"{role_of(message)}: ", "bold").append("\n".join(lines) + "\n")
        elif not outline.plain.endswith("[...]\n"):
            outline.append("[...]\n", "dim")
    outline.highlight_words(sample.DETAILS.values(), "green")
    outline.rstrip()
    return outline
