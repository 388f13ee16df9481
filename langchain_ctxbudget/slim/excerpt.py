"""For text of any kind: writes the chosen lines in order, and names what the cut ones held."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from langchain_ctxbudget.forks import cached_property
from langchain_ctxbudget.slim.slimmer import SlimContext, mark_length
from langchain_ctxbudget.text.cutting import head, tail, unbroken_runs

_MAX_NAMED = 400_000  # characters searched for names
_MIN_NAME, _MAX_NAME = 4, 120
_NAME = r"(?<![\w.@+:$%#-])[A-Za-z_](?:[\w.@+:$%#-]++|(?<=\d),(?=\d))++"
# A run that may be a path, a URL or a Chinese file name is not taken apart.
_PATH = r"[/\\]|[^\0-\x7f](?:[_-]|\w*+\.[A-Za-z])|[\d_-][万亿]|[_-][^\0-\x7f]|[\xc0-\u1fff]"
_CODE_NAME = r"[0-9_./\\]|[a-z][A-Z]"
_GAP_FRAME = len("[… ]\n")
_MIN_SIZE = 200  # characters from which an excerpt must hold a line
_MIN_LINE = 30  # with less room, no more lines are tried
_MIN_NAMES, _NAMES_FRAME = 60, 30  # the least room for a list of names, and what its wording takes
_SPARE_SHARE = 0.05  # of the size: if names leave more, lines get it
_OUTLINE_SHARE = 0.75  # of the room for what is said of cut lines
_SAMPLE_LINES, _SAMPLE_LINE_CHARS = 200, 200


@dataclass(kw_only=True)
class Excerpt:
    """Lines, and the order in which they deserve room."""

    context: SlimContext
    lines: list[str]
    wanted: Sequence[Iterable[int]]
    """Runs of line indexes, best first. Each is kept from its start while there is room."""
    gap: Callable[[int, int], str] = lambda start, end: ""
    """Describes the cut lines from `start` up to `end`."""
    outline: dict[int, str] = field(default_factory=dict)
    """What to say of a line that is cut, most telling first."""
    names_share: float = 0.0
    unit: str = "lines"

    def render(self, size: int) -> str:
        """The excerpt in about `size` characters."""
        size -= mark_length(self.context, "lines")
        share = self.names_share
        kept = self._choose(int(size * (1 - share)))
        if size > _MIN_SIZE and not any(self.lines[index].strip() for index in kept):
            raise ValueError("no line is short enough to keep")
        text = self._write(kept, int(size * share))
        if share and (spare := size - len(text)) > size * _SPARE_SHARE:
            kept = self._choose(int(size * (1 - share)) + spare)
            text = self._write(kept, int(size * share) - spare)
        missing = f"{len(self.lines) - len(kept):,} of {len(self.lines):,} {self.unit} cut"
        return f"{text}\n{self.context.mark(missing)}"

    def _choose(self, room: int) -> list[int]:
        lines, kept = self.lines, {-1, len(self.lines)}
        gap_cost = len(self.gap(0, len(lines))) + _GAP_FRAME
        for run in self.wanted:
            for index in run:
                if 0 <= index < len(lines) and index not in kept:
                    neighbours = (index - 1 in kept) + (index + 1 in kept)
                    cost = len(lines[index]) + 1 + gap_cost * (1 - neighbours)
                    if cost > room:
                        break
                    kept.add(index)
                    room -= cost
            if room < _MIN_LINE:
                break
        return sorted(kept)[1:-1]

    def _write(self, kept: list[int], room: int) -> str:
        """The kept lines, with about `room` characters on the others."""
        shown, outline = set(kept), {}
        outline_room = int(room * _OUTLINE_SHARE)
        for index, entry in self.outline.items():
            if index not in shown:
                if (outline_room := outline_room - len(entry) - 2) < 0:
                    break
                outline[index] = entry
                room -= len(entry) + 2
        parts, entries = [], sorted(outline, reverse=True)
        for before, after in pairwise([-1, *kept, len(self.lines)]):
            if after > before + 1:
                inside = []
                while entries and entries[-1] < after:
                    inside.append(outline[entries.pop()])
                note = ": ".join(filter(None, [self.gap(before + 1, after), ", ".join(inside)]))
                parts.append(f"[… {note}]" if note else "[…]")
            parts += self.lines[after : after + 1]
        text = "\n".join(parts)
        names = self._missing_names(text, room - _NAMES_FRAME) if room > _MIN_NAMES else []
        return f"{text}\n[names in the cut {self.unit}: {' '.join(names)}]" if names else text

    def _missing_names(self, text: str, room: int) -> list[str]:
        shown = _count_names(text)
        return take((f'"{n}"' if " " in n else n for n in self._names if n not in shown), room)

    @cached_property
    def _names(self) -> list[str]:
        """Paths, ids and code names, the most used first."""
        text = "\n".join(self.lines)
        if len(text) > _MAX_NAMED:
            text = f"{head(text, _MAX_NAMED // 2)}\n{tail(text, _MAX_NAMED // 2)}"
        return [name for name, _ in _count_names(text).most_common()]


def _count_names(text: str) -> Counter[str]:
    """How often each path, URL, id or code name occurs, whole."""
    uses: Counter[str] = Counter()
    is_path, is_code = re.compile(_PATH).search, re.compile(_CODE_NAME).search
    names_in = re.compile(_NAME, re.ASCII).findall
    for run, times in Counter(filter(is_code, unbroken_runs(text))).items():
        for name in _path_in(run) if is_path(run) else names_in(run):
            if _MIN_NAME <= len(name := name.rstrip(".:")) <= _MAX_NAME and is_code(name):
                uses[name] += times
    return uses


def _path_in(run: str) -> list[str]:
    """The path that `run` is, or that it quotes or links to. Nothing if that is in doubt."""
    if len(run) > 2 * _MAX_NAME:
        return []
    if found := re.search(r"\]\((.+)\)\W*+$|(?<!\w)'([^']++)'", run):
        run = found[1] or found[2]
    path = run.lstrip("([{").rstrip(".,:;")
    while path.endswith((")", "]", "}")) and _open_brackets(path) < 0:
        path = path[:-1].rstrip(".,:;")
    if not path.isascii() and not path[-1].isalpha():  # a clause, and its last value may go on
        return []
    return [path] if re.match(r"[./~]*+[^\W\d]", path) and not _open_brackets(path) else []


def _open_brackets(text: str) -> int:
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def take(words: Iterable[str], room: int) -> list[str]:
    """The first of `words` that fit in `room` characters, with one between each two."""
    taken = []
    for word in words:
        if (room := room - len(word) - 1) < 0:
            break
        taken.append(word)
    return taken


def split_lines(text: str) -> list[str]:
    """The lines of `text`, as an editor numbers them."""
    return text.removesuffix("\n").split("\n")


def share_matching(pattern: str, lines: list[str]) -> float:
    """The share of non-blank lines in which `pattern` is found, judged on an even sample."""
    step = len(lines) // _SAMPLE_LINES + 1
    sample = [line[:_SAMPLE_LINE_CHARS] for line in lines[::step] if line.strip()]
    return sum(map(bool, map(re.compile(pattern).search, sample))) / max(1, len(sample))
