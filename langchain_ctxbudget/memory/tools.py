"""The `remember` and `forget` tools. The run says who the user is; the model has no say."""

# No `from __future__ import annotations`: LangChain reads the tools' annotations at run time.
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_ctxbudget.memory.changes import says_besides
from langchain_ctxbudget.memory.evidence import Claim
from langchain_ctxbudget.memory.fact import Fact, identify, owner_of, text_in
from langchain_ctxbudget.memory.guard import Guard, UnavailableError
from langchain_ctxbudget.memory.ranking import index_terms, search_terms
from langchain_ctxbudget.memory.said import entries_of, said_in
from langchain_ctxbudget.memory.store import FactStore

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
        said = [each for each in said_in(entries_of(messages)).values() if each.who == "user"]
        # The state may hold text that was redacted for the model, so only the quote is kept.
        claim = Claim(None, quote, kind if kind in kinds else "note", importance, replaces)

        def store(owner: str) -> str:
            if stored := facts.accept(owner, [claim], said, []):
                return "\n".join(["Remembered:", *(fact.line for fact in stored)])
            return (
                "Not remembered. Quote a whole statement of the user's that names what it is "
                "about, with no password or key."
            )

        return for_user(store)

    @tool
    def forget(text: str) -> str:
        """Delete one remembered fact when the user asks for that. text: the fact, or key words."""

        def delete(owner: str) -> str:
            parts = facts.parts(owner)
            found = _meant(parts, owner, text_in(text))
            if len(found) == 1:
                if says_besides(found[0].text, text_in(text)):
                    return (
                        "Nothing was forgotten, as this fact says more. Give its exact text if the "
                        f"user wants all of it gone:\n{found[0].line}"
                    )
                if whole := parts.get(found[0]):
                    facts.split(owner, whole)
                facts.remove(owner, found[0].id)
                return "Forgotten."
            if close := found[:10] or facts.search([owner], text, 5)[:5]:
                lines = "\n".join(fact.line for fact in close)
                return f"Nothing was forgotten. Give the exact text of the one you mean:\n{lines}"
            return (
                "No such fact is remembered of this user. Facts for all users cannot be forgotten."
            )

        return for_user(delete)

    return [remember, forget]


def _meant(parts: Mapping[Fact, Fact], owner: str, text: str) -> list[Fact]:
    """The fact with this text, or else the parts of facts, or the facts, with all its words."""
    wanted, words = identify(owner, text), set(search_terms(text))
    wholes = list(dict.fromkeys(parts.values()))

    def having_words(facts: Iterable[Fact]) -> list[Fact]:
        return [f for f in facts if words and words <= index_terms(f"{f.kind} {f.text}")]

    exact = [fact for fact in [*wholes, *parts] if fact.id == wanted]
    return exact[:1] or having_words(parts) or having_words(wholes)
