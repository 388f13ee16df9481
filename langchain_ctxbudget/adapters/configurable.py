"""Which model a call's config picks from `init_chat_model` or `configurable_alternatives`."""

from __future__ import annotations

from typing import Any

from langchain_core.runnables import RunnableBinding, RunnableConfig, RunnableSequence
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.fallbacks import RunnableWithFallbacks


def picked(model: Any, config: RunnableConfig | None = None) -> Any:
    """A runnable that acts as `model` does under `config`, with no choice of model left in it."""
    if is_left_open(model):
        has_model = (model._default_config | model._model_params(config)).get("model")
        return picked(model._model(config), config) if has_model else model
    if isinstance(model, DynamicRunnable):
        chosen = picked(*model.prepare(config))
        return RunnableBinding(bound=chosen, config=model.config) if model.config else chosen
    if isinstance(model, RunnableBindingBase):
        merged = merge_configs(model.config, config) if model.config else config
        return _with_picked(model, "bound", merged)
    if isinstance(model, RunnableWithFallbacks):
        return _with_picked(model, "runnable", config)
    if isinstance(model, RunnableSequence):
        return _with_picked(model, "first", config)
    return model


def is_left_open(model: Any) -> bool:
    """Whether `init_chat_model` made it, to take its model or settings from each call."""
    return hasattr(type(model), "_model_params") and "_default_config" in vars(model)


def _with_picked(holder: Any, field: str, config: RunnableConfig | None) -> Any:
    inner = getattr(holder, field)
    chosen = picked(inner, config)
    return holder if chosen is inner else holder.model_copy(update={field: chosen})
