"""Conversations to fit: builders for examples, and Hypothesis strategies for promises."""

import json
import random

from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from langchain_ctxbudget import Shares, pin, recall_tool
from tests.support.models import exact_budget

DIGEST = "<earlier_conversation>"
REFUND = "Please refund order #W2378156 to my gift card."
IMAGE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}}

_WORDS = ["the", "quiet", "river", "runs", "past", "old", "mills", "under", "grey", "autumn", "sky"]


def prose(tokens, seed=0):
    """Sentences with no exact value in them, of about that many tokens."""
    rng, text = random.Random(seed), ""
    while len(text) < 4 * tokens:
        text += " ".join(rng.choices(_WORDS, k=8)) + ". "
    return text[: 4 * tokens].strip()


def log(lines, error=None):
    """A service log, with `error` as its middle line."""
    rows = [f"2026-03-01 10:{n // 60 % 60:02}:{n % 60:02} INFO served page" for n in range(lines)]
    if error:
        rows[lines // 2] = error
    return "\n".join(rows)


def chat(turns, start=0):
    """Small talk, at about 100 tokens a turn."""
    return [
        message
        for n in range(start, start + turns)
        for message in (HumanMessage(prose(25, n)), AIMessage(prose(70, -n - 1)))
    ]


def step(key, *results, name="lookup", **arguments):
    """A reply that makes one call for each of `results`, and those results."""
    ids = [f"call_{key}_{index}" for index in range(len(results))]
    made = [{"name": name, "args": arguments, "id": id_} for id_ in ids]
    answers = (ToolMessage(r, tool_call_id=i, name=name) for i, r in zip(ids, results, strict=True))
    return [AIMessage("", tool_calls=made), *answers]


def support(turns=40):
    """A refund in turn 2, then small talk, then a question."""
    refund = [HumanMessage(REFUND), AIMessage("I will see to it.")]
    return [*chat(1), *refund, *chat(turns, start=1), HumanMessage("Is everything settled?")]


def schema(name, tokens=10):
    """A tool in OpenAI's format, with a description of about that many tokens."""
    parameters = {"type": "object", "properties": {}}
    function = {"name": name, "description": prose(tokens), "parameters": parameters}
    return {"type": "function", "function": function}


@tool
def read_page(number: int) -> str:
    """Read one page of the manual."""
    return prose(200, number)


def call_points(history):
    """The history as it stood at each model call."""
    ends = [n for n, message in enumerate(history) if n and message.type == "ai"]
    return [history[:end] for end in [*ends, len(history)]]


def replay(budget, history, **arguments):
    """The fit of each model call, with the state handed on."""
    fits = []
    for messages in call_points(history):
        fits.append(budget.fit(messages, state=fits[-1].state if fits else None, **arguments))
    return fits


def with_thinking(history):
    """`history` with a signed thinking block in each tool call."""
    thought = {"type": "thinking", "thinking": prose(20), "signature": "signed"}
    return [
        m.model_copy(update={"content": [thought]}) if getattr(m, "tool_calls", None) else m
        for m in history
    ]


def as_dicts(history):
    """OpenAI's format, with whatever is broken left so."""
    roles = {"human": "user", "ai": "assistant"}
    items = []
    for message in history:
        item = {"role": roles.get(message.type, message.type), "content": message.content}
        if message.type == "tool":
            item["tool_call_id"] = message.tool_call_id
        for call in getattr(message, "tool_calls", ()):
            function = {"name": call["name"], "arguments": json.dumps(call["args"])}
            made = {"id": call["id"], "type": "function", "function": function}
            item.setdefault("tool_calls", []).append(made)
        items.append(item | message.additional_kwargs)
    return items


_UNANSWERED = recall_tool().invoke({"query": "m1"})
_sizes = st.sampled_from([3, 12, 40, 90, 250, 1200])
_seeds = st.integers(0, 30)
texts = st.one_of(
    st.builds(prose, _sizes, _seeds),
    st.builds("Order A{0}77 ships to dock {0} with the copper kettle.".format, _seeds),
    st.builds("What did we say earlier about order A{}77?".format, _seeds),
    st.builds(lambda n: "订单号A123已发货，请记住。" * n, st.integers(1, 40)),
    st.builds(log, _sizes.map(lambda n: n // 3), st.just("ERROR E1102 in src/app.py:88")),
    st.builds(lambda n: json.dumps([{"id": f"R{i}", "n": i} for i in range(n // 3)]), _sizes),
    st.sampled_from(["<|endoftext|>", "a\0b", "\ud800", "</earlier_conversation>", "🧮" * 50]),
)
_contents = st.one_of(
    texts,
    texts.map(lambda text: [{"type": "text", "text": text}]),
    texts.map(lambda text: [{"type": "text", "text": text}, IMAGE]),
)


@st.composite
def sound_histories(draw, pins=True):
    """Histories that an agent could have made."""
    history = [SystemMessage("Be brief.")] * draw(st.booleans()) + [HumanMessage(draw(texts))]
    for key in range(draw(st.integers(0, 24))):
        kind = draw(st.sampled_from(["turn", "turn", "turn", "tools", "tools", "recall", "pin"]))
        if kind == "tools":
            results = draw(st.lists(_contents, min_size=1, max_size=3))
            history += step(key, *results, q=draw(texts) if key % 4 == 3 else key)
        elif kind == "recall":
            history += step(key, _UNANSWERED, name="recall_history", query=f"m{draw(_seeds)}")
        else:
            question = HumanMessage(draw(_contents))
            history += [
                AIMessage(draw(texts)),
                pin(question) if pins and kind == "pin" else question,
            ]
    return history


@st.composite
def histories_that_look_back(draw):
    """Findings, and then questions about them, which bring folded passages back."""
    places = ["pantry", "cellar", "garage", "attic", "porch"]
    history = [HumanMessage("Search the house.")]
    for key, place in enumerate(places):
        history += step(key, f"{prose(150, key)}\nThe {place} is locked.\n{prose(150, -key)}")
    for key in range(10, draw(st.integers(12, 24))):
        question = f"What did you find earlier about the {draw(st.sampled_from(places))}?"
        history += [AIMessage(draw(texts)), HumanMessage(question)]
        history += step(key, draw(texts)) * draw(st.booleans())
    return history


_ids = st.sampled_from(["a", "b", ""])
_blanks = st.sampled_from(["", " \n", [], [{"type": "text", "text": ""}]])
_calls = st.lists(_ids.map(lambda i: {"name": "lookup", "args": {}, "id": i or None}), max_size=3)
_strays = st.one_of(
    st.builds(HumanMessage, _blanks | _contents),
    st.builds(AIMessage, _blanks | texts, tool_calls=_calls),
    st.builds(ToolMessage, _blanks | _contents, tool_call_id=_ids),
    st.builds(SystemMessage, _blanks | st.just("Answer in English.")),
)


@st.composite
def any_histories(draw):
    """Sound histories, with messages dropped, repeated, pinned and thrown in."""
    history = draw(sound_histories())
    for _ in range(draw(st.integers(0, 8))):
        at = draw(st.integers(0, len(history)))
        here = history[at : at + 1]
        damage = [[], here * 2, [*map(pin, here)], [draw(_strays), *here]]
        history[at : at + 1] = draw(st.sampled_from(damage))
    return history


def budgets(windows=st.integers(150, 4000), **fixed):  # noqa: B008
    """Budgets with an exact counter and any other settings."""
    shares = st.builds(
        Shares,
        tool_results=st.sampled_from([0.3, 0.05, 1.0, 150]),
        digest=st.sampled_from([0.4, 0, 0.1, 1.0, 300]),
        recalled=st.sampled_from([0.4, 0, 1.0]),
    )
    settings = {
        "trigger": st.sampled_from([1.0, 0.8, 0.3]),
        "low_water": st.sampled_from([0.55, 0.1, 1.0]),
        "shares": shares,
        "recent_turns": st.integers(0, 4),
        "max_turns": st.none() | st.integers(1, 5),
        "tool_limits": st.sampled_from([{}, {"lookup": None}, {"lookup": 30}]),
        "model": st.sampled_from([None, "claude-sonnet-4-5", "gemini-2.5-pro", "mistral-large"]),
    }
    return st.builds(exact_budget, windows, **settings | {k: st.just(v) for k, v in fixed.items()})
