"""Prompt cache markers (`cache_control`, `cachePoint`): which models, where, and for how long.

A provider stores the prefix up to each marker, and looks for a stored one at most 20 blocks back.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any, Literal, NamedTuple

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, merge_message_runs

from langchain_ctxbudget.messages.blocks import Block, as_blocks, fields_of, words_of
from langchain_ctxbudget.messages.history import who_wrote
from langchain_ctxbudget.messages.identity import is_ours
from langchain_ctxbudget.providers.families import SYSTEM_LABEL

Lifetime = Literal["5m", "1h"]
Form = Literal["text", "anthropic", "vertex", "bedrock", "converse", "openai"]
"""The client whose way of marking is used. `text` is the one that any client can be given."""

SECONDS: dict[Lifetime, int] = {"5m": 300, "1h": 3600}

_MOST_MARKERS = 4


class PromptCache(NamedTuple):
    """What a client and its model take, and the markers that the user has set on the client.

    Attributes:
        form: How markers are written. With None, we write none.
        lifetimes: Those that a marker may ask for. Empty if the model needs or takes no markers.
        system_only: Whether only the system prompt may be marked.
        tools: The user's markers on the tools that are bound to the client.
        system: Those on a system prompt that the client holds.
        automatic: The user's `cache_control` argument, which marks the end of the request.
    """

    form: Form | None = None
    lifetimes: tuple[Lifetime, ...] = ()
    system_only: bool = False
    tools: tuple[Lifetime, ...] = ()
    system: tuple[Lifetime, ...] = ()
    automatic: tuple[Lifetime, ...] = ()


NO_MARKERS = PromptCache()

_SHORT: tuple[Lifetime, ...] = ("5m",)
_BOTH: tuple[Lifetime, ...] = ("5m", "1h")

_CLAUDE = r"claude-(3-5-haiku|3-7|[4-9]|mythos|[a-z]+-([4-9]|latest))"
_CLAUDE_4_5 = r"claude-(mythos|[a-z]+-(4-[5-9]|[5-9])\b)"  # on other clouds, the first with "1h"
_CLAUDE_DIRECT = rf"{_CLAUDE}|claude-3-(5|haiku|opus)"
_NOVA = r"amazon-nova-(micro|lite|pro|premier)"  # which refuses a marker near a tool's result
_QWEN = r"qwen/qwen(-plus|3-max|3-6-plus|3-coder-(plus|flash))$"

# The client's `_llm_type` and the model's name. The first row that matches both wins.
_ROWS = (
    ("anthropic-chat", _CLAUDE_DIRECT, PromptCache("anthropic", _BOTH)),
    ("anthropic-(bedrock|mantle)-chat", _CLAUDE_4_5, PromptCache("anthropic", _BOTH)),
    ("anthropic-(bedrock|mantle)-chat", _CLAUDE, PromptCache("anthropic", _SHORT)),
    ("anthropic-chat-vertexai", _CLAUDE_4_5, PromptCache("vertex", _BOTH)),
    ("anthropic-chat-vertexai", _CLAUDE, PromptCache("vertex", _SHORT)),
    ("amazon_bedrock_converse_chat", _CLAUDE_4_5, PromptCache("converse", _BOTH)),
    ("amazon_bedrock_converse_chat", _CLAUDE, PromptCache("converse", _SHORT)),
    ("amazon_bedrock_converse_chat", _NOVA, PromptCache("converse", _SHORT, system_only=True)),
    ("amazon_bedrock_chat", _CLAUDE, PromptCache("bedrock", _SHORT)),  # it drops a text's `ttl`
    ("openrouter-chat", _CLAUDE, PromptCache("text", _BOTH)),
    ("openrouter-chat", _QWEN, PromptCache("text", _SHORT)),
    ("openrouter-openai", f"{_CLAUDE}|{_QWEN}", PromptCache("openai", _SHORT)),
    # With no client, only a name that says where it goes: a bare one may be a relay's.
    ("", rf"^anthropic:({_CLAUDE_DIRECT})", PromptCache("text", _BOTH)),
    ("", rf"^openrouter:.*{_CLAUDE}", PromptCache("text", _BOTH)),
    ("", rf"^openrouter:{_QWEN}", PromptCache("text", _SHORT)),
    ("", rf"^bedrock_converse:.*{_CLAUDE_4_5}", PromptCache("converse", _BOTH)),
    ("", rf"^bedrock_converse:.*{_CLAUDE}", PromptCache("converse", _SHORT)),
)
_OPENROUTER = re.compile(r"https://([\w-]+\.)?openrouter\.ai(/|$)")
_MARKERS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")
_HOLDERS = ("extras", "metadata", "value", "function", "content", "tool", "definition")


def cache_for(name: str, client: str, fields: dict[str, Any]) -> PromptCache:
    """What a model takes through a client of this `_llm_type`, which has these settings.

    Args:
        name: In lower case, with dots as dashes.
    """
    if fields.get("beta_use_converse_api"):
        client = "amazon_bedrock_converse_chat"
    elif client == "openai-chat" and not fields.get("use_responses_api"):
        is_openrouter = _OPENROUTER.match(fields.get("openai_api_base") or "")
        client = "openrouter-openai" if is_openrouter else client
    for clients, names, cache in _ROWS:
        if re.fullmatch(clients, client) and re.search(names, name):
            # That guard rewrites the last turn, so no later request starts with this one.
            return cache._replace(system_only=True) if fields.get("guard_last_turn_only") else cache
    return NO_MARKERS


def lifetimes_in(items: Iterable[Any]) -> Iterator[Lifetime]:
    """The lifetime of each marker on these blocks or tools, in any client's spelling."""
    for item in items:
        fields = item if isinstance(item, dict) else getattr(item, "extras", None)
        for key, value in fields.items() if isinstance(fields, dict) else ():
            if key in _MARKERS and isinstance(value, dict):
                yield "1h" if value.get("ttl") == "1h" else "5m"
            elif key in _HOLDERS:
                yield from lifetimes_in(value if isinstance(value, list) else [value])


def marked(
    messages: list[BaseMessage], cache: PromptCache, wanted: Lifetime, tools: Sequence[Any]
) -> list[BaseMessage]:
    """A request with up to three markers more, on copies of the messages that take them."""
    if not (form := cache.form):
        return messages
    on_tools = max(cache.tools, tuple(lifetimes_in(tools)), key=len)  # two views of one list
    own = [(-1, lifetime) for lifetime in (*on_tools, *cache.system)] + markers_in(messages)
    taken = {at for at, _ in own} | ({len(messages) - 1} if cache.automatic else set())
    free = _MOST_MARKERS - len(own) - len(cache.automatic)
    request = list(messages)
    for at in _places(messages, cache, lambda message: _with_marker(message, form, "5m")):
        lifetime = _lifetime(at, own, cache, wanted)
        if free > 0 and at not in taken and lifetime in cache.lifetimes:
            run = _joined_with(messages, at) if form == "converse" else slice(at, at + 1)
            [whole] = merge_message_runs(messages[run]) if run.start < at else [messages[at]]
            request[run] = [_with_marker(whole, form, lifetime) or whole]
            free -= 1
    return request


def markers_in(messages: Sequence[BaseMessage]) -> list[tuple[int, Lifetime]]:
    """The place and the lifetime of each marker that `messages` hold."""
    return [
        (at, lifetime)
        for at, message in enumerate(messages)
        if message.additional_kwargs or not isinstance(message.content, str)
        for lifetime in lifetimes_in([message.additional_kwargs, {"content": message.content}])
    ]


def _places(
    messages: list[BaseMessage], cache: PromptCache, takes_one: Callable[[BaseMessage], object]
) -> Iterator[int]:
    """The messages to mark, newest first, which is the most useful first.

    The last one stores this request. The one where the last request ended is a hit however many
    blocks came since. The system prompt, with the tools before it, outlasts a fold.
    """
    opening = len(list(takewhile(lambda message: who_wrote(message) == "system", messages)))
    if not cache.system_only:
        turns = islice(_turns(messages, opening), 2)
        ends = (next((at for at in turn if takes_one(messages[at])), None) for turn in turns)
        yield from (at for at in ends if at is not None)
    if opening and takes_one(messages[opening - 1]) and not markers_in(messages[:opening]):
        yield opening - 1


def _turns(messages: list[BaseMessage], start: int) -> Iterator[list[int]]:
    """The places between one reply and the next, newest first, so no thinking is ever marked."""
    turn: list[int] = []
    for at in reversed(range(start, len(messages))):
        if who_wrote(message := messages[at]) != "assistant":
            turn += [] if _is_instruction(message) else [at]
        elif turn:
            if not _is_run_by_code(message):
                yield turn
            turn = []
    yield turn


def _joined_with(messages: list[BaseMessage], at: int) -> slice:
    """Converse's client joins a user's texts in a row, but not once the last one has a marker."""
    start = at
    while start and all(isinstance(each, HumanMessage) for each in messages[start - 1 : start + 1]):
        start -= 1
    return slice(start, at + 1)


def _is_instruction(message: BaseMessage) -> bool:
    """A later system message may be gone from the next request."""
    return who_wrote(message) == "system" or message.text.startswith(SYSTEM_LABEL)


def _is_run_by_code(reply: BaseMessage) -> bool:
    """Whether Claude's code execution made its calls. A marker on their results is refused."""
    blocks = (block for block in reply.content if isinstance(block, dict))
    callers = (block.get("caller") or (block.get("extras") or {}).get("caller") for block in blocks)
    return any(isinstance(caller, dict) and caller.get("type") != "direct" for caller in callers)


def _lifetime(
    at: int, own: list[tuple[int, Lifetime]], cache: PromptCache, wanted: Lifetime
) -> Lifetime:
    """No marker of an hour may follow one of five minutes, and the user's own stay as they are."""
    if "1h" in (*cache.automatic, *(lifetime for place, lifetime in own if place > at)):
        return "1h"
    if "5m" in (*cache.automatic, *(lifetime for place, lifetime in own if place < at)):
        return "5m"
    return wanted if wanted in cache.lifetimes else "5m"


def _with_marker(message: BaseMessage, form: Form, lifetime: Lifetime) -> BaseMessage | None:
    """None if the message has no block that the client would send with a marker."""
    ttl = {"ttl": lifetime} if lifetime == "1h" else {}
    if form == "converse":
        return _on_last_block(message, form, {"cachePoint": {"type": "default", **ttl}})
    marker = {"cache_control": {"type": "ephemeral", **ttl}}
    if isinstance(message, ToolMessage):
        return _on_result(message, form, marker)
    return _on_last_block(message, form, marker)


def _on_result(result: ToolMessage, form: Form, marker: Block) -> BaseMessage | None:
    """Anthropic takes a marker on a `tool_result` block, and not inside one."""
    content = result.content
    if is_ours(result):  # a caller's dicts get it back inside such a block
        return None
    if form == "vertex":
        return result.model_copy(update={"additional_kwargs": result.additional_kwargs | marker})
    if form == "openai":  # the one marker that it keeps on a result, which OpenRouter translates
        return _on_last_block(result, form, {"prompt_cache_breakpoint": {"mode": "explicit"}})
    if form in ("anthropic", "bedrock") and isinstance(content, str):
        # The very block that the client would make, so that only the marker is new.
        block = {"type": "tool_result", "content": content, "tool_use_id": result.tool_call_id}
        failed = {"is_error": result.status == "error"} if form == "anthropic" else {}
        return result.model_copy(update={"content": [block | failed | marker]})
    return None if form == "bedrock" else _on_last_block(result, form, marker)


def _on_last_block(message: BaseMessage, form: Form, marker: Block) -> BaseMessage | None:
    blocks = list(as_blocks(message.content))
    is_tool = isinstance(message, ToolMessage)
    for at in reversed(range(len(blocks))):
        [block] = as_blocks(given) if isinstance(given := blocks[at], str) else [given]
        if _takes_marker(block, form, is_tool):
            blocks[at : at + 1] = [block, marker] if form == "converse" else [block | marker]
            return message.model_copy(update={"content": blocks})
    return None


def _takes_marker(block: Block, form: Form, is_in_result: bool) -> bool:
    kind = (fields_of(block) if form == "converse" else block).get("type")
    if kind in ("image", "image_url", "json"):  # only where the client lifts the marker out
        return is_in_result and form in ("anthropic", "converse")
    return (
        bool(words_of(block).strip()) if kind == "text" else kind in ("tool_result", "toolResult")
    )
