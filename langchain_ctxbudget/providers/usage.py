"""Reading a reply's `usage_metadata`: input and cached tokens, and when not to trust them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from langchain_core.messages import AIMessage

from langchain_ctxbudget.providers.families import UNKNOWN
from langchain_ctxbudget.providers.models import ModelInfo, stem
from langchain_ctxbudget.providers.registry import family_of

_SERVER_TOOL_BLOCKS = (
    "server_tool_use",
    "server_tool_call",
    "mcp_tool_use",
    "mcp_call",
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "executable_code",
    "compaction",
)
_REVISION = re.compile(r"-(\d{3,4}|preview|exp)\b.*|:.*")
_MOST_TOKENS = 100_000_000


@dataclass(frozen=True)
class Usage:
    """The input tokens of one request, and how many of those were read from the cache.

    `was_edited` says that the server cleared a part of the request before it counted.
    """

    input: int
    cached: int = 0
    was_edited: bool = False


def read_usage(reply: AIMessage, info: ModelInfo) -> Usage | None:
    """What `reply` says of the size of its request.

    Returns:
        None if usage is missing or implausible, is a sum over the rounds of a server-side tool,
        or comes from another model than `info`, such as a fallback.
    """
    usage = reply.usage_metadata
    if not usage or _used_server_tools(reply) or _from_another_model(reply, info):
        return None
    total = usage.get("input_tokens") or 0
    details = usage.get("input_token_details") or {}
    # OpenAI's service tiers report under their own names, such as `priority_cache_read`.
    cached = sum(n for key, n in details.items() if key.endswith("cache_read") and type(n) is int)
    if not (0 < total <= _MOST_TOKENS and 0 <= cached <= total):
        return None
    edits = reply.response_metadata.get("context_management")
    return Usage(total, cached, isinstance(edits, dict) and any(edits.values()))


def _used_server_tools(reply: AIMessage) -> bool:
    blocks = [] if isinstance(reply.content, str) else reply.content
    return bool(reply.additional_kwargs.get("tool_outputs")) or any(
        isinstance(block, dict) and block.get("type") in _SERVER_TOOL_BLOCKS for block in blocks
    )


def _from_another_model(reply: AIMessage, info: ModelInfo) -> bool:
    """Local servers and deployments answer under any name, so only known names can differ."""
    answered = reply.response_metadata.get("model_name") or reply.response_metadata.get("model")
    if not info.name or not isinstance(answered, str):
        return False
    families = family_of(info.name), family_of(answered)
    if UNKNOWN in families:
        return False
    asked, got = stem(info.name), stem(answered)
    if asked.endswith("latest") or not any(map(str.isdigit, asked)):  # an alias
        return asked.partition("-")[0] != got.partition("-")[0]
    return _REVISION.sub("", asked) != _REVISION.sub("", got)
