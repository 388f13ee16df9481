"""What left the request can be read again through `recall_history`."""

import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, wrap_model_call
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.sqlite import SqliteSaver

from langchain_ctxbudget import ContextBudgetMiddleware, Shares, recall_tool
from tests.support.histories import REFUND, chat, prose, read_page, step, support
from tests.support.models import ScriptedModel, calls, exact_budget, text_of

MANUAL = "\n".join(prose(20, line) for line in range(150))


def agent_on(model, *before, budget=None, **arguments):
    middleware = [*before, ContextBudgetMiddleware(budget or exact_budget())]
    return create_agent(model, [read_page], middleware=middleware, **arguments)


@pytest.mark.parametrize(
    ("history", "handle"),
    [
        ([HumanMessage("Read it."), *step(1, MANUAL)], "m3"),
        ([HumanMessage("Read it."), *step(1, MANUAL), *support()], "m3"),
        ([HumanMessage("Write it."), *step(1, "Saved.", text=MANUAL.replace("\n", " "))], "m2"),
        ([HumanMessage(MANUAL)], "m1"),
    ],
    ids=["shortened result", "folded result", "oversized call", "oversized question"],
)
def test_pages_join_up_to_the_whole_message(history, handle):
    pages = []

    def read_on(request):
        page = request[-1].text.partition("\n")[2]
        more = re.search(r"\n\[\d+ more characters.*offset=(\d+)\]$", page)
        pages.append(page[: more.start()] if more else page)
        return calls("recall_history", query=handle, offset=int(more[1])) if more else "Read."

    model = ScriptedModel(script=[calls("recall_history", query=handle), *[read_on] * 20])
    agent_on(model).invoke({"messages": history})
    assert MANUAL.replace("\n", " ") in "".join(pages).replace("\n", " ")
    assert max(model.sizes) <= 2000


def test_a_recalled_page_is_not_shortened_again():
    model = ScriptedModel(
        script=[calls("recall_history", query="m3"), calls("read_page", number=1)]
    )
    agent = agent_on(model, budget=exact_budget(shares=Shares(tool_results=500)))
    agent.invoke({"messages": [HumanMessage("Read it."), *step(1, MANUAL)]})
    page = model.requests[1][-1].text
    assert MANUAL[:1500] in page
    assert model.requests[2][-3].text == page


def test_handles_hold_after_a_restart(tmp_path, thread):
    path = str(tmp_path / "threads.db")
    first, second = ScriptedModel(), ScriptedModel(script=[calls("recall_history", query="m3")])
    history = [HumanMessage("Read it."), *step(1, MANUAL), *support()]
    for model, messages in [(first, history), (second, ["Again."])]:
        with SqliteSaver.from_conn_string(path) as saver:
            agent_on(model, checkpointer=saver).invoke({"messages": messages}, thread)
    assert second.requests[0][0].text == first.requests[0][0].text
    assert MANUAL[:1000] in second.requests[1][-1].text


@wrap_model_call
def redact_the_request(request, handler):
    """Unlike `PIIMiddleware`, this leaves the address in the graph's state."""
    messages = [
        m.model_copy(update={"content": m.text.replace("ada@example.com", "[REDACTED_EMAIL]")})
        for m in request.messages
    ]
    return handler(request.override(messages=messages))


@pytest.mark.parametrize("redactor", [PIIMiddleware("email"), redact_the_request])
@pytest.mark.parametrize("query", ["m1", "invoice"])
def test_recall_returns_only_redacted_text(redactor, query):
    model = ScriptedModel(script=["Noted.", calls("recall_history", query=query)])
    agent = agent_on(model, redactor)
    start = agent.invoke({"messages": ["Send the invoice to ada@example.com"]})["messages"]
    agent.invoke({"messages": [*start, *chat(30), "Where did the invoice go?"]})
    assert "invoice to [REDACTED_EMAIL]" in model.requests[-1][-1].text
    assert not any("ada@" in text_of(request) for request in model.requests)


def test_an_unknown_handle_gets_advice_and_the_turn_goes_on():
    model = ScriptedModel(script=[calls("recall_history", query="m999")])
    agent_on(model).invoke({"messages": support()})
    assert "Handles run from m1" in model.requests[-1][-1].text


def test_an_agent_that_lists_the_recall_tool_itself_is_offered_it_once():
    model = ScriptedModel(script=[calls("recall_history", query="m3")])
    middleware = [ContextBudgetMiddleware(exact_budget())]
    create_agent(model, [recall_tool()], middleware=middleware).invoke({"messages": support()})
    assert model.offered[0] == ["recall_history"]
    assert model.requests[-1][-1].text.endswith(REFUND)


def test_a_model_that_is_also_wrapped_gets_the_right_page():
    model = ScriptedModel(script=[calls("recall_history", query="m3")])
    agent_on(exact_budget().wrap(model)).invoke({"messages": support()})
    assert model.requests[-1][-1].text.endswith(REFUND)
