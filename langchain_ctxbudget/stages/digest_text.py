"""The text of one fold's digest, from the history and the archive."""

from __future__ import annotations

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.digest import Digest, build_digest
from langchain_ctxbudget.digest.file_events import Piece
from langchain_ctxbudget.digest.stored import load_piece
from langchain_ctxbudget.plan.assemble import digest_message
from langchain_ctxbudget.plan.fold import Fold
from langchain_ctxbudget.plan.limits import Limits
from langchain_ctxbudget.providers.meter import size_of
from langchain_ctxbudget.stages.call import ModelCall

_DIGESTS: CacheKeys[Digest] = CacheKeys()

_BYTES_AN_EXCERPT = 2_000


def digest_of(call: ModelCall, limits: Limits, fold: Fold, summary: str = "") -> Digest:
    """The digest of what `fold` takes, as a message of at most `fold.digest` tokens."""
    history, meter = call.history, call.meter
    # What an archive carries on is not cut to this fold's room, or it would thin all later ones.
    carry = limits.dialogue_digest if call.settings.archive else 0
    name = (call.name_up_to(fold.at), fold, summary, carry)
    if (known := _DIGESTS.get(name)) is not None:
        return known
    carried = call.archive.excerpts()
    if reads_all := carried is None or bool(fold.is_asked_for and fold.focus):
        folded = call.recallable(fold.cut, everything=True)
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
