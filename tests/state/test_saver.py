"""What the process remembers of a thread saves paid work, and never serves another thread."""

import json

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.store.memory import InMemoryStore

from langchain_ctxbudget import ContextBudgetMiddleware, Memory
from tests.memory.doubles import noticing
from tests.support.histories import step, support
from tests.support.models import ScriptedModel, TooLong, exact_budget, text_of


def test_a_message_is_read_once_though_each_call_has_a_new_wrapper_and_other_results():
    memory = Memory(":memory:", extractor=(extractor := noticing("vegan")))
    budget, config = exact_budget(memory=memory), {"configurable": {"user_id": "ada"}}
    said = HumanMessage("Remember that I am vegan.")
    for call in range(4):
        history = [said, *step(1, f"Result {call}.")]
        budget.wrap(ScriptedModel()).invoke(history, config)
        assert memory.forget("ada") == (call == 0)
    assert len(extractor.requests) == 1


def test_a_new_thread_that_opens_alike_gets_new_facts():
    budget = exact_budget(memory=(memory := Memory(":memory:")))

    def opening():
        return [AIMessage("How can I help?"), HumanMessage("Suggest a dinner")]

    budget.fit(opening(), user="ada")
    memory.remember("ada", "Is allergic to peanuts", kind="constraint")
    assert "peanuts" in text_of(budget.fit(opening(), user="ada").messages)


def test_giving_up_on_a_call_keeps_the_summary_that_its_tries_made():
    model, store = ScriptedModel(limit=1, refusal="Input is too long."), InMemoryStore()
    budget = exact_budget(8000, summarizer=ScriptedModel())
    agent = create_agent(model, middleware=[ContextBudgetMiddleware(budget)], store=store)
    with pytest.raises(TooLong):
        agent.invoke({"messages": support()})
    [item] = store.search(("ctxbudget",))
    assert json.loads(item.value["body"])["cut"] > 0
