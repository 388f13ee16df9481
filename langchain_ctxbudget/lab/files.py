"""The JSON values in a file, within stated limits."""

from __future__ import annotations

import gzip
import json
import os
import re
import sys
import zlib
from contextlib import nullcontext
from typing import Any

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 100

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep, which is the limit"


def read_values(path: str | os.PathLike[str]) -> list[Any]:
    """The one value of a JSON file, or each value of a JSON Lines file. `-` is standard input."""
    data = _read(os.fspath(path))
    try:
        values = _parse(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 text (at byte {error.start:,})") from error
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"it is not JSON or JSON Lines ({place}: {error.msg})") from error
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    _check_depth(values)
    return values


def _read(path: str) -> bytes:
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else opener(path, "rb") as file:
            data: bytes = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is not a whole gzip file ({error})") from error
    if len(data) > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES >> 20} MB, which is the size limit")
    return data


def _parse(text: str) -> list[Any]:
    decoder, visible = json.JSONDecoder(), re.compile(r"\S")
    values, position = [], 0
    while start := visible.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return values


def _check_depth(level: list[Any]) -> None:
    for _ in range(MAX_DEPTH):
        members = (value.values() if isinstance(value, dict) else value for value in _nested(level))
        level = [member for group in members for member in group]
    if _nested(level):
        raise ValueError(_TOO_DEEP)


def _nested(values: list[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, dict | list)]
