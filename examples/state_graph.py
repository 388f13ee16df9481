"""A hand-built `StateGraph`, with the budget as a node. Each line that you type is a turn.

OPENAI_MODEL=gpt-4.1 OPENAI_API_KEY=... python examples/state_graph.py
"""

import os
import sys

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from langchain_ctxbudget import BudgetState, ContextBudget, ContextBudgetNode, fitted_messages

PROMPT = "You are a shop's support agent. Be brief."


@tool
def track(order: str) -> str:
    """List the scans of an order's parcel."""
    scans = (f"day {day}: order {order} scanned at depot {day * 7 % 31}" for day in range(1, 300))
    return "\n".join([*scans, f"day 300: order {order} delivered"])


def build_graph(model: ChatOpenAI):
    budget = ContextBudget(window=4_000, model=model)
    node = ContextBudgetNode(budget, tools=[track], system_prompt=PROMPT)
    with_tools = model.bind_tools(node.tools)  # ours, and recall_history

    def call_model(state: BudgetState):
        return {"messages": [with_tools.invoke([("system", PROMPT), *fitted_messages(state)])]}

    graph = StateGraph(BudgetState)
    graph.add_node("budget", node)
    graph.add_node("model", call_model)
    graph.add_node("tools", ToolNode(node.tools))
    graph.add_edge(START, "budget")
    graph.add_edge("budget", "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "budget")  # every way to the model passes through the budget
    return graph.compile(checkpointer=InMemorySaver())


if __name__ == "__main__":
    graph = build_graph(ChatOpenAI(model=os.environ["OPENAI_MODEL"]))
    for line in filter(None, map(str.strip, sys.stdin)):
        state = graph.invoke({"messages": [("user", line)]}, {"configurable": {"thread_id": "1"}})
        print(state["messages"][-1].text)
