"""One conversation on a cheap and a strong model, each with its own budget.

    export OPENAI_MODEL=gpt-4.1 OPENAI_CHEAP_MODEL=gpt-4.1-mini OPENAI_API_KEY=...
    python examples/routing.py

Each line that you type is a turn. The thread keeps every message, so the strong model sees in full
what was folded for the cheap one.
"""

import os
import re
import sys

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from langchain_ctxbudget import ContextBudget, ContextBudgetMiddleware

HARD = re.compile(r"\b(?:why|explain|compare|plan)\b|为什么|解释|比较", re.IGNORECASE)


def build_agent(cheap: ChatOpenAI, strong: ChatOpenAI):
    small, large = ContextBudget(window=2_000), ContextBudget(window=32_000)

    @wrap_model_call
    def route(request, handler):
        question = next(m.text for m in reversed(request.messages) if m.type == "human")
        return handler(request.override(model=strong if HARD.search(question) else cheap))

    # It comes after the router, so it counts with the tokenizer of the model that was picked.
    budget = ContextBudgetMiddleware(lambda request: large if request.model is strong else small)
    return create_agent(cheap, middleware=[route, budget], checkpointer=InMemorySaver())


if __name__ == "__main__":
    agent = build_agent(
        cheap=ChatOpenAI(model=os.environ["OPENAI_CHEAP_MODEL"]),
        strong=ChatOpenAI(model=os.environ["OPENAI_MODEL"]),
    )
    for line in filter(None, map(str.strip, sys.stdin)):
        state = agent.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "1"}})
        print(state["messages"][-1].text)
