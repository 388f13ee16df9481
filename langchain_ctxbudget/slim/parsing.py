"""Reads JSON and its Python repr, and writes JSON back with every number spelled as it was."""

from __future__ import annotations

import json
import re
from typing import Any, Self

MAX_CHARACTERS = 4_000_000
MAX_REPR_CHARACTERS = 1_000_000
MAX_DEPTH = 64

_STRING = r"""'(?:[^'\\\n]++|\\[\\'"nrtxuU])*+'|"(?:[^"\\\n]++|\\[\\'"nrtxuU])*+\""""
_REPR_TOKEN = (
    rf"(?P<string>{_STRING})"
    r"|(?P<call>[A-Za-z_][\w.]*+\((?:[^()]++|\([^()]*+\))*+\))"  # Decimal('1.50'), date(2024, 5, 1)
    r"|(?P<key>-?\d[\d.]*+(?=:))|-?\d[\d.eE+-]*+|,\)|[\w.]++|[()'\"]"
)
_REPR_WORDS = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]", ",)": "]"}


class Number(float):
    """A number that prints as it was written: `1299.50`, not `1299.5`."""

    __slots__ = ("_spelling",)
    _spelling: str

    def __new__(cls, spelling: str) -> Self:
        number = super().__new__(cls, spelling)
        number._spelling = str(spelling)
        return number

    def __repr__(self) -> str:
        return self._spelling


def parse_data(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that `text` holds, as JSON or as a Python repr.

    Returns:
        None for any other text, for an object that repeats a key, and past `MAX_CHARACTERS`
        (`MAX_REPR_CHARACTERS` for a repr) or `MAX_DEPTH` levels of nesting.
    """
    if len(text) > MAX_CHARACTERS:
        return None
    text = text.removeprefix("\ufeff").strip()
    if text[:1] + text[-1:] not in ("{}", "[]"):
        return None
    try:
        try:
            data = _load(text)
        except ValueError:
            if len(text) > MAX_REPR_CHARACTERS:
                return None
            data = _load(re.sub(_REPR_TOKEN, _as_json, text))
    except (ValueError, RecursionError):
        return None
    return data if _is_shallow(data) else None


def write_data(value: Any) -> str:
    """Parsed data as JSON with no spare white space."""
    if isinstance(value, str):
        # A lone surrogate goes back to being an escape, which can be sent.
        return json.encoder.encode_basestring(value).encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return "{" + ",".join([f"{write_data(k)}:{write_data(v)}" for k, v in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(write_data, value)) + "]"
    if isinstance(value, bool):
        return "true" if value else "false"
    return "null" if value is None else repr(value)


def _load(text: str) -> dict[str, Any] | list[Any]:
    data: dict[str, Any] | list[Any] = json.loads(
        text,
        parse_float=Number,
        parse_constant=Number,
        parse_int=lambda digits: Number(digits) if digits == "-0" else int(digits),
        object_pairs_hook=_unique_keys,
        strict=False,
    )
    return data


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a repeated key would hide a value")
    return members


def _as_json(token: re.Match[str]) -> str:
    """One token of a Python repr, in JSON's spelling."""
    text = token[0]
    if token.lastgroup == "string":
        return write_data(text[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
    if token.lastgroup:
        return write_data(text)
    if text[0] in "-0123456789":
        return text
    if text not in _REPR_WORDS:
        raise ValueError("not a Python literal")
    return _REPR_WORDS[text]


def _is_shallow(data: Any) -> bool:
    level = [data]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return True
    return False
