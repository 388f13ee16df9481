"""Plays a transcript through a real `create_agent`, and scores what the model is sent."""

import json
from collections import Counter
from itertools import dropwhile
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from comparison.contenders import CONTENDERS
from comparison.needs import is_kept, needs_by_reply, visible
from comparison.provider import PER_MESSAGE, Provider, schemas_of, tokens
from langchain_ctxbudget.lab import Transcript


class Recording:
    """A transcript from its first user message on, with its answer key."""

    def __init__(self, transcript: Transcript) -> None:
        self.name = transcript.name
        try:
            messages = convert_to_messages(transcript.messages)
        except ValueError as error:
            raise ValueError(f"{self.name}: {error}") from error
        self.prompt = "\n".join(m.text for m in messages if m.type == "system")
        spoken = (message for message in messages if message.type != "system")
        self.messages = list(dropwhile(lambda message: message.type != "human", spoken))
        self.tools = _tools(transcript, self.messages)
        self.static = tokens(schemas_of(self.tools)) + tokens(self.prompt) + 2 * PER_MESSAGE
        static_text = json.dumps(transcript.tools, ensure_ascii=False) + self.prompt
        self.needs = needs_by_reply(self.messages, static_text)


class Script(AgentMiddleware):
    """Plays the user and picks the model's reply. A call that fails misses all that it needed."""

    def __init__(self, recording: Recording, model: Provider) -> None:
        self.messages, self._needs, self._model = recording.messages, recording.needs, model
        self.at = 0

    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        typed = []
        while self.at < len(self.messages) and self.messages[self.at].type != "ai":
            if self.messages[self.at].type == "human":
                typed.append(self.messages[self.at].model_copy())
            self.at += 1
        return {"messages": typed} if typed else None

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        if self.at == len(self.messages):
            return AIMessage("The recording has ended.")
        model, needs, history = self._model, self._needs[self.at], visible(self.messages[: self.at])
        model.reply, model.accepted = self.messages[self.at].model_copy(), ()
        self.at += 1
        try:
            response = handler(request)
        except Exception as error:
            model.score.update(["failed", f"error {type(error).__name__}"])
            response = model.reply
        shown = visible(model.accepted)
        model.score["calls"] += 1
        for kind, items in needs.items():
            model.score[kind] += len(items)
            model.score[f"{kind}_missed"] += sum(not is_kept(i, shown, history) for i in items)
        return response


class RecordedTools(AgentMiddleware):
    """Answers each tool call with the result that followed it."""

    def __init__(self, script: Script) -> None:
        self._script = script

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        call, later = request.tool_call, self._script.messages[self._script.at :]
        results = (m for m in later if m.type == "tool" and m.tool_call_id == call["id"])
        result = next(results, ToolMessage("", tool_call_id=call["id"]))
        return result.model_copy(update={"name": call["name"]})


def play(recording: Recording, contender: str, window: int) -> Counter[str]:
    """The totals of calls, failures, needs, misses, tokens and cost."""
    model = Provider(window=window, score=Counter(), profile={"max_input_tokens": window})
    script = Script(recording, model)
    middleware = CONTENDERS[contender](model, window - recording.static)
    agent = create_agent(
        model,
        recording.tools,
        system_prompt=recording.prompt or None,
        middleware=[script, *middleware, RecordedTools(script)],
        checkpointer=InMemorySaver(),
    )
    while script.at < len(script.messages):
        agent.invoke({"messages": []}, {"configurable": {"thread_id": "1"}}, durability="exit")
    return model.score


def _tools(transcript: Transcript, messages: list[BaseMessage]) -> list[StructuredTool]:
    """The tools that the transcript lists, and any others that it calls. None is ever run."""
    listed = (tool.get("function", tool) for tool in transcript.tools)
    schemas = {schema["name"]: schema for schema in listed if "name" in schema}
    for message in messages:
        for call in getattr(message, "tool_calls", ()):
            schemas.setdefault(call["name"], {})
    return [
        StructuredTool(
            name=name,
            description=schema.get("description") or name,
            args_schema=schema.get("parameters") or {"type": "object", "properties": {}},
        )
        for name, schema in schemas.items()
    ]
