"""`Prices`: the formula that turns plain, cached and written tokens into money."""

from __future__ import annotations

import math
from dataclasses import dataclass

_PRICED_TOKENS = 1_000_000
USUAL_OUTPUT = 5.0  # times the price of input


@dataclass(frozen=True, kw_only=True)
class Prices:
    """The price of a million input tokens, in any currency.

    Attributes:
        input: Of plain input.
        cache_read: Of input that is read from the prompt cache. With no cache, that of `input`.
        cache_write: Of input that is written to it, where that costs more than `input`.
        output: Of what a summariser writes, which only a replay counts. By default 5 times `input`.

    Example:
        ```python
        ContextBudget(prices=Prices(input=3, cache_read=0.3, cache_write=3.75))
        ```
    """

    input: float
    cache_read: float
    cache_write: float | None = None
    output: float | None = None

    def __post_init__(self) -> None:
        if not (_is_number(self.input) and self.input > 0):
            raise ValueError(f"prices.input must be a number above 0, not {self.input!r}")
        read, write = self.cache_read, self.cache_write
        if not (_is_number(read) and 0 <= read <= self.input):
            raise ValueError(
                f"prices.cache_read must be a number from 0 to input={self.input}, not {read!r}"
            )
        if write is not None and not (_is_number(write) and write >= self.input):
            raise ValueError(
                f"prices.cache_write must be the whole price, at least input={self.input}, "
                f"not {write!r}"
            )
        if (output := self.output) is not None and not (_is_number(output) and output >= 0):
            raise ValueError(f"prices.output must be a number of 0 or more, not {output!r}")

    def cost(self, tokens: int, cached: int = 0) -> float:
        """The cost of a request of `tokens`, of which `cached` are read and the rest written."""
        return self._total(tokens, cached) / _PRICED_TOKENS

    def in_input_tokens(self, tokens: int = 0, cached: int = 0, *, output: int = 0) -> float:
        """That cost, with that of any `output`, as a number of plain input tokens."""
        price = USUAL_OUTPUT * self.input if self.output is None else self.output
        return (self._total(tokens, cached) + output * price) / self.input

    def _total(self, tokens: int, cached: int) -> float:
        return cached * self.cache_read + (tokens - cached) * (self.cache_write or self.input)


def _is_number(price: object) -> bool:
    return isinstance(price, int | float) and not isinstance(price, bool) and math.isfinite(price)
