"""`ctxbudget fit`."""

from __future__ import annotations

import sys
from typing import Any

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.cli.terminal import print_json, printable
from langchain_ctxbudget.lab.transcripts import TranscriptFile, blaming


def run(path: str, settings: dict[str, Any], *, quiet: bool) -> None:
    """Fit each conversation of a file. Nothing reaches standard output unless all of them fit."""
    file, budget = TranscriptFile(path), ContextBudget(**settings)
    requests = []
    for saved in file.transcripts:
        with blaming(saved.name):
            fitted = budget.fit(saved.messages, tools=saved.tools)
        requests.append(fitted.messages)
        if not quiet:
            is_alone = len(file.transcripts) == 1
            report = str(fitted.report) if is_alone else f"{saved.name}: {fitted.report.headline}"
            print(printable(report), file=sys.stderr)
    for value in file.with_messages(requests):
        print_json(value, indent=None if file.is_lines else 2)
