"""The text that a request gains: the digest, recalled passages and long-term facts.

This is the edge where a fit may call a model or a store. None of them can fail it.
"""

from __future__ import annotations

from typing import Any

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.digest import Digest, build_digest
from langchain_ctxbudget.messages.steps import Step
from langchain_ctxbudget.plan.assemble import digest_message
from langchain_ctxbudget.plan.fold import FRAME, Fold, whole_cost
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.view import View
from langchain_ctxbudget.providers.sizes import size_of
from langchain_ctxbudget.recall.passages import passages
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.state.state import Frozen
from langchain_ctxbudget.summary.rolling import RollingSummary

_DIGESTS: CacheKeys[Digest] = CacheKeys()
_PASSAGES: CacheKeys[str] = CacheKeys()

_CONTEXT_MESSAGES = 4  # what a new user message is taken to follow on from


def digest_for(call: ModelCall, fold: Fold, limit: int, summary: str = "") -> Digest:
    """The digest of what `fold` takes, as a message of at most `limit` tokens."""
    history, meter = call.history, call.meter
    conversation = (history.hash_up_to(fold.at), history.archived.name)
    name = (
        meter,
        call.signature,
        call.limit,
        conversation,
        fold,
        limit,
        summary,
        call.settings.archive,
    )
    if (known := _DIGESTS.get(name)) is not None:
        return known
    archived, carried = history.archived.count, history.archived.excerpts()
    if carried is None:
        folded = history.recallable(fold.cut, everything=True)
    else:
        folded = [e for e in history.between(0, fold.cut) if e.number > archived or e.who == "user"]
    digest = build_digest(
        folded,
        limit=limit - size_of(digest_message("", history, fold), meter),
        count=meter.text,
        recent=history.between(fold.cut, fold.at),
        whole=[history[number] for number in fold.whole],
        patterns=call.settings.compiled_patterns,
        summary=summary,
        carried=carried or (),
        # A fold that is short of room must not thin all later ones.
        carry=Limits.of(call.settings, call.room()).dialogue_digest * call.settings.archive,
    )
    if history.trouble:
        return digest
    return _DIGESTS.put(name, digest, 3 * len(digest.text) + 2_000 * len(digest.excerpts))


class Tiers:
    """Writes that text for one fit.

    Attributes:
        saved: What the optional tiers keep in the state.
        notes: Lines for the report.
    """

    def __init__(self, call: ModelCall, user: str | None) -> None:
        self._call, self._user = call, user
        self.saved: dict[str, Any] = dict(call.last.tiers)
        self.notes: list[str] = []
        self._rolling = None
        self._may_reuse = call.follows and call.last.settings == call.signature
        if call.settings.summarizer is not None and not call.settings.report_only:
            self._rolling = RollingSummary(call, self.saved.pop("summary", None), self.notes)
            self._may_reuse &= self._keep_summary(self._rolling)  # not another summariser's

    @property
    def summary_tokens(self) -> int:
        """What the summariser read and wrote during this fit."""
        return self._rolling.tokens if self._rolling else 0

    def digest(self, fold: Fold) -> Frozen:
        """The digest for `fold`. It is frozen until the next fold."""
        if not fold.cut:
            return Frozen()
        if self._may_reuse and self._call.last.plan.walk.fold == fold:
            return self._call.last.digest
        summary = ""
        if self._rolling:
            summary = self._rolling.text(fold.cut, self._summary_limit(fold))
            self._keep_summary(self._rolling)
        digest = digest_for(self._call, fold, fold.digest, summary)
        if digest.yielded:
            handles = ", ".join(f"m{number}" for number in digest.yielded[-10:])
            self.notes.append(f"The digest has no room for all the rules and plans in {handles}.")
        return Frozen(digest.text, digest.kept, digest.dropped)

    def _keep_summary(self, rolling: RollingSummary) -> bool:
        """Put the summary in the state, if there is one."""
        if rolling.record.cut:
            self.saved["summary"] = rolling.record.dump()
        return "summary" in self.saved

    def _summary_limit(self, fold: Fold) -> int:
        """The summary's share, or less in a tight fold. It never takes what must stay whole."""
        call = self._call
        limits = Limits.of(call.settings, call.room())
        whole = (size_of(call.history[number].message, call.meter) for number in fold.whole)
        spare = max(fold.digest - FRAME - sum(map(whole_cost, whole)), 0)
        return limits.summary * spare // max(spare, limits.summary + limits.digest // 2, 1)

    def _shown(self, fold: Fold) -> str:
        """What recall need not repeat. It may ask of a passing fold, so no summary is made."""
        if self._rolling is None:
            is_frozen = self._may_reuse and self._call.last.plan.walk.fold == fold
            return (
                self._call.last.digest if is_frozen else digest_for(self._call, fold, fold.digest)
            ).text
        return digest_for(self._call, fold, fold.digest - self._summary_limit(fold)).text

    def recall(self, step: Step, fold: Fold, limit: int) -> str:
        """The folded passages that the user message of `step` is about."""
        call, history = self._call, self._call.history
        embeddings = None if call.settings.report_only else call.settings.embeddings
        name = (
            call.meter,
            call.signature,
            history.hash_up_to(step.last),
            history.archived.name,
            fold,
            limit,
            id(embeddings),
        )
        if (known := _PASSAGES.get(name)) is not None:
            return known
        before = step.lead.number - 1
        recent = history.between(max(fold.cut, before - _CONTEXT_MESSAGES), before)
        shown = self._shown(fold)
        folded = history.recallable(fold.cut, everything=False)

        def search(**options: Any) -> str:
            return passages(
                step.lead.text,
                folded,
                key=history.hash_up_to(fold.cut) + len(folded),
                later=history.between(fold.cut, before),
                recent="\n".join(entry.full_text for entry in recent),
                shown=shown,
                limit=limit,
                count=call.meter.text,
                **options,
            )

        try:
            text = search(embeddings=embeddings)
        except Exception as error:
            if embeddings is None:
                raise
            self.notes.append(f"Recall used keywords only: {type(error).__name__} from embeddings.")
            return search()
        return _PASSAGES.put(name, text, 2 * len(text))

    def facts(self, view: View, fold: Fold) -> dict[int, str]:
        """Long-term facts by the number of their user message, or `fold.cut` for the digest."""
        settings, history = self._call.settings, self._call.history
        if settings.memory is None or settings.report_only:
            return {}
        if not self._user:
            self.notes.append("Memory is off for this call, which has no user id.")
            return {}
        from langchain_ctxbudget.memory.consult import consult

        found = consult(
            settings.memory,
            self._user,
            history.between(0),
            self.saved.get("memory"),
            start=fold.cut + 1,
            limit=view.limits.memory * 9 // 10,  # the rest is for joining blocks to messages
            count=view.meter.text,
        )
        self.saved["memory"] = found.saved
        self.notes += found.notes
        return {fold.cut: found.carried, **found.blocks} if found.carried else found.blocks
