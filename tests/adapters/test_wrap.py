"""`budget.wrap(model)` is still a chat model."""

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.prompts import ChatPromptTemplate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent
from pydantic import BaseModel, Field

from langchain_ctxbudget import ContextBudget, recall_tool
from tests.support.histories import REFUND, as_dicts, chat, prose, read_page, schema, support
from tests.support.models import ScriptedModel, calls, exact_budget, text_of

pytestmark = pytest.mark.filterwarnings("ignore:create_react_agent")

agents = pytest.mark.parametrize("create", [create_agent, create_react_agent])


async def test_a_chain_is_fitted_however_it_is_called():
    model = ScriptedModel(script=["All is settled."] * 4, limit=2000)
    prompt = ChatPromptTemplate([("system", prose(300)), ("placeholder", "{history}")])
    chain, given = prompt | exact_budget().wrap(model), {"history": support()}
    assert chain.invoke(given).text == (await chain.ainvoke(given)).text == "All is settled."
    assert [c.text for c in chain.stream(given) if c.text] == ["All", " is", " settled."]
    assert [c.text async for c in chain.astream(given) if c.text] == ["All", " is", " settled."]
    assert model.refused == []
    assert all(REFUND in text_of(request) for request in model.requests)


@pytest.mark.parametrize("given", [REFUND, [("user", REFUND)], as_dicts(support())])
def test_it_takes_what_a_model_takes(given):
    model = ScriptedModel(limit=2000)
    exact_budget().wrap(model).invoke(given)
    assert REFUND in model.last_text


async def test_conversations_in_a_batch_stay_apart_even_with_the_same_opening():
    model = ScriptedModel(limit=2000)
    wrapped = exact_budget().wrap(model)
    histories = [[*chat(1), f"My ticket is TK-{n}-X.", *chat(25), f"Caller {n}"] for n in range(4)]
    wrapped.batch(histories)
    await wrapped.abatch(histories)
    assert len(model.requests) == 8
    for request in model.requests:
        assert text_of(request).count("TK-") == 1
        assert f"TK-{request[-1].text[-1]}-X" in text_of(request)


TOOLS = [schema("catalogue", 1000)]


@pytest.mark.parametrize(
    "build",
    [
        lambda budget, model: budget.wrap(model).bind_tools(TOOLS),
        lambda budget, model: budget.wrap(model.bind_tools(TOOLS)),
        lambda budget, model: budget.wrap(model).bind(tools=TOOLS),
        lambda budget, model: budget.wrap(model.bind_tools(TOOLS).with_retry()),
    ],
    ids=["after", "before", "by keyword", "inside a retry"],
)
def test_bound_tools_are_sent_and_counted(build):
    model, reports = ScriptedModel(limit=2000), []
    build(exact_budget(on_fit=reports.append), model).invoke(support())
    assert model.offered == [["catalogue"]]
    assert reports[0].after["tools"] > 800


class Verdict(BaseModel):
    settled: bool = Field(description=prose(600))


def test_structured_output_works_and_its_schema_is_counted():
    model, reports = ScriptedModel(script=[calls("Verdict", settled=True)] * 2), []
    structured = exact_budget(on_fit=reports.append).wrap(model).with_structured_output(Verdict)
    assert structured.invoke(support()) == Verdict(settled=True)
    assert list(structured.stream(support()))[-1] == Verdict(settled=True)
    assert reports[0].after["tools"] > 500


@agents
def test_in_an_agent_requests_fit_and_recall_can_be_added(create, run):
    script = [
        *(calls("read_page", number=n) for n in range(4)),
        calls("recall_history", query="m3"),
    ]
    model = ScriptedModel(script=script, limit=2000)
    tools = [read_page, recall_tool()]
    agent = create(exact_budget().wrap(model), tools, checkpointer=InMemorySaver())
    assert len(run(agent, support())["messages"]) == len(support()) + 11
    assert model.refused == []
    assert model.requests[-1][-1].text.endswith(REFUND)


@agents
def test_an_agents_stream_shows_each_token_once(create):
    agent = create(exact_budget().wrap(ScriptedModel(script=["All is settled."])), [read_page])
    parts = agent.stream({"messages": support()}, stream_mode="messages")
    assert [chunk.text for chunk, _ in parts if chunk.text] == ["All", " is", " settled."]


class Runs(BaseCallbackHandler):
    started = 0

    def on_chat_model_start(self, *args, **kwargs):
        self.started += 1


def test_callbacks_see_one_model_run_for_each_call():
    wrapped, runs = exact_budget().wrap(ScriptedModel(limit=2000)), Runs()
    wrapped.invoke(support(), {"callbacks": [runs]})
    wrapped.generate([support()], callbacks=[runs])
    assert runs.started == 2


def test_the_window_comes_from_the_wrapped_model():
    model = ScriptedModel(limit=1500, profile={"max_input_tokens": 1500})
    ContextBudget().wrap(model).invoke(support())
    assert model.refused == []
    with pytest.raises(ValueError, match="window="):
        ContextBudget().wrap(ScriptedModel())
    with pytest.raises(TypeError, match="chat model"):
        exact_budget().wrap("gpt-4.1")


async def test_events_show_each_token_once():
    wrapped = exact_budget().wrap(ScriptedModel(script=["All is settled."], limit=2000))
    events = [e async for e in wrapped.astream_events(support())]
    chunks = [e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(chunks) == "All is settled."
