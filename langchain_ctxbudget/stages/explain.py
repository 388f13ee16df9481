"""The report of a fit: what was cut, and why."""

from __future__ import annotations

from collections.abc import Iterator

from langchain_ctxbudget.plan.assemble import PARTS, Request
from langchain_ctxbudget.report import Report
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.succession import prefix_break
from langchain_ctxbudget.state.state import State


def explain(
    call: ModelCall, request: Request, state: State, notes: list[str], summary_tokens: int
) -> Report:
    """The report of the fit that led from `call.last` to `state`."""
    static, fold = call.static, state.plan.walk.fold
    before = {"system": static.system_tokens, "tools": static.tool_tokens}
    before |= {part: state.plan.totals.get(who, 0) for who, part in PARTS.items()}
    return Report(
        limit=min(call.limit, call.calibration.limit or call.limit),
        before=_corrected(before, call),
        after=_corrected(request.parts, call),
        exact=call.meter.exact,
        folded=fold.cut,
        shortened=tuple(request.shortened),
        values_kept=state.digest.kept,
        values_dropped=state.digest.dropped,
        summary_tokens=summary_tokens,
        new_fold=bool(fold.cut) and not (call.follows and fold == call.last.plan.walk.fold),
        prefix_break=prefix_break(call, state),
        cached=call.usage.cached / call.usage.input if call.usage else None,
        notes=(*_notes(call, request, state), *notes),
        applied=not call.settings.report_only or bool(call.history.archived.count),
    )


def _corrected(parts: dict[str, int], call: ModelCall) -> dict[str, int]:
    counted = sum(parts.values())
    correction = call.calibration.correct(counted) - counted
    return {**parts, "correction": correction} if correction else parts


def _notes(call: ModelCall, request: Request, state: State) -> Iterator[str]:
    history, fold = call.history, state.plan.walk.fold
    if request.repairs:
        yield f"Repaired {request.repairs} blank or unpaired messages, in the request only."
    if call.calibration.limit:
        yield f"The server takes no more than {call.calibration.limit:,} tokens."
    if call.calibration.ceiling:
        yield f"After a refusal, requests are kept under {call.calibration.ceiling:,} tokens."
    if history.trouble:
        yield history.trouble
    if not fold.at:
        return
    whole = set(fold.whole)
    yielded = [
        pin.handle
        for pin in history.pins
        if pin.handle in request.shortened or (pin.number <= fold.cut and pin.number not in whole)
    ]
    if yielded:
        yield f"Pins that no longer fit word for word: {', '.join(yielded)}."
    latest = history.question_at(len(history))
    if latest:
        is_thinned = latest.number <= fold.cut and latest.number not in fold.whole
        if is_thinned or latest.handle in request.shortened:
            yield f"The latest user message, {latest.handle}, is too large to show whole."
