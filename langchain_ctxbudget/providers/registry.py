"""`register_family` and its checks, and the match of a model's name to its family."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import lru_cache
from itertools import product

from xxhash import xxh3_64_hexdigest

from langchain_ctxbudget.forks import fork_safe_lock
from langchain_ctxbudget.providers.families import FAMILIES, UNKNOWN, Family, ImageRule
from langchain_ctxbudget.providers.tokenizer import vocabulary_names

_NEIGHBOURS = tuple(product(("human", "ai", "tool"), repeat=2))
_ABOVE_ZERO = ("scale", "schema_scale", "window", "cell", "long_side", "short_side")
_DEFERRED = ("all", "parameters", "nothing")
_ERROR_NUMBERS = {"limit", "sent", "output"}

_registered: tuple[Family, ...] = ()  # replaced whole, so that readers need no lock
_lock = fork_safe_lock()


def register_family(family: Family) -> Callable[[], None]:
    """Add a family of models for the whole process, ahead of all that are known so far.

    It takes the place of a registered family of the same name.

    Returns:
        A function that takes this registration back.

    Raises:
        ValueError: If a field has an impossible value.

    Example:
        >>> unregister = register_family(Family(name="acme", pattern="acme-", window=32_000))
        >>> unregister()
    """
    global _registered
    _check(family)
    with _lock:
        _registered = (family, *(other for other in _registered if other.name != family.name))

    def unregister() -> None:
        global _registered
        with _lock:
            _registered = tuple(other for other in _registered if other is not family)

    return unregister


def known_families() -> tuple[Family, ...]:
    """The newest registration first, and the built-in ones last."""
    return (*_registered, *FAMILIES)


def family_of(name: str) -> Family:
    """The family of a model's name, with or without a provider's prefix."""
    return _first_match(name, _registered)


def signature_of(family: Family) -> str:
    """Tells a family from others in any process. The name alone does so only for a built-in one."""
    if family is UNKNOWN or family in FAMILIES:
        return family.name
    return f"{family.name}:{xxh3_64_hexdigest(ascii(family).encode())}"


def plain(name: str) -> str:
    """A model's name in the form that patterns are written for."""
    return name.lower().replace(".", "-")


@lru_cache(maxsize=256)
def _first_match(name: str, registered: tuple[Family, ...]) -> Family:
    """`registered` is part of the cache's key, so that no answer outlives a registration."""
    name, families = plain(name), (*registered, *FAMILIES)
    return next((f for f in families if re.search(f.pattern, name, re.IGNORECASE)), UNKNOWN)


def _check(family: Family) -> None:
    if not isinstance(family, Family):
        raise ValueError(f"family must be a Family(...), not {family!r}")
    for name, holds, expected in _requirements(family):
        if not holds:
            raise ValueError(f"Family.{name} must be {expected}, not {getattr(family, name)!r}")


def _requirements(family: Family) -> Iterator[tuple[str, object, str]]:
    """Each field, whether it is sound, and what it must be. Each relies on those before it."""
    yield "name", isinstance(family.name, str) and family.name.strip(), "some text"
    wanted = "a string with a regular expression that does not match empty text"
    yield "pattern", _is_selective(family.pattern), wanted
    needs_dot = r"\." in re.sub(r"\[.*?\]", "", family.pattern)
    yield "pattern", not needs_dot, "written with a dash for each dot of a model's name"
    if family.too_long is not None:
        yield "too_long", _is_selective(family.too_long), wanted
        groups = set(re.compile(family.too_long).groupindex)
        yield "too_long", groups <= _ERROR_NUMBERS, "free of named groups but limit, sent, output"
    if family.package is not None:
        is_package = isinstance(family.package, str) and family.package.isidentifier()
        yield "package", is_package, "a name to import, such as 'langchain_openai'"
    encodings = vocabulary_names()
    yield "encoding", family.encoding in encodings, f"one of {', '.join(encodings)}"
    for field in fields(Family):
        value = getattr(family, field.name)
        least = "above 0" if field.name in _ABOVE_ZERO else "of 0 or more"
        if field.type == "bool":
            yield field.name, isinstance(value, bool), "True or False"
        elif field.type == "float":
            yield field.name, _is_amount(field.name, value, whole=False), f"a number {least}"
        elif field.type == "int" or (field.type == "int | None" and value is not None):
            yield field.name, _is_amount(field.name, value, whole=True), f"an integer {least}"
    yield "defers", family.defers in _DEFERRED, f"one of {', '.join(_DEFERRED)}"
    is_rule = isinstance(family.image, ImageRule) and all(
        _is_amount(name, value, whole=name != "per_cell")
        for name, value in family.image._asdict().items()
    )
    yield "image", is_rule, "an ImageRule(...) with sizes above 0 and costs of 0 or more"
    pairs = family.refuses_after
    are_pairs = isinstance(pairs, tuple) and all(pair in _NEIGHBOURS for pair in pairs)
    yield "refuses_after", are_pairs, "a tuple of pairs of 'human', 'ai' and 'tool'"


def _is_selective(pattern: object) -> bool:
    try:
        return isinstance(pattern, str) and not re.search(pattern, "")
    except re.error:
        return False


def _is_amount(name: str, value: float, *, whole: bool) -> bool:
    is_number = type(value) is int or (type(value) is float and not whole)
    return is_number and math.isfinite(value) and (value > 0 if name in _ABOVE_ZERO else value >= 0)
