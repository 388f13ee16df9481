"""`Memory`: its arguments and their defaults, and the methods that an application calls."""

from __future__ import annotations

import builtins
import os
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from langchain_ctxbudget.memory.backends import open_backend
from langchain_ctxbudget.memory.evidence import entries_of
from langchain_ctxbudget.memory.extraction import KINDS, Extractor
from langchain_ctxbudget.memory.fact import Fact, owner_of, render
from langchain_ctxbudget.memory.guard import Guard
from langchain_ctxbudget.memory.store import FactStore
from langchain_ctxbudget.memory.tools import memory_tools
from langchain_ctxbudget.threads import in_thread

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import MessageLikeRepresentation
    from langchain_core.tools import BaseTool
    from langchain_core.vectorstores import VectorStore
    from langgraph.store.base import BaseStore

P = ParamSpec("P")
T = TypeVar("T")


def _in_thread(method: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(method, *args, **kwargs)

    run.__doc__ = f"`{method.__name__}`, without blocking the event loop."
    return run


class Memory:
    """Facts about each user that outlive a thread. Safe to share between threads and users.

    Args:
        store: The path of a SQLite file, a LangGraph store, a `QdrantVectorStore` or a `Milvus`.
        embeddings: Adds search by meaning to a SQLite file. Other stores bring their own.
        extractor: A chat model, or its name, that finds facts in conversations.
        tools: Whether agents get `remember` and `forget` tools.
        kinds: What the extractor may call a fact.
        batch: How many user messages the extractor reads at a time.
        threshold: The least score at which a match joins a prompt.
        timeout: The seconds that a turn waits for the store.
        extractor_timeout: The seconds that a turn waits for the extractor.

    Example:
        >>> memory = Memory(":memory:")
        >>> _ = memory.remember("ada", "Allergic to peanuts", kind="constraint", importance=9)
        >>> [fact.text for fact in memory.search("ada", "peanut sauce")]
        ['Allergic to peanuts']
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | BaseStore | VectorStore,
        *,
        embeddings: Embeddings | None = None,
        extractor: BaseChatModel | str | None = None,
        tools: bool = False,
        kinds: Sequence[str] = KINDS,
        batch: int = 6,
        threshold: float = 0.08,
        timeout: float = 5,
        extractor_timeout: float = 30,
    ) -> None:
        if min(batch, timeout, extractor_timeout) <= 0:
            raise ValueError("batch, timeout and extractor_timeout must be positive.")
        self.store = FactStore(open_backend(store, embeddings))
        self.extractor = None if extractor is None else Extractor(extractor, kinds)
        self.kinds = kinds
        self.batch = batch
        self.threshold = threshold
        self.store_guard = Guard("the memory store", timeout, patience=timeout / 10)
        self.extractor_guard = Guard("the extractor", extractor_timeout, extractor_timeout / 2)
        self.identity = object()  # names it in the cache, without keeping its store open
        self.tools: builtins.list[BaseTool] = (
            memory_tools(self.store, self.store_guard, kinds) if tools else []
        )

    def __deepcopy__(self, memo: object) -> Memory:
        """Copies of a budget share their memory, so that none keeps what another forgets."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tools": bool(self.tools)}  # closures, which are made again

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.tools = memory_tools(self.store, self.store_guard, self.kinds) if self.tools else []

    def remember(
        self,
        user: str,
        text: str,
        *,
        kind: str = "note",
        importance: int = 5,
        topic: str | None = None,
        replaces: Fact | str | None = None,
    ) -> Fact:
        """Store a fact, durably. The same text again merges with it.

        Args:
            user: Whose fact it is.
            text: The fact.
            kind: A `preference` or `constraint` is offered to the model whatever is asked.
            importance: From 1 to 10. From 8 up, it too is offered whatever is asked.
            topic: What the fact settles, such as "home city". It supersedes the last on that topic.
            replaces: A fact, or its id, that this one supersedes.

        Raises:
            ValueError: The text holds a password or key, or the embedding model has changed.
        """
        fact = Fact(text=text, kind=kind, importance=importance, topic=topic)
        return self.store.add(owner_of(user), fact, _id(replaces))

    def search(
        self,
        user: str,
        query: str,
        *,
        kind: str | None = None,
        limit: int = 5,
        threshold: float = 0.0,
    ) -> builtins.list[Fact]:
        """The user's current facts that bear on `query`, best first, each with a `score`."""
        if limit < 0:
            raise ValueError(f"limit must not be negative: {limit}.")
        found = self.store.search(owner_of(user), query, limit)
        return [f for f in found if kind in (None, f.kind) and (f.score or 0) >= threshold][:limit]

    def list(
        self, user: str, *, kind: str | None = None, superseded: bool = False
    ) -> builtins.list[Fact]:
        """The user's facts, oldest first. `superseded=True` adds those that were replaced."""
        facts = self.store.facts(owner_of(user), superseded=superseded)
        return [fact for fact in facts if kind in (None, fact.kind)]

    def forget(self, user: str, fact: Fact | str | None = None) -> int:
        """Delete a fact (or its id) with its older versions; with no `fact`, all of the user's.

        Returns:
            How many records were deleted.
        """
        return self.store.remove(owner_of(user), _id(fact))

    def block(self, user: str, query: str, *, limit: int = 5) -> str:
        """A `<memory>` block for a prompt: up to `limit` matches, and as many standing facts."""
        facts = self.store.for_prompt(
            owner_of(user), query, self.list(user), limit=limit, threshold=self.threshold
        )
        return render(fact.line for fact in facts)

    def learn(
        self, user: str, messages: Sequence[MessageLikeRepresentation]
    ) -> builtins.list[Fact]:
        """Extract and store the facts in `messages` now, for example when a thread ends."""
        owner, entries = owner_of(user), entries_of(messages)
        if self.extractor is None:
            raise ValueError("learn needs a model: Memory(..., extractor=model).")
        claims = self.extractor.claims(entries, self.store.known(owner, entries))
        return self.store.accept(owner, claims, entries, entries)

    aremember = _in_thread(remember)
    asearch = _in_thread(search)
    alist = _in_thread(list)
    aforget = _in_thread(forget)
    ablock = _in_thread(block)
    alearn = _in_thread(learn)


def _id(fact: Fact | str | None) -> str | None:
    return fact.id if isinstance(fact, Fact) else fact
