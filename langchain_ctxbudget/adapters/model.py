"""The budget around a chat model: `budget.wrap(model)`."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import islice
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic import Field, InstanceOf

from langchain_ctxbudget.adapters.attempts import Attempts
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.providers import describe
from langchain_ctxbudget.providers.models import unwrap
from langchain_ctxbudget.settings.tokens import input_limit


class BudgetedChatModel(BaseChatModel):
    """Fits each request and hands it to the inner model.

    It makes no run of its own, so traces, usage and streams show the inner model once.
    """

    bound: InstanceOf[Runnable[Any, Any]]
    budget: Any
    schemas: Sequence[Any] = ()
    """Tools and output schemas that `bound` was given through this wrapper."""
    identity: Any = Field(default_factory=object, exclude=True, repr=False)
    """The same in every copy that `bind_tools` makes, so that they share their threads' state."""

    @classmethod
    def around(cls, model: Runnable[Any, Any], budget: ContextBudget) -> BudgetedChatModel:
        if not isinstance(model, Runnable):
            raise TypeError(f"wrap() takes a chat model, not a {type(model).__name__}")
        input_limit(budget, describe(model if budget.model is None else budget.model))
        return cls(bound=model, budget=budget, profile=getattr(model, "profile", None))

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        attempts = self._begin(input, config, kwargs)
        while True:
            messages = attempts.fit()
            with attempts.recovering():
                return self.bound.invoke(messages, config, **kwargs)

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        attempts = self._begin(input, config, kwargs)
        while True:
            messages = await attempts.afit()
            with attempts.recovering():
                return await self.bound.ainvoke(messages, config, **kwargs)

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        attempts = self._begin(input, config, kwargs)
        while True:
            chunks = iter(self.bound.stream(attempts.fit(), config, **kwargs))
            with attempts.recovering():  # only until the first chunk, so that none is repeated
                first = list(islice(chunks, 1))
                break
        yield from first
        yield from chunks

    async def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        attempts = self._begin(input, config, kwargs)
        while True:
            chunks = aiter(self.bound.astream(await attempts.afit(), config, **kwargs))
            with attempts.recovering():
                first = await anext(chunks, _NOTHING)
                break
        if first is not _NOTHING:
            yield first
        async for chunk in chunks:
            yield chunk

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> BudgetedChatModel:
        bound = self.bound.bind_tools(tools, **kwargs)  # type: ignore[attr-defined]
        return self._rebound(bound, [*tools, *_output_schema(kwargs)])

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Runnable[Any, Any]:
        bound = self.bound.with_structured_output(schema, **kwargs)  # type: ignore[attr-defined]
        return self._rebound(bound, [*(kwargs.get("tools") or ()), *filter(None, [schema])])

    def _rebound(self, bound: Runnable[Any, Any], schemas: Sequence[Any]) -> BudgetedChatModel:
        return self.model_copy(update={"bound": bound, "schemas": schemas})

    def _begin(
        self, input: LanguageModelInput, config: RunnableConfig | None, kwargs: dict[str, Any]
    ) -> Attempts:
        given = CallerMessages(
            input if isinstance(input, list) else self._convert_input(input).to_messages()
        )
        model = self.bound.bind(**kwargs) if kwargs else self.bound
        if self.schemas:
            tools = [*(kwargs.get("tools") or self.schemas), *_output_schema(kwargs)]
        else:
            _, arguments = unwrap(model)
            tools = [*(arguments.get("tools") or ()), *_output_schema(arguments)]
        return Attempts(
            self.identity, self.budget, given.messages, model=model, tools=tools, config=config
        )

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: Any = None,
        **kwargs: Any,
    ) -> ChatResult:
        """For `generate`, which has begun a run already."""
        reply = self.invoke(messages, {"callbacks": []}, stop=stop, **kwargs)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    @property
    def _llm_type(self) -> str:
        return str(getattr(self.bound, "_llm_type", "budgeted"))


_NOTHING = object()


def _output_schema(arguments: dict[str, Any]) -> list[Any]:
    return [schema] if (schema := arguments.get("response_format")) else []
