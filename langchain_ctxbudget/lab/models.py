"""`ScriptedModel`, and the stand-in or real models that the demo and the notebooks use."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, UsageMetadata
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_ctxbudget.budget import ContextBudget

_LINES_AT_EACH_END, _LINE_CHARACTERS = 6, 160  # of a stand-in's summary
_FACT_IMPORTANCE = 6  # out of 10


class ScriptedModel(BaseChatModel):
    """A chat model whose reply is a function of the request.

    Attributes:
        respond: That function. If it is an object, its attributes can be read on the model too.
        reads_tools: Whether it takes a second argument, the request's tools in OpenAI's format.
        reports_usage: Whether replies are given token counts, as a provider's are.
        model_name: The model that it poses as, if any.
        provider: The provider that it poses as.
        disable_streaming: With `False`, a streamed reply comes word by word.
    """

    respond: Callable[..., BaseMessage]
    reads_tools: bool = False
    reports_usage: bool = False
    model_name: str | None = None
    provider: str = "scripted"
    disable_streaming: bool | Literal["tool_calling"] = True

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(vars(self).get("respond"), name):
            return getattr(self.respond, name)
        return super().__getattr__(name)  # type: ignore[misc]

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[*map(convert_to_openai_tool, tools)]) if self.reads_tools else self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        tools = [kwargs.get("tools", ())] if self.reads_tools else []
        reply = self.respond(messages, *tools)
        if self.reports_usage and isinstance(reply, AIMessage):
            count = ContextBudget().count
            reply.usage_metadata = usage(count(messages), count([reply]))
            reply.response_metadata["model_name"] = self.model_name or self.provider
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._generate(messages, **kwargs).generations[0].message
        is_text = isinstance(reply.content, str)
        for word in re.findall(r"\s*\S+|\s+", reply.text) if is_text else ():
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=reply.id))
        rest = reply.model_dump(exclude={"type", "content"})
        rest["content"] = "" if is_text else reply.content
        yield ChatGenerationChunk(message=AIMessageChunk(**rest))

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> Any:
        return {**super()._get_ls_params(stop, **kwargs), "ls_provider": self.provider}

    @property
    def _llm_type(self) -> str:
        return self.provider


def usage(read: int, written: int) -> UsageMetadata:
    """The token counts of a reply."""
    return {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}


def chat_model(stand_in: BaseChatModel) -> BaseChatModel:
    """The model that `OPENAI_MODEL` names, or else `stand_in`.

    The client reads `OPENAI_API_KEY` and, for any other compatible endpoint, `OPENAI_BASE_URL`.
    A key alone changes nothing, so that nobody is billed by surprise.
    """
    if not (name := os.environ.get("OPENAI_MODEL")):
        return stand_in
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=name)


def _said(speakers: str, prompt: str) -> list[str]:
    return [json.loads(quoted) for quoted in re.findall(rf'(?m)^(?:{speakers}): (".*")$', prompt)]


def _summarize(request: list[BaseMessage]) -> AIMessage:
    text = request[-1].text
    lines = [*re.findall(r"(?m)^- (.+)", text), *filter(None, _said("user|assistant", text))]
    del lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END]
    return AIMessage("\n- ".join(["Key facts:", *(line[:_LINE_CHARACTERS] for line in lines)]))


def _extract(request: list[BaseMessage]) -> AIMessage:
    said = _said("user", request[-1].text)
    sentences = [s.strip() for text in said for s in re.findall(r"[^.!?。！？]++.?", text)]
    facts = [
        {"text": sentence, "quote": sentence, "kind": "preference", "importance": _FACT_IMPORTANCE}
        for sentence in sentences
        if re.search(r"\b(?:I|[Mm]y)\b|我", sentence)
    ]
    return AIMessage("", tool_calls=[{"name": "Facts", "args": {"facts": facts}, "id": "facts"}])


def _recite(request: list[BaseMessage]) -> AIMessage:
    facts = re.findall(r"(?m)^- \w++: (.+)", request[-1].text)
    return AIMessage(f"I was told: {' '.join(facts)}" if facts else "I was told nothing about you.")


SUMMARIZER = ScriptedModel(respond=_summarize, reports_usage=True)
"""Copies the first and last six lines that the user and the agent spoke."""

EXTRACTOR = ScriptedModel(respond=_extract)
"""Takes each sentence in which the user speaks of themselves to be a fact."""

RECITER = ScriptedModel(respond=_recite)
"""Answers with the remembered facts that came with the question."""
