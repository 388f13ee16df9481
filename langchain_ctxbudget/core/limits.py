"""Settings turned into tokens, for one model, system prompt and set of tools."""

from __future__ import annotations

from dataclasses import dataclass

from langchain_ctxbudget.settings import Amount, Settings, tokens_of

MIN_ROOM = 100
"""With less room than this, a conversation that does not fit cannot be cut to fit."""

_FULL_SHARE_UP_TO = 8000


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
            tool_results=tokens_of(shares.tool_results, trigger),
            short_result=min(220, max(40, room // 8)),
            digest=_tapered(shares.digest, trigger),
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
