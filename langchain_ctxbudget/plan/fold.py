"""Where a fold cuts: which recent turns, pins and documents stay, and the digest's room.

A fold is decided from sizes alone, never from the digest's text. That is why the fold points
of a long history can be found again quickly with no state.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate
from operator import itemgetter
from typing import NamedTuple

from langchain_ctxbudget.messages.attachments import ANY_LOAD, NO_LOAD, Load
from langchain_ctxbudget.messages.blocks import load_of
from langchain_ctxbudget.messages.calls import continues
from langchain_ctxbudget.messages.entries import Entry, is_compacted
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.pins import is_pinned
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.documents import just_given, spared, whole_cost
from langchain_ctxbudget.plan.later_system import standing
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.superseded import before_old_screenshots, superseded
from langchain_ctxbudget.plan.view import Shown, Superseded, View

FRAME = 60
"""Tokens of a digest that is no more than its mark."""

OPENER = "[The conversation starts here.]"
OPENER_TOKENS = 20

_LONGEST_SAID = 200  # tokens; the rest of a message is likely pasted
_SQUEEZED_DIGEST = 1 / 4  # of the room, beside a step that is too large alone
_QUESTION_KEEPS, _STEP_KEEPS = 1 / 2, 1 / 6  # of the room, for the newest step against pins
_PINS_MAY_TAKE = 0.8  # unless there is only one; any more, and every call would fold
_DOCUMENTS_MAY_TAKE = 0.9  # of the trigger; the rest is the gap to the next fold
_TURNS_MAY_TAKE = 0.33  # of the gap between the low-water mark and the trigger
_IN_HAND = 0.38  # of the digest's share, for the latest steps of a turn that is under way
_DIGEST_KEEPS = 0.7  # of its share, when it gives way to whole turns


class Fold(NamedTuple):
    """The messages up to `cut` leave the request, decided when `at` was the newest.

    Attributes:
        digest: Tokens set aside for the message that stands in for them.
        whole: Folded messages that the digest holds word for word.
        squeeze: The tokens for step `at`, where it is too large even alone.
        system: The part of `digest` that is for later system messages which outlast the fold.
        focus: What the user or the agent wanted kept, in asking for this fold or an earlier one.
        is_asked_for: Whether it was for this one.
        documents: Those of `whole` that are documents which the user has just given.
        superseded: Results after the cut that are only a mark, each with what took its place.
    """

    cut: int = 0
    at: int = 0
    digest: int = 0
    whole: tuple[int, ...] = ()
    squeeze: int = 0
    system: int = 0
    focus: str = ""
    is_asked_for: bool = False
    documents: tuple[int, ...] = ()
    superseded: Superseded = ()

    def show(self, step: Step, view: View) -> Shown:
        """How `step` looks while this fold stands."""
        squeeze = self.squeeze if step.last == self.at else 0
        gone = self.superseded
        own = gone and tuple(row for row in gone if step.lead.number < row[0] <= step.last)
        return view.show(step, tight=bool(self.at), squeeze=squeeze, cut=self.cut, superseded=own)

    def attached(self, history: History) -> list[Entry]:
        """The messages whose attachments go with the digest: the question, documents, pins."""
        question, whole = history.question_at(self.at), (history[n] for n in self.whole)
        said = (entry for entry in whole if entry.who == "user")
        return [e for e in said if e == question or e.number in self.documents or is_pinned(e)]

    def load(self, history: History) -> Load:
        """The attachments that go with the digest."""
        return reduce(Load.plus, (load_of(e.message) for e in self.attached(history)), NO_LOAD)


def first_fold(view: View) -> Fold:
    """Where a plan starts: only the archive is folded, and a user's turn must come first."""
    history = view.history
    if archived := history.archived.count:
        return _folded_whole(view, Step((), history.question_at(archived)), archived)
    is_open = not len(history) or history[1].who == "user" or is_compacted(history[1].message)
    return Fold(digest=0 if is_open else OPENER_TOKENS)


def fold_steps(view: View, steps: Sequence[Step], *, keep: int = 0) -> Fold:
    """Fold the oldest of `steps`, which are those in the request.

    Args:
        keep: Keep this many steps if they fit, instead of folding to the low-water mark.
    """
    view = view.under(view.limits.raised(spared(view, steps[-1].last)))
    limits, newest = view.limits, steps[-1]
    sizes = [view.show(step).tokens for step in steps]
    tightest = _least_fold(view, newest, newest.lead.number - 1, sizes[-1])
    least, said = tightest.digest, _said(view, newest.last)
    if keep:
        fitting = _fitting(sizes, limits.trigger - limits.digest_beside(least, said))
        kept, full = min(fitting, keep), limits.trigger
    else:
        kept, full = _down_to_low_water(steps, sizes, limits, least, said)
    kept = min(kept, _light(view, steps, tightest.load(view.history)))
    is_tidied = limits.digest and not keep  # and so not a plain sliding window
    kept = before_old_screenshots(steps[len(steps) - kept :]) if is_tidied else kept
    kept = _at_a_break(
        steps, max(1, min(kept, len(steps) - 1)), _fitting(sizes, limits.room - least)
    )

    cut, tail = steps[-kept].lead.number - 1, sum(sizes[-kept:])
    fold = _least_fold(view, newest, cut, tail)
    if tail + fold.digest > limits.room:
        return _squeezed(view, newest)
    wanted = min(limits.digest_beside(fold.digest, said), full - tail) if cut else 0
    gone = superseded(view, steps[-kept:]) if is_tidied and cut else ()
    return fold._replace(digest=max(fold.digest, wanted), superseded=gone)


def _down_to_low_water(
    steps: Sequence[Step], sizes: Sequence[int], limits: Limits, least: int, said: int
) -> tuple[int, int]:
    """How many steps stay, and the tokens that they and a digest of `least` or more may fill."""
    digest = limits.digest_beside(least, said)
    kept, full = _fitting(sizes, limits.low_water - digest), limits.after_fold
    if (recent := steps_in_turns(steps, limits.recent_turns)) > kept:
        # Whole turns may pass the low-water mark, but not so far that the next fold comes soon.
        keeps = 1 if digest > limits.digest_beside(least) else _DIGEST_KEEPS
        allowed = limits.low_water + int((limits.trigger - limits.low_water) * _TURNS_MAY_TAKE)
        if sum(sizes[-recent:]) + least + (digest - least) * keeps <= allowed:
            kept, full = recent, allowed
    if limits.recent_turns and _answers_a_short_reply(steps, sizes, limits):
        kept = max(kept, 2)
    if (at_work := _work_in_hand(steps, sizes, limits)) > kept:
        return at_work, limits.low_water  # the digest makes room for them
    return kept, full


def _work_in_hand(steps: Sequence[Step], sizes: Sequence[int], limits: Limits) -> int:
    """The steps that the working set keeps where a fold has to come in the middle of a turn."""
    if limits.early == limits.trigger or steps[-1].lead.who == "user":
        return 0
    return min(
        _fitting(sizes, int(limits.digest * _IN_HAND)), steps_in_turns(steps, 1) or len(steps)
    )


def _answers_a_short_reply(steps: Sequence[Step], sizes: Sequence[int], limits: Limits) -> bool:
    """Whether the newest step is the user's, after a reply that costs little to keep."""
    speakers = [step.lead.who for step in steps[-2:]]
    is_small = sum(sizes[-2:]) <= limits.low_water and sum(sizes[-2:-1]) <= limits.short_result // 4
    return speakers == ["assistant", "user"] and is_small


def _light(view: View, steps: Sequence[Step], held: Load) -> int:
    """How many of the newest steps stay within half of the attachments that `held` leaves."""
    if view.limits.load == ANY_LOAD:
        return len(steps)
    half = Load(*(amount // 2 for amount in view.limits.load.minus(held)))
    loads = accumulate((view.show(step).load for step in reversed(steps)), Load.plus)
    newest = view.show(steps[-1]).load
    return sum(not load.exceeds(half) or load == newest for load in loads)


def _at_a_break(steps: Sequence[Step], kept: int, most: int) -> int:
    """Fewer steps than `kept`, or else up to `most`, so that none continues a folded one."""
    counts = (*range(kept, 0, -1), *range(kept + 1, min(most + 1, len(steps))))
    return next((count for count in counts if not continues(steps[-count].lead.message)), kept)


def spare_in_digest(view: View, fold: Fold) -> int:
    """The tokens of a fold's digest that are not needed for messages word for word."""
    whole = sum(whole_cost(view.size(view.history[number])) for number in fold.whole)
    return max(fold.digest - FRAME - whole - fold.system, 0)


def steps_in_turns(steps: Sequence[Step], turns: int) -> int:
    """How many of the newest steps make up the last `turns` user turns. 0 if there are fewer."""
    for count, step in enumerate(reversed(steps), 1):
        turns -= step.lead.who == "user"
        if turns == 0 and step.lead.who == "user":
            return count
    return 0


def _said(view: View, last: int) -> int:
    """The tokens that the user has written up to `last`, as far as more makes a difference."""
    history, said = view.history, view.said
    turns = bisect_right(history.asked, last, key=itemgetter(0))
    while len(said) <= turns and said[-1] <= 2 * view.limits.dialogue_digest:
        entry = history.asked[len(said) - 1]
        is_new = entry.number > history.archived.count
        said.append(said[-1] + min(view.size(entry), _LONGEST_SAID) * is_new)
    return said[min(turns, len(said) - 1)]


def _squeezed(view: View, step: Step) -> Fold:
    """The newest step is too large alone: shorten it, or else fold it too."""
    limits, cut = view.limits, step.lead.number - 1
    fold = _least_fold(view, step, cut, view.show(step).tokens)
    wanted = min(limits.digest_beside(fold.digest), int(limits.room * _SQUEEZED_DIGEST))
    for tokens in (max(fold.digest, wanted if cut else 0), fold.digest):
        squeeze = limits.room - tokens
        if squeeze > 0 and view.show(step, squeeze=squeeze, cut=cut).tokens <= squeeze:
            return fold._replace(digest=tokens, squeeze=squeeze)
    return _folded_whole(view, step, step.last)


def _folded_whole(view: View, newest: Step, cut: int) -> Fold:
    fold = _least_fold(view, newest, cut, 0)
    wanted = min(view.limits.digest_beside(fold.digest), view.limits.trigger)
    return fold._replace(digest=max(fold.digest, wanted))


def _least_fold(view: View, newest: Step, cut: int, tail: int) -> Fold:
    """A fold whose digest has room only for what must stay whole, beside `tail` tokens of steps."""
    history, limits = view.history, view.limits
    if cut == 0:
        return Fold(0, newest.last, first_fold(view).digest)
    # The newest step keeps some room however much is pinned, and all it needs if it is the user's.
    is_question = tail and newest.lead.who == "user"
    if not (is_question and tail + FRAME <= limits.room):
        tail = min(tail, int(limits.room * (_QUESTION_KEEPS if is_question else _STEP_KEEPS)))
    whole: set[int] = set()
    tokens = FRAME

    def hold(entry: Entry | None, most: int) -> bool:
        nonlocal tokens
        if entry is None or entry.number > cut or entry.number in whole:
            return True
        cost = whole_cost(view.size(entry))
        if fits := cost <= most and tokens + cost + tail <= limits.room:
            whole.add(entry.number)
            tokens += cost
        return fits

    hold(newest.question, limits.room)
    system = sum(map(view.size, standing(view, cut)))
    if system > (free := limits.room - tokens - tail):
        system = sum(map(view.size, standing(view, cut, free)))
    tokens += system
    for result in newest.entries[1:]:  # the model must learn how a call that it cannot see ended
        hold(result, 2 * limits.short_result)
    most = limits.room
    for pinned in reversed(history.pins[: bisect_right(history.pins, cut, key=itemgetter(0))]):
        if hold(pinned, most):
            most = int(limits.room * _PINS_MAY_TAKE) - tokens
        elif view.size(pinned) < limits.room // 2:
            break  # the oldest yield first
    at = newest.last if newest.entries else cut
    most_given = int(limits.trigger * _DOCUMENTS_MAY_TAKE)
    given = (entry for entry in just_given(view, at) if entry.number <= cut)
    documents = tuple(entry.number for entry in given if hold(entry, most_given - tokens))
    hold(history.task, min(limits.digest, limits.low_water - tokens))
    return Fold(cut, at, tokens, tuple(sorted(whole)), system=system, documents=documents)


def _fitting(sizes: Sequence[int], tokens: int) -> int:
    """How many of the last `sizes` fit in `tokens`."""
    for count, size in enumerate(reversed(sizes)):
        if (tokens := tokens - size) < 0:
            return count
    return len(sizes)
