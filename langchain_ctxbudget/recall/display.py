"""How a recalled message is shown: its best lines, and labels such as "failed in m14"."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from langchain_core.messages import ToolCall

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.digest.outcomes import DONE, FAILED, outcome_of
from langchain_ctxbudget.digest.records import record_of
from langchain_ctxbudget.digest.statements import Record
from langchain_ctxbudget.digest.tools import files_named
from langchain_ctxbudget.digest.touches import READ, base_name, before_change, may_be_same
from langchain_ctxbudget.forks import cached_property
from langchain_ctxbudget.messages.calls import answers
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.packed import results_in
from langchain_ctxbudget.text.cutting import cut_after, cut_before, head
from langchain_ctxbudget.text.errors import lower_case

_RECORDS: CacheKeys[tuple[Record | None]] = CacheKeys()

_MAX_REMARKS = 3
_BYTES_A_CHARACTER = 8  # of a record as text

CHARS_PER_TOKEN = 5  # a generous first guess, which `largest_fit` corrects
_LINE_CHARS = 300
_MARGIN_CHARS = 100
_MAX_PLACES = 200  # read for one needle in one message
_OPEN_TAG = re.compile(r"""</?(?:[A-Za-z][\w-]*+(?: [\w-]++(?:="[^"<>]{0,40}+"?|=)?)*+ ?)?\Z""")


class _Answered(NamedTuple):
    lead: Entry
    call: ToolCall
    result: Entry

    @property
    def record(self) -> Record | None:
        """The record that the result shows. Every search needs them all, so each is read once."""
        if (known := _RECORDS.get(name := (self.lead.key, self.result.key))) is None:
            record = record_of(outcome_of(self.result).data, self.call)
            known = _RECORDS.put(name, (record,), _BYTES_A_CHARACTER * len(str(record)))
        return known[0]


class Labels:
    """Labels messages by what came after them in the conversation, which is given in `parts`.

    Each of its indexes takes one pass, and is made only when a label needs it.
    """

    def __init__(self, *parts: Sequence[Entry]) -> None:
        self._parts = parts

    def __call__(self, entry: Entry) -> str:
        """Such as `m13 tool read_file, before the change in m20`."""
        calls = self._by_message.get(entry.number, ()) if entry.who == "tool" or entry.calls else ()
        remarks = (self._remark(answered, entry) for answered in calls)
        return ", ".join(
            [entry.speaker, *list(dict.fromkeys(filter(None, remarks)))[:_MAX_REMARKS]]
        )

    def _remark(self, answered: _Answered, entry: Entry) -> str:
        _, call, result = answered
        if entry != result and result.has_failed:
            return f"failed in {result.handle}"
        for touch in files_named(call):
            for path, (later, is_done) in self._changes.get(base_name(touch.path), {}).items():
                if later.result.number > result.number and may_be_same(path, touch.path):
                    return before_change(later.lead.number, is_sure=is_done and path == touch.path)
        if entry.number != result.number:
            return ""
        again = self._latest_calls[f"{call['name']}{call['args']}"]
        if call["args"] and again.text != result.text:
            return f"before the same call gave another result in {again.handle}"
        if record := answered.record:
            anew, again = self._latest_records[str(record.ids)]
            if again.text != result.text and record.is_replaced_by(anew):
                return f"before the same record came back changed in {again.handle}"
        return ""

    @cached_property
    def _answered(self) -> list[_Answered]:
        found, lead = [], None
        for entry in chain(*self._parts):
            if entry.who != "tool":
                lead, calls = entry, {call["id"]: call for call in entry.calls}
            elif lead:
                results = ((calls.get(answers(r.message)), r) for r in results_in(entry))
                found += [_Answered(lead, call, result) for call, result in results if call]
        return found

    @cached_property
    def _by_message(self) -> dict[int, list[_Answered]]:
        found = defaultdict(list)
        for answered in self._answered:
            found[answered.lead.number].append(answered)
            found[answered.result.number].append(answered)
        return found

    @cached_property
    def _changes(self) -> dict[str, dict[str, tuple[_Answered, bool]]]:
        """By name and then by path: each file's last change, and whether it surely went through."""
        found: dict[str, dict[str, tuple[_Answered, bool]]] = defaultdict(dict)
        for answered in self._answered:
            for touch in files_named(answered.call):
                if touch.action != READ:
                    verdict = outcome_of(answered.result, answered.call).verdict(touch)
                    if verdict != FAILED:
                        found[base_name(touch.path)][touch.path] = answered, verdict == DONE
        return found

    @cached_property
    def _latest_calls(self) -> dict[str, Entry]:
        return {f"{call['name']}{call['args']}": result for _, call, result in self._answered}

    @cached_property
    def _latest_records(self) -> dict[str, tuple[Record, Entry]]:
        records = ((answered.record, answered.result) for answered in self._answered)
        return {str(record.ids): (record, result) for record, result in records if record}


def quote(entry: Entry, label: str, text: str) -> str:
    """`text` under its label. No line of it starts at the margin, so none can forge a label."""
    if entry.who == "tool":
        return "\n> ".join([f"{label}:", *text.splitlines()])
    return "\n ".join(f"{label}: {text}".splitlines())


def start_of(quotation: str, size: int) -> str:
    """The start of a `quotation`, marked as cut. It ends in no value or tag."""
    start = head(quotation, size)
    if (tag := _OPEN_TAG.search(start)) and ">" in quotation[len(start) :].partition("\n")[0]:
        start = start[: tag.start()]
    return re.sub(r"(?:\n>? *)+\Z", "", start).rstrip(" ") + " …"


def best_lines(text: str, needles: Mapping[str, float], most: int) -> list[tuple[int, str]]:
    """The lines that hold the greatest weight of lower-case `needles`, numbered and in order.

    A long line is shown as windows around its matches, with `…` where it was cut.
    """
    lowered = lower_case(text)
    places: dict[tuple[int, int], dict[str, float]] = {}
    for needle, weight in needles.items():
        at = 0
        for _ in range(_MAX_PLACES):
            if (at := lowered.find(needle, at)) < 0:
                break
            span = _window(text, at)
            places.setdefault(span, {})[needle] = weight
            at = span[1] + 1
    best = sorted(places, key=lambda span: (-sum(places[span].values()), span))[:most]
    return [(text.count("\n", 0, start) + 1, _cut(text, start, end)) for start, end in sorted(best)]


def _window(text: str, at: int) -> tuple[int, int]:
    """The line that holds `at`, or a fixed stretch of it where the line is long."""
    start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at, at + _LINE_CHARS)
    start += (at - start) // _LINE_CHARS * _LINE_CHARS
    return start, min(len(text) if end < 0 else end, start + _LINE_CHARS - 1)


def _cut(text: str, start: int, end: int) -> str:
    """A window with a margin on its line, so that a match at its edge keeps its value."""
    low, high = max(0, start - _MARGIN_CHARS), min(len(text), end + _MARGIN_CHARS)
    first, last = text.rfind("\n", low, start) + 1, text.find("\n", end, high)
    starts, ends = bool(first or not low), last >= 0 or high == len(text)
    first = first if starts else min(cut_after(text, low), cut_before(text, start))
    last = (
        (high if last < 0 else last) if ends else max(cut_before(text, high), cut_after(text, end))
    )
    return "… " * (not starts) + text[first:last] + " …" * (not ends)
