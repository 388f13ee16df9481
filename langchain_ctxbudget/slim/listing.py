"""Lists of paths: those that match the focus in full, and the rest with each folder said once."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict

from langchain_ctxbudget.slim.excerpt import share_matching, split_lines, take
from langchain_ctxbudget.slim.plan import Plan, Request
from langchain_ctxbudget.slim.relevance import relevance


def plan_listing(text: str, request: Request) -> Plan | None:
    """A plan for the output of `find`, `git ls-files` or a glob."""
    lines = split_lines(text)
    if len(lines) < 10 or share_matching(r"^[^\s/:,\"]*+/[^\s:,\"]*+\r?$", lines) < 0.8:
        return None
    folders: dict[str, list[str]] = defaultdict(list)
    notes = []
    for line in filter(None, map(str.strip, lines)):
        end = line.rfind("/", 0, -1) + 1
        if " " in line:
            notes.append(line)
        else:
            folders[line[:end]].append(line[end:])
    best = [lines[index].strip() for index in relevance(lines, request.focus)]
    shallow_first = sorted(folders, key=lambda folder: folder.count("/"))
    total = len(notes) + sum(map(len, folders.values()))

    def group(shown: list[str], most: int) -> list[str]:
        return [_folder_line(folder, folders[folder], most) for folder in shown]

    def render(size: int) -> str:
        whole = dict.fromkeys(take(notes, size // 5) + take(best, size // 3))
        room = size - sum(len(line) + 1 for line in whole) - len(request.mark("0,000 paths cut"))
        shown = shallow_first[: len(take(group(shallow_first[: size // 4], 0), room))]
        most = bisect_right(
            range(1, size), room, key=lambda most: len("\n".join(group(shown, most)))
        )
        listed = {folder + name for folder in shown for name in folders[folder][:most]}
        mark = request.mark(f"{total - len(listed.union(whole)):,} of {total:,} paths cut")
        return "\n".join([*whole, *group(sorted(shown), most), mark])

    return Plan(render, lambda _: "\n".join([*notes, *group(list(folders), total)]))


def _folder_line(folder: str, names: list[str], most: int) -> str:
    if len(names) == 1:
        return folder + names[0] if most else f"{folder} (1)"
    if not most:
        return f"{folder or './'} ({len(names):,})"
    more = f" (+{len(names) - most:,})" if len(names) > most else ""
    return f"{folder or './'}: {' '.join(names[:most])}{more}"
