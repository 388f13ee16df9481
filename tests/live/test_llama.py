"""The library against a real llama-server, whose context is 2,048 tokens."""

import re

import httpx
import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from langchain_ctxbudget import ContextBudget, ContextBudgetMiddleware, Shares, Summarizer
from tests.summary.doubles import summary_in

CONTEXT = 2048
CODE = "KT-4821"
# A turn is just over 64 tokens, because llama.cpp on a CPU reads smaller batches far more slowly.
WALK = (
    "we walked along the river, had lunch by the old mill, and came home late. The path was wet, "
    "so we took the long way over the hill, past the church and the farm, and we saw two herons "
    "and a fox on the way down."
)
TURNS = [
    f"My locker code is {CODE}." if turn == 2 else f"On day {turn} {WALK}" for turn in range(1, 61)
]
SPARING = {"low_water": 0.3, "shares": Shares(digest=0.2, recalled=0)}  # less to read after a fold


class Calls(BaseCallbackHandler):
    def __init__(self):
        self.requests, self.replies, self.errors = [], [], []

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.requests += messages

    def on_llm_end(self, response, **kwargs):
        self.replies.append(response.generations[0][0].message)

    def on_llm_error(self, error, **kwargs):
        self.errors.append(error)


def connect(url, max_tokens=1):
    calls = Calls()
    settings = {"api_key": "unused", "temperature": 0, "max_retries": 0, "callbacks": [calls]}
    return ChatOpenAI(
        model="smollm2", base_url=f"{url}/v1", max_tokens=max_tokens, **settings
    ), calls


def scripted(turns):
    return [message for said in turns for message in (HumanMessage(said), AIMessage("Good"))][:-1]


def test_sixty_turns_overflow_without_the_library(llama_url):
    with pytest.raises(Exception, match="exceeds the available context size"):
        connect(llama_url)[0].invoke(scripted(TURNS))


@pytest.mark.parametrize("window", [CONTEXT, 4 * CONTEXT])
def test_sixty_turns_pass_with_it_even_if_the_window_is_wrong(llama_url, window):
    model, calls = connect(llama_url)
    middleware = ContextBudgetMiddleware(window=window, **SPARING)
    agent = create_agent(model, middleware=[middleware], checkpointer=InMemorySaver())
    for said in TURNS:
        state = agent.invoke({"messages": said}, {"configurable": {"thread_id": "walks"}})
    assert len(state["messages"]) == 2 * len(TURNS)
    assert len(calls.errors) == (window > CONTEXT)  # one refusal teaches the real limit
    assert len(calls.requests[-1]) < len(TURNS)
    assert CODE in calls.requests[-1][0].text


def test_its_tokenizer_works_as_a_counter(llama_url):
    model, calls = connect(llama_url)
    with httpx.Client(base_url=llama_url, trust_env=False) as client:

        def counter(text):
            return len(client.post("/tokenize", json={"content": text}).json()["tokens"])

        budget = ContextBudget(window=700, model=model, counter=counter)
        # With no system message, this model's template would add one that no counter sees.
        fitted = budget.fit([("system", "Be brief."), *scripted(TURNS)])
    model.invoke(fitted.messages)
    assert fitted.report.exact
    assert fitted.report.folded
    sent = calls.replies[0].usage_metadata["input_tokens"]
    assert sent == pytest.approx(fitted.report.tokens_after, rel=0.06)
    assert sent < 700


@pytest.mark.parametrize("prompt", [{}, {"prompt": "Write a story about these people."}], ids=len)
def test_nothing_that_it_invents_gets_into_a_summary(llama_url, prompt):
    model, calls = connect(llama_url, max_tokens=70)
    messages = [
        HumanMessage("I am Maria Lopez. Order A-1001 arrived broken, and it cost $59.90."),
        AIMessage("I am sorry. The courier will collect it on Friday."),
        HumanMessage("Do not send a replacement. I want a refund."),
        AIMessage("The refund is approved."),
        HumanMessage("Thank you."),
    ]
    summarizer = Summarizer(model, timeout=300, **prompt)
    fitted = ContextBudget(window=CONTEXT, max_turns=1, summarizer=summarizer).fit(messages)

    def words(text):
        return set(re.findall(r"[a-z]{5,}|\d+", text.lower()))

    (reply,) = calls.replies
    kept = [row for row in summary_in(fitted.messages) if row.startswith("- ")]
    assert words(" ".join(kept)) <= words(" ".join(message.text for message in messages))
    assert fitted.report.summary_tokens == reply.usage_metadata["total_tokens"]
    assert "A-1001" in fitted.messages[0].text
