"""A thread whose state uses every field: a fold, passages, usage, a summary and memory."""

from langchain_core.messages import AIMessage, HumanMessage

from langchain_ctxbudget import Memory, Summarizer
from tests.support.histories import chat, log, step
from tests.support.models import exact_budget

SUMMARY = "The kettle arrived broken."


def budget_with(summarizer):
    memory = Memory(":memory:")
    memory.remember("ada", "Is vegetarian", kind="preference")
    return exact_budget(2500, summarizer=Summarizer(summarizer, prompt="Sum up."), memory=memory)


def history():
    usage = {"input_tokens": 2000, "output_tokens": 1, "total_tokens": 2001}
    return [
        HumanMessage(f"{SUMMARY} 订单号A123已发货。"),
        *step(1, log(20, "ERROR E1102: the spare key is in the pantry")),
        *chat(24),
        HumanMessage("Go on."),
        AIMessage("Gladly.", usage_metadata=usage),
        HumanMessage("What did you find earlier about the spare key?"),
    ]
