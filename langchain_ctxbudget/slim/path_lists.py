"""Lists of paths: those that match the focus in full, and the rest with each folder said once."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict

from langchain_ctxbudget.slim.excerpt import share_matching, split_lines, take
from langchain_ctxbudget.slim.relevance import relevance
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext

_MIN_LINES = 10
_MIN_NAMES, _MIN_PATHS = 0.8, 0.4  # shares of the lines
_NOTES_SHARE, _MENTIONED_SHARE = 1 / 5, 1 / 3  # of the size
_MIN_FOLDER_LINE = 4  # characters

_NAME = r"^[^\s:,\"(){}=;]++:?\r?$"
_FOLDER = r"\.|[^ /]*+/"
_PATH = r"/|\.[A-Za-z]\w*+\r?$"


def draft_listing(text: str, context: SlimContext) -> Draft | None:
    """A draft for the output of `find`, `ls -R`, `git ls-files` or a glob."""
    lines = split_lines(text)
    if len(lines) < _MIN_LINES or share_matching(_NAME, lines) < _MIN_NAMES:
        return None
    if share_matching(_PATH, lines) < _MIN_PATHS or not (found := _paths(lines)):
        return None
    paths, notes = found
    folders: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        end = path.rfind("/", 0, -1) + 1
        folders[path[:end]].append(path[end:])
    best = [paths[index] for index in relevance(paths, context.focus)]
    shallow_first = sorted(folders, key=lambda folder: folder.count("/"))

    def group(shown: list[str], most: int) -> list[str]:
        return [_folder_line(folder, folders[folder], most) for folder in shown]

    def render(size: int) -> str:
        mentioned = take(best, int(size * _MENTIONED_SHARE))
        whole = dict.fromkeys(take(notes, int(size * _NOTES_SHARE)) + mentioned)
        room = size - sum(len(line) + 1 for line in whole) - len(context.mark("0,000 paths cut"))
        shown = shallow_first[
            : len(take(group(shallow_first[: size // _MIN_FOLDER_LINE], 0), room))
        ]
        most = bisect_right(
            range(1, size), room, key=lambda most: len("\n".join(group(shown, most)))
        )
        listed = {folder + name for folder in shown for name in folders[folder][:most]}
        listed.update(whole)
        missing = f"{sum(path not in listed for path in paths):,} of {len(paths):,} paths"
        others = sum(note not in whole for note in notes)
        mark = context.mark(
            f"{missing} and {others:,} other lines cut" if others else f"{missing} cut"
        )
        return "\n".join([*whole, *group(sorted(shown), most), mark])

    return Draft(render, lambda _: "\n".join([*notes, *group(list(folders), len(paths))]))


def _paths(lines: list[str]) -> tuple[list[str], list[str]] | None:
    """The paths, each with the folder that `ls` named above it, and the lines that are not.

    None if they stand under headings such as `Deleted:`, which regrouping would take from them.
    """
    paths: list[str] = []
    notes, folder = [], ""
    lines = list(filter(None, map(str.strip, lines)))
    headings = [line for line in lines if line.endswith(":")]
    parents = {heading.partition("/")[0] for heading in headings if "/" in heading}
    for line in lines:
        if line.endswith(":") and (re.match(_FOLDER, line) or line[:-1] in parents):
            folder = line[:-1].removesuffix("/") + "/"
        elif line.endswith(":"):
            if paths:
                return None
            notes.append(line)
        elif line.startswith(("<", "[")):  # the tool's own note, perhaps of a cut
            notes.append(line)
            folder = folder and "…/"
        elif " " in line and not folder and "/" not in line.partition(" ")[0]:
            notes.append(line)
        elif folder and "/" in line[:-1]:  # `ls` gives bare names
            return None
        else:
            paths.append(folder + line)
    return paths, notes


def _folder_line(folder: str, names: list[str], most: int) -> str:
    if len(names) == 1:
        return folder + names[0] if most else f"{folder} (1)"
    if not most:
        return f"{folder or './'} ({len(names):,})"
    more = f" (+{len(names) - most:,})" if len(names) > most else ""
    quoted = (f'"{name}"' if " " in name else name for name in names[:most])
    return f"{folder or './'}: {' '.join(quoted)}{more}"
