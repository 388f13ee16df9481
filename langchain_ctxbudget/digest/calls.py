"""The line that tells a tool call in the digest, and what is quoted of its arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from langchain_core.messages import ToolCall

from langchain_ctxbudget.digest import tools
from langchain_ctxbudget.digest.outcomes import DONE, FAILED, UNCLEAR, Outcome, outcome_of
from langchain_ctxbudget.digest.quotes import DATA, SAID, Quotes
from langchain_ctxbudget.digest.records import add_data, cell, record_of, small_cell
from langchain_ctxbudget.digest.results import add_result
from langchain_ctxbudget.digest.shell import does_one_thing, without_documents
from langchain_ctxbudget.digest.statements import (
    ARGUMENT,
    CALL,
    CHANGE,
    COMMAND,
    LABEL,
    PLAN,
    PROSE,
    REMOVED,
    SOURCE,
    STANDING,
    WRITES,
    Reading,
    Statement,
)
from langchain_ctxbudget.digest.touches import READ, Touch
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.identity import fingerprint
from langchain_ctxbudget.text.cutting import clip
from langchain_ctxbudget.text.sentences import sentences
from langchain_ctxbudget.text.values import Patterns

_LONGEST_LINE = 200  # characters of a command or an ending, on the line of a call
_OPENING = 2_000  # characters of a result, from which the ending of a change is taken
_MOST_SPLIT = 3_000  # characters of a long text, in which its first line is looked for
_MOST_ARGUMENTS, _MOST_ITEMS, _MOST_FILES = 20, 100, 20
_SMALL_EDIT = 4  # lines, which stay or go together
_LONGEST_INSTRUCTIONS = 100_000  # characters that are read of a skill

_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|type|struct|interface) [\w(]")


class CallReader:
    """Reads one call. If `brief`, as for an old one, it only glances at a long result.

    Args:
        lead: The message that makes the call.
        result: The message that answers it, if there is one.
    """

    def __init__(
        self, lead: Entry, call: ToolCall, result: Entry | None, patterns: Patterns, *, brief: bool
    ) -> None:
        self._lead, self._call, self._result, self._patterns = lead, call, result, patterns
        self._outcome = outcome_of(result, call) if result else Outcome()
        self._command = tools.command_of(call)
        self._stands = tools.is_standing(call, self._outcome.text)
        self._brief = brief and not self._stands

    def read(self) -> Iterator[Reading]:
        """A call goes under a file's heading only if its result raises no doubt."""
        call, outcome = self._call, self._outcome
        items = tools.plan_in(call)
        if items is not None and outcome.verdict() != FAILED:
            is_whole = call["args"].get("merge") is not True
            yield Reading(self._as_plan(items), call["name"], is_whole_plan=is_whole)
            return
        files = tools.files_named(call)[:_MOST_FILES] if self._result and not self._stands else []
        if files and files[0].action == READ and self._result and outcome.is_a_file():
            yield Reading(self._as_read(files[0], self._result), call["name"], touch=files[0])
            return
        verdicts = {touch: outcome.verdict(touch) for touch in files}
        listed = [
            t for t, verdict in verdicts.items() if t.action != READ and verdict in (DONE, UNCLEAR)
        ]
        says_more = self._command and (outcome.text.strip() or not does_one_thing(self._command))
        if not listed or says_more:
            touch = next((t for t, v in verdicts.items() if v != FAILED and not listed), None)
            key = fingerprint(f"{call['name']}{call['args']}") if call["args"] else 0
            statements = self._as_step(with_long_arguments=not listed)
            yield Reading(statements, call["name"], key, record_of(outcome.data, call), touch)
        for touch in listed:
            statements = self._as_change(touch, is_done := verdicts[touch] == DONE)
            yield Reading(statements, call["name"], touch=touch, is_done=is_done)

    def _as_plan(self, items: list[Any]) -> list[Statement]:
        remark = (
            " (empty)" if not items else " (merged)" * (self._call["args"].get("merge") is True)
        )
        quotes = self._under(self._lead, f"{cell(self._call['name'])}{remark}", PLAN)
        for item in items[:_MOST_ITEMS]:
            quotes.add(ARGUMENT, _plan_item(item), DATA, PLAN)
        return quotes.statements

    def _as_step(self, *, with_long_arguments: bool) -> list[Statement]:
        """The line of the call, then its result and the arguments that are too long for it."""
        call, result = self._call, self._result
        shown, long = self._arguments()
        ending = f"{result.handle} {self._outcome.status}".rstrip() if result else "no result"
        kind = [COMMAND] if self._command else [WRITES] * tools.writes(call)
        quotes = self._under(
            self._lead, f"{cell(call['name'])}({shown}) → {ending}", *kind, holds=shown
        )
        if result:
            quotes.number = result.number
            quotes.most = _LONGEST_INSTRUCTIONS if self._stands else quotes.most
            add_result(quotes, self._outcome, call["args"], brief=self._brief)
        if self._stands or tools.delegates(call):
            for statement in quotes.statements:
                statement.traits += (STANDING if self._stands else "report",)
        quotes.number = self._lead.number
        if settings := self._shell_settings():
            quotes.add(ARGUMENT, f"with {settings}", SAID)
        for name, value in long if with_long_arguments else ():
            heading = quotes.add(LABEL, f"its {cell(name)}", SAID)
            if isinstance(value, str):
                quotes.add_text(value, ARGUMENT, ARGUMENT, heading)
            else:
                add_data(quotes, value, under=heading)
        return quotes.statements

    def _as_read(self, touch: Touch, result: Entry) -> list[Statement]:
        quotes = self._on_file(result, touch, "", READ)
        if self._brief:
            quotes.skip()
            return quotes.statements
        quotes.add_text(self._outcome.text, PROSE, SOURCE)
        return _with_definitions(quotes)

    def _as_change(self, touch: Touch, is_done: bool) -> list[Statement]:
        """How it ended, in the tool's own words, and the lines that it removed and added."""
        said = _without(touch.path, self._outcome.text.strip()[:_OPENING])
        said = sentences(said.partition("\n")[0])[0] if is_done else " ".join(said.split())
        ending = self._outcome.status or _on_one_line(said.strip()) or "(empty)"
        quotes = self._on_file(self._lead, touch, f" → {ending}", "changes")
        for index, (old, new) in enumerate(touch.hunks()):
            if index:
                quotes.skip()
            removed = quotes.add_lines(CHANGE, "\n".join(old), "\n- ", REMOVED)
            added = quotes.add_lines(CHANGE, "\n".join(new), "\n+ ")
            for statement in removed:
                statement.needs = tuple(added[:1])  # alone it would read as a deletion
        if touch.old and len(quotes.statements) <= 1 + _SMALL_EDIT:
            quotes.root.needs = tuple(quotes.statements[1:])
        return _with_definitions(quotes)

    def _on_file(self, cited: Entry, touch: Touch, ending: str, trait: str) -> Quotes:
        how = f" ({_on_one_line(touch.how)})" if touch.how else ""
        quotes = self._under(cited, f"{touch.action}{how}{ending}", trait, holds=touch.path + how)
        quotes.root.file = touch.path
        return quotes

    def _under(self, cited: Entry, line: str, *traits: str, holds: str = "") -> Quotes:
        """Quotes under `line`, whose exact values are those of `holds`."""
        root = Statement(cited.number, 0, CALL, f"{cited.handle} {line}", traits=traits)
        return Quotes(root.measure(self._patterns, holds), self._patterns)

    def _arguments(self) -> tuple[str, list[tuple[str, Any]]]:
        """The arguments as they go on the line of the call, and those that are too long for it."""
        if command := self._command:
            line = without_documents(command)
            is_whole = line == command and len(line) <= _LONGEST_LINE
            rest = command.partition("\n")[2] or command
            return _on_one_line(line), [] if is_whole else [("text", rest)]
        given = self._call["args"]
        cells = {name: small_cell(value) for name, value in islice(given.items(), _MOST_ARGUMENTS)}
        shown = [f"{cell(name)}={'…' if text is None else text}" for name, text in cells.items()]
        long = [(name, given[name]) for name, text in cells.items() if text is None]
        return ", ".join(shown + ["…"] * (len(given) > len(cells))), long

    def _shell_settings(self) -> str:
        """What else a shell was given, such as its folder. A description repeats the command."""
        given = self._call["args"].items() if self._command else ()
        told = (*tools.COMMAND_KEYS, "description")
        cells = {cell(name): small_cell(value) for name, value in given if name not in told}
        return ", ".join(f"{name}={text}" for name, text in cells.items() if text)


def _with_definitions(quotes: Quotes) -> list[Statement]:
    for statement in quotes.statements[1:]:
        if _DEFINITION.search(statement.text):
            statement.traits += ("definition",)
    return quotes.statements


def _plan_item(item: Any) -> str:
    if not (isinstance(item, dict) and "status" in item):
        return _on_one_line(item) if isinstance(item, str) else small_cell(item) or "…"
    fields = {k: v for k, v in item.items() if k not in ("status", "activeForm")}
    told = [
        _plan_item(v) if len(fields) == 1 and k != "id" else f"{cell(k)}={_plan_item(v)}"
        for k, v in fields.items()
    ]
    return f"[{small_cell(item['status'])}] {'; '.join(told)}"


def _on_one_line(text: str) -> str:
    """A short text whole, or the start of a long one with a mark."""
    lines = [line.strip() for line in text[:_MOST_SPLIT].splitlines()] or [""]
    if len(text) <= _LONGEST_LINE:
        return " ⏎ ".join(lines)
    return clip(lines[0], _LONGEST_LINE).removesuffix("…").rstrip() + " …"


def _without(path: str, text: str) -> str:
    """`text` with a mark for `path`, which its heading gives."""
    return re.sub(rf"(?<![\w./-]){re.escape(path)}(?![\w/-]|\.\w)", "…", text)
