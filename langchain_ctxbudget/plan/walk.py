"""The plan of a request: what is folded and what is recalled, found by replaying the steps.

The history is walked as it grew, so the plan does not depend on when `fit` was called, and a
saved plan only saves work. There are two walks. The first looks at sizes alone and gives the
*grid* of folds. The second starts from the grid's last fold and adds recalled passages, folding
early if they need the room. So a long history is never searched for each of its old turns.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.fold import Fold, first_fold, fold_steps, steps_in_turns
from langchain_ctxbudget.plan.view import View

Recall = Callable[[Step, Fold, int], str]
"""Passages for a user step from what the fold took, in at most that many tokens."""

JOINT = 4
"""Tokens allowed for joining a passage to its message."""

_THINNED = 0.8  # of the digest that a fold would give
_WORTH_A_FOLD = 0.7  # fold early if less than this much of the passages would fit


@dataclass
class Walk:
    """Where a walk stands. It keeps totals, so that a call works only on its new steps.

    Attributes:
        used: Tokens of the digest and of the steps after the fold.
        as_is: By speaker, the tokens of those steps that are shown as they are.
        edited: The first and last message of each step that is shortened or repaired.
        recalled: For a user message's number, its passages and their tokens.
        released: The newest message when passages last had to give way.
        turns: The user messages after the fold.
    """

    fold: Fold = field(default_factory=Fold)
    used: int = 0
    as_is: dict[str, int] = field(default_factory=dict)
    edited: tuple[tuple[int, int], ...] = ()
    recalled: tuple[tuple[int, str, int], ...] = ()
    released: int = 0
    turns: int = 0

    @classmethod
    def after(cls, fold: Fold, view: View) -> Walk:
        """The walk just after `fold`."""
        walk = cls(fold, fold.digest)
        for step in view.steps(fold.cut, fold.at):
            walk.take(step, view)
        return walk

    def take(self, step: Step, view: View) -> None:
        shown = self.fold.show(step, view)
        self.used += shown.tokens
        self.turns += step.lead.who == "user"
        if shown.is_edited:
            self.edited += ((step.lead.number, step.last),)
        else:
            for entry, tokens in zip(step.entries, shown.sizes, strict=True):
                self.as_is[entry.who] = self.as_is.get(entry.who, 0) + tokens

    def copy(self) -> Walk:
        return Walk(
            self.fold,
            self.used,
            dict(self.as_is),
            self.edited,
            self.recalled,
            self.released,
            self.turns,
        )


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
            history.archived.count <= min(self.grid.fold.cut, self.walk.fold.cut)
            and self.seen <= len(history)
            and self.mark == f"{history.hash_up_to(self.seen):x}"
            and (self.seen in (0, len(history)) or history[self.seen + 1].who != "tool")
        )


def extend(plan: Plan, view: View, recall: Recall) -> Plan:
    """`plan`, carried on to the end of the history."""
    history = view.history
    if not plan.seen:
        start = Walk.after(first_fold(view), view)
        plan = Plan(history.archived.count, "", dict(history.archived.totals), start, start)
    totals = dict(plan.totals)
    for entry in history.between(plan.seen):
        totals[entry.who] = totals.get(entry.who, 0) + view.size(entry)

    steps, grid = view.steps(plan.seen), plan.grid.copy()
    for step in steps:
        grid = _advance(grid, step, view)

    if grid.fold == plan.grid.fold:
        walk = plan.walk.copy()
    else:
        walk, steps = Walk.after(grid.fold, view), view.steps(grid.fold.at)
        for step in view.steps(grid.fold.cut, grid.fold.at)[-1:]:
            walk = _with_passages(walk, step, view, recall)
    for step in steps:
        walk = _with_passages(_advance(walk, step, view), step, view, recall)
    return Plan(len(history), f"{history.hash_up_to(len(history)):x}", totals, grid, walk)


def _advance(walk: Walk, step: Step, view: View) -> Walk:
    """Take one more step, and fold if the request is then too full."""
    walk.take(step, view)
    if walk.used > view.limits.trigger:
        walk = Walk.after(fold_steps(view, view.steps(walk.fold.cut, step.last)), view)
    if (most := view.settings.max_turns) and walk.turns > most:
        shown = view.steps(walk.fold.cut, step.last)
        walk = Walk.after(fold_steps(view, shown, keep=steps_in_turns(shown, most)), view)
    return walk


def _with_passages(walk: Walk, step: Step, view: View, recall: Recall) -> Walk:
    """Recall passages for a user's step. Older ones give way before anything folds."""
    limits, number = view.limits, step.lead.number
    wants = step.lead is step.question and 0 < walk.fold.cut < number and limits.recalled
    if wants and not (text := recall(step, walk.fold, limits.recalled)):
        walk = _with_full_digest(walk, step, view)
    elif wants:
        tokens, free = view.meter.text(text) + JOINT, limits.trigger - walk.used
        if tokens > free:
            if tokens * _WORTH_A_FOLD > free and step.last != walk.fold.at:
                shown = view.steps(walk.fold.cut, step.last)
                walk = Walk.after(fold_steps(view, shown, spare=tokens), view)
            free = min(limits.trigger - walk.used - JOINT, limits.recalled)
            text = recall(step, walk.fold, free) if free > 0 and walk.fold.cut < number else ""
        if text:
            walk.recalled += ((number, text, view.meter.text(text) + JOINT),)

    # All the older passages go at once, so that the prefix breaks once.
    current = tuple(
        row for row in walk.recalled if step.question and row[0] == step.question.number
    )
    for kept in (walk.recalled, current, ()):
        if not kept or walk.used + sum(tokens for *_, tokens in kept) <= limits.trigger:
            if len(kept) < len(walk.recalled):
                walk.recalled, walk.released = kept, step.last
            break
    return walk


def _with_full_digest(walk: Walk, step: Step, view: View) -> Walk:
    """Once the user has moved on, a digest that gave way to passages takes its room back."""
    if not walk.recalled or walk.recalled[0][0] != walk.fold.at:
        return walk
    fold = fold_steps(view, view.steps(walk.fold.cut, step.last))
    return Walk.after(fold, view) if walk.fold.digest < _THINNED * fold.digest else walk
