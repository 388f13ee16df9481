"""What Bedrock, Vertex AI or a client changes: limits on bytes, images and system messages."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from langchain_ctxbudget.providers.families import Family

_BEDROCK_BYTES = 20_000_000
_BEDROCK_IMAGES = 20
_VERTEX_CLAUDE_BYTES = 30_000_000


@lru_cache(maxsize=256)  # families are told apart by identity
def as_served(family: Family, client: str) -> Family:
    """A family with the limits and rules that come with a client of this `_llm_type`."""
    changes: dict[str, Any] = {}
    if re.search("bedrock|mantle", client):
        changes["most_bytes"] = min(family.most_bytes or _BEDROCK_BYTES, _BEDROCK_BYTES)
        if family.name == "claude":  # later ones are reported to take more
            changes["most_images"] = min(family.most_images or _BEDROCK_IMAGES, _BEDROCK_IMAGES)
    elif "vertex" in client and "anthropic" in client:
        changes["most_bytes"] = min(family.most_bytes or _VERTEX_CLAUDE_BYTES, _VERTEX_CLAUDE_BYTES)
    # Whatever the model, one client raises an error and the other may drop the message.
    if re.search("anthropic|google", client) and not family.refuses_later_system:
        changes["refuses_later_system"] = True
    return replace(family, **changes) if changes else family
