"""The plan of a request: what is folded and what is recalled, found by replaying the steps.

The history is walked as it grew, so the plan does not depend on when `fit` was called, and a
saved plan only saves work. There are two walks. The first looks at sizes alone and gives the
*grid* of folds. The second starts from the grid's last fold and adds recalled passages, folding
early if they need the room. So a long history is never searched for each of its old turns.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from langchain_ctxbudget.core.fold import OPENER_TOKENS, Fold, fold_steps, steps_in_turns
from langchain_ctxbudget.core.history import History
from langchain_ctxbudget.core.steps import Step, split
from langchain_ctxbudget.core.view import View

Recall = Callable[[Step, Fold, int], str]
"""Passages for a user step from what the fold took, in at most that many tokens."""

JOINT = 4
"""Tokens allowed for joining a passage to its message."""

_LEAST_RECALL = 40


@dataclass
class Walk:
    """Where a walk stands.

    Attributes:
        used: Tokens of the digest and of the steps after the fold.
        recalled: For a user message's number, its passages and their tokens.
        released: The newest message when passages last had to give way.
    """

    fold: Fold = field(default_factory=Fold)
    used: int = 0
    recalled: list[tuple[int, str, int]] = field(default_factory=list)
    released: int = 0


@dataclass
class Plan:
    """Both walks after `seen` messages, whose hash is `mark` and whose tokens are `totals`."""

    seen: int = 0
    mark: str = "0"
    totals: dict[str, int] = field(default_factory=dict)
    grid: Walk = field(default_factory=Walk)
    walk: Walk = field(default_factory=Walk)

    def leads_to(self, history: History) -> bool:
        """Whether `history` only adds whole steps to what this plan has seen."""
        return (
            self.seen <= len(history)
            and self.mark == f"{history.mark(self.seen):x}"
            and (self.seen in (0, len(history)) or history[self.seen + 1].who != "tool")
        )


def extend(plan: Plan, view: View, recall: Recall) -> tuple[Plan, list[Step]]:
    """The plan for the whole history, and the steps that stay in the request."""
    history = view.history
    start = min(plan.grid.fold.cut, plan.walk.fold.cut)
    steps = split(history.between(start), history.request_at(start))

    totals = dict(plan.totals)
    for entry in history.between(plan.seen):
        totals[entry.who] = totals.get(entry.who, 0) + view.size(entry)

    grid = _walk(plan.grid, view, steps, plan.seen, None)
    if grid.fold == plan.grid.fold:
        walk = _walk(plan.walk, view, steps, plan.seen, recall)
    else:
        walk = _walk(Walk(grid.fold), view, steps, grid.fold.at - 1, recall)
    plan = Plan(len(history), f"{history.mark(len(history)):x}", totals, grid, walk)
    return plan, _after(walk.fold, steps)


def _walk(walk: Walk, view: View, steps: list[Step], seen: int, recall: Recall | None) -> Walk:
    """Take the steps after `seen` one at a time, folding whenever the request is full."""
    walk = replace(walk, recalled=list(walk.recalled))
    limits, max_turns = view.limits, view.settings.max_turns
    steps = _after(walk.fold, steps)
    shown = [step for step in steps if step.last <= seen]

    def settle(fold: Fold) -> None:
        shown[:] = _after(fold, shown)
        sizes = (view.show(step, fold.squeeze_for(step)).tokens for step in shown)
        walk.fold, walk.used, walk.recalled = fold, fold.digest + sum(sizes), []

    if not steps:
        settle(walk.fold)
    for step in steps[len(shown) :]:
        shown.append(step)
        is_user = step.lead.who == "user"
        if step.last == walk.fold.at or not walk.used:  # the walk starts here
            opener = OPENER_TOKENS if step.lead.number == 1 and not is_user else 0
            settle(walk.fold if walk.fold.at else Fold(digest=opener or walk.fold.digest))
        else:
            walk.used += view.show(step).tokens

        if step.last != walk.fold.at:
            if walk.used > limits.trigger:
                settle(fold_steps(view, shown))
            if (
                max_turns
                and is_user
                and 0 < (keep := steps_in_turns(shown, max_turns)) < len(shown)
            ):
                settle(fold_steps(view, shown, keep=keep))

        if recall and is_user and walk.fold.cut and shown and limits.recalled:
            text = recall(step, walk.fold, limits.recalled)
            tokens = view.meter.text(text) + JOINT if text else 0
            if tokens > limits.trigger - walk.used:
                if tokens * 0.7 > limits.trigger - walk.used and step.last != walk.fold.at:
                    settle(fold_steps(view, shown, spare=tokens))
                free = min(limits.trigger - walk.used - JOINT, limits.recalled)
                text = recall(step, walk.fold, free) if free >= _LEAST_RECALL else ""
                tokens = view.meter.text(text) + JOINT
            if text:
                walk.recalled.append((step.lead.number, text, tokens))
        if walk.recalled:
            _release(walk, step, limits.trigger)
    return walk


def _release(walk: Walk, step: Step, trigger: int) -> None:
    """Passages give way before anything folds: all the older ones at once, then the newest."""
    for kept in (walk.recalled, walk.recalled[-1:], []):
        if walk.used + sum(tokens for *_, tokens in kept) <= trigger or not kept:
            if len(kept) < len(walk.recalled):
                walk.recalled, walk.released = kept, step.last
            return


def _after(fold: Fold, steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.last > fold.cut]
