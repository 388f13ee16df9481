"""Reading LangGraph's checkpointers: telling which one a path names, and hiding its password."""

from __future__ import annotations

import os
import re

from langchain_ctxbudget.lab.transcripts.json_file import SQLITE_HEADER
from langchain_ctxbudget.lab.transcripts.transcript import Transcript

# `Path` leaves one slash of the two, and SQLAlchemy's URLs name a driver.
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?:[/\\]/?", re.IGNORECASE)
_URL = re.compile(r"[a-z][\w+.-]+://", re.IGNORECASE)
_PASSWORD = re.compile(r"password\s*=", re.IGNORECASE)
_NO_PORT = re.compile(r":(?!\d+([/,]|$))")


def recognises(path: str) -> bool:
    if not os.path.isfile(path):  # a look at a pipe would use up its first bytes
        return bool(_scheme(path) or _PASSWORD.search(path))
    with open(path, "rb") as file:
        return path != "-" and file.read(len(SQLITE_HEADER)) == SQLITE_HEADER


def read_threads(path: str, thread: str | None) -> list[Transcript]:
    """One thread, or all that hold messages. Each has its id as its title."""
    from langchain_ctxbudget.lab.transcripts.checkpointers import postgres, sqlite, threads

    if scheme := _POSTGRES.match(path):
        opened = postgres.opened(f"postgresql://{path[scheme.end() :]}")
    elif not os.path.isfile(path):
        raise ValueError("only a postgresql:// URL is read; give an SQLite file by its path")
    else:
        opened = sqlite.opened(path)
    with opened as database:
        return threads.read(database, thread)


def connection_in(argument: str) -> str:
    """`argument` from where a URL or a password starts in it. Empty if it has neither."""
    found = (pattern.search(argument) for pattern in (_POSTGRES, _URL, _PASSWORD))
    return argument[min((each.start() for each in found if each), default=len(argument)) :]


def without_secrets(path: str) -> str:
    """A URL's host and database alone, even if its password is not properly escaped."""
    if (scheme := _scheme(path)) is None:
        is_secret = _PASSWORD.search(path) and not os.path.exists(path)
        return "a connection string" if is_secret else path
    rest = _PASSWORD.split(path[scheme.end() :])
    place = rest[0].rpartition("@")[2].partition("?")[0]
    is_unclear = any("@" in part for part in rest[1:]) or _NO_PORT.search(place.rpartition("]")[2])
    return scheme[0] + ("" if is_unclear else place)


def _scheme(path: str) -> re.Match[str] | None:
    return _POSTGRES.match(path) or _URL.search(path)  # as in "jdbc:…" or "DATABASE_URL=…"
