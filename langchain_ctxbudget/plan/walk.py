"""When a fold happens: at the trigger, early, on a cold cache, at `max_turns` or on request.

The history is walked as it grew, and only sizes count. So the plan does not depend on when `fit`
was called, and a saved plan only saves work.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from langchain_ctxbudget.messages.attachments import NO_LOAD, Load
from langchain_ctxbudget.messages.compaction import focus_asked_in
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.documents import excess_of, spared
from langchain_ctxbudget.plan.fold import Fold, first_fold, fold_steps, steps_in_turns
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.view import Shown, View

_COLD_KEPT = 50  # so that the state stays small; only a plan that is made afresh needs them


@dataclass
class Plan:
    """Where the walk stands. It keeps totals, so that a call works only on its new steps.

    Attributes:
        seen: The messages that were walked.
        hash: Their hash.
        totals: Their tokens, by speaker.
        fold: The latest fold.
        used: Tokens of the digest and of the steps after the fold.
        as_is: By speaker, the tokens of those steps that are shown as they are.
        edited: The first and last message of each step that is shortened or repaired, or has
            system messages in front.
        edited_tokens: The tokens of those steps.
        load: The attachments of the digest and of the steps after the fold.
        turns: The user's turns after the fold, of which the first may have begun before it.
        spared: The tokens of documents and pins, which do not count towards the trigger.
        compacted: The message after which the application last asked for a fold, and its focus.
        cold: The messages at which a fold came early, as the provider's cache had expired.
    """

    seen: int = 0
    hash: int = 0
    totals: dict[str, int] = field(default_factory=dict)
    fold: Fold = field(default_factory=Fold)
    used: int = 0
    as_is: dict[str, int] = field(default_factory=dict)
    edited: tuple[tuple[int, int], ...] = ()
    edited_tokens: int = 0
    load: Load = NO_LOAD
    turns: int = 0
    spared: int = 0
    compacted: tuple[int, str] = (0, "")
    cold: tuple[int, ...] = ()

    @property
    def tokens(self) -> int:
        """Those of the whole conversation so far."""
        return sum(self.totals.values())

    def leads_to(self, history: History) -> bool:
        """Whether `history` only adds whole steps to what this plan has seen."""
        return (
            history.archived.count <= self.fold.cut
            and self.seen <= len(history)
            and self.hash == _hash(history, self.seen)
            and (self.seen in (0, len(history)) or history[self.seen + 1].who != "tool")
            and self._has_compactions_of(history)
        )

    def _has_compactions_of(self, history: History) -> bool:
        last, focus = self.compacted
        still_stands = last <= history.archived.count or history.compactions.get(last) == focus
        return still_stands and not any(last < n < self.seen for n in history.compactions)

    def edited_steps(self, view: View) -> Iterator[tuple[Step, Shown]]:
        for first, last in self.edited:
            step = view.step(first, last)
            yield step, self.fold.show(step, view)

    def looks_the_same(self, view: View) -> bool:
        """Whether its edits come out as they did. A user's slimmer or a store may have changed."""
        return self.edited_tokens == sum(shown.tokens for _, shown in self.edited_steps(view))


class NewStep(NamedTuple):
    """A step that has joined the request, and the tokens `used` of the trigger once it had."""

    step: Step
    used: int


def extend(last: Plan, view: View, cold: Collection[int] = ()) -> tuple[Plan, list[NewStep]]:
    """`last`, carried on to the end of the history, and the new steps since its latest fold.

    Args:
        cold: Messages at which the provider's cache had expired, so that a fold was free.
    """
    history, limits = view.history, view.limits
    if last.seen:
        plan = replace(last, totals=dict(last.totals), as_is=dict(last.as_is))
    else:
        plan = Plan(history.archived.count, totals=dict(history.archived.totals))
        _start_from(first_fold(view)._replace(focus=last.fold.focus), plan, view)

    new_steps: list[NewStep] = []
    if plan.compacted[0] != plan.seen and _compact_if_told(plan, view, plan.seen):
        newest = view.steps(plan.fold.cut, plan.seen)[-1:]
        new_steps += [NewStep(step, counted(plan, limits, limits.recalled)) for step in newest]
    for step in view.steps(plan.seen):
        for entry in (*history.system_between(step.lead.number - 1, step.last), *step.entries):
            plan.totals[entry.who] = plan.totals.get(entry.who, 0) + view.size(entry)
        load = plan.load
        _take(step, plan, view)
        plan.spared += excess_of(view, step.lead)
        is_full = counted(plan, limits) > limits.trigger
        is_heavy = plan.load != load and plan.load.exceeds(limits.load)
        is_natural = step.lead.who == "user" and plan.used - plan.spared > limits.early
        if is_free := step.last in cold and plan.used - plan.spared > limits.when_free:
            plan.cold = (*plan.cold[-_COLD_KEPT:], step.last)
        if is_full or is_heavy or is_natural or is_free:
            _fold(plan, view, fold_steps(view, view.steps(plan.fold.cut, step.last)))
        if limits.max_turns and plan.turns > limits.max_turns:
            shown = view.steps(plan.fold.cut, step.last)
            _fold(plan, view, fold_steps(view, shown, keep=steps_in_turns(shown, limits.max_turns)))
        if (focus := focus_asked_in(step)) is not None:
            _compact(plan, view, step.last, focus)
        _compact_if_told(plan, view, step.last)
        if plan.fold.at == step.last:
            new_steps.clear()
        new_steps.append(NewStep(step, counted(plan, limits, limits.recalled)))
    plan.seen, plan.hash = len(history), _hash(history, len(history))
    return plan, new_steps


def counted(plan: Plan, limits: Limits, beside: int = 0) -> int:
    """The tokens that count towards the trigger. None are spared in room that is kept `beside`."""
    return plan.used - min(plan.spared, max(limits.room - limits.trigger - beside, 0))


def _compact_if_told(plan: Plan, view: View, last: int) -> bool:
    """Whether the application asked for a fold after message `last`, and one was made."""
    if not last or (focus := view.history.compactions.get(last)) is None:
        return False
    plan.compacted = last, focus
    return _compact(plan, view, last, focus)


def _compact(plan: Plan, view: View, last: int, focus: str) -> bool:
    """Fold now and say so, unless nothing is folded yet and the request would not shrink."""
    plan.fold = plan.fold._replace(focus=focus, is_asked_for=True)
    if not (steps := view.steps(plan.fold.cut, last)):
        return False
    fold = fold_steps(view.under(view.limits.for_compacting(plan.used)), steps)
    tokens = sum(fold.show(step, view).tokens for step in steps if step.last > fold.cut)
    if not (plan.fold.cut or (fold.cut and fold.digest + tokens < plan.used)):
        return False
    _start_from(fold._replace(focus=focus, is_asked_for=True), plan, view)
    return True


def _fold(plan: Plan, view: View, fold: Fold) -> None:
    _start_from(fold._replace(focus=plan.fold.focus), plan, view)


def _hash(history: History, last: int) -> int:
    return history.hash_up_to(last) ^ history.system_hash(last)


def _start_from(fold: Fold, plan: Plan, view: View) -> None:
    plan.fold, plan.used, plan.as_is, plan.edited = fold, fold.digest, {}, ()
    plan.edited_tokens, plan.load = 0, fold.load(view.history)
    plan.spared = spared(view, fold.at, lambda e: e.number > fold.cut or e.number in fold.whole)
    steps = view.steps(fold.cut, fold.at)
    plan.turns = int(bool(fold.cut) and (not steps or steps[0].lead.who != "user"))
    for step in steps:
        _take(step, plan, view)


def _take(step: Step, plan: Plan, view: View) -> None:
    shown = plan.fold.show(step, view)
    plan.used += shown.tokens
    plan.turns += step.lead.who == "user"
    if shown.load is not NO_LOAD:
        plan.load = plan.load.plus(shown.load)
    if shown.is_edited:
        plan.edited_tokens += shown.tokens
        plan.edited += ((step.lead.number, step.last),)
    else:
        for entry, tokens in zip(step.entries, shown.sizes, strict=True):
            plan.as_is[entry.who] = plan.as_is.get(entry.who, 0) + tokens
