"""When passages are recalled for a new user message, and which room they take or borrow.

A question's room depends on the passages of those before it, so a worker with no state must search
for those too. To bound that work, questions come in rounds, and each round starts with no passages.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.fold import Fold, spare_in_digest
from langchain_ctxbudget.plan.passages import JOINT, Passages, Recalled
from langchain_ctxbudget.plan.view import View
from langchain_ctxbudget.plan.walk import NewStep
from langchain_ctxbudget.providers import conform
from langchain_ctxbudget.recall.passages import deserves_search, passages
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.digests import Digests

_FOUND: CacheKeys[str] = CacheKeys()
_MAY_ASK: CacheKeys[bool] = CacheKeys()

_ROUND = 32  # questions
_CONTEXT_MESSAGES = 4  # what a new user message is taken to follow on from
_ENOUGH = 0.7  # of the passages; a room that holds so much is taken before a costlier one
_FREE_TAKEN = 0.5  # of the free room besides, so that they outlast the next few steps
_DIGEST_LENDS = 0.7  # at most, of what it does not hold word for word
_LEAST_LOAN = 0.2  # of that, as the passages must also make up for what the digest loses


def recall_passages(
    call: ModelCall,
    view: View,
    digests: Digests,
    fold: Fold,
    new_steps: Sequence[NewStep],
    so_far: Recalled,
) -> Recalled:
    """The passages once `new_steps` have joined a request that had those `so_far`."""
    limits = view.limits
    recalled = Recalled() if new_steps and new_steps[0].step.last == fold.at else so_far
    if not (fold.cut and limits.recalled):
        return recalled
    numbers = [new_step.step.lead.number for new_step in new_steps]
    if numbers and (first := _new_round(call.history, fold, numbers[0], limits.recalled)):
        new_steps = new_steps[numbers.index(first) :]
        # With no state it is not known whether any gave way. Where that would show, assume so.
        if recalled.passages or recalled.borrowed or _shows_a_change(call, fold, first):
            recalled = Recalled(changed_at=new_steps[0].step.last)
    for new_step in new_steps:
        step = new_step.step
        if step.lead is step.question and fold.cut < step.lead.number:
            recalled = _with_passages(call, view, digests, fold, new_step, recalled)
        recalled = recalled.making_way(new_step, limits)
    return recalled


def _new_round(history: History, fold: Fold, since: int, limit: int) -> int:
    """The question that opens the latest round after the first, if it is `since` or later, or 0."""

    def may_ask(turn: Entry) -> bool:
        if (known := _MAY_ASK.get((turn.key, limit))) is None:
            return _MAY_ASK.put((turn.key, limit), deserves_search(turn.text, "", limit))
        return known

    turns = history.asked[bisect_left(history.asked, fold.at, key=attrgetter("number")) :]
    if len(turns) <= _ROUND or not any(may_ask(turn) for turn in turns if turn.number >= since):
        return 0
    openers = list(filter(may_ask, turns))[_ROUND::_ROUND]
    return openers[-1].number if openers and openers[-1].number >= since else 0


def _shows_a_change(call: ModelCall, fold: Fold, last: int) -> bool:
    """Whether the provider's rules edit the messages up to `last` once their prefix has changed."""
    model, messages = call.model, [entry.message for entry in call.history.between(fold.cut, last)]
    if model.extended_thinking and any(message.type == "tool" for message in messages):
        return True
    return conform(messages, model, rewritten=len(messages)) != conform(messages, model)


def _with_passages(
    call: ModelCall, view: View, digests: Digests, fold: Fold, question: NewStep, before: Recalled
) -> Recalled:
    limits, step, recalled = view.limits, question.step, before

    def search(most: int) -> Passages:
        text = _search(call, view, digests, step, recalled.with_smaller_digest(fold), most)
        return Passages(step.lead.number, text, view.meter.text(text) + JOINT)

    if not (found := search(limits.recalled)).text:
        return before
    free = before.room(question.used, limits)
    # In order of harm: room that lasts, room until steps claim it, and that of older passages.
    rooms = [min(before.lasting_room(limits), free) - before.tokens, free - before.tokens, free]
    if not (room := next((r for r in rooms if r >= found.tokens * _ENOUGH), 0)):
        spare = spare_in_digest(view, fold)
        wanted = max(found.tokens, int(spare * _LEAST_LOAN))
        lent = min(wanted, int(spare * _DIGEST_LENDS))
        recalled = before.borrowing(lent, question)
        room = min(wanted, lent + int((free - before.borrowed) * _FREE_TAKEN))
    if room < found.tokens or recalled is not before:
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
    context = history.between(max(fold.cut, before - _CONTEXT_MESSAGES), before)
    recent = "\n".join(entry.full_text for entry in context)
    if not deserves_search(step.lead.text, recent, view.limits.recalled):
        return ""
    shown = digests.excerpts(view, fold)
    folded = call.recallable(fold.cut, everything=False)

    def search(**options: Any) -> str:
        return passages(
            step.lead.text,
            folded,
            key=history.hash_up_to(fold.cut) + len(folded),
            later=history.given(fold.cut, before),
            recent=recent,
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
