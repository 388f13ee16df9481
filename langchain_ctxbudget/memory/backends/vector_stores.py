"""Facts in a LangChain vector store. Filters have no common form, so each store has a class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain_core.documents import Document

from langchain_ctxbudget.memory.backends.base import Backend


class QdrantBackend(Backend):
    def __init__(self, store: Any) -> None:
        self._store = store
        self.embeddings = store.embeddings
        if store.retrieval_mode != "dense" or store.distance not in ("Cosine", "Dot"):
            raise ValueError("Memory needs dense retrieval with cosine or dot distance in Qdrant.")

    def save(self, owner: str, key: str, text: str, record: str) -> None:
        self._store.add_texts([text], [{"owner": owner, "record": record}], ids=[key])

    def load(self, owner: str) -> list[str]:
        store, records, offset = self._store, [], None
        while True:
            points, offset = store.client.scroll(
                store.collection_name, self._only(owner), limit=1_000, offset=offset
            )
            records += [point.payload[store.metadata_payload_key]["record"] for point in points]
            if offset is None:
                return records

    def delete(self, owner: str, keys: list[str]) -> None:
        self._store.delete(keys)

    def nearest(self, owner: str, query: str, limit: int) -> list[tuple[str, float]]:
        found = self._store.similarity_search_with_score(query, limit, filter=self._only(owner))
        return [(document.metadata["record"], cosine) for document, cosine in found]

    def vector_size(self) -> int:
        store = self._store
        vectors = store.client.get_collection(store.collection_name).config.params.vectors
        return int((vectors[store.vector_name] if isinstance(vectors, dict) else vectors).size)

    def _only(self, owner: str) -> Any:
        from qdrant_client.models import FieldCondition, Filter, MatchValue

        key = f"{self._store.metadata_payload_key}.owner"
        return Filter(must=[FieldCondition(key=key, match=MatchValue(value=owner))])


class MilvusBackend(Backend):
    def __init__(self, store: Any) -> None:
        self._store = store
        self.embeddings = store.embeddings
        if store.auto_id:
            raise ValueError("Memory chooses its own ids: create the Milvus with auto_id=False.")

    def save(self, owner: str, key: str, text: str, record: str) -> None:
        documents = [Document(text, metadata={"owner": owner, "record": record})]
        if self._store.col is None:  # the first write creates the collection
            self._store.add_documents(documents, ids=[key])
        else:
            self._store.upsert([key], documents)

    def load(self, owner: str) -> list[str]:
        store = self._store
        if store.col is None:
            return []
        # The client itself, because the wrapper reports a failure as an empty result.
        rows = store.client.query(
            store.collection_name, f'owner == "{owner}"', ["record"], consistency_level="Strong"
        )
        return [row["record"] for row in rows]

    def delete(self, owner: str, keys: list[str]) -> None:
        self._store.client.delete(self._store.collection_name, ids=keys)

    def nearest(self, owner: str, query: str, limit: int) -> list[tuple[str, float]]:
        found = self._store.similarity_search_with_relevance_scores(
            query, limit, expr=f'owner == "{owner}"'
        )
        return [(document.metadata["record"], 2 * score - 1) for document, score in found]

    def vector_size(self) -> int | None:
        if self._store.col is None:
            return None
        fields = self._store.client.describe_collection(self._store.collection_name)["fields"]
        return next(int(field["params"]["dim"]) for field in fields if "dim" in field["params"])


BY_CLASS_NAME: dict[str, Callable[[Any], Backend]] = {
    "QdrantVectorStore": QdrantBackend,
    "Milvus": MilvusBackend,
}
