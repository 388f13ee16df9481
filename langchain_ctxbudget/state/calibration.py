"""What a provider teaches about its true counts and limit, by usage and by refusals."""

from __future__ import annotations

from dataclasses import dataclass, replace

from langchain_ctxbudget.providers import Overflow

_PRIOR = 500  # a short request says little about the ratio, so it counts beside this many tokens
_SLACK = 0.02  # left free even where usage has confirmed the count
_SHRINK = 0.6
LEAST_REAL_WINDOW = 1000


@dataclass(frozen=True)
class Calibration:
    """What is known of one model. Zero stands for unknown.

    Attributes:
        counted: Our count of the request that corrections start from.
        reported: The provider's count of that request.
        limit: The real input limit, in the provider's tokens.
        ceiling: The most to send, by our count, after a refusal with no useful numbers.
        stall: Our count and the provider's when its reports stopped growing, and the calls since.
    """

    counted: int = 0
    reported: int = 0
    limit: int = 0
    ceiling: int = 0
    stall: tuple[int, int, int] = (0, 0, 0)

    @property
    def _ratio(self) -> float:
        return min(max((self.reported + _PRIOR) / (self.counted + _PRIOR), 0.5), 3.0)

    def correct(self, counted: int) -> int:
        """The provider's likely count of a request that we count as `counted`."""
        if counted < self.counted:
            return round(counted * self.reported / self.counted)
        return round(self.reported + (counted - self.counted) * self._ratio)

    def capacity(self, limit: int, margin: float) -> int:
        """The most to send, by our count, under `limit`. Confirmed tokens need no margin."""
        limit = min(limit, self.limit or limit)
        left = limit * (1 - _SLACK) - self.reported if self.reported else limit
        if left < 0:
            tokens = self.counted * (self.reported + left) / self.reported
        else:
            tokens = self.counted + left / (self._ratio * (1 + margin))
        return int(min(tokens, self.ceiling or tokens))

    def after_usage(self, counted: int, reported: int, *, exact: bool) -> Calibration:
        """Learn from the input tokens that a reply reports."""
        first_counted, first_reported, calls = self.stall
        if abs(reported - first_reported) > 0.1 * first_reported or counted < first_counted:
            first_counted, first_reported, calls = counted, reported, 0
        is_far_too_low = reported < counted / 2
        has_stalled = calls >= 2 and (counted > 1.35 * first_counted or is_far_too_low)
        if has_stalled and reported >= LEAST_REAL_WINDOW and reported < 0.8 * counted:
            # Requests grow and the reports do not: the server is cutting the prompt.
            return Calibration(limit=min(reported, first_reported))

        lesson = replace(self, stall=(first_counted, first_reported, calls + 1))
        # The largest request says most about a full window, unless a smaller one proves it low.
        is_low = reported > 1.03 * max(counted, self.correct(counted))
        is_telling = counted >= 0.8 * self.counted or is_low
        if exact and reported <= counted:
            return replace(lesson, counted=0, reported=0) if is_telling else lesson
        if is_telling and not is_far_too_low:
            return replace(lesson, counted=counted, reported=reported)
        return lesson

    def after_refusal(
        self, overflow: Overflow, counted: int, static: int, reserve: int
    ) -> Calibration:
        """Learn from a refused request of `counted` tokens, so that the next one is smaller."""
        lesson = self
        if overflow.sent and counted / 2 <= overflow.sent <= 8 * counted:
            lesson = replace(lesson, counted=counted, reported=overflow.sent)
        if overflow.limit:
            reply = max(overflow.output, min(reserve, overflow.limit // 8))
            limit = overflow.limit - reply
            if limit > static and (taught := replace(lesson, limit=limit)).correct(counted) > limit:
                return taught
        return replace(lesson, ceiling=static + int((counted - static) * _SHRINK))
