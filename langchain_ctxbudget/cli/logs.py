"""`Logs`: the conversations in files and folders, read a file at a time, and what is skipped."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from langchain_ctxbudget.cli.choosing import Listed, check_thread
from langchain_ctxbudget.cli.terminal import complaint_of, progress, unbroken
from langchain_ctxbudget.lab import Transcript, load_transcripts
from langchain_ctxbudget.lab.transcripts import name_of

_NOT_SEARCHED = {".git", ".venv", "__pycache__", "node_modules"}
_MOST_SKIPS_SHOWN = 5


@dataclass
class _Source:
    """A file, standard input or a database.

    Attributes:
        is_found: Whether it was found in a folder, rather than named.
        kept: Its conversations, where reading it again is impossible or would save no memory.
    """

    path: str
    is_found: bool
    listing: list[Listed] = field(default_factory=list)
    kept: list[Transcript] | None = None


class Logs:
    """A path that is named must hold a readable conversation. A file in a folder may be anything.

    Attributes:
        listing: Every conversation, numbered from 1 through all the paths. It is never empty.
        skipped: What was passed over, each with its cause.
    """

    def __init__(self, paths: Sequence[str], thread: str | None, label: str = "Reading") -> None:
        self.listing: list[Listed] = []
        self.skipped: list[str] = []
        self._thread, self._dispensable = thread, set[int]()
        self._sources = self._once(source for path in paths for source in self._sources_in(path))
        with progress(label, len(self._sources)) as advance:
            for source in self._sources:
                with self._skipping(may_skip=source.is_found):
                    self._list(source)
                advance(1)
        if not self.listing:
            lines = [f"There is no conversation in {', '.join(paths)}.", *self.first_skips()]
            raise ValueError("\n".join(lines))

    @property
    def readable(self) -> list[Listed]:
        return [listed for listed in self.listing if not listed.error]

    def read(self, wanted: Sequence[Listed]) -> Iterator[tuple[Listed, Transcript]]:
        """Each is listed afresh, since a log that is being written may have grown."""
        numbers = {listed.number for listed in wanted}
        for source in self._sources:
            if any(listed.number in numbers for listed in source.listing):
                with self._skipping(may_skip=source.is_found):
                    yield from self._read(source, numbers)

    def one(self, wanted: Listed) -> tuple[Listed, Transcript]:
        for pair in self.read([wanted]):
            return pair
        raise ValueError(f"{wanted.name} has changed while it was read")

    @contextmanager
    def skipping(self, listed: Listed) -> Iterator[None]:
        """Pass over a conversation that proves faulty, unless a named path has no other."""
        with self._skipping(may_skip=listed.number in self._dispensable):
            yield

    def first_skips(self) -> list[str]:
        lines = [f"  {line}" for line in self.skipped[:_MOST_SKIPS_SHOWN]]
        return lines + ["  ..."] * (len(self.skipped) > len(lines))

    def _list(self, source: _Source) -> None:
        transcripts = self._load(source)
        if source.is_found and not any(saved.messages for saved in transcripts):
            raise ValueError(f"{source.path}: it holds no messages")
        numbered = enumerate(transcripts, len(self.listing) + 1)
        listing = [Listed.of(saved, number) for number, saved in numbered]
        errors = [ValueError(listed.error) for listed in listing if listed.error]
        if len(errors) == len(listing):
            raise errors[0]
        for error in errors:
            self._skip(error)
        source.listing = listing
        self.listing += listing
        if source.is_found or listing[1:]:
            self._dispensable.update(listed.number for listed in listing)
        if len(self._sources) == 1 or source.path == "-" or not os.path.isfile(source.path):
            source.kept = transcripts

    def _read(self, source: _Source, numbers: set[int]) -> Iterator[tuple[Listed, Transcript]]:
        for listed, saved in zip(source.listing, source.kept or self._load(source), strict=False):
            if listed.number in numbers:
                yield listed if source.kept else Listed.of(saved, listed.number).checked(), saved

    def _load(self, source: _Source) -> list[Transcript]:
        transcripts = load_transcripts(source.path, thread=self._thread, strict=False)
        check_thread(transcripts, self._thread, source.path)
        return transcripts

    def _once(self, sources: Iterable[_Source]) -> list[_Source]:
        """Paths that overlap, or a link such as `latest.jsonl`, must not double the cost."""
        firsts: dict[str, _Source] = {}
        for source in sources:
            first = firsts.setdefault(os.path.realpath(source.path), source)
            if first is not source:
                first.is_found &= source.is_found
                self._skip(ValueError(f"{name_of(source.path)}: it is {name_of(first.path)} again"))
        return list(firsts.values())

    def _sources_in(self, path: str) -> Iterator[_Source]:
        if path == "-" or not os.path.isdir(path):
            yield _Source(path, is_found=False)
            return
        for folder, inner, names in os.walk(path, onerror=self._skip):
            for name in sorted(inner):
                if name in _NOT_SEARCHED or os.path.islink(os.path.join(folder, name)):
                    self._skip(ValueError(f"{os.path.join(folder, name)}: it is not searched"))
            inner[:] = sorted(set(inner) - _NOT_SEARCHED)
            for file in (os.path.join(folder, name) for name in sorted(names)):
                if os.path.isfile(file):
                    yield _Source(file, is_found=True)
                else:  # reading a pipe or a device might never end
                    self._skip(ValueError(f"{file}: it is not a regular file"))

    @contextmanager
    def _skipping(self, *, may_skip: bool) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            if not may_skip:
                raise
            self._skip(error)

    def _skip(self, error: ValueError | OSError) -> None:
        self.skipped.append(unbroken(complaint_of(error)))
