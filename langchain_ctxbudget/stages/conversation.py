"""A conversation that is given outside a fit: as messages, as a prompt or as a graph's state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import RemoveMessage
from langchain_core.prompt_values import PromptValue

from langchain_ctxbudget.archive import ARCHIVE_KEY
from langchain_ctxbudget.archive.pointer import pointer_of
from langchain_ctxbudget.archive.reader import Archive
from langchain_ctxbudget.digest.layout import OPEN
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.messages.identity import is_ours
from langchain_ctxbudget.providers import describe
from langchain_ctxbudget.settings import Settings
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.state.saver import StateSaver
from langchain_ctxbudget.state.stored import STATE_KEY, StateDict


def opened(settings: Settings, given: Any, state: StateDict | None) -> tuple[ModelCall, StateSaver]:
    """The conversation as the stages see it. A graph's state brings its own `state` and archive."""
    if isinstance(given, PromptValue):
        given = given.to_messages()
    is_state = not isinstance(given, Sequence)
    if (items := messages_in(given) if is_state else given) is None:
        raise TypeError("Pass a list of messages, or a graph's state that has 'messages'.")
    messages = CallerMessages(items).messages
    if any(is_ours(m) and m.text.startswith(OPEN) for m in messages):
        raise ValueError("These messages are a fitted request. Pass the whole history instead.")
    archive = _archive(value_in(given, ARCHIVE_KEY), messages) if is_state else None
    call = ModelCall(settings, describe(settings.model), messages, archive=archive)
    saved = state or (value_in(given, STATE_KEY) if is_state else None)
    return call, StateSaver(settings, call.history, call.notes, saved)


def value_in(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def messages_in(state: Any) -> Any:
    if (messages := value_in(state, "messages")) is None:
        return None
    # A reducer such as `operator.add` stores the archive's removals instead of acting on them.
    gone = {message.id for message in messages if isinstance(message, RemoveMessage)}
    return [m for m in messages if getattr(m, "id", None) not in gone] if gone else messages


def _archive(saved: object, messages: Sequence[Any]) -> Archive | None:
    if not saved:
        return None
    from langchain_ctxbudget.archive.move import ThreadArchive

    try:
        return ThreadArchive(saved, messages)
    except (RuntimeError, KeyError, ValueError):  # outside its graph, the store is out of reach
        return Archive(pointer_of(saved, messages))
