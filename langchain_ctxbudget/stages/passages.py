"""Recalls, for each new user message, the folded passages that it is about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.fold import Fold, spare_in_digest
from langchain_ctxbudget.plan.passages import JOINT, Passages, Recalled
from langchain_ctxbudget.plan.view import View
from langchain_ctxbudget.plan.walk import NewStep
from langchain_ctxbudget.recall.passages import passages
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.digests import Digests

_FOUND: CacheKeys[str] = CacheKeys()

_CONTEXT_MESSAGES = 4  # what a new user message is taken to follow on from
_WORTH_BORROWING = 0.7  # thin the digest if less than this much of the passages would fit
_FREE_TAKEN = 0.5  # of the free room besides, so that they outlast the next few steps
_DIGEST_LENDS = 0.7  # at most, of what it does not hold word for word


def recall_passages(
    call: ModelCall,
    view: View,
    digests: Digests,
    fold: Fold,
    new_steps: Sequence[NewStep],
    so_far: Recalled,
) -> Recalled:
    """The passages once `new_steps` have joined a request that had those `so_far`."""
    recalled = Recalled() if new_steps and new_steps[0].step.last == fold.at else so_far
    for new_step in new_steps if fold.cut else ():
        step = new_step.step
        if view.limits.recalled and step.lead is step.question and fold.cut < step.lead.number:
            recalled = _with_passages(call, view, digests, fold, new_step, recalled)
        recalled = recalled.making_way(new_step, view.limits.trigger)
    return recalled


def _with_passages(
    call: ModelCall, view: View, digests: Digests, fold: Fold, question: NewStep, before: Recalled
) -> Recalled:
    limits, step, recalled = view.limits, question.step, before

    def search(most: int) -> Passages:
        text = _search(call, view, digests, step, recalled.with_smaller_digest(fold), most)
        return Passages(step.lead.number, text, view.meter.text(text) + JOINT)

    found, room = search(limits.recalled), before.room(question, limits.trigger)
    if not found.text:  # the user has moved on
        return before.borrowing(0, question)
    if found.tokens > room:
        if room < found.tokens * _WORTH_BORROWING:
            lent = min(found.tokens, int(spare_in_digest(view, fold) * _DIGEST_LENDS))
            recalled = before.borrowing(lent, question)
            room = lent + int((limits.trigger - question.used) * _FREE_TAKEN)
        found = search(room - JOINT)
    return recalled._replace(passages=(*recalled.passages, found)) if found.text else before


def _search(
    call: ModelCall, view: View, digests: Digests, step: Step, fold: Fold, most: int
) -> str:
    history = call.history
    embeddings = None if call.settings.report_only else call.settings.embeddings
    name = (call.name_up_to(step.last), fold, view.limits.recalled, most, id(embeddings))
    if (known := _FOUND.get(name)) is not None:
        return known
    before = step.lead.number - 1
    recent = history.between(max(fold.cut, before - _CONTEXT_MESSAGES), before)
    shown = digests.excerpts(view, fold)
    folded = call.recallable(fold.cut, everything=False)

    def search(**options: Any) -> str:
        return passages(
            step.lead.text,
            folded,
            key=history.hash_up_to(fold.cut) + len(folded),
            later=history.between(fold.cut, before),
            recent="\n".join(entry.full_text for entry in recent),
            shown=shown,
            limit=view.limits.recalled,
            most=most,
            count=call.meter.text,
            **options,
        )

    try:
        text = search(embeddings=embeddings)
    except Exception as error:
        if embeddings is None:
            raise
        call.notes.add(f"Recall used keywords only: {type(error).__name__} from embeddings.")
        return search()
    return _FOUND.put(name, text, 2 * len(text))
