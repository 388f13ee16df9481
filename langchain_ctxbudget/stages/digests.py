"""When a fold's digest is built or reused, and from what: history, archive, summary and sheet."""

from __future__ import annotations

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.digest import Digest, build_digest
from langchain_ctxbudget.digest.file_events import Piece
from langchain_ctxbudget.digest.stored import load_piece
from langchain_ctxbudget.plan.assemble import digest_message
from langchain_ctxbudget.plan.fold import Fold
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.plan.view import View
from langchain_ctxbudget.plan.walk import Plan
from langchain_ctxbudget.providers.meter import size_of
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.stages.sheets import Sheets, sheet_limit
from langchain_ctxbudget.stages.summaries import Summaries, summary_limit
from langchain_ctxbudget.state.saver import StateSaver
from langchain_ctxbudget.state.state import State
from langchain_ctxbudget.summary.summary import Summary

_HANDLES_NAMED = 10
_SUMMARY_KEEPS = (1, 0.7)  # of its room, as it gives way to rules that it left out
_BYTES_AN_EXCERPT = 2_000

_DIGESTS: CacheKeys[Digest] = CacheKeys()


class Digests:
    """The digests of one fit. That of the last fit is reused until the next fold."""

    def __init__(self, call: ModelCall, last: State, saver: StateSaver, sheets: Sheets) -> None:
        self._call, self._last, self._sheets = call, last, sheets
        summarizer = call.settings.active_summarizer
        self._summaries = Summaries(summarizer, call, last.summary, saver) if summarizer else None
        self._may_reuse = last.signature == call.signature and last.plan.leads_to(call.history)
        if summarizer and not last.summary.cut:  # its digest has another summariser's text
            self._may_reuse = False

    @property
    def summary(self) -> Summary:
        """The latest summary, for the state."""
        return self._summaries.latest if self._summaries else self._last.summary

    @property
    def summary_tokens(self) -> int:
        """What the summariser has read and written since the last report."""
        return self._summaries.tokens if self._summaries else 0

    def final(self, view: View, fold: Fold) -> Digest:
        """What stands in the request for the messages that `fold` takes."""
        if not fold.cut:
            return Digest()
        if self._may_reuse and self._last.fold == fold:
            return self._last.digest
        sheet = self._sheets.text(view, fold)
        rest = fold._replace(digest=fold.digest - self._call.meter.text(sheet)) if sheet else fold
        for part in _SUMMARY_KEEPS:
            summary = self._summaries.text(view, rest, part) if self._summaries else ""
            digest = digest_of(self._call, view.limits, fold, summary, sheet)
            if not (summary and digest.yielded):
                break
        if digest.yielded:
            handles = ", ".join(f"m{number}" for number in digest.yielded[-_HANDLES_NAMED:])
            self._call.notes.add(
                f"The digest has no room for all the rules and plans in {handles}."
            )
        return Digest(digest.text, digest.kept, digest.dropped)

    def prepare_next(self, view: View, plan: Plan) -> None:
        """Start on the summary that the next fold will need."""
        if self._summaries:
            self._summaries.prepare(view, plan)

    def excerpts(self, view: View, fold: Fold) -> str:
        """What recall need not repeat. `fold` may not be the final one, so no summary is made."""
        if self._sheets.is_in_digest:
            fold = fold._replace(digest=fold.digest - sheet_limit(view, fold))
        if self._summaries:
            fold = fold._replace(digest=fold.digest - summary_limit(view, fold))
        elif self._may_reuse and self._last.fold == fold and not self._sheets.is_in_digest:
            return self._last.digest.text
        return digest_of(self._call, view.limits, fold).text


def digest_of(
    call: ModelCall, limits: Limits, fold: Fold, summary: str = "", sheet: str = ""
) -> Digest:
    """The digest of what `fold` takes, as a message of at most `fold.digest` tokens."""
    history, meter = call.history, call.meter
    # What an archive carries on is not cut to this fold's room, or it would thin all later ones.
    carry = limits.dialogue_digest if call.settings.archive else 0
    name = (call.name_up_to(fold.at), fold, summary, sheet, carry)
    if (known := _DIGESTS.get(name)) is not None:
        return known
    carried = call.archive.excerpts()
    if reads_all := carried is None or bool(fold.is_asked_for and fold.focus):
        folded = list(call.recallable(fold.cut, everything=True))
    else:
        folded = [
            entry
            for entry in history.between(0, fold.cut)
            if entry.number > history.archived.count or entry.who == "user"
        ]
    digest = build_digest(
        folded,
        limit=fold.digest - fold.system - size_of(digest_message("", history, fold), meter),
        count=meter.text,
        recent=history.between(fold.cut, fold.at),
        whole=[history[number] for number in fold.whole],
        attached={entry.number for entry in fold.attached(history)},
        focus=fold.focus,
        patterns=call.settings.compiled_patterns,
        summary=summary,
        sheet=sheet,
        carried=carried or (),
        files=() if reads_all else files_of(call),
        carry=carry,
        can_recall=call.can_recall,
    )
    if call.archive.trouble:
        return digest
    size = 3 * len(digest.text) + _BYTES_AN_EXCERPT * len(digest.excerpts)
    return _DIGESTS.put(name, digest, size)


def files_of(call: ModelCall) -> list[Piece]:
    """What the archived messages showed of files."""
    return list(map(load_piece, call.archive.files()))
