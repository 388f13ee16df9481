"""The `remember` and `forget` tools. The run says who the user is; the model has no say."""

# No `from __future__ import annotations`: LangChain reads the tools' annotations at run time.
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_ctxbudget.memory.evidence import Claim, entries_of
from langchain_ctxbudget.memory.fact import Fact, identify, owner_of
from langchain_ctxbudget.memory.guard import Guard, UnavailableError
from langchain_ctxbudget.memory.store import FactStore
from langchain_ctxbudget.text.words import terms

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


def current_user(given: object = None) -> str | None:
    """The running chain's or graph's `configurable["user_id"]`, else its context's `user_id`.

    An id that was `given` with the call itself comes before both.
    """
    from langchain_core.runnables import ensure_config
    from langgraph.runtime import get_runtime

    configurable = ensure_config()["configurable"]
    user = configurable.get("user_id") if given is None else given
    if user is None and configurable and (runtime := get_runtime()):
        context: Any = runtime.context
        is_mapping = isinstance(context, Mapping)
        user = context.get("user_id") if is_mapping else getattr(context, "user_id", None)
    return None if user is None or not str(user).strip() else str(user)


def memory_tools(facts: FactStore, guard: Guard, kinds: Sequence[str]) -> "list[BaseTool]":
    """Tools with which an agent edits the current user's memory.

    `remember` checks its quote against the graph's `messages`, so it runs in a `ToolNode`,
    as it does in `create_agent`.
    """
    from langchain_core.tools import tool
    from langgraph.prebuilt import ToolRuntime

    def for_user(action: Callable[[str], str]) -> str:
        if (user := current_user()) is None:
            return "Memory is off, because the application gave no user id."
        try:
            return guard.run(lambda: action(owner_of(user)))
        except UnavailableError as error:
            return f"This may not have taken effect: {error}."

    @tool
    def remember(
        quote: str,
        runtime: ToolRuntime[Any, Any],
        kind: str = "preference",
        importance: int = 5,
        replaces: str = "",
    ) -> str:
        """Keep something that the user said, for later conversations.

        quote: the user's exact words. kind: preference, decision, constraint, task or entity.
        importance: 1 to 10. replaces: the text of a remembered fact that is no longer true.
        """
        state = runtime.state
        messages = state["messages"] if isinstance(state, Mapping) else state.messages
        said = [entry for entry in entries_of(messages) if entry.who == "user"]
        # The state may hold text that was redacted for the model, so only the quote is kept.
        claim = Claim(None, quote, kind if kind in kinds else "note", importance, replaces)

        def store(owner: str) -> str:
            if stored := facts.accept(owner, [claim], said, said):
                return f"Remembered:\n{stored[0].line}"
            return "Not remembered. Quote a whole statement of the user's, with no password or key."

        return for_user(store)

    @tool
    def forget(text: str) -> str:
        """Delete one remembered fact when the user asks for that. text: the fact, or key words."""

        def delete(owner: str) -> str:
            found = _meant(facts.facts(owner), owner, text)
            if len(found) == 1:
                facts.remove(owner, found[0].id)
                return "Forgotten."
            if close := found[:10] or facts.search(owner, text, 5)[:5]:
                lines = "\n".join(fact.line for fact in close)
                return f"Nothing was forgotten. Give the exact text of the one you mean:\n{lines}"
            return "No such fact is remembered."

        return for_user(delete)

    return [remember, forget]


def _meant(facts: list[Fact], owner: str, text: str) -> list[Fact]:
    """The fact with this text, or else those that have all its words."""
    wanted, words = identify(owner, text), set(terms(text))
    exact = [fact for fact in facts if fact.id == wanted]
    return exact or [fact for fact in facts if words and words <= set(terms(fact.line))]
