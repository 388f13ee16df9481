"""LangSmith runs: which of them hold a conversation, and their messages in whatever form."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from langchain_ctxbudget.lab.transcripts import openai_chat, step_ids
from langchain_ctxbudget.lab.transcripts.formats import chat, responses
from langchain_ctxbudget.lab.transcripts.formats.langsmith_joins import conversations
from langchain_ctxbudget.lab.transcripts.formats.langsmith_links import Run, Said
from langchain_ctxbudget.lab.transcripts.transcript import (
    Item,
    Transcript,
    attempt,
    reading,
    warn_of_gap,
)
from langchain_ctxbudget.messages.blocks import as_json

_MODEL_RUNS = ("llm", "chat_model")
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")


def recognises(row: Any) -> bool:
    inputs = row.get("inputs")
    return "run_type" in row or (isinstance(inputs, dict) and "messages" in inputs)


def read(rows: list[Any]) -> list[Transcript | ValueError]:
    found = [attempt(_runs_in, row, number) for number, row in enumerate(rows, 1)]
    every = [run for each in found if isinstance(each, list) for run in each]
    runs = [run for run in every if run.said]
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
    faults = [each for each in found if isinstance(each, ValueError)]
    return [*conversations(chosen), *faults]


def _runs_in(row: Item, number: int) -> list[Run]:
    with reading(f"LangSmith run {number}", number):
        return list(_runs(row, parent="", root=str(row.get("trace_id") or "")))


def _runs(fields: Item, parent: str, root: str) -> Iterator[Run]:
    name, kind = str(fields.get("id") or fields.get("run_id") or id(fields)), fields.get("run_type")
    inputs, extra = fields.get("inputs") or {}, fields.get("extra") or {}
    is_model = kind in _MODEL_RUNS
    if kind in (*_MODEL_RUNS, "chain", None) and (sent := _sent(inputs, is_model=is_model)):
        answer = list(map(_said, _answer(fields.get("outputs"), is_model=is_model)))
        asked = _said(sent[-1])
        is_whole_state = not is_model and any(said.key == asked.key for said in answer)
        bodies = (inputs, extra.get("invocation_params") or {}) if kind != "chain" else ()
        tools: list[Item] = next(filter(None, map(openai_chat.tools_in, bodies)), [])
        metadata = extra.get("metadata") or fields.get("metadata") or fields.get("custom_metadata")
        thread = str(next(filter(None, map((metadata or {}).get, _THREAD_KEYS)), ""))
        title = thread or str(fields.get("name") or "")
        yield Run(
            said=answer if is_whole_state else [*map(_said, sent[:-1]), asked, *answer],
            about=Transcript([], list(map(openai_chat.tool_of, tools)), title=title),
            is_model=is_model,
            id=name,
            parent=str(fields.get("parent_run_id") or parent),
            root=root or name,
            thread=thread,
            started=str(fields.get("start_time") or ""),
        )
    elif is_model:
        yield Run(said=[], about=Transcript([]), is_model=True, id=name, parent=parent, root=root)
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
    """With its `id`, until `_said` takes that off."""
    said = chat.read_any(item)
    made = [] if said.type == "remove" else openai_chat.from_langchain(said)
    name = item.get("id") if chat.dialect_of(item) is chat.OPENAI else said.id
    return [each | {"id": name} for each in made]


def _said(message: Item) -> Said:
    """The key is of what is the same in a reply and in its copy among the next call's input."""
    name, role = message.pop("id", None), message["role"]
    calls = [str(call.get("id")) for call in message.get("tool_calls") or ()]
    key = hash((role, "" if calls else openai_chat.text_of(message), *calls))
    return Said(message, key, step_ids.unique(name, *calls) if role == "assistant" else ())
