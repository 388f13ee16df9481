"""How a wrapped model passes for its model: `isinstance`, attributes, `bind` and `with_config`."""

from __future__ import annotations

from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableConfig, RunnableSerializable
from langchain_core.runnables.base import RunnableBindingBase

from langchain_ctxbudget.adapters.configurable import is_left_open, picked
from langchain_ctxbudget.providers.models import unwrap

_MAKES_A_MODEL = ("with_", "bind_", "configurable_fields", "model_copy", "copy")


class _Fields:
    """`dumpd` reads `model_fields` off the true class. An instance has those of its model."""

    def __get__(self, proxy: ModelProxy | None, owner: type) -> Any:
        return {} if proxy is None else proxy.__getattr__("model_fields")


class ModelProxy(Runnable[Any, Any]):
    """Has the class and the attributes of a model, so that code which looks at it acts the same.

    A subclass says how it is called. Models that are made from this one are of that subclass too.
    """

    bound: Any
    _poses_as: type
    model_fields = _Fields()

    def __init__(self, bound: Runnable[Any, Any], **fields: Any) -> None:
        vars(self).update(fields, bound=bound, _poses_as=_class_of(bound) or type(self))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """What `isinstance` goes by, besides the true class."""
        return self._poses_as

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "bound" not in vars(self):
            raise AttributeError(name)
        value = getattr(self._holder_of(name), name)
        if callable(value) and name.startswith(_MAKES_A_MODEL):
            return lambda *args, **kwargs: self._over(value(*args, **kwargs))
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            vars(self)[name] = value
        else:
            setattr(unwrap(self.bound)[0] or self.bound, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(object.__new__, type(self)), (), vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.bound!r})"

    def bind(self, **kwargs: Any) -> Runnable[Any, Any]:
        return self._over(self.bound.bind(**kwargs))

    def with_config(
        self, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Runnable[Any, Any]:
        return self._over(self.bound.with_config(config, **kwargs))

    configurable_alternatives = RunnableSerializable.configurable_alternatives

    def get_name(self, suffix: str | None = None, *, name: str | None = None) -> str:
        if is_left_open(self.bound):  # which would look for a name on a model that it may lack
            return super().get_name(suffix, name=name)
        return str(self.bound.get_name(suffix, name=name))

    @property
    def InputType(self) -> Any:
        return self.bound.InputType

    @property
    def OutputType(self) -> Any:
        return self.bound.OutputType

    @property
    def config_specs(self) -> Any:
        return self.bound.config_specs

    def _over(self, model: Any, **fields: Any) -> Runnable[Any, Any]:
        """This proxy over another model. A binding stays outermost, where LangGraph looks."""
        if isinstance(model, RunnableBinding):
            return model.model_copy(update={"bound": self._over(model.bound, **fields)})
        kept = {name: value for name, value in vars(self).items() if name != "bound"}
        return type(self)(model, **kept | fields)

    def _holder_of(self, name: str) -> Any:
        """Retries, unlike bindings, do not show the attributes of their model."""
        if is_left_open(self.bound):
            if hasattr(type(self.bound), name) or name in vars(self.bound):
                return self.bound
            if (model := picked(self.bound)) is self.bound:
                raise AttributeError(f"{name} is not known until a call's config names the model")
            return model
        return self.bound if hasattr(self.bound, name) else unwrap(self.bound)[0] or self.bound


def _class_of(model: Any) -> type | None:
    """The class of a chat model, or only `BaseChatModel` if a call may go to one of several."""
    while isinstance(model, RunnableBindingBase):
        model = model.bound
    if isinstance(model, BaseChatModel):
        return model.__class__
    has_default = model._default_config.get("model") if is_left_open(model) else unwrap(model)[0]
    return BaseChatModel if has_default else None
