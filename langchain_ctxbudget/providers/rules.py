"""Making a request valid for its provider: system messages, turn order, call ids and thinking.

Rules add turns rather than merging them, so a longer request still extends a shorter one and the
provider's cache still hits.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby, takewhile, zip_longest
from operator import is_not
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from langchain_ctxbudget.messages.blocks import (
    as_blocks,
    is_reasoning,
    is_text,
    pieces,
    without_citations,
)
from langchain_ctxbudget.messages.calls import calls_of, is_packed, is_paused
from langchain_ctxbudget.messages.history import who_wrote
from langchain_ctxbudget.providers.families import SYSTEM_LABEL
from langchain_ctxbudget.providers.models import ModelInfo

_NO_OUTPUT = "(no output)"
_ACKNOWLEDGE = "Noted."
_CONTINUE = "Continue."


def conform(
    messages: list[BaseMessage], info: ModelInfo, *, rewritten: int = 0
) -> list[BaseMessage]:
    """Apply the rules of the model's family. Messages that need no change are not copied.

    Args:
        messages: A request that starts with a user turn, after any system messages, with
            every tool call answered. It is not changed.
        info: The model that it goes to.
        rewritten: How many leading messages no longer follow the prefix that they were produced
            under: the length of the request just after its last fold.
    """
    family = info.family
    if family.signs_thinking:
        messages = [*map(_uncited, messages[:rewritten]), *messages[rewritten:]]
        messages = _keep_valid_thinking(messages, info, rewritten)
    if info.chains_responses:
        messages = [*map(_unchained, messages[:rewritten]), *messages[rewritten:]]
    if family.refuses_repeated_ids:
        messages = _with_unique_call_ids(messages)
    if family.refuses_blanks:
        messages = [_without_blanks(message) for message in messages]
    if family.refuses_later_system:
        messages = _with_valid_system_messages(messages, info.system_before_reply)
    if family.refuses_after:
        messages = _separate(messages, family.refuses_after)
    return messages


def _with_valid_system_messages(
    messages: list[BaseMessage], before_reply: bool
) -> list[BaseMessage]:
    """The opening ones are joined. A later one that is refused becomes a labelled user's turn."""
    runs = [list(run) for _, run in groupby(messages, _is_system)]
    if not any(_is_system(run[0]) and (index or len(run) > 1) for index, run in enumerate(runs)):
        return messages
    valid: list[BaseMessage] = []
    for run, following in zip_longest(runs, runs[1:]):
        if not _is_system(run[0]):
            valid += run
        elif not valid:
            valid.append(_joined(run))
        else:
            is_answered = following is None or who_wrote(following[0]) == "assistant"
            is_taken = before_reply and is_answered and who_wrote(valid[-1]) != "assistant"
            # A user's turn would end a paused one, so it goes in front.
            at = len(valid) - len(list(takewhile(is_paused, reversed(valid))))
            valid[at:at] = run if is_taken else map(_as_user, run)
    return valid


def _joined(system: list[BaseMessage]) -> BaseMessage:
    """Blocks keep their cache markers."""
    if len(system) == 1:
        return system[0]
    contents = [message.content for message in system]
    texts = [content for content in contents if isinstance(content, str)]
    blocks = [block for content in contents for block in as_blocks(content)]
    joined = "\n\n".join(texts) if len(texts) == len(contents) else blocks
    return system[0].model_copy(update={"content": joined})


def _is_system(message: BaseMessage) -> bool:
    return message.type not in ("human", "ai", "tool") and who_wrote(message) == "system"


def _as_user(system: BaseMessage) -> BaseMessage:
    if isinstance(system.content, str):
        return HumanMessage(SYSTEM_LABEL + system.content, id=system.id)
    blocks = as_blocks(SYSTEM_LABEL)
    for block in system.content:
        parts = [] if is_text(block) else list(pieces(block))
        blocks += [as_blocks(p)[0] if isinstance(p, str) else p.block for p in parts] or [block]
    return HumanMessage(blocks, id=system.id)


def _uncited(message: BaseMessage) -> BaseMessage:
    """Citations point to documents and search results by their place, which a fold changes."""
    if message.type != "ai" or isinstance(message.content, str):
        return message
    blocks = list(map(without_citations, message.content))
    is_same = not any(map(is_not, blocks, message.content))
    return message if is_same else message.model_copy(update={"content": blocks})


def _unchained(message: BaseMessage) -> BaseMessage:
    """Without its response id, the client starts a new chain from the fitted request."""
    if "id" not in message.response_metadata:
        return message
    metadata = {name: value for name, value in message.response_metadata.items() if name != "id"}
    return message.model_copy(update={"response_metadata": metadata})


def _with_unique_call_ids(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Some servers call every call `call_0`, which matters once a thread changes provider."""
    unique: list[BaseMessage] = []
    seen: set[str] = set()
    renamed: dict[str, str] = {}
    for index, message in enumerate(messages):
        if isinstance(message, AIMessage):
            ids = [str(call["id"]) for call in calls_of(message)]
            renamed = {old: f"{old}_{index}" for old in ids if old in seen}
            seen.update(ids, renamed.values())
            if renamed:
                fields = ("content", "tool_calls", "invalid_tool_calls")
                update = {name: _renamed(getattr(message, name), renamed) for name in fields}
                message = message.model_copy(update=update)
        elif isinstance(message, ToolMessage) and message.tool_call_id in renamed:
            message = message.model_copy(update={"tool_call_id": renamed[message.tool_call_id]})
        elif renamed and is_packed(message):
            content = _renamed(message.content, renamed, "tool_use_id")
            message = message.model_copy(update={"content": content})
        unique.append(message)
    return unique if any(map(is_not, unique, messages)) else messages


def _renamed(items: Any, ids: dict[str, str], key: str = "id") -> Any:
    if isinstance(items, str):
        return items
    return [
        {**item, key: ids[item[key]]} if isinstance(item, dict) and item.get(key) in ids else item
        for item in items
    ]


def _keep_valid_thinking(
    messages: list[BaseMessage], info: ModelInfo, rewritten: int
) -> list[BaseMessage]:
    stale = is_reasoning if info.family.binds_thinking else _is_unsigned
    messages = [
        *_without_thinking(messages[:rewritten], stale),
        *_without_thinking(messages[rewritten:], _is_unsigned),
    ]
    return _reopen_turn(messages, rewritten) if info.extended_thinking and rewritten else messages


def _reopen_turn(messages: list[BaseMessage], at: int) -> list[BaseMessage]:
    """Where a fold took the thinking that must open a tool loop, end that turn and start another.

    The new turn starts where the model next thought, or at the end, so that it thinks next.
    """
    while at < len(messages) and who_wrote(messages[at]) != "user" and not _thinks(messages[at]):
        at += 1
    spoken = (message for message in reversed(messages[:at]) if not _is_system(message))
    turn = list(takewhile(lambda message: who_wrote(message) != "user", spoken))
    if not turn or who_wrote(turn[0]) != "tool" or _thinks(turn[-1]):
        return messages
    return [*messages[:at], AIMessage(_ACKNOWLEDGE), HumanMessage(_CONTINUE), *messages[at:]]


def _thinks(message: BaseMessage) -> bool:
    return any(isinstance(block, dict) and is_reasoning(block) for block in message.content[:1])


def _without_thinking(
    messages: list[BaseMessage], invalid: Callable[[dict[str, Any]], bool]
) -> list[BaseMessage]:
    kept = []
    for message in messages:
        if isinstance(message.content, list) and isinstance(message, AIMessage):
            blocks = [b for b in message.content if isinstance(b, str) or not invalid(b)]
            if len(blocks) < len(message.content):
                if all(map(_is_blank, blocks)) and not calls_of(message):
                    blocks = [{"type": "text", "text": _NO_OUTPUT}]
                message = message.model_copy(update={"content": blocks})
        kept.append(message)
    return kept


def _is_unsigned(block: dict[str, Any]) -> bool:
    """Thinking from another provider, or from a stream that was cut off."""
    return block.get("type") == "thinking" and not block.get("signature")


def _without_blanks(message: BaseMessage) -> BaseMessage:
    content = message.content
    if isinstance(content, str):
        content = "" if content.isspace() else content
    elif any(map(_is_blank, content)):
        content = [block for block in content if not _is_blank(block)] or ""
    if not content and message.type == "tool":
        content = _NO_OUTPUT
    return (
        message if content is message.content else message.model_copy(update={"content": content})
    )


def _is_blank(block: str | dict[str, Any]) -> bool:
    if isinstance(block, dict):
        # Gemini can put a thought signature on an empty text.
        if block.get("type") != "text" or (block.get("extras") or {}).get("signature"):
            return False
        block = str(block.get("text") or "")
    return not block or block.isspace()


def _separate(
    messages: list[BaseMessage], refused: tuple[tuple[str, str], ...]
) -> list[BaseMessage]:
    """Put a short turn of the other side between neighbours that the provider refuses."""
    separated: list[BaseMessage] = []
    previous = ""
    for message in messages:
        kind = "ai" if isinstance(message, AIMessage) else message.type
        if (previous, kind) in refused:
            separated.append(HumanMessage(_CONTINUE) if kind == "ai" else AIMessage(_ACKNOWLEDGE))
        separated.append(message)
        previous = previous if _is_system(message) else kind
    return separated
