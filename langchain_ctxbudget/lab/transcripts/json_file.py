"""Reading JSON and JSON Lines, compressed or not, and the limits on size and nesting."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import accumulate
from typing import Any, NamedTuple

import zstandard

from langchain_ctxbudget.text.parsing import is_shallow

MAX_BYTES = 2 * 2**30
MAX_DEPTH = 100

SQLITE_HEADER = b"SQLite format 3\0"

_GZIP_HEADER, _ZSTD_HEADER, _ZIP_HEADER = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\3\4"
_ZSTD_STEP = 1024  # bytes, which unpack to 32 MB at most
_CHUNK_BYTES = 2**20
_TOO_LARGE = f"it holds more than {MAX_BYTES >> 30} GB, which is the size limit"
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep, which is the limit"
_VISIBLE = re.compile(r"\S")
_ROW = re.compile(r"(?<![^\n])[{\[].*\n(?=[\r\n]*[{\[]|\s*\Z)")  # a line of JSON Lines


class LineError(ValueError):
    """Stands among the values of JSON Lines for a line that is not JSON."""


class JsonFile(NamedTuple):
    """The one value of a JSON file, or each value of a JSON Lines file.

    Attributes:
        values: At least one.
        lines: The line on which each starts.
        is_cut_off: Whether the last is a `LineError` that may still be being written.
    """

    values: list[Any]
    lines: list[int]
    is_cut_off: bool = False

    def check(self) -> None:
        """Raise the first line that is not JSON."""
        for value in self.values:
            if isinstance(value, LineError):
                raise value


def read_json(path: str) -> JsonFile:
    """`-` is standard input."""
    parsed = _parse(_decode(_unpack(_read_bytes(path))))
    if not parsed.values:
        raise ValueError("it is empty")
    return parsed


def _read_bytes(path: str) -> bytes:
    if path != "-" and os.path.getsize(path) > MAX_BYTES:
        raise ValueError(_TOO_LARGE)
    data = io.BytesIO()
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        while data.write(file.read(_CHUNK_BYTES)):
            if data.tell() > MAX_BYTES:  # a pipe has no size to ask for
                raise ValueError(_TOO_LARGE)
    return data.getvalue()


def _unpack(data: bytes) -> bytes:
    if not data.startswith((_GZIP_HEADER, _ZSTD_HEADER)):
        return data
    kind, chunks = ("gzip", _gzip) if data.startswith(_GZIP_HEADER) else ("Zstandard", _zstd)
    try:
        sizes = accumulate(map(len, chunks(data)))  # measured first, so a refusal takes no memory
        if any(size > MAX_BYTES for size in sizes):
            raise ValueError(_TOO_LARGE)
        return b"".join(chunks(data))
    except (gzip.BadGzipFile, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise ValueError(f"it is not a whole {kind} file ({error})") from error


def _gzip(data: bytes) -> Iterator[bytes]:
    with gzip.open(io.BytesIO(data)) as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _zstd(data: bytes) -> Iterator[bytes]:
    """The library's own file reader takes a file that is cut short for a whole one."""
    decoder = zstandard.ZstdDecompressor()
    frame = decoder.decompressobj()
    for start in range(0, len(data), _ZSTD_STEP):
        rest = data[start : start + _ZSTD_STEP]
        while rest:
            frame = decoder.decompressobj() if frame.eof else frame
            yield frame.decompress(rest)
            rest = frame.unused_data
    if not frame.eof:
        raise EOFError("it ends too soon")


def _decode(data: bytes) -> str:
    if data.startswith(_ZIP_HEADER):
        raise ValueError("it is a zip archive; unpack it, and give the JSON file inside")
    if data.startswith(SQLITE_HEADER):
        raise ValueError("it is an SQLite database, which is read only from an unpacked file")
    try:  # an incremental decoder lets a log end in the middle of a character
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"it is not UTF-8 text (line {line}, at byte {error.start:,})") from error


def _parse(text: str) -> JsonFile:
    decoder, parsed = json.JSONDecoder(), JsonFile([], [])
    line, start, end = 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise ValueError(f"line {line}: {_TOO_DEEP}") from None
        except json.JSONDecodeError as error:
            broken = LineError(_fault(error, line, is_first=not parsed.values))
            if parsed.values and text.find("\n", start) < 0:
                return JsonFile([*parsed.values, broken], [*parsed.lines, line], is_cut_off=True)
            is_second_running = parsed.values and isinstance(parsed.values[-1], LineError)
            if is_second_running or not (row := _ROW.match(text, start)):  # so not JSON Lines
                parsed.check()
                raise broken from error
            value, end = broken, row.end()
        if not is_shallow(value, MAX_DEPTH):
            raise ValueError(f"line {line}: {_TOO_DEEP}")
        parsed.values.append(value)
        parsed.lines.append(line)
    return parsed


def _fault(error: json.JSONDecodeError, line: int, *, is_first: bool) -> str:
    """A row that stops short is noticed only on the next line, so its own line is named too."""
    place = f"line {error.lineno}, column {error.colno}: {error.msg.removesuffix(' at')}"
    if not is_first and error.lineno != line:
        place += f", in the value that starts on line {line}"
    return f"it is not JSON or JSON Lines ({place})"
