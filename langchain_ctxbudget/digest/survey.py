"""All that a fold knows before it chooses: the statements, how they stand, and their scorer."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set

from langchain_ctxbudget.digest.file_events import Piece
from langchain_ctxbudget.digest.names import carried_names, lone_names, without_names
from langchain_ctxbudget.digest.pieces import lines_in
from langchain_ctxbudget.digest.reading import read_history
from langchain_ctxbudget.digest.relations import Relations
from langchain_ctxbudget.digest.scoring import Scorer
from langchain_ctxbudget.digest.statements import (
    CALL,
    CHANGE,
    SOURCE,
    Reading,
    Statement,
    bare,
)
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.text.values import Patterns

_NEVER_SLIMMED = 4000  # characters of a result that is rarely cut


class Survey:
    """Reads the messages of one fold. The arguments are those of `build_digest`.

    Args:
        wanted: The terms of its focus.

    Attributes:
        readings: Of the folded messages, in order, and then the lists of lone names.
        file_of: For the label of a list of names, the file whose text they are from.
        candidates: Their statements that still hold, and that the request does not hold whole.
        shown: The statements that the request holds anyway.
    """

    def __init__(
        self,
        folded: Sequence[Entry],
        recent: Sequence[Entry],
        limit: int,
        whole: Collection[int] = (),
        patterns: Patterns = (),
        carried: Sequence[Reading] = (),
        wanted: Set[str] = frozenset(),
    ) -> None:
        fresh = read_history(folded, limit, patterns, wanted)
        live = read_history(recent, limit, patterns)
        present = {reading.root.number for reading in fresh}
        carried = [reading for reading in carried if reading.root.number not in present]
        named = carried_names(carried, fresh + live)
        self.readings = [*filter(None, map(without_names, carried)), *fresh]
        self.readings.sort(key=lambda reading: reading.root.number)
        self.relations = Relations(self.readings + live)
        old, new = ([s for r in part for s in r.statements] for part in (self.readings, live))
        newest = recent[0].number - 1 if recent else max((s.number for s in old), default=0)
        self.scorer = Scorer([*named, *old, *new], self.relations, newest)

        def is_whole(statement: Statement) -> bool:
            """A call's own line is still needed beside its result or its message."""
            return statement.number in whole and statement.kind != CALL

        # A long result may be slimmed, so what it says cannot be counted on.
        long = {
            e.number for e in recent if e.who == "tool" and len(e.text) > max(_NEVER_SLIMMED, limit)
        }
        self.shown = [*filter(is_whole, old), *(s for s in new if s.number not in long)]
        gone = {*self.relations.outdated, *filter(is_whole, old)}
        self.candidates = []
        for statement in old:
            if statement in gone or statement.parent in gone:
                gone.add(statement)
            else:
                self.candidates.append(statement)
        listings = lone_names(self.candidates, named)
        self.readings += listings
        self.candidates += [s for listing in listings for s in listing.statements]
        self.file_of = {listing.root: listing.touch.path for listing in listings if listing.touch}

    def hold(self, runs: Sequence[Piece]) -> None:
        """Count these lines of files as shown. That one was changed is still worth telling."""
        lines = {(run.path, line.strip()) for run in runs for line in ("", *run.text.split("\n"))}
        anywhere = lines_in(runs)
        code = ((s, bare(s.text)) for s in self.candidates if s.kind in (SOURCE, CHANGE))
        held = {s for s, line in code if line in anywhere or (s.root.file, line) in lines}
        self.shown += held
        self.candidates = [s for s in self.candidates if s.kind == CHANGE or s not in held]
