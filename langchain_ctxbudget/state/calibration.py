"""What a provider teaches about its true counts and limit, by usage and by refusals."""

from __future__ import annotations

from dataclasses import dataclass, replace

from langchain_ctxbudget.providers import Overflow

_PRIOR = 500  # a short request says little about the ratio, so it counts beside this many tokens
_SLACK = 0.02  # left free even where usage has confirmed the count
_RATIOS = (0.5, 3.0)  # of the provider's count to ours; no tokenizer differs by more
_TELLING = 0.8  # of the largest request so far: a smaller one says less about a full window
_NOISE = 1.03  # a report this far above our count proves it low
_SHRINK = 0.6  # what is kept of the messages, after a refusal with no useful numbers
_MOST_STATED = 8  # times our count: a refusal that states more is of something else
_REPLY_SHARE = 8  # a reserve takes at most one part in so many of a stated limit

LEAST_REAL_WINDOW = 1000
# A server cuts prompts silently if its reports stay flat while our counts grow, and fall short.
_FLAT, _FLAT_CALLS, _GROWN, _FALLS_SHORT = 0.1, 2, 1.35, 0.8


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
        least, most = _RATIOS
        return min(max((self.reported + _PRIOR) / (self.counted + _PRIOR), least), most)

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
        if abs(reported - first_reported) > _FLAT * first_reported or counted < first_counted:
            first_counted, first_reported, calls = counted, reported, 0
        is_far_too_low = reported < counted / 2
        has_stalled = calls >= _FLAT_CALLS and (counted > _GROWN * first_counted or is_far_too_low)
        if has_stalled and reported >= LEAST_REAL_WINDOW and reported < _FALLS_SHORT * counted:
            return Calibration(limit=min(reported, first_reported))

        known = replace(self, stall=(first_counted, first_reported, calls + 1))
        is_low = reported > _NOISE * max(counted, self.correct(counted))
        is_telling = counted >= _TELLING * self.counted or is_low
        if exact and reported <= counted:
            return replace(known, counted=0, reported=0) if is_telling else known
        if is_telling and not is_far_too_low:
            return replace(known, counted=counted, reported=reported)
        return known

    def after_refusal(
        self, overflow: Overflow, counted: int, static: int, reserve: int
    ) -> Calibration:
        """Learn from a refused request of `counted` tokens, so that the next one is smaller."""
        known = self
        if overflow.sent and counted / 2 <= overflow.sent <= _MOST_STATED * counted:
            known = replace(known, counted=counted, reported=overflow.sent)
        if overflow.limit:
            reply = max(overflow.output, min(reserve, overflow.limit // _REPLY_SHARE))
            limit = overflow.limit - reply
            if limit > static and (taught := replace(known, limit=limit)).correct(counted) > limit:
                return taught
        return replace(known, ceiling=static + int((counted - static) * _SHRINK))
