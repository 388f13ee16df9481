"""A strict stand-in for a model provider: it counts, checks and bills each request."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from os.path import commonprefix
from typing import Any

import tiktoken
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool

CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5.0  # in units of one plain input token
PER_MESSAGE = 4
_SLICE = 20_000  # tiktoken overflows its stack on much longer runs of one character


@lru_cache(maxsize=50_000)
def tokens(text: str) -> int:
    encode = tiktoken.get_encoding("o200k_base").encode_ordinary
    return sum(len(encode(text[at : at + _SLICE])) for at in range(0, len(text), _SLICE))


def billed_text(message: BaseMessage) -> str:
    calls = getattr(message, "tool_calls", ())
    written = (call["name"] + json.dumps(call["args"], ensure_ascii=False) for call in calls)
    return message.text + "".join(written)


def size(messages: Sequence[BaseMessage]) -> int:
    return sum(tokens(billed_text(message)) + PER_MESSAGE for message in messages)


def schemas_of(tools: Sequence[Any]) -> str:
    schemas = [convert_to_openai_tool(tool)["function"] for tool in tools]
    return json.dumps(schemas, ensure_ascii=False, separators=(",", ":"))


def check_order(messages: list[BaseMessage]) -> None:
    """Refuse what a provider would."""
    body = messages[1:] if messages and messages[0].type == "system" else messages
    if not body or body[0].type != "human" or body[-1].type == "ai":
        raise ValueError("the request must start with the user, and not end with the assistant")
    unanswered: set[str] = set()
    for message in body:
        if message.type == "tool":
            if message.tool_call_id not in unanswered:
                raise ValueError("a tool result without its call")
            unanswered.remove(message.tool_call_id)
        elif unanswered:
            break
        elif message.type == "system":
            raise ValueError("a system message after the first")
        elif message.type == "human" and not message.text.strip():
            raise ValueError("a blank user message")
        else:
            unanswered = {call["id"] for call in getattr(message, "tool_calls", ())}
    if unanswered:
        raise ValueError("a tool call without its result")


class Provider(BaseChatModel):
    """Answers with `reply`, keeps the request in `accepted`, and adds its bill to `score`."""

    window: int
    score: Any
    model_name: str = "gpt-4.1"
    reply: Any = None
    accepted: Any = ()
    cached: Any = ()

    @property
    def _llm_type(self) -> str:
        return "openai-chat"

    def _get_ls_params(self, stop: Any = None, **kwargs: Any) -> Any:
        return {"ls_provider": "openai", "ls_model_name": self.model_name, "ls_model_type": "chat"}

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Any:
        return self.bind(schemas=schemas_of(tools))

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        parts = [kwargs.get("schemas", ""), *map(billed_text, messages)]
        sent = sum(tokens(part) + PER_MESSAGE for part in parts)
        if sent > self.window:
            raise ContextOverflowError(
                f"Input tokens exceed the configured limit of {self.window} tokens. "
                f"Your messages resulted in {sent} tokens."
            )
        check_order(messages)
        hit = self._cached_tokens(parts)
        self.score.update(sent=sent, cached=hit, cost=hit * CACHE_READ + (sent - hit) * CACHE_WRITE)
        self.cached, self.accepted = parts, messages
        written = tokens(billed_text(self.reply))
        usage = {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}
        fields = {"usage_metadata": usage, "response_metadata": {"model_provider": "openai"}}
        reply = self.reply.model_copy(update=fields)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _cached_tokens(self, parts: list[str]) -> int:
        hit = 0
        for new, old in zip(parts, self.cached, strict=False):
            if new != old:  # a cache can end inside a message
                return hit + tokens(commonprefix([new, old]))  # noqa: RUF071
            hit += tokens(new) + PER_MESSAGE
        return hit


def summarize(messages: list[BaseMessage], *, limit: int, score: Counter[str]) -> str:
    """A peer's summary with no model: the first and latest turns, verbatim, billed like a model."""
    summary = "\n".join(billed_text(m) for m in messages if m.type in ("human", "ai"))
    encoding = tiktoken.get_encoding("o200k_base")
    if len(ids := encoding.encode_ordinary(summary)) > limit:
        summary = encoding.decode(ids[: limit // 2] + ids[-(limit // 2) :])
    score.update(cost=size(messages) + OUTPUT * tokens(summary))
    return summary
