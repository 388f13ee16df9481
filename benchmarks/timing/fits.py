"""Fits that have much to read, against the tokenizer's time for the same text."""

import time
from collections.abc import Iterator
from statistics import median
from typing import Any

from langchain_core.messages import BaseMessage

from timing.inputs import KINDS, Inputs
from timing.tools import (
    FLAT,
    LONG,
    Row,
    budget_of,
    cpu_ms,
    in_new_process,
    in_passes,
    pass_ms,
    warm_up,
)


def new_worker(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """A process that has the state of a long thread, and has never seen its messages."""
    messages = inputs.history(LONG // shrink)
    state = budget_of().fit(messages).state
    messages += inputs.history(2)
    yield in_passes("new-worker", in_new_process(_resume, messages, state), messages, 0.25)


def _resume(messages: list[BaseMessage], state: Any) -> float:
    warm_up(Inputs(seed=-1).history(80))
    return cpu_ms(budget_of().fit, messages, state=state)


def fold(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """What a fit that folds takes above one that does not: by the history, and by the window."""
    short, long = (_fold(inputs, n // shrink, 7 // shrink)[0] for n in (LONG // 10, LONG))
    detail = f"{long:.1f} ms after {LONG // shrink:,} messages, {short:.1f} after a tenth of them"
    yield Row("fold/history", long / short, "x shorter", FLAT, detail)
    for name, window, settings in [
        ("working-set", 200_000, {}),
        ("200000", 200_000, {"trigger": 1.0}),
        ("1000000", 1_000_000, {"trigger": 1.0}),
    ]:
        ms, one_pass = _fold(inputs, 1, 3 // shrink, window=window // shrink, **settings)
        detail = f"{ms:.0f} ms; a pass over what it folds takes {one_pass:.0f}"
        yield Row(f"fold/{name}", ms / one_pass, "passes", 3, detail)


def _fold(inputs: Inputs, length: int, folds: int, **settings: Any) -> tuple[float, float]:
    """The median time of the folds after `length` messages, and of a pass over what each took."""
    budget, messages = budget_of(**settings), inputs.history(length)
    last, folding, plain, passes = budget.fit(messages), [], [], []
    while len(folding) < max(folds, 1) or not plain:
        messages += inputs.step()
        start = time.process_time()
        fitted = budget.fit(messages, state=last.state)
        (folding if fitted.report.new_fold else plain).append(time.process_time() - start)
        if fitted.report.new_fold:
            passes.append(pass_ms(messages[last.report.folded : fitted.report.folded]))
        last = fitted
    return (median(folding) - median(plain)) * 1000, median(passes)


def huge_result(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """A fit whose last message is a tool result of 10 MB."""
    for kind in KINDS:
        messages = inputs.huge_result(kind, shrink)
        yield in_passes(f"huge-result/{kind}", cpu_ms(budget_of().fit, messages), messages, 1)
