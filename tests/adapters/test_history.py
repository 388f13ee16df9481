"""`BudgetedChatMessageHistory` shows a fitted view, and stores each message once."""

import json
import subprocess
import sys

import pytest
from langchain_classic.chains import ConversationChain
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.chat_history import BaseChatMessageHistory, InMemoryChatMessageHistory
from langchain_core.messages import HumanMessage, message_to_dict, messages_from_dict
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory

from langchain_ctxbudget import BudgetedChatMessageHistory
from tests.support.histories import REFUND, chat, prose, support
from tests.support.models import ScriptedModel, exact_budget, size_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

SESSION = {"configurable": {"session_id": "1"}}
QUESTIONS = [REFUND, *(prose(100, n) for n in range(11))]
TRANSCRIPT = [text for question in QUESTIONS for text in (question, "Done.")]


class FileHistory(BaseChatMessageHistory):
    def __init__(self, path):
        self.path = path
        path.touch()

    @property
    def messages(self):
        return messages_from_dict([json.loads(line) for line in self.path.read_text().splitlines()])

    def add_messages(self, messages):
        with self.path.open("a") as file:
            file.writelines(json.dumps(message_to_dict(message)) + "\n" for message in messages)

    def clear(self):
        self.path.write_text("")


@pytest.fixture(params=["in memory", "on disk"])
def stored(request, tmp_path):
    on_disk = request.param == "on disk"
    return FileHistory(tmp_path / "chat.jsonl") if on_disk else InMemoryChatMessageHistory()


def with_key(model, get_history):
    prompt = ChatPromptTemplate([("system", "Be brief."), ("placeholder", "{past}"), "{question}"])
    chain = RunnableWithMessageHistory(
        prompt | model, get_history, input_messages_key="question", history_messages_key="past"
    )
    return (lambda question: {"question": question}) | chain


def without_key(model, get_history):
    return RunnableWithMessageHistory(model, get_history)


chains = pytest.mark.parametrize("build", [with_key, without_key])


@chains
async def test_requests_fit_and_each_message_is_stored_once(build, stored):
    model = ScriptedModel(limit=1000)
    chain = build(model, lambda _: BudgetedChatMessageHistory(exact_budget(1000), stored))
    questions = iter(QUESTIONS)
    for _ in range(3):
        chain.invoke(next(questions), SESSION)
        await chain.ainvoke(next(questions), SESSION)
        list(chain.stream(next(questions), SESSION))
        [chunk async for chunk in chain.astream(next(questions), SESSION)]
    assert [message.text for message in stored.messages] == TRANSCRIPT
    assert REFUND in model.last_text


@pytest.mark.parametrize(
    ("build", "shares_the_object"), [(with_key, False), (with_key, True), (without_key, False)]
)
def test_a_second_writer_during_a_call_loses_and_repeats_nothing(build, shares_the_object, stored):
    stored.add_messages(chat(20))
    shared = BudgetedChatMessageHistory(exact_budget(1000), stored)

    def get_history(_):
        return (
            shared if shares_the_object else BudgetedChatMessageHistory(exact_budget(1000), stored)
        )

    def interrupt(_):
        build(ScriptedModel(script=["B!"]), get_history).invoke("B?", SESSION)
        return "A!"

    build(ScriptedModel(script=[interrupt]), get_history).invoke("A?", SESSION)
    assert [message.text for message in stored.messages[40:]] == ["B?", "B!", "A?", "A!"]


def test_it_is_the_chat_memory_of_a_classic_chain():
    model, history = ScriptedModel(limit=1000), BudgetedChatMessageHistory(exact_budget(1000))
    chain = ConversationChain(llm=model, memory=ConversationBufferMemory(chat_memory=history))
    for question in QUESTIONS:
        chain.invoke(question)
    assert [message.text for message in history.history.messages] == TRANSCRIPT
    assert REFUND in model.last_text


@pytest.mark.parametrize("headroom", [1200, 0.6])
def test_headroom_is_left_for_the_prompt_and_the_input(headroom):
    history = BudgetedChatMessageHistory(exact_budget(), headroom=headroom)
    history.add_messages(support())
    assert 300 < size_of(history.messages) <= 800


@pytest.mark.parametrize("headroom", [1.0, 2000, -5])
def test_headroom_must_leave_some_room(headroom):
    with pytest.raises(ValueError, match="headroom"):
        BudgetedChatMessageHistory(exact_budget(), headroom=headroom)


def test_clear_leaves_no_digest_behind(stored):
    history = BudgetedChatMessageHistory(exact_budget(), stored)
    history.add_messages(support())
    assert REFUND in history.messages[0].text
    history.clear()
    history.add_message(HumanMessage("Hello"))
    assert [message.text for message in history.messages] == ["Hello"]


WITHOUT_DEPRECATED_CLASSES = """
import sys, warnings
import langgraph.prebuilt
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel

del langgraph.prebuilt.create_react_agent
sys.modules["langchain_core.chat_history"] = None
warnings.simplefilter("error")

from langchain_ctxbudget import ContextBudget, ContextBudgetMiddleware, ContextBudgetNode

budget, model = ContextBudget(window=1000, counter=len), FakeListChatModel(responses=["Hi"])
create_agent(model, middleware=[ContextBudgetMiddleware(budget)]).invoke({"messages": ["Hello"]})
(ContextBudgetNode(budget) | budget.wrap(model)).invoke(["Hello"])
"""


def test_the_other_ways_in_neither_warn_nor_break_without_the_deprecated_classes():
    command = [sys.executable, "-c", WITHOUT_DEPRECATED_CLASSES]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
