"""Settings turned into tokens, for one model, system prompt and set of tools."""

from __future__ import annotations

from dataclasses import dataclass

from langchain_ctxbudget.settings import Amount, Settings, tokens_of

MIN_ROOM = 100
"""With less room than this, a conversation that does not fit cannot be cut to fit."""

_FULL_SHARE_UP_TO = 8000
_ORDINARY_RESULT = 1100
_TINY_ROOM, _SMALL_ROOM, _LARGE_ROOM = 1200, 2000, 16_000


@dataclass(frozen=True)
class Limits:
    """Tokens for the messages (`room`), the marks of a fold, and the most for each part."""

    room: int
    trigger: int
    low_water: int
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
        return cls(
            room=room,
            trigger=trigger,
            low_water=tokens_of(settings.low_water, trigger),
            tool_results=_for_results(shares.tool_results, trigger),
            short_result=min(220, max(40, room // 8)),
            digest=_for_digest(shares.digest, trigger),
            summary=_tapered(shares.summary, trigger) if settings.summarizer else 0,
            recalled=_tapered(shares.recalled, trigger),
            memory=memory,
        )

    def digest_beside(self, whole: int) -> int:
        """Tokens for a digest that must hold `whole` tokens word for word."""
        return max(self.digest, whole + self.digest // 2) + self.summary


def _tapered(share: Amount, room: int) -> int:
    """Text that we write gains little from a huge window, so it grows by the square root."""
    if isinstance(share, float) and room > _FULL_SHARE_UP_TO:
        room = int(_FULL_SHARE_UP_TO * (room / _FULL_SHARE_UP_TO) ** 0.5)
    return tokens_of(share, room)


def _for_results(share: Amount, room: int) -> int:
    """A small room gives up to three times the share, so that ordinary results stay whole."""
    tokens = tokens_of(share, room)
    if isinstance(share, int):
        return tokens
    return max(tokens, min(3 * tokens, _ORDINARY_RESULT, room * 3 // 5))


def _for_digest(share: Amount, room: int) -> int:
    """The digest is paid for again at each fold, so only a small room gives it its full share."""
    if isinstance(share, int):
        return tokens_of(share, room)
    if room < _TINY_ROOM:  # the last exchange is worth more than any digest
        return int(share * room * room / _TINY_ROOM)
    counted = min(room, _LARGE_ROOM)
    counted -= max(0, counted - _SMALL_ROOM) // 5
    return int(share * counted * max(1, room / _LARGE_ROOM) ** 0.5)
