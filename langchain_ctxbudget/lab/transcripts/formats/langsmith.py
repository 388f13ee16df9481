"""LangSmith runs. The calls of one agent, each of which repeats the last, are one conversation."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from langchain_ctxbudget.lab.transcripts import openai_chat
from langchain_ctxbudget.lab.transcripts.formats import chat, responses
from langchain_ctxbudget.lab.transcripts.transcript import (
    Item,
    Transcript,
    attempt,
    reading,
    warn_of_gap,
)
from langchain_ctxbudget.messages.blocks import as_json, is_text, words_of

_MODEL_RUNS = ("llm", "chat_model")
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


class Run(NamedTuple):
    """A run of a model, or one that holds a conversation. `root` names its trace."""

    transcript: Transcript
    is_model: bool
    id: str
    parent: str
    root: str
    thread: str


def recognises(row: Any) -> bool:
    inputs = row.get("inputs")
    return "run_type" in row or (isinstance(inputs, dict) and "messages" in inputs)


def read(rows: list[Any]) -> list[Transcript | ValueError]:
    found = [attempt(_runs_in, row, number) for number, row in enumerate(rows, 1)]
    every = [run for each in found if isinstance(each, list) for run in each]
    runs = [run for run in every if run.transcript.messages]
    if runs and (unread := len(every) - len(runs)):
        warn_of_gap(
            f"model runs whose input is hidden or in no known form are left out: {unread:,}"
        )
    # A model's run has what was sent. A chain's has only the state, so it is the second choice.
    traced = {name for run in runs if run.is_model for name in (run.root, run.parent)} - {""}
    chains = {run.id for run in runs if not run.is_model} - {""}
    chosen = [
        run
        for run in runs
        if run.is_model or not ({run.id, run.root} & traced or run.parent in chains)
    ]
    if _overlap(longest := _longest(chosen)):
        warn_of_gap("its runs seem to trim or rewrite their history, so a reply may count twice")
    faults = [each for each in found if isinstance(each, ValueError)]
    return [*(run.transcript for run in longest), *faults]


def _runs_in(row: Item, number: int) -> list[Run]:
    with reading(f"LangSmith run {number}", number):
        return list(_runs(row, parent="", root=str(row.get("trace_id") or "")))


def _runs(fields: Item, parent: str, root: str) -> Iterator[Run]:
    name, kind = str(fields.get("id") or fields.get("run_id") or id(fields)), fields.get("run_type")
    inputs, extra = fields.get("inputs") or {}, fields.get("extra") or {}
    is_model = kind in _MODEL_RUNS
    if kind in (*_MODEL_RUNS, "chain", None) and (sent := _sent(inputs, is_model=is_model)):
        answer = _answer(fields.get("outputs"), is_model=is_model)
        is_whole_state = not is_model and _key(sent[-1]) in map(_key, answer)
        bodies = (inputs, extra.get("invocation_params") or {}) if kind != "chain" else ()
        tools: list[Item] = next(filter(None, map(openai_chat.tools_in, bodies)), [])
        metadata = extra.get("metadata") or fields.get("metadata") or fields.get("custom_metadata")
        thread = str(next(filter(None, map((metadata or {}).get, _THREAD_KEYS)), ""))
        transcript = Transcript(
            answer if is_whole_state else sent + answer,
            openai_chat.tools_of(tools),
            title=thread or str(fields.get("name") or ""),
        )
        above = str(fields.get("parent_run_id") or parent)
        yield Run(transcript, is_model, name, above, root or name, thread)
    elif is_model:
        yield Run(Transcript([]), is_model, name, parent, root, "")
    for child in fields.get("child_runs") or ():
        yield from _runs(child, name, root or name)


def _sent(inputs: Item, *, is_model: bool) -> list[Item]:
    system = [openai_chat.message("system", inputs["system"])] if inputs.get("system") else []
    match inputs:
        case {"messages": items} if items:
            return system + _messages(items)
        case {"input": [{"lc": _} | {"additional_kwargs": _}, *_] as items}:
            return _messages(items)
        case {"input": str() | list()} if is_model or responses.recognises(inputs):
            return responses.read(inputs).messages
        case {"prompts": [str(text), *_]} | {"prompt": str(text)} if is_model:
            return [*system, openai_chat.message("user", text)]
    return []


def _answer(outputs: Any, *, is_model: bool) -> list[Item]:
    match outputs:
        case _ if not outputs:
            return []
        case {"generations": [[first, *_], *_] | [dict(first), *_]} | {"choices": [first, *_]}:
            return _answer(first.get("message") or first.get("text"), is_model=is_model)
        case {"messages": items}:
            return _messages(items)
        case {"output": [{"type": "message"}, *_] as items}:
            return responses.read(items).messages
        case {"output": list(items)} if responses.recognises(items):
            return responses.read(items).messages
        case _ if chat.dialect_of(outputs):
            return _messages([outputs])
        case {"message": inner} | {"output": inner} | {"outputs": inner}:
            return _answer(inner, is_model=is_model)
        case ["assistant" | "ai", str(text)] | str(text):
            return [openai_chat.message("assistant", text)]
        case {"generations": _} | {"choices": _}:
            return []
    return [openai_chat.message("assistant", as_json(outputs))] if is_model else []


def _messages(items: Any) -> list[Item]:
    """Messages in any form that a traced function takes."""
    match items:
        case [[dict(), *_] as batch]:
            items = batch
        case str() | dict() | ["user" | "human", str()]:
            items = [items]
    return [said for item in items for said in _message(item)]


def _message(item: Any) -> list[Item]:
    said = chat.read_any(item)
    return [] if said.type == "remove" else openai_chat.from_langchain(said)


def _key(said: Item) -> int:
    """What is the same in a reply and in its copy among the next call's input."""
    text = "".join(words_of(block) for block in openai_chat.blocks_in(said) if is_text(block))
    calls = [str(call.get("id")) for call in said.get("tool_calls") or ()]
    return hash((said["role"], "" if calls else text, *calls))


def _keys(run: Run) -> list[int]:
    """The system prompt plays no part, as an agent may write it anew for each call."""
    messages = run.transcript.messages
    return [_key(said) for said in messages if said["role"] not in ("system", "developer")]


def _longest(runs: list[Run]) -> list[Run]:
    """The runs that no other carries on."""
    prefixes = [list(accumulate(_keys(run), _chained, initial=hash(run.thread))) for run in runs]
    carried_on = {prefix for each in prefixes for prefix in each[:-1]}
    pairs = zip(runs, prefixes, strict=True)
    return [run for run, each in pairs if each[-1] not in carried_on]


def _overlap(runs: list[Run]) -> bool:
    """Whether the reply that ends one is in the history of another of its thread."""
    ended_by = {
        (run.thread, _key(last)): run
        for run in runs
        if (last := run.transcript.messages[-1])["role"] == "assistant"
    }
    return any(
        ended_by.get((run.thread, key), run) is not run for run in runs for key in _keys(run)[:-1]
    )


def _chained(earlier: int, key: int) -> int:
    return hash((earlier, key))
