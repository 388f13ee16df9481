"""The rules for stored facts, the same on every backend: merge, supersede, forget, search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from langchain_ctxbudget.memory.backends.base import Backend
from langchain_ctxbudget.memory.credentials import holds_secret
from langchain_ctxbudget.memory.evidence import Claim, may_replace, verify
from langchain_ctxbudget.memory.fact import (
    MAX_CHARACTERS,
    Fact,
    from_record,
    identify,
    storable,
    to_record,
)
from langchain_ctxbudget.memory.ranking import rank, standing
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.text.words import terms

_NEIGHBOURS = 100  # fetched by meaning, before importance and recency reorder them
_QUERY_CHARACTERS = 2_000
_KNOWN_FACTS = 10  # shown to the extractor, so that it can say which one has changed


class FactStore:
    """Facts by owner, over a backend."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._embeddings_checked = False

    def facts(self, owner: str, *, superseded: bool = False) -> list[Fact]:
        """The owner's facts, oldest first."""
        facts = map(from_record, self._backend.load(owner))
        wanted = [fact for fact in facts if superseded or not fact.superseded_by]
        return sorted(wanted, key=lambda fact: (fact.time, fact.id))

    def add(self, owner: str, fact: Fact, replaces: str | None = None) -> Fact:
        """Store `fact`, merged with its duplicate, then retire what it replaces."""
        _validate(fact)
        self._check_embeddings()
        fact = replace(fact, id=identify(owner, fact.text), text=storable(fact.text))
        current = {old.id: old for old in self.facts(owner)}
        if twin := current.pop(fact.id, None):
            if fact.said_by == "assistant" != twin.said_by:
                return twin
            fact = replace(
                fact,
                importance=max(fact.importance, twin.importance),
                kind=twin.kind if fact.kind == "note" else fact.kind,
                topic=fact.topic or twin.topic,
                quote=fact.quote or twin.quote,
                source=fact.source or twin.source,
            )
        self._save(owner, fact)  # first, so that a crash leaves both facts and never neither
        for old in current.values():
            outdated = old.id == replaces or (fact.topic and old.topic == fact.topic)
            if outdated and (fact.said_by != "assistant" or old.said_by == "assistant"):
                self._save(owner, replace(old, superseded_by=fact.id))
        return fact

    def remove(self, owner: str, fact_id: str | None) -> int:
        """Delete one fact with the versions that it superseded, or with no id every fact."""
        facts = self.facts(owner, superseded=True)
        doomed = [fact.id for fact in facts if fact_id in (None, fact.id)]
        if fact_id is not None:
            for newer in doomed:  # the list grows as older versions are found
                doomed += [f.id for f in facts if f.superseded_by == newer and f.id not in doomed]
        if doomed:
            self._backend.delete(owner, doomed)
        return len(doomed)

    def search(self, owner: str, query: str, limit: int) -> list[Fact]:
        """Current facts that bear on `query`, best first; at least `limit` if there are so many."""
        if len(query) > _QUERY_CHARACTERS:
            query = f"{query[: _QUERY_CHARACTERS // 2]} {query[-_QUERY_CHARACTERS // 2 :]}"
        query = storable(query)
        records = dict.fromkeys(self._backend.matching(owner, terms(query)), 0.0)
        if self._backend.embeddings and query:
            self._check_embeddings()
            records.update(self._backend.nearest(owner, query, limit + _NEIGHBOURS))
        found = [(from_record(record), cosine) for record, cosine in records.items()]
        current = {fact.id: fact for fact, _ in found if not fact.superseded_by}
        return rank(list(current.values()), query, {fact.id: cosine for fact, cosine in found})

    def for_prompt(
        self, owner: str, query: str, facts: Sequence[Fact], *, limit: int, threshold: float
    ) -> list[Fact]:
        """Up to `limit` matches and `limit` standing facts out of `facts`, the two in turn."""
        allowed = {fact.id for fact in facts}
        found = self.search(owner, query, limit)
        matches = [f for f in found if f.id in allowed and (f.score or 0) >= threshold][:limit]
        places = [*enumerate(matches), *enumerate(standing(facts)[:limit])]
        return list({f.id: f for _, f in sorted(places, key=lambda place: place[0])}.values())

    def known(self, owner: str, read: Sequence[Entry]) -> list[Fact]:
        """The stored facts that the messages in `read` are most likely to change."""
        query = "\n".join(entry.text for entry in read if entry.who == "user")
        facts = self.facts(owner)
        if len(facts) <= _KNOWN_FACTS:
            return facts
        return self.for_prompt(owner, query, facts, limit=_KNOWN_FACTS // 2, threshold=0)

    def accept(
        self, owner: str, claims: Sequence[Claim], read: Sequence[Entry], history: Sequence[Entry]
    ) -> list[Fact]:
        """Store the claims that the conversation bears out."""
        stored = {}
        for claim in claims:
            if fact := verify(claim, read, history):
                plausible = may_replace(fact, claim.replaces)
                fact = self.add(owner, fact, identify(owner, claim.replaces) if plausible else None)
                stored[fact.id] = fact
        return list(stored.values())

    def _save(self, owner: str, fact: Fact) -> None:
        self._backend.save(owner, fact.id, fact.text, to_record(fact))

    def _check_embeddings(self) -> None:
        if not self._embeddings_checked:
            self._backend.check_embeddings()
            self._embeddings_checked = True


def _validate(fact: Fact) -> None:
    if not isinstance(fact.text, str) or not 0 < len(storable(fact.text)) <= MAX_CHARACTERS:
        raise ValueError(f"A fact's text must be a string of 1 to {MAX_CHARACTERS:,} characters.")
    if not isinstance(fact.kind, str) or not 0 < len(fact.kind) <= 40:
        raise ValueError("kind must be a string of 1 to 40 characters.")
    if not isinstance(fact.importance, int) or not 1 <= fact.importance <= 10:
        raise ValueError(f"importance must be a whole number from 1 to 10: {fact.importance!r}.")
    if holds_secret(storable(fact.text)) or holds_secret(f"{fact.topic or fact.kind}: {fact.text}"):
        raise ValueError("The fact seems to hold a password or key, so it was not stored.")
