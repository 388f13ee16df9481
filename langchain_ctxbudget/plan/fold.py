"""Where one fold cuts, and how much room its digest gets.

A fold is decided from sizes alone, never from the digest's text. That is why the fold points
of a long history can be found again quickly with no state.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple

from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.view import Shown, View

FRAME = 60
"""Tokens of a digest that is no more than its mark."""

OPENER = "[The conversation starts here.]"
OPENER_TOKENS = 20

_LONGEST_SAID = 200  # tokens; the rest of a message is likely pasted
_QUOTING, _LABEL_TOKENS = 1.03, 12  # what a message grows by in a digest
_SQUEEZED_DIGEST = 1 / 4  # of the room, beside a step that is too large alone
_QUESTION_KEEPS, _STEP_KEEPS = 1 / 2, 1 / 6  # of the room, for the newest step against pins
_PINS_MAY_TAKE = 0.8  # unless there is only one; any more, and every call would fold
_TURNS_MAY_TAKE = 0.33  # of the gap between the low-water mark and the trigger
_DIGEST_KEEPS = 0.7  # of its share, when it gives way to whole turns


class Fold(NamedTuple):
    """The messages up to `cut` leave the request, decided when `at` was the newest.

    Attributes:
        digest: Tokens set aside for the message that stands in for them.
        whole: Folded messages that the digest holds word for word.
        squeeze: The tokens for step `at`, where it is too large even alone.
    """

    cut: int = 0
    at: int = 0
    digest: int = 0
    whole: tuple[int, ...] = ()
    squeeze: int = 0

    def show(self, step: Step, view: View) -> Shown:
        """How `step` looks while this fold stands."""
        squeeze = self.squeeze if step.last == self.at else 0
        return view.show(step, tight=bool(self.at), squeeze=squeeze)


def first_fold(view: View) -> Fold:
    """Where a plan starts: only the archive is folded, and a user's turn must come first."""
    history = view.history
    if archived := history.archived.count:
        return _folded_whole(view, Step((), history.question_at(archived)), archived)
    return Fold(digest=OPENER_TOKENS if len(history) and history[1].who != "user" else 0)


def fold_steps(view: View, steps: Sequence[Step], *, keep: int = 0) -> Fold:
    """Fold the oldest of `steps`, which are those in the request.

    Args:
        keep: Keep this many steps if they fit, instead of folding to the low-water mark.
    """
    limits, newest = view.limits, steps[-1]
    sizes = [view.show(step).tokens for step in steps]
    _, least = _word_for_word(view, newest, newest.lead.number - 1, sizes[-1])
    said = _said(view, newest.last)
    digest = limits.digest_beside(least, said)

    target = limits.trigger if keep else limits.low_water
    full = limits.trigger if keep else limits.after_fold
    kept = min(_fitting(sizes, target - digest), keep or len(steps))
    if not keep and (recent := steps_in_turns(steps, limits.recent_turns)) > kept:
        # Whole turns may pass the low-water mark, but not so far that the next fold comes soon.
        keeps = 1 if digest > limits.digest_beside(least) else _DIGEST_KEEPS
        allowed = target + int((limits.trigger - target) * _TURNS_MAY_TAKE)
        if sum(sizes[-recent:]) + least + (digest - least) * keeps <= allowed:
            kept, full = recent, allowed
    kept = max(1, min(kept, len(steps) - 1))

    cut, tail = steps[-kept].lead.number - 1, sum(sizes[-kept:])
    whole, least = _word_for_word(view, newest, cut, tail)
    if tail + least <= limits.room:
        digest = max(least, min(limits.digest_beside(least, said), full - tail)) if cut else least
        return Fold(cut, newest.last, digest, whole)
    return _squeezed(view, newest)


def spare_in_digest(view: View, fold: Fold) -> int:
    """The tokens of a fold's digest that are not needed for messages word for word."""
    whole = sum(_whole_cost(view.size(view.history[number])) for number in fold.whole)
    return max(fold.digest - FRAME - whole, 0)


def _whole_cost(tokens: int) -> int:
    """What a message of `tokens` takes in a digest word for word, labelled and quoted."""
    return int(tokens * _QUOTING) + _LABEL_TOKENS


def steps_in_turns(steps: Sequence[Step], turns: int) -> int:
    """How many of the newest steps make up the last `turns` user turns. 0 if there are fewer."""
    for count, step in enumerate(reversed(steps), 1):
        turns -= step.lead.who == "user"
        if turns == 0 and step.lead.who == "user":
            return count
    return 0


def _said(view: View, last: int) -> int:
    """The tokens that the user has written up to `last`, as far as more makes a difference."""
    history = view.history
    said = history.archived.totals.get("user", 0)
    for entry in history.asked:
        if entry.number > last or said > 2 * view.limits.dialogue_digest:
            break
        said += min(view.size(entry), _LONGEST_SAID) * (entry.number > history.archived.count)
    return said


def _squeezed(view: View, step: Step) -> Fold:
    """The newest step is too large alone: shorten it, or else fold it too."""
    limits, cut = view.limits, step.lead.number - 1
    whole, least = _word_for_word(view, step, cut, view.show(step).tokens)
    digest = (
        max(least, min(limits.digest_beside(least), int(limits.room * _SQUEEZED_DIGEST)))
        if cut
        else least
    )
    for tokens in (digest, least):
        squeeze = limits.room - tokens
        if squeeze > 0 and view.show(step, squeeze=squeeze).tokens <= squeeze:
            return Fold(cut, step.last, tokens, whole, squeeze)
    return _folded_whole(view, step, step.last)


def _folded_whole(view: View, newest: Step, cut: int) -> Fold:
    whole, least = _word_for_word(view, newest, cut, 0)
    digest = max(least, min(view.limits.digest_beside(least), view.limits.trigger))
    return Fold(cut, cut, digest, whole)


def _word_for_word(view: View, newest: Step, cut: int, tail: int) -> tuple[tuple[int, ...], int]:
    """The folded messages that must stay whole, and the least tokens for a digest with them."""
    history, limits = view.history, view.limits
    if cut == 0:
        return (), first_fold(view).digest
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
        cost = _whole_cost(view.size(entry))
        if fits := cost <= most and tokens + cost + tail <= limits.room:
            whole.add(entry.number)
            tokens += cost
        return fits

    hold(newest.question, limits.room)
    for result in newest.entries[1:]:  # the model must learn how a call that it cannot see ended
        hold(result, 2 * limits.short_result)
    most = limits.room
    for pinned in reversed(history.pins[: bisect_right(history.pins, cut, key=itemgetter(0))]):
        if hold(pinned, most):
            most = int(limits.trigger * _PINS_MAY_TAKE) - tokens
        elif view.size(pinned) < limits.room // 2:
            break  # the oldest yield first
    hold(history.task, min(limits.digest, limits.low_water - tokens))
    return tuple(sorted(whole)), tokens


def _fitting(sizes: Sequence[int], tokens: int) -> int:
    """How many of the last `sizes` fit in `tokens`."""
    for count, size in enumerate(reversed(sizes)):
        if (tokens := tokens - size) < 0:
            return count
    return len(sizes)
