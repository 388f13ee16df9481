"""The ids by which one call of the model is known in every conversation that repeats it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from langchain_ctxbudget.lab.transcripts.transcript import Ids, Item, Transcript

_LONG_CODE = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]{20,}", re.IGNORECASE)
_FEWEST_SYMBOLS = 8  # a placeholder, such as a UUID of zeros, has fewer

ELSEWHERE = "elsewhere"
"""The id of a step that only quotes another conversation's reply, and so never counts."""


def unique(*names: object) -> Ids:
    """Those that were drawn at random. Gateways and local models give the likes of `call_0`."""
    texts = dict.fromkeys(name for name in names if isinstance(name, str))
    return tuple(text for text in texts if any(map(_is_random, _LONG_CODE.findall(text))))


def _is_random(code: str) -> bool:
    return len(set(code)) >= _FEWEST_SYMBOLS and not (code.isalpha() or code.isdigit())


def of_steps(messages: Sequence[Item], replies: Iterable[Iterable[str]]) -> list[Ids]:
    """`Transcript.step_ids`, from the ids of each reply. An id that two have proves nothing."""
    sets = list(map(set, replies))
    uses = Counter(name for ids in sets for name in ids)
    uses[ELSEWHERE] = 1
    has_greeting = bool(messages) and messages[0]["role"] == "assistant"
    return [tuple(sorted(name for name in ids if uses[name] == 1)) for ids in sets[has_greeting:]]


class SeenSteps:
    """Is given conversations in turn, so that a call counts in the first one that holds it."""

    def __init__(self) -> None:
        self._ids = {ELSEWHERE}

    def add(self, saved: Transcript) -> set[int]:
        """The numbers, from 1, of its steps that count in another conversation."""
        steps = enumerate(saved.step_ids, 1)
        repeated = {number for number, ids in steps if not self._ids.isdisjoint(ids)}
        self._ids.update(*saved.step_ids)
        return repeated
