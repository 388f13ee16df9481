"""Settings turned into tokens, for one model, system prompt and set of tools."""

from __future__ import annotations

from dataclasses import dataclass

from langchain_ctxbudget.settings import Amount, Settings, tokens_of

MIN_ROOM = 100
"""With less room than this, a conversation that does not fit cannot be cut to fit."""

_LOW_WATER = 0.44
_HIGHEST_WATER = 0.95  # even a sliding window moves in batches, so that its time stays linear
_ORDINARY_RESULT = 1100
_TINY_ROOM, _SMALL_ROOM, _MOST_COUNTED = 1200, 2000, 30_000
_TAPER = 0.75
_DIGEST_TAPERS_TO = 0.75  # of its share: each token of it tells more than one of an old step
_DIGEST_FILLS = 0.7  # of the room that whole messages leave, at most
# Talk cannot be thinned as far as tools' output, so a digest grows with what the user has said.
_FOR_EACH_SAID = 1.0  # tokens
_DIALOGUE_GROWTH, _DIALOGUE_FILLS = 1.6, 0.85  # up to so many times its share, and of the room


@dataclass(frozen=True)
class Limits:
    """Tokens for the messages (`room`), the marks of a fold, and the most for each part.

    Attributes:
        after_fold: The most that a digest may fill the request up to.
        short_result: A result this short is not cut to make room for others.
        dialogue_digest: What `digest` rises to in a long dialogue.
    """

    room: int
    trigger: int
    low_water: int
    after_fold: int
    tool_results: int
    short_result: int
    digest: int
    dialogue_digest: int
    summary: int
    recalled: int
    memory: int

    @classmethod
    def of(cls, settings: Settings, room: int) -> Limits:
        shares = settings.shares
        memory = min(_tapered(shares.memory, room), room // 2) if settings.memory else 0
        room -= memory
        trigger = tokens_of(settings.trigger, room)
        low_water = tokens_of(settings.low_water or _LOW_WATER, trigger)
        low_water = min(low_water, int(trigger * _HIGHEST_WATER))
        digest = _tapered(shares.digest, trigger, least=_DIGEST_TAPERS_TO)
        if isinstance(shares.digest, float) and trigger < _TINY_ROOM:
            digest = digest * trigger // _TINY_ROOM  # the last exchange is worth more than it
        if settings.low_water:
            digest = min(digest, low_water * 2 // 3)
        may_rise = isinstance(shares.digest, float) and not settings.low_water
        return cls(
            room=room,
            trigger=trigger,
            low_water=low_water,
            after_fold=low_water if settings.low_water else trigger,
            tool_results=_for_results(shares.tool_results, trigger),
            short_result=min(220, max(40, room // 8)),
            digest=digest,
            dialogue_digest=int(digest * _DIALOGUE_GROWTH) if may_rise else digest,
            summary=_tapered(shares.summary, trigger) if settings.summarizer else 0,
            recalled=_tapered(shares.recalled, trigger),
            memory=memory,
        )

    def digest_beside(self, whole: int, said: int = 0) -> int:
        """Tokens for a digest, given those that it holds `whole` and those that the user `said`."""
        share = max(self.digest, min(int(said * _FOR_EACH_SAID), self.dialogue_digest))
        wanted = max(share, whole + self.digest // 2) + self.summary
        # It leaves a gap below the trigger, or the next call would fold again.
        fills = _DIALOGUE_FILLS if share > self.digest else _DIGEST_FILLS
        return min(wanted, whole + int(max(self.trigger - whole, 0) * fills))


def _tapered(share: Amount, room: int, least: float = 0.0) -> int:
    """Text that we write is paid for again at each fold, so it grows slower than the room."""
    if isinstance(share, float) and room > _SMALL_ROOM:
        tapered = _SMALL_ROOM * (room / _SMALL_ROOM) ** _TAPER
        room = min(int(max(tapered, least * room)), _MOST_COUNTED)
    return tokens_of(share, room)


def _for_results(share: Amount, room: int) -> int:
    """A small room gives up to three times the share, so that ordinary results stay whole."""
    tokens = tokens_of(share, room)
    if isinstance(share, int):
        return tokens
    return max(tokens, min(3 * tokens, _ORDINARY_RESULT, room * 3 // 5))
