"""`ctxbudget fit`: writes a file's conversations back, each fitted to the window."""

from __future__ import annotations

import sys
from typing import Any

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cli.choosing import Listed, check_thread, choose, for_its_model
from langchain_ctxbudget.cli.terminal import print_json, printable
from langchain_ctxbudget.lab.transcripts import TranscriptFile, blaming


def run(
    path: str, number: int | None, thread: str | None, settings: dict[str, Any], *, quiet: bool
) -> None:
    """Fit every conversation, or the one with `number`. Nothing is written unless all fit."""
    source, budget = TranscriptFile(path, thread=thread, strict=False), ContextBudget(**settings)
    check_thread(source.transcripts, thread, path)
    listing = [Listed.of(saved, n) for n, saved in enumerate(source.transcripts, 1)]
    chosen = [choose(listing, number)] if number else [listed.checked() for listed in listing]
    requests = [saved.messages for saved in source.transcripts]
    for listed in chosen:
        saved = source.transcripts[listed.number - 1]
        with blaming(listed.name):
            fitted = for_its_model(budget, saved).fit(saved.messages, tools=saved.tools)
        requests[listed.number - 1] = fitted.messages
        if not quiet:
            report = f"{listed.name}: {fitted.report.headline}" if chosen[1:] else fitted.report
            print(printable(str(report)), file=sys.stderr)
    if chosen[1:] and not quiet:
        print(f"All {len(chosen):,} were fitted. To fit one, add -n N.", file=sys.stderr)
    values = source.with_messages(requests)
    if number and listing[1:]:
        records = values if values[1:] else values[0]  # one a line, or all in one list
        values = [records[number - 1]]
    for value in values:
        print_json(value, indent=None if source.is_lines else 2)
