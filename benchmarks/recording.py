"""Plays a transcript through a real `create_agent`, to measure any middleware."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import Any

import provider
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, wrap_tool_call
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_ctxbudget.lab import Prices, Replay
from langchain_ctxbudget.lab.hindsight import AnswerKey
from langchain_ctxbudget.lab.message_text import billed_text
from langchain_ctxbudget.lab.models import ScriptedModel, usage
from langchain_ctxbudget.lab.playback import Sent, play
from langchain_ctxbudget.lab.transcripts import Transcript, blaming


class Recording:
    """A transcript from its first user message on, with its prompt, tools and answer key."""

    def __init__(self, transcript: Transcript) -> None:
        self.name = transcript.name
        with blaming(self.name):
            messages = convert_to_messages(transcript.messages)
        self.prompt = "\n".join(m.text for m in messages if m.type == "system")
        spoken = (message for message in messages if message.type != "system")
        self.messages = list(dropwhile(lambda message: message.type != "human", spoken))
        self.tools = _tools(transcript, self.messages)
        self.static = provider.tools_size(self.tools) + provider.tokens(self.prompt)
        self.static += 2 * provider.FRAMING
        static_text = json.dumps(transcript.tools, ensure_ascii=False) + self.prompt
        self.key = AnswerKey(self.messages, static_text)

    def replay(self, middleware: Callable[[ScriptedModel], Sequence[Any]], window: int) -> Replay:
        """Play it under the middleware that is made for the agent's model, which has `window`."""
        player = _Player(self, middleware, window)
        return Replay(tuple(play(self.key, player.send, provider.request_size, Prices())))


class _Player(AgentMiddleware):
    """Stands in for all that is around the middleware: the user, the model and the tools."""

    def __init__(
        self, recording: Recording, make: Callable[[ScriptedModel], Sequence[Any]], window: int
    ) -> None:
        self._messages, self._window = recording.messages, window
        self._last_reply = max(recording.key.needs, default=0)
        self._next, self._sent = 0, Sent()
        model = ScriptedModel(
            respond=self._respond,
            reads_tools=True,
            provider="openai",
            model_name="gpt-4.1",
            profile={"max_input_tokens": window},
        )
        agent = create_agent(
            model,
            recording.tools,
            system_prompt=recording.prompt or None,
            middleware=[self, *make(model), wrap_tool_call(self._recorded_result)],
            checkpointer=InMemorySaver(),
        )
        self._steps = self._run(agent)

    def send(self, index: int) -> Sent:
        """Run the agent until it has had the reply at `index`. After the last, let it finish."""
        for _ in self._steps:
            if index < self._next and index != self._last_reply:
                break
        return self._sent

    def _run(self, agent: Any) -> Iterator[object]:
        config = {"configurable": {"thread_id": "replay"}}
        while self._next < len(self._messages):
            yield from agent.stream({"messages": []}, config, durability="exit")

    def before_model(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        before_reply = list(takewhile(lambda m: m.type != "ai", self._messages[self._next :]))
        self._next += len(before_reply)
        typed = [message.model_copy() for message in before_reply if message.type == "human"]
        return {"messages": typed} if typed else None

    def wrap_model_call(self, request: Any, handler: Any) -> Any:
        if self._next == len(self._messages):
            return AIMessage("The recording has ended.")
        self._next, self._sent = self._next + 1, Sent()
        try:
            return handler(request)
        except Exception as error:
            self._sent = Sent(error=type(error).__name__)
            return self._messages[self._next - 1].model_copy()

    def _respond(self, request: list[BaseMessage], tools: Sequence[Any]) -> BaseMessage:
        read, reply = provider.admit(request, tools, self._window), self._messages[self._next - 1]
        self._sent, written = Sent(request, tools), provider.tokens(billed_text(reply))
        # With no model's name in it, the reply is not billed as a call that the strategy made.
        metadata = {"model_provider": "openai"}
        fields = {"usage_metadata": usage(read, written), "response_metadata": metadata}
        return reply.model_copy(update=fields)

    def _recorded_result(self, request: Any, handler: Any) -> ToolMessage:
        call, later = request.tool_call, self._messages[self._next :]
        results = (m for m in later if isinstance(m, ToolMessage) and m.tool_call_id == call["id"])
        result = next(results, ToolMessage("", tool_call_id=call["id"]))
        return result.model_copy(update={"name": call["name"]})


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
