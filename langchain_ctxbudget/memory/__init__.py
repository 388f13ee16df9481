"""Long-term memory: facts about a user that outlive a thread."""

from langchain_ctxbudget.memory.fact import Fact
from langchain_ctxbudget.memory.memory import Memory
from langchain_ctxbudget.memory.tools import current_user

__all__ = ["Fact", "Memory", "current_user"]
