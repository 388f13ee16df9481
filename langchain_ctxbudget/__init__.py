"""Keep LangChain and LangGraph agents inside a token budget, with exact details intact."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langchain_ctxbudget.adapters.history import BudgetedChatMessageHistory
    from langchain_ctxbudget.adapters.middleware import ContextBudgetMiddleware
    from langchain_ctxbudget.adapters.node import BudgetState, ContextBudgetNode, fitted_messages
    from langchain_ctxbudget.archive.transcript import (
        adelete_archive,
        aread_transcript,
        delete_archive,
        read_transcript,
    )
    from langchain_ctxbudget.budget import ContextBudget, Fitted
    from langchain_ctxbudget.errors import BudgetError
    from langchain_ctxbudget.lab import Replay, replay
    from langchain_ctxbudget.memory import Fact, Memory
    from langchain_ctxbudget.messages.pins import pin
    from langchain_ctxbudget.recall.tool import recall_tool
    from langchain_ctxbudget.report import Report
    from langchain_ctxbudget.settings import Shares
    from langchain_ctxbudget.summary import Summarizer
    from langchain_ctxbudget.text.values import values_in

__all__ = [
    "BudgetError",
    "BudgetState",
    "BudgetedChatMessageHistory",
    "ContextBudget",
    "ContextBudgetMiddleware",
    "ContextBudgetNode",
    "Fact",
    "Fitted",
    "Memory",
    "Replay",
    "Report",
    "Shares",
    "Summarizer",
    "adelete_archive",
    "aread_transcript",
    "delete_archive",
    "fitted_messages",
    "pin",
    "read_transcript",
    "recall_tool",
    "replay",
    "values_in",
]

# Names load on first use, so each entry point imports only the LangChain modules that it needs,
# and none breaks when another's deprecated base class is removed.
_MODULES = {
    "BudgetError": "errors",
    "BudgetState": "adapters.node",
    "BudgetedChatMessageHistory": "adapters.history",
    "ContextBudget": "budget",
    "ContextBudgetMiddleware": "adapters.middleware",
    "ContextBudgetNode": "adapters.node",
    "Fact": "memory",
    "Fitted": "budget",
    "Memory": "memory",
    "Replay": "lab",
    "Report": "report",
    "Shares": "settings",
    "Summarizer": "summary",
    "adelete_archive": "archive.transcript",
    "aread_transcript": "archive.transcript",
    "delete_archive": "archive.transcript",
    "fitted_messages": "adapters.node",
    "pin": "messages.pins",
    "read_transcript": "archive.transcript",
    "recall_tool": "recall.tool",
    "replay": "lab",
    "values_in": "text.values",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value
