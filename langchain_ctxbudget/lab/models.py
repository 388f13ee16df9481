"""Models for the demo and the notebooks: rule-based stand-ins, or a real one if it is set."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable

from langchain_ctxbudget.budget import ContextBudget


class ScriptedModel(BaseChatModel):
    """A chat model whose reply is a function of the request.

    Attributes:
        respond: That function.
        reports_usage: Whether replies carry token counts, as a provider's do.
    """

    respond: Callable[[list[BaseMessage]], AIMessage]
    reports_usage: bool = False

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> ScriptedModel:
        return self

    def with_structured_output(self, schema: Any, **kwargs: Any) -> Runnable[Any, Any]:
        return self | (lambda reply: json.loads(reply.text))

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        reply = self.respond(messages)
        if self.reports_usage:
            read, written = ContextBudget().count(messages), ContextBudget().count([reply])
            reply.response_metadata["model_name"] = self._llm_type
            reply.usage_metadata = {
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
            }
        return ChatResult(generations=[ChatGeneration(message=reply)])

    @property
    def _llm_type(self) -> str:
        return "scripted"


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
    kept = lines if len(lines) <= 12 else [*lines[:6], *lines[-6:]]
    return AIMessage("\n- ".join(["Key facts:", *(line[:160] for line in kept)]))


def _extract(request: list[BaseMessage]) -> AIMessage:
    said = _said("user", request[-1].text)
    sentences = [s.strip() for text in said for s in re.findall(r"[^.!?。！？]++.?", text)]
    facts = [
        {"text": sentence, "quote": sentence, "kind": "preference", "importance": 6}
        for sentence in sentences
        if re.search(r"\b(?:I|[Mm]y)\b|我", sentence)
    ]
    return AIMessage(json.dumps({"facts": facts}))


def _recite(request: list[BaseMessage]) -> AIMessage:
    facts = re.findall(r"(?m)^- \w++: (.+)", request[-1].text)
    return AIMessage(f"I was told: {' '.join(facts)}" if facts else "I was told nothing about you.")


SUMMARIZER = ScriptedModel(respond=_summarize, reports_usage=True)
"""Copies the first and last six lines that the user and the agent spoke."""

EXTRACTOR = ScriptedModel(respond=_extract)
"""Takes each sentence in which the user speaks of themselves to be a fact."""

RECITER = ScriptedModel(respond=_recite)
"""Answers with the remembered facts that came with the question."""
