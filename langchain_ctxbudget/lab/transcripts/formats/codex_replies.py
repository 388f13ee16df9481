"""The ids of a Codex rollout's replies, which a fork of it gives to its copies too.

Many replies have no id of their own. Such a one is known by an id that came before it, and by what
was said since. Times are no help, as a fork writes them anew.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any

from langchain_ctxbudget.lab.transcripts.originals import Converted
from langchain_ctxbudget.lab.transcripts.step_ids import unique
from langchain_ctxbudget.lab.transcripts.transcript import Ids, Item


def reply_ids(said: Iterable[Converted], turns: Mapping[int, Ids], family: Ids) -> Iterator[Ids]:
    """`turns` has the id of each item's turn, if there is one, by the item's `id()`."""
    turn: Ids = ()
    origins, since = family, sha256()
    for message, items in said:
        if (now := turns[id(items[0])]) != turn:
            turn, origins, since = now, now, sha256()
        is_reply = message["role"] == "assistant"
        own = unique(*(item.get(key) for item in items for key in ("id", "call_id")))
        if is_reply and own:
            if not turn:
                origins, since = own[:1], sha256()
        elif is_reply or not turn:  # a fork may leave out a turn's calls and their results
            since.update(json.dumps(message, sort_keys=True).encode())
        if is_reply:
            yield own or tuple(f"{origin}:{since.hexdigest()}" for origin in origins)


def turn_of(row: Item) -> Ids:
    """The id of the turn that the row announces, unless it is a mere number."""
    match row:
        case {"type": "turn_context", "payload": {"turn_id": name}}:
            return unique(name)
        case {"type": "event_msg", "payload": {"type": "task_started", "turn_id": name}}:
            return unique(name)
    return ()


def family_of(headers: list[Any]) -> Ids:
    """The ids of the session, its parent and its oldest ancestors. Its own header is first."""
    ends = [each for each in (headers[0], headers[-1]) if isinstance(each, dict)]
    names = (header.get(key) for header in ends for key in ("id", "forked_from_id"))
    return tuple({name for name in names if name and isinstance(name, str)})
