"""Which kept results a fold replaces with a mark: old reads, plans, repeats and screenshots."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from langchain_core.messages import ToolCall

from langchain_ctxbudget.digest.file_events import is_elsewhere, unsettles_files
from langchain_ctxbudget.digest.outcomes import DONE, FAILED, outcome_of
from langchain_ctxbudget.digest.tools import as_call, files_named, plan_in
from langchain_ctxbudget.digest.touches import DELETE, READ, WRITE
from langchain_ctxbudget.messages.blocks import is_screenshot, load_of
from langchain_ctxbudget.messages.calls import is_packed
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.pins import is_pinned
from langchain_ctxbudget.messages.steps import Step, pair
from langchain_ctxbudget.plan.view import Superseded, View

SCREENSHOTS_KEPT = 3

_WORTH_A_MARK = 60  # tokens


def superseded(view: View, steps: Sequence[Step]) -> Superseded:
    """The number of each superseded result, with that of the message which took its place.

    For an old screenshot the second is 0, as a later one may show something else.
    """
    latest: dict[tuple[str, ...], int] = {}
    screenshots: Counter[str] = Counter()
    found = []
    for step in reversed(steps):
        replacing: dict[tuple[str, ...], int] = {}  # parallel calls ran in no known order
        for call, result in _answered(step):
            if unsettles_files(call):
                latest.clear()
            by = next(filter(None, map(latest.get, _superseded_as(call, result))), None)
            if load_of(result.message).images:
                screenshots[call["name"]] += not files_named(call)
                by = 0 if screenshots[call["name"]] > SCREENSHOTS_KEPT else None
            if by is not None and step is not steps[-1] and _may_be_replaced(view, result):
                found.append((result.number, by))
            replacing |= dict(_supersedes(step.lead, call, result))
        latest = replacing | latest
    return tuple(sorted(found))


def before_old_screenshots(steps: Sequence[Step]) -> int:
    """How many of the newest steps hold few answers to computer calls, which cannot be edited."""
    seen = 0
    for count, step in enumerate(reversed(steps)):
        if (seen := seen + any(is_screenshot(e.message) for e in step.entries)) > SCREENSHOTS_KEPT:
            return count
    return len(steps)


def _answered(step: Step) -> Iterator[tuple[ToolCall, Entry]]:
    for asked, result in reversed(pair(step)[1]):
        if result and isinstance(asked["args"], dict):
            yield as_call(asked), result


def _may_be_replaced(view: View, result: Entry) -> bool:
    is_alone = not is_packed(view.history[result.number].message)
    is_large = view.size(result) > _WORTH_A_MARK
    return is_alone and is_large and not (is_pinned(result) or is_screenshot(result.message))


def _superseded_as(call: ToolCall, result: Entry) -> Iterator[tuple[str, ...]]:
    """The names under which a later step may have replaced this result."""
    yield "result", call["name"], str(call["args"]), result.text
    if plan_in(call) is not None:
        yield "plan", call["name"]
    for touch in files_named(call):
        if touch.action == READ and "tail" not in touch.how:  # a log's end moves on
            yield "read", call["name"], str(call["args"])
            yield from [("file", touch.path)] * (not is_elsewhere(call))


def _supersedes(
    lead: Entry, call: ToolCall, result: Entry
) -> Iterator[tuple[tuple[str, ...], int]]:
    yield ("result", call["name"], str(call["args"]), result.text), result.number
    is_plan, touches = plan_in(call) is not None, files_named(call)
    if not (is_plan or touches):
        return
    outcome = outcome_of(result, call)
    if is_plan and call["args"].get("merge") is not True and outcome.verdict() != FAILED:
        yield ("plan", call["name"]), lead.number
    for touch in touches:
        if touch.action == READ and outcome.is_a_file():
            yield ("read", call["name"], str(call["args"])), result.number
        is_replaced = touch.action in (WRITE, DELETE) and not touch.how  # and so not moved
        if is_replaced and outcome.verdict(touch) == DONE:
            yield ("file", touch.path), lead.number
