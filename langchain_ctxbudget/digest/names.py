"""Lists paths and code names on their own, for when there is no room for a line that has them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from langchain_ctxbudget.digest.statements import (
    CALL,
    COMMAND,
    LABEL,
    NAME,
    RECORD,
    REMOVED,
    Reading,
    Statement,
    estimate,
)
from langchain_ctxbudget.text.values import with_parts

# Estimated tokens. Most of a label's are spread over the names, or the first would seem too dear.
_LABEL_COST, _JOINT_COST = 2.0, 1.0


def lone_names(statements: Iterable[Statement]) -> list[Reading]:
    """Each name once, under the handle of the last message that has it."""
    last = {
        name: (statement.number, kind)
        for statement in filter(_may_name_code, statements)
        for name, kind in statement.values.items()
        if _says_what_it_is(name, kind)
    }
    by_message: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for name, (number, kind) in last.items():
        by_message[number].append((name, kind))
    return [_listing(number, by_message[number]) for number in sorted(by_message)]


def files_by_message(readings: Iterable[Reading]) -> dict[int, str]:
    """The file that each message reads or changes, if that is all that it does."""
    files: dict[int, set[str]] = defaultdict(set)
    for reading in readings:
        if reading.root.kind == CALL:
            files[reading.root.number].add(reading.root.file)
    return {number: paths.pop() for number, paths in files.items() if len(paths) == 1}


def without_names(reading: Reading) -> Reading | None:
    """What an archived reading holds besides lone names, which each digest lists afresh."""
    rest = [s for s in reading.statements if NAME not in (s.kind, *s.traits)]
    return reading._replace(statements=rest) if rest else None


def _says_what_it_is(name: str, kind: str) -> bool:
    """An id, an amount or an error's number would mislead without its owner."""
    is_exception = kind == "error" and name.endswith(("Error", "Exception"))
    return (kind in ("path", "code") or is_exception) and " " not in name


def _may_name_code(statement: Statement) -> bool:
    """The keys and values of data say nothing without each other, and a removed name is gone."""
    if statement.kind == CALL:
        return bool(statement.file) or COMMAND in statement.traits
    return statement.kind != RECORD and REMOVED not in statement.traits


def _listing(number: int, names: list[tuple[str, str]]) -> Reading:
    label = Statement(number, 0, LABEL, f"m{number} names", traits=(NAME,), cost=_LABEL_COST)
    statements = [label]
    for place, (name, kind) in enumerate(names, 1):
        new = Statement(number, place, NAME, name, ", ", label, values=with_parts(name, kind))
        new.cost = estimate(name) + _JOINT_COST
        statements.append(new)
    return Reading(statements)
