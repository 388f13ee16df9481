"""Recall's search by meaning, with the `embeddings` setting."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from operator import mul
from typing import TYPE_CHECKING

from langchain_ctxbudget.cache import CacheKeys
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.recall.tool import searchable

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings

_EMBEDDED_CHARS = 1_000
_BATCH = 256

# Each value holds on to its model, so that no other model can take the `id` in its key.
_VECTORS: CacheKeys[tuple[Embeddings, array[float]]] = CacheKeys()


def similarities(question: str, entries: Sequence[Entry], embeddings: Embeddings) -> list[float]:
    """The cosine between `question` and the start of each entry. An entry is embedded once."""
    vectors = {e.key: hit[1] for e in entries if (hit := _VECTORS.get((id(embeddings), e.key)))}
    missing = list({e.key: e for e in entries if e.key not in vectors}.values())
    for start in range(0, len(missing), _BATCH):
        batch = missing[start : start + _BATCH]
        embedded = embeddings.embed_documents([_head(searchable(entry)) for entry in batch])
        for entry, values in zip(batch, embedded, strict=True):
            vector = vectors[entry.key] = array("f", _unit(values))
            size = vector.itemsize * len(vector)
            _VECTORS.put((id(embeddings), entry.key), (embeddings, vector), size)
    target = _unit(embeddings.embed_query(_head(question)))
    return [sum(map(mul, target, vectors[entry.key])) for entry in entries]


def _head(text: str) -> str:
    """What is embedded. Providers refuse empty input and lone surrogates."""
    return text[:_EMBEDDED_CHARS].encode(errors="replace").decode().strip() or "-"


def _unit(values: list[float]) -> list[float]:
    length = math.hypot(*values) or 1.0
    return [value / length for value in values]
