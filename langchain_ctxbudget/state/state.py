"""What one fit hands to the next: small, versioned JSON that is checked before it is trusted."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from langchain_ctxbudget.messages.identity import fingerprint
from langchain_ctxbudget.plan.fold import Fold
from langchain_ctxbudget.plan.walk import Plan, Walk
from langchain_ctxbudget.state.calibration import Calibration

VERSION = 1

StateDict = dict[str, Any]


class Frozen(NamedTuple):
    """A digest's text, and how many values it kept and dropped."""

    text: str = ""
    kept: int = 0
    dropped: int = 0


@dataclass
class State:
    """The last request of a conversation.

    Attributes:
        settings: A hash of the settings and counter that the plan was made under.
        room: The tokens that the plan was made for.
        digest: What stands in for the plan's fold.
        target: The model and window that the request was for.
        static: A hash of its system prompt and tools.
        counted: Its tokens by our count, to compare with the usage in the reply.
        cuts: Whether any message in it was folded or shortened.
        facts: By user message, a hash of the long-term facts attached to it.
        rewritten: The newest message when the request last changed other than at its end.
        lessons: By target, what its provider has taught.
        tiers: What the summariser and the memory keep.
    """

    settings: str = ""
    room: int = 0
    plan: Plan = field(default_factory=Plan)
    digest: Frozen = field(default_factory=Frozen)
    target: str = ""
    static: str = ""
    counted: int = 0
    cuts: bool = False
    facts: dict[str, str] = field(default_factory=dict)
    rewritten: int = 0
    lessons: dict[str, Calibration] = field(default_factory=dict)
    tiers: dict[str, Any] = field(default_factory=dict)

    def with_lesson(self, target: str, lesson: Calibration) -> State:
        return replace(self, lessons={**self.lessons, target: lesson})

    def dump(self) -> StateDict:
        # The body is one string, so that no store can reorder, round or reject a part of it.
        body = json.dumps(self, default=vars, ensure_ascii=False, separators=(",", ":"))
        body = body.encode("utf-8", "backslashreplace").decode()  # lone surrogates, as JSON escapes
        return {"version": VERSION, "check": f"{fingerprint(body):x}", "body": body}

    @classmethod
    def load(cls, saved: object) -> State | None:
        """The saved state, or `None` if it is damaged or from another version."""
        if not isinstance(saved, dict) or saved.get("version") != VERSION:
            return None
        body = saved.get("body")
        if not isinstance(body, str) or saved.get("check") != f"{fingerprint(body):x}":
            return None
        state = cls(**(data := json.loads(body)))
        walks = {name: _load_walk(data["plan"][name]) for name in ("grid", "walk")}
        state.plan = Plan(**{**data["plan"], **walks})
        state.digest = Frozen(*data["digest"])
        state.lessons = {model: Calibration(**lesson) for model, lesson in data["lessons"].items()}
        return state


def _load_walk(data: dict[str, Any]) -> Walk:
    fold = Fold(*data["fold"])
    rows: dict[str, Any] = {name: tuple(map(tuple, data[name])) for name in ("edited", "recalled")}
    return Walk(**{**data, **rows, "fold": fold._replace(whole=tuple(fold.whole))})
