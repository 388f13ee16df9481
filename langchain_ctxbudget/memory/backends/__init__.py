"""Where facts are kept. A backend stores opaque records by owner, and finds candidates."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from langchain_ctxbudget.memory.backends.base import Backend

if TYPE_CHECKING:
    from langchain_core.embeddings import Embeddings


def open_backend(store: object, embeddings: Embeddings | None) -> Backend:
    """The backend for a path, a LangGraph store or a vector store."""
    if isinstance(store, str | os.PathLike):
        from langchain_ctxbudget.memory.backends.sqlite import SqliteBackend

        return SqliteBackend(os.fspath(store), embeddings)
    if embeddings is not None:
        raise ValueError("embeddings= is for a SQLite path. Give other stores their own model.")

    from langgraph.store.base import BaseStore

    from langchain_ctxbudget.memory.backends.graph_store import GraphStoreBackend
    from langchain_ctxbudget.memory.backends.vector_stores import BY_CLASS_NAME

    if isinstance(store, BaseStore):
        return GraphStoreBackend(store)
    for base in type(store).__mro__:
        if backend := BY_CLASS_NAME.get(base.__name__):
            return backend(store)
    raise TypeError(
        "Memory takes a file path, a LangGraph store, a QdrantVectorStore or a Milvus, "
        f"not {type(store).__name__}."
    )
