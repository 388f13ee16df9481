"""`Transcript`, and how a reader says where its input is broken or incomplete."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

from langchain_ctxbudget.notes import logger

Item = dict[str, Any]
Ids = tuple[str, ...]
P = ParamSpec("P")
T = TypeVar("T")

_LONGEST_CAUSE = 200  # characters of an error's message
_MODEL_NAME = re.compile(r"\w[\w.:/@-]{0,150}", re.ASCII)
_BLAMED: ContextVar[str] = ContextVar("blamed", default="")


@dataclass(frozen=True)
class Transcript:
    """One conversation.

    Attributes:
        messages: LangChain messages or OpenAI-format dicts.
        tools: The tools that went with its requests.
        name: Where it came from.
        title: What its source calls it, such as a chat's title or a thread's id. It may be empty.
        error: Why it cannot be read, if it was loaded with `strict=False`. It then has no messages.
        step_ids: For each step, the ids of its call of the model, if the source gives any. Steps
            of two conversations that share an id are one call.
        model: The model that a request body names, or the last one in a Claude Code or Codex log.
    """

    messages: list[Any] = field(repr=False)
    tools: Sequence[Any] = field(default=(), repr=False)
    name: str = ""
    title: str = ""
    error: str = ""
    step_ids: Sequence[Ids] = field(default=(), repr=False, compare=False)
    model: str | None = field(default=None, compare=False)


class ItemError(ValueError):
    """A fault in the `number`th item of a list, which the file may know the line of."""

    def __init__(self, message: str, number: int = 0) -> None:
        super().__init__(message)
        self.number = number


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put `name` in front of any complaint about the input."""
    token = _BLAMED.set(f"{_BLAMED.get()}{name}: ")
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name}: {error}") from error
    finally:
        _BLAMED.reset(token)


@contextmanager
def reading(what: str, number: int = 0) -> Iterator[None]:
    """Turn whatever data of the wrong shape raises into a complaint about `what`."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else brief(error)
        raise ItemError(f"{what} cannot be read: {cause}", number) from error


def attempt(read: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | ValueError:
    """What `read` gives, or else its complaint, so that the conversations beside it can be read."""
    try:
        return read(*args, **kwargs)
    except ValueError as error:
        return error


def last_model(*holders: object) -> str | None:
    """The last `model` of these objects that looks like a name, as `<synthetic>` does not."""
    names = (each.get("model") for each in reversed(holders) if isinstance(each, dict))
    return next((n for n in names if isinstance(n, str) and _MODEL_NAME.fullmatch(n)), None)


def warn_of_gap(gap: str) -> None:
    """Say that a part of the conversation that is being read is not in its source."""
    logger.warning("%s%s", _BLAMED.get(), gap)


def brief(error: Exception) -> str:
    """Pydantic names the model, then the field, then the fault, a line each."""
    cause = " ".join(" ".join(str(error).splitlines()[:3]).split())
    return cause.partition(" [type=")[0][:_LONGEST_CAUSE]
