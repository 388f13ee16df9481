"""`describe`: a chat model's name, window, `max_tokens` and endpoint, read through any wrapper."""

from __future__ import annotations

import re
import runpy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_hexdigest

from langchain_ctxbudget.providers.cache_markers import (
    NO_MARKERS,
    PromptCache,
    cache_for,
    lifetimes_in,
)
from langchain_ctxbudget.providers.families import OPENAI, UNKNOWN, Family
from langchain_ctxbudget.providers.hosts import as_served
from langchain_ctxbudget.providers.registry import family_of, plain
from langchain_ctxbudget.providers.windows import hosted_window

if TYPE_CHECKING:
    from langchain_core.runnables import Runnable

# What the integrations call each setting.
_NAME = ("model_name", "model", "model_id", "deployment_name")
_OUTPUT = ("max_completion_tokens", "max_output_tokens", "max_tokens", "num_predict")
# Not Gemini's `use_previous_interaction_id`: that client notices a fold and starts a new chain.
_SERVER_HISTORY = (
    "previous_response_id",
    "conversation",
    "previous_interaction_id",
)
_BODIES = ("extra_body", "additional_model_request_fields")
_ENDPOINT = (
    "base_url",
    "api_base",
    "openai_api_base",
    "openrouter_api_base",
    "anthropic_api_url",
    "azure_endpoint",
    "deployment_name",
    "endpoint",
    "endpoint_url",
    "endpoint_name",
    "region_name",
    "location",
)
_LONGEST_NAME = 200  # characters
_SHORT_INPUT = 1000  # tokens
_BEDROCK_ID = r"^bedrock|^arn:aws|\banthropic\.claude"


@dataclass(frozen=True)
class ModelInfo:
    """What a budget needs to know of a model.

    Attributes:
        name: The model's name, if it has one.
        family: How it counts, and the rules that it sets.
        endpoint: A hash that tells its server from others, if the client names one.
        window: Its input limit, if that is known.
        window_is_floor: Whether the name moves on to newer models, whose window may be larger.
        output: The configured `max_tokens`, as far as that counts against the same limit.
        server_history: Whether the server keeps the history, out of a budget's reach.
        server_edits: Whether the server was asked to clear or compact the context itself.
        chains_responses: Whether the client sends only what follows the last response's id.
        extended_thinking: Whether each assistant turn has to open with a thinking block.
        system_before_reply: Whether a later system message is taken after a user's or tool's turn
            and before a reply, even if the family refuses one elsewhere.
        cache: The cache markers that a call takes. They vary by call, so they are not compared.
    """

    name: str | None = None
    family: Family = OPENAI
    window: int | None = None
    output: int = 0
    server_history: bool = False
    chains_responses: bool = False
    extended_thinking: bool = False
    server_edits: bool = False
    endpoint: str = ""
    window_is_floor: bool = False
    system_before_reply: bool = False
    cache: PromptCache = field(default=NO_MARKERS, compare=False)

    @property
    def is_hosted(self) -> bool:
        """Whether only its maker serves it. Those refuse a long prompt, and never cut it."""
        return bool(self.name and self.family.package) and "gemma" not in self.family.name


def describe(model: str | Runnable[Any, Any] | None) -> ModelInfo:
    """Describe a model, looking through bindings, retries, fallbacks and structured output.

    Of a model with fallbacks, this is the first. With no name to go by, it counts as OpenAI's.

    Example:
        >>> describe("us.anthropic.claude-haiku-4-5-20251001-v1:0").family.name
        'claude'
    """
    if isinstance(model, str):
        return _describe_name(model)
    chat, bound = unwrap(model)
    if chat is None:
        return ModelInfo()
    fields = vars(chat)
    setting = _Settings(bound, fields.get("model_kwargs"), fields)
    body = setting.with_nested(_BODIES)
    options = body.with_nested(("options",))
    client = chat._llm_type
    name = _name_of(bound, setting)
    # Behind an alias or a deployment, something else may still tell.
    clues = (name, setting.get(("deployment_name",), str), fields.get("provider"), client)
    families = (family_of(clue) for clue in clues if isinstance(clue, str))
    family = next((each for each in families if each is not UNKNOWN), UNKNOWN if name else OPENAI)
    profile = getattr(chat, "profile", None) or {}
    # A profile is of the model that a bound name replaced, and a deployment may have none.
    if not bound.keys().isdisjoint(_NAME) or (not profile and re.search("azure|bedrock", client)):
        profile = _profile_of(name or "", family)
    num_ctx = max(options.get(("num_ctx",), int) or 0, 0)
    stated = num_ctx or profile.get("max_input_tokens") or family.window
    window, is_floor = (stated, False) if stated or "ollama" in client else hosted_window(name)
    output = max(options.get(_OUTPUT, int) or 0, 0) if family.shares_limit or num_ctx else 0
    # Ollama sets nothing aside for the reply. Nor can a server do so where no input would be left.
    if window and (num_ctx or is_floor or window - output < _SHORT_INPUT):
        output = min(output, window // 2)
    thinking = setting.with_nested(_BODIES[1:]).get(("thinking",), dict) or {}
    return ModelInfo(
        name=name,
        family=as_served(family, client),
        window=window,
        window_is_floor=is_floor,
        output=output,
        server_history=bool(setting.get(_SERVER_HISTORY, object)),
        chains_responses=bool(setting.get(("use_previous_response_id",), bool)),
        extended_thinking=family.signs_thinking and thinking.get("type") == "enabled",
        system_before_reply=bool(profile.get("mid_conversation_system_messages")),
        server_edits=_server_edits(body),
        endpoint=_endpoint(fields),
        cache=cache_of(model),
    )


def cache_of(model: Any) -> PromptCache:
    """The markers that a model takes, which are none if one of its fallbacks takes others."""
    chat, bound = unwrap(model)
    if chat is None:
        return NO_MARKERS
    fields = vars(chat)
    setting = _Settings(bound, fields.get("model_kwargs"), fields)
    cache = cache_for(plain(_name_of(bound, setting) or ""), chat._llm_type, fields)
    if not cache.form:
        return cache
    body = setting.with_nested(_BODIES)
    cache = cache._replace(
        tools=tuple(lifetimes_in(body.get(("tools",), list) or ())),
        system=tuple(lifetimes_in(body.get(("system",), list) or ())),
        automatic=tuple(lifetimes_in([{"cache_control": body.get(("cache_control",), dict)}])),
    )
    is_shared = all(_can_share(cache, cache_of(other)) for other in _fallbacks(model))
    return cache if is_shared else cache._replace(form=None)


def stem(name: str) -> str:
    """A model's name without its provider, region or revision."""
    name = name.lower().rpartition("/")[2]
    name = re.sub(r"^([a-z_]+:)?([a-z-]+\.){0,2}(?=[a-z])", "", name[:_LONGEST_NAME])
    return re.sub(r"([-@]20\d\d-?\d\d-?\d\d)?(-v\d(:\d)?)?$", "", plain(name), count=1)


def unwrap(model: Any) -> tuple[Any, dict[str, Any]]:
    """The first chat model inside a runnable, and the arguments bound to it."""
    fields = getattr(model, "__dict__", {})
    if hasattr(type(model), "_llm_type") and "bound" not in fields:
        return model, {}
    for runnable in _inside(model):
        chat, bound = unwrap(runnable)
        if chat is not None:
            return chat, bound | fields.get("kwargs", {})
    return None, {}


def _inside(model: Any) -> list[Any]:
    """The runnables that one holds, but for its fallbacks."""
    fields = getattr(model, "__dict__", {})
    inner = [fields.get(name) for name in ("bound", "runnable", "default", "first")]
    inner += [*fields.get("middle", ()), fields.get("last"), *fields.get("steps__", {}).values()]
    if fields.get("_default_config", {}).get("model"):  # init_chat_model, left configurable
        inner.append(model._model())
    return [runnable for runnable in inner if runnable is not None]


def _fallbacks(model: Any) -> Iterator[Any]:
    """The other models that the same messages may go to."""
    others = getattr(model, "__dict__", {}).get("fallbacks") or ()
    yield from (other for other in others if unwrap(other)[0] is not None)
    for runnable in _inside(model):
        yield from _fallbacks(runnable)


class _Settings:
    """A client's settings in layers, of which the first to have a value decides."""

    def __init__(self, *layers: Any) -> None:
        given = (getattr(layer, "__dict__", layer) for layer in layers if layer)
        self._layers = [layer for layer in given if isinstance(layer, dict)]

    def get(self, names: tuple[str, ...], kind: type) -> Any:
        for layer in self._layers:
            for name in names:
                if (value := layer.get(name)) and isinstance(value, kind):
                    return value
        return None

    def with_nested(self, names: tuple[str, ...]) -> _Settings:
        """With what each layer passes on under these names, ahead of that layer."""
        return _Settings(*(x for layer in self._layers for x in (*map(layer.get, names), layer)))


def _can_share(first: PromptCache, fallback: PromptCache) -> bool:
    """Whether markers that suit `first` suit `fallback`, whose own must be among those counted."""
    bare = first._replace(tools=(), system=(), automatic=())
    return fallback in (first, bare)


def _name_of(bound: dict[str, Any], setting: _Settings) -> str | None:
    name = _Settings(bound).get(_NAME, str) or setting.get(("base_model_id", *_NAME), str)
    return str(name) if name else None


def _describe_name(name: str) -> ModelInfo:
    family = family_of(name)
    profile = _profile_of(name, family)
    stated = profile.get("max_input_tokens") or family.window
    window, is_floor = (stated, False) if stated else hosted_window(name)
    return ModelInfo(
        name,
        as_served(family, "bedrock" if re.search(_BEDROCK_ID, name) else ""),
        window,
        window_is_floor=is_floor,
        system_before_reply=bool(profile.get("mid_conversation_system_messages")),
        cache=cache_for(plain(name), "", {}),
    )


def _server_edits(body: _Settings) -> bool:
    plugins = [each for each in body.get(("plugins",), list) or () if isinstance(each, dict)]
    return bool(
        body.get(("context_management",), object)
        or body.get(("truncation",), str) == "auto"
        or "middle-out" in (body.get(("transforms",), list) or ())
        or any(p.get("id") == "context-compression" and p.get("enabled", True) for p in plugins)
    )


def _endpoint(fields: dict[str, Any]) -> str:
    values = filter(None, map(fields.get, _ENDPOINT))
    places = (value.get("api_endpoint") if isinstance(value, dict) else value for value in values)
    return _hashed(*(place for place in places if isinstance(place, str)))


@lru_cache(maxsize=256)
def _hashed(*places: str) -> str:
    """A URL's password and query are left out, so that a new key is not a new server."""
    parts = [re.sub(r"(?<=//)[^/]*@|/*([?#].*)?$", "", place) for place in places]
    return xxh3_64_hexdigest(ascii(parts).encode())[:12] if parts else ""


def _profile_of(name: str, family: Family) -> dict[str, Any]:
    """The profile that the family's LangChain integration ships for a name, if it is installed."""
    return _profiles(family.package).get(stem(name), {}) if family.package else {}


@cache
def _profiles(package: str) -> dict[str, dict[str, Any]]:
    """Read without the package's second of imports. Of a model's revisions, the smallest wins."""
    spec = find_spec(package)
    path = Path(spec.origin).parent / "data" / "_profiles.py" if spec and spec.origin else None
    if not path or not path.is_file():
        return {}
    profiles = runpy.run_path(str(path)).get("_PROFILES", {})
    limits = {name: each.get("max_input_tokens") or 10**9 for name, each in profiles.items()}
    return {stem(name): profiles[name] for name in sorted(limits, key=lambda name: -limits[name])}
