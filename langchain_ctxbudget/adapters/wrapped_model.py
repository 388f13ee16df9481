"""`budget.wrap(model)`: `invoke`, `stream`, `generate`, `bind_tools` and structured output."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, NamedTuple, cast
from uuid import uuid4

from langchain_core.callbacks import Callbacks
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig

from langchain_ctxbudget.adapters.attempts import Attempts, HandedOn
from langchain_ctxbudget.adapters.configurable import is_left_open, picked
from langchain_ctxbudget.adapters.history_runs import recorded
from langchain_ctxbudget.adapters.proxy import ModelProxy
from langchain_ctxbudget.adapters.streaming import arelay, astream, events_of, relay, stream
from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.messages.dicts import CallerMessages
from langchain_ctxbudget.providers import describe
from langchain_ctxbudget.providers.models import cache_of, unwrap
from langchain_ctxbudget.settings.tokens import input_limit

_OF_THE_RUN = ("tags", "metadata", "run_name", "run_id")


class _Schemas(NamedTuple):
    """The tools and output schemas that were bound through the wrapper.

    Attributes:
        given: The tools, as the caller gave them.
        converted: The `tools` argument that the model made of them, if a binding holds it.
        output: The schema of `with_structured_output`.
    """

    given: Sequence[Any] = ()
    converted: object = None
    output: Any = None


class _Generation(NamedTuple):
    """One conversation of `generate`. Retries and fallbacks lack that method, so are invoked."""

    model: Any
    attempts: Attempts
    config: dict[str, Any]
    kwargs: dict[str, Any]

    def call(self, fitted: list[BaseMessage], prefix: str = "") -> Any:
        if isinstance(self.model, BaseChatModel):
            return getattr(self.model, f"{prefix}generate")([fitted], **self.config, **self.kwargs)
        config = cast(RunnableConfig, self.config)
        return getattr(self.model, f"{prefix}invoke")(fitted, config, **self.kwargs)

    def acall(self, fitted: list[BaseMessage]) -> Any:
        return self.call(fitted, "a")


class BudgetedChatModel(ModelProxy):
    """Fits each request and hands it to the inner model.

    It makes no run of its own, so traces, usage, caches and streams see the inner model once.

    Attributes:
        identity: The same in every copy and binding, so that they share their threads' state.
    """

    budget: ContextBudget
    identity: str
    schemas: _Schemas

    @classmethod
    def around(cls, model: Runnable[Any, Any], budget: ContextBudget) -> BaseChatModel:
        if not isinstance(model, Runnable):
            raise TypeError(f"wrap() takes a chat model, not a {type(model).__name__}")
        if not is_left_open(model):
            input_limit(budget, describe(model if budget.model is None else budget.model))
        wrapped = cls(model, budget=budget, identity=uuid4().hex, schemas=_Schemas())
        return cast(BaseChatModel, wrapped)

    def invoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        if chain := recorded(self, config, kwargs):
            return chain.invoke(input, config)
        model, attempts = self._begin(input, config, kwargs)
        return attempts.send(lambda fitted: model.invoke(fitted, config, **kwargs))

    async def ainvoke(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        if chain := recorded(self, config, kwargs):
            return await chain.ainvoke(input, config)
        model, attempts = self._begin(input, config, kwargs)
        return await attempts.asend(lambda fitted: model.ainvoke(fitted, config, **kwargs))

    def stream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Any]:
        if chain := recorded(self, config, kwargs):
            return chain.stream(input, config)
        model, attempts = self._begin(input, config, kwargs)
        return stream(attempts, lambda fitted: model.stream(fitted, config, **kwargs))

    def astream(
        self, input: LanguageModelInput, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Any]:
        if chain := recorded(self, config, kwargs):
            return chain.astream(input, config)
        model, attempts = self._begin(input, config, kwargs)
        return astream(attempts, lambda fitted: model.astream(fitted, config, **kwargs))

    def stream_events(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if kwargs.get("version") != "v3":
            return super().stream_events(input, config, **kwargs)
        model, attempts = self._begin(input, config, kwargs)
        return relay(stream(attempts, lambda m: model.stream_events(m, config, **kwargs)))

    def astream_events(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Any:
        if kwargs.get("version") != "v3":  # the earlier versions listen to `astream`
            return super().astream_events(input, config, **kwargs)
        model, attempts = self._begin(input, config, kwargs)
        events = astream(
            attempts, lambda fitted: events_of(model.astream_events(fitted, config, **kwargs))
        )
        return arelay(events)

    def generate(self, messages: list[list[BaseMessage]], *args: Any, **kwargs: Any) -> LLMResult:
        jobs = list(self._generations(messages, *args, **kwargs))
        return _joined(jobs, [job.attempts.send(job.call) for job in jobs])

    async def agenerate(
        self, messages: list[list[BaseMessage]], *args: Any, **kwargs: Any
    ) -> LLMResult:
        jobs = list(self._generations(messages, *args, **kwargs))
        return _joined(jobs, await asyncio.gather(*(job.attempts.asend(job.acall) for job in jobs)))

    generate_prompt = BaseChatModel.generate_prompt
    agenerate_prompt = BaseChatModel.agenerate_prompt

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, Any]:
        bound = self.bound.bind_tools(tools, **kwargs)
        converted = bound.kwargs.get("tools") if isinstance(bound, RunnableBinding) else None
        return self._over(bound, schemas=_Schemas(list(tools), converted))

    def with_structured_output(self, *args: Any, **kwargs: Any) -> Runnable[Any, Any]:
        schema = args[0] if args else kwargs.get("schema")
        schemas = _Schemas(kwargs.get("tools") or (), output=schema)
        return self._over(self.bound.with_structured_output(*args, **kwargs), schemas=schemas)

    def _generations(
        self,
        conversations: list[list[BaseMessage]],
        stop: list[str] | None = None,
        callbacks: Callbacks = None,
        **kwargs: Any,
    ) -> Iterator[_Generation]:
        """Each conversation is fitted, and retried, by itself."""
        config = {name: kwargs.pop(name) for name in _OF_THE_RUN if name in kwargs}
        for messages in conversations:
            model, attempts = self._begin(messages, None, kwargs)
            stops = {} if stop is None else {"stop": stop}
            yield _Generation(model, attempts, {**config, "callbacks": callbacks}, kwargs | stops)
            config.pop("run_id", None)  # it names the first run

    def _begin(
        self, input: LanguageModelInput, config: RunnableConfig | None, kwargs: dict[str, Any]
    ) -> tuple[Any, Attempts]:
        """The model that this call goes to, and the tries at it."""
        model = picked(self.bound, config)
        called = RunnableBinding(bound=model, kwargs=kwargs) if kwargs else model
        given, converted, output = self.schemas
        _, arguments = unwrap(called)
        if not (given or output) or kwargs.get("tools") is not converted:
            given = arguments.get("tools") or ()
        tools = [*given, *filter(None, [output or arguments.get("response_format")])]
        messages = CallerMessages(_as_list(input)).messages
        return model, Attempts(
            self.identity,
            self.budget,
            messages,
            model=called,
            tools=tools,
            config=config,
            cache=None if self.budget.model is None else cache_of(called),
            reports_to=input.reports if isinstance(input, HandedOn) else None,
        )


def _as_list(input: LanguageModelInput) -> Sequence[Any]:
    if isinstance(input, PromptValue):
        return input.to_messages()
    if isinstance(input, str | BaseMessage):
        return [input]
    if not isinstance(input, Sequence):
        raise ValueError(f"Invalid input type {type(input)}. Pass a prompt, a text or messages.")
    return input


def _joined(jobs: list[_Generation], results: list[Any]) -> LLMResult:
    if not (jobs and isinstance(model := jobs[0].model, BaseChatModel)):
        return LLMResult(generations=[[ChatGeneration(message=reply)] for reply in results])
    return LLMResult(
        generations=[result.generations[0] for result in results],
        llm_output=model._combine_llm_outputs([result.llm_output for result in results]),
        run=[run for result in results for run in result.run or ()] or None,
    )
