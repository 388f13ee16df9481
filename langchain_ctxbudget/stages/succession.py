"""From one request's state to the next, and whether the provider's cached prefix survives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_ctxbudget.messages.identity import fingerprint
from langchain_ctxbudget.plan.walk import Plan
from langchain_ctxbudget.stages.call import ModelCall
from langchain_ctxbudget.state.state import Frozen, State


def successor(
    call: ModelCall,
    room: int,
    plan: Plan,
    digest: Frozen,
    facts: Mapping[int, str],
    tiers: dict[str, Any],
) -> State:
    """The state of the request that `plan` describes."""
    last, walk = call.last, plan.walk
    state = State(
        settings=call.signature,
        room=room,
        plan=plan,
        digest=digest,
        target=call.target,
        static=f"{call.static.key:x}",
        cuts=bool(walk.fold.cut),
        facts={str(number): f"{fingerprint(text):x}" for number, text in facts.items()},
        rewritten=max(walk.fold.at if walk.fold.cut else 0, walk.released),
        lessons={**last.lessons, call.target: call.calibration},
        tiers=tiers,
    )
    if call.follows:
        broke = prefix_break(call, state)
        state.rewritten = plan.seen if broke else max(state.rewritten, last.rewritten)
    return state


def prefix_break(call: ModelCall, state: State) -> str | None:
    """Why the request that `state` describes does not extend the last one."""
    last = call.last
    old, new = last.plan.walk, state.plan.walk
    causes = {
        "the model or window changed": last.target != state.target,
        "the system prompt or tools changed": last.static != state.static,
        "earlier messages were edited or removed": not call.follows,
        "the settings changed": last.settings != state.settings and last.cuts,
        "the room for messages changed": last.room != state.room and last.cuts,
        "old messages were folded": old.fold != new.fold and new.fold.cut,
        "recalled passages gave way": old.released != new.released,
        "long-term facts changed": any(state.facts.get(n) != f for n, f in last.facts.items()),
    }
    return next((cause for cause, holds in causes.items() if holds and last.plan.seen), None)
