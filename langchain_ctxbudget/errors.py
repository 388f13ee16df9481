"""`BudgetError` and its message, for a request that cannot be made to fit."""

from __future__ import annotations


class BudgetError(ValueError):
    """What cannot be cut does not fit. Raised before any model call.

    Attributes:
        parts: Tokens by part: the system prompt, each tool, and the least that messages need.
        limit: The tokens that the request may use.
    """

    def __init__(self, parts: dict[str, int], limit: int) -> None:
        super().__init__(parts, limit)
        self.parts, self.limit = parts, limit

    def __str__(self) -> str:
        largest_first = sorted(self.parts.items(), key=lambda part: -part[1])
        return "\n".join(
            [
                f"The request needs {sum(self.parts.values()):,} tokens that cannot be cut, "
                f"and may use {max(self.limit, 0):,}:",
                *(f"  {tokens:>9,}  {name}" for name, tokens in largest_first if tokens),
                "Raise window=, lower reserve= or the model's max_tokens, "
                "shorten the system prompt, or offer fewer tools.",
            ]
        )
