"""A made-up support conversation: a refund is opened in turn 2 and asked after in turn 18."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from langchain_ctxbudget.lab.hindsight import holds
from langchain_ctxbudget.lab.message_text import visible
from langchain_ctxbudget.lab.models import ScriptedModel
from langchain_ctxbudget.lab.shop import TOOLS, sku
from langchain_ctxbudget.lab.transcripts import Transcript
from langchain_ctxbudget.messages.dicts import CallerMessages

SYSTEM_PROMPT = "You are the support agent of a kitchenware shop. Quote ids and amounts exactly."

DETAILS = {
    "order": "#W4820317",
    "amount": "$249.90",
    "refund reference": "RF-77310",
    "error code": "PAY-40217",
}
"""What the last answer needs from the early turns."""


class _Turn(NamedTuple):
    question: str
    answer: str
    tool: str | None = None
    arguments: dict[str, str] = {}  # noqa: RUF012


def _search(question: str, query: str) -> _Turn:
    answer = f"The best match is the steel {query}, {sku(query, 0)}. It comes in five finishes."
    return _Turn(question, answer, "search_catalogue", {"query": query})


def _buy(question: str, item: str, note: str = "") -> _Turn:
    return _Turn(question, "It is in your basket.", "add_to_basket", {"sku": item, "note": note})


def _help(question: str, topic: str, answer: str) -> _Turn:
    return _Turn(question, answer, "read_help", {"topic": topic})


_SCRIPT = [
    _Turn(
        "Hello! My account is under robin@example.com. Can you see my orders?",
        "Yes, I have them. The newest are an espresso machine and a desk lamp.",
        "list_orders",
        {"email": "robin@example.com"},
    ),
    _Turn(
        "The espresso machine arrived cracked. I'd like a refund, please.",
        "I'm sorry. I have opened refund RF-77310 for $249.90 on order #W4820317.",
        "request_refund",
        {"order_id": "#W4820317", "reason": "arrived cracked"},
    ),
    _Turn(
        "My banking app shows nothing yet. Did the payout go through?",
        "It was declined with code PAY-40217, as your card has expired.",
        "payment_log",
        {"customer_id": "C-90412"},
    ),
    _Turn("Ah, I'll add my new card tonight.", "Thank you. We will then try again."),
    _search("Meanwhile, I need a kettle. What do you have?", "kettle"),
    _help("How long is the warranty on those?", "warranty", "Two years, or five if you register."),
    _search("And a grinder to go with it?", "grinder"),
    _help("Our water is very hard. Is that a problem?", "descaling", "Not if you descale monthly."),
    _Turn(
        "Where has my desk lamp got to, by the way?",
        "It is on the van in Leeds, as parcel ZX88104462.",
        "track_parcel",
        {"order_id": "#W4820955"},
    ),
    _buy("Good. I'll take the copper kettle from series 1.", sku("kettle", 3)),
    _search("My sister wants a teapot for her birthday. Any ideas?", "teapot"),
    _help("Can you take my old kettle away?", "recycling", "Yes, the courier will collect it."),
    _buy(
        "Add the grinder that you suggested, with that collection.",
        sku("grinder", 0),
        "TAKEBACK-15",
    ),
    _search("Do you sell toasters as well?", "toaster"),
    _buy("I'll skip the toaster, but add those descaling tablets.", "SKU-30118"),
    _Turn(
        "Which form extends the warranty, and what was the lamp's parcel number?",
        "The form is WX-2210, and the parcel is ZX88104462.",
    ),
    _search("Last one: a kitchen scale.", "scale"),
    _Turn(
        "Before I go: where does my refund stand, and what should I tell my bank?",
        "Refund RF-77310, for $249.90 on order #W4820317, is waiting for your new card. "
        "Tell your bank that the payout was declined with code PAY-40217.",
    ),
]

QUESTIONS = [turn.question for turn in _SCRIPT]
"""What the customer says, turn by turn."""


def details_in(messages: Sequence[Any]) -> dict[str, bool]:
    """For each of the `DETAILS`, whether these messages hold it."""
    text = visible(CallerMessages(messages).messages)
    return {name: holds(text, value) for name, value in DETAILS.items()}


def _reply(request: list[BaseMessage]) -> AIMessage:
    """The script's next line. The last answer is given only if the request holds its details."""
    asked = next((m.text for m in reversed(request) if isinstance(m, HumanMessage)), "")
    number = max((n for n, question in enumerate(QUESTIONS) if question in asked), default=None)
    if number is None:
        return AIMessage("I am a scripted model, and that is not in my script.")
    turn = _SCRIPT[number]
    if turn.tool and request[-1].type != "tool":
        call = {"name": turn.tool, "args": turn.arguments, "id": f"call_{number + 1}"}
        return AIMessage("", tool_calls=[call])
    missing = [name for name, is_there in details_in(request).items() if not is_there]
    if turn is _SCRIPT[-1] and missing:
        return AIMessage(f"I can't see that refund. Can you give me the {', '.join(missing)}?")
    return AIMessage(turn.answer)


SCRIPTED = ScriptedModel(respond=_reply)
"""Plays the support agent, from the request alone."""


def talk(model: BaseChatModel = SCRIPTED, *, middleware: Sequence[Any] = ()) -> Transcript:
    """Run a real agent through all of the customer's questions, and return the conversation."""
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver

    agent = create_agent(
        model,
        TOOLS,
        system_prompt=SYSTEM_PROMPT,
        middleware=middleware,
        checkpointer=InMemorySaver(),
    )
    for question in QUESTIONS:
        turn: Any = {"messages": [HumanMessage(question)]}
        state = agent.invoke(turn, {"configurable": {"thread_id": "sample"}})
    return Transcript([SystemMessage(SYSTEM_PROMPT), *state["messages"]], TOOLS, "sample")
