"""Settings turned into tokens, for one model, system prompt and set of tools."""

from __future__ import annotations

from dataclasses import dataclass

from langchain_ctxbudget.settings import Amount, Settings, tokens_of

MIN_ROOM = 100
"""With less room than this, a conversation that does not fit cannot be cut to fit."""

_LOW_WATER = 0.47
_HIGHEST_WATER = 0.95  # even a sliding window moves in batches, so that its time stays linear
_ORDINARY_RESULT = 1100
_TINY_ROOM, _SMALL_ROOM, _MOST_COUNTED = 1200, 2000, 30_000
_TAPER = 0.75


@dataclass(frozen=True)
class Limits:
    """Tokens for the messages (`room`), the marks of a fold, and the most for each part.

    Attributes:
        after_fold: The most that a digest may fill the request up to.
        short_result: A result this short is not cut to make room for others.
    """

    room: int
    trigger: int
    low_water: int
    after_fold: int
    tool_results: int
    short_result: int
    digest: int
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
        digest = _tapered(shares.digest, trigger)
        if isinstance(shares.digest, float) and trigger < _TINY_ROOM:
            digest = digest * trigger // _TINY_ROOM  # the last exchange is worth more than it
        return cls(
            room=room,
            trigger=trigger,
            low_water=low_water,
            after_fold=low_water if settings.low_water else trigger,
            tool_results=_for_results(shares.tool_results, trigger),
            short_result=min(220, max(40, room // 8)),
            digest=min(digest, low_water * 2 // 3) if settings.low_water else digest,
            summary=_tapered(shares.summary, trigger) if settings.summarizer else 0,
            recalled=_tapered(shares.recalled, trigger),
            memory=memory,
        )

    def digest_beside(self, whole: int) -> int:
        """Tokens for a digest that must hold `whole` tokens word for word."""
        wanted = max(self.digest, whole + self.digest // 2) + self.summary
        # It leaves a gap below the trigger, or the next call would fold again.
        return min(wanted, whole + max(self.trigger - whole, 0) * 7 // 10)


def _tapered(share: Amount, room: int) -> int:
    """Text that we write is paid for again at each fold, so it grows slower than the room."""
    if isinstance(share, float) and room > _SMALL_ROOM:
        room = min(int(_SMALL_ROOM * (room / _SMALL_ROOM) ** _TAPER), _MOST_COUNTED)
    return tokens_of(share, room)


def _for_results(share: Amount, room: int) -> int:
    """A small room gives up to three times the share, so that ordinary results stay whole."""
    tokens = tokens_of(share, room)
    if isinstance(share, int):
        return tokens
    return max(tokens, min(3 * tokens, _ORDINARY_RESULT, room * 3 // 5))
