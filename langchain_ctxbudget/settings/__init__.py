"""What a user can set."""

from langchain_ctxbudget.settings.settings import Settings
from langchain_ctxbudget.settings.shares import Amount, Shares, check_amount, tokens_of
from langchain_ctxbudget.settings.tokens import input_limit, limits_of

__all__ = ["Amount", "Settings", "Shares", "check_amount", "input_limit", "limits_of", "tokens_of"]
