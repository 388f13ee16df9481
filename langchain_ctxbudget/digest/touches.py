"""`Touch`: a read, write or deletion of a file; the files in a patch; when two paths are one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

READ, EDIT, WRITE, APPEND, DELETE = "read", "edit", "write", "append", "delete"

APART = "\n\0\n"
"""Stands in both the old and the new text of an edit, between parts that are not adjacent."""

_MOST_COMPARED = 600  # lines; a larger edit counts as replacing all of its text
_PATCHED = re.compile(
    r"^(?:\*\*\* (Add|Update|Delete) File: (.++)|--- (?:a/)?(\S++).*+\n\+\+\+ (?:b/)?(\S++).*+)$",
    re.MULTILINE,
)


class Touch(NamedTuple):
    """One file's part in a call.

    Attributes:
        how: What else the call says of it, such as a range of lines or a `sed` script.
        comes_first: Whether other commands follow it, so that a failure is likely theirs.
    """

    path: str
    action: str
    old: str = ""
    new: str = ""
    how: str = ""
    comes_first: bool = False

    def hunks(self) -> list[tuple[list[str], list[str]]]:
        """For each run of lines that differ, those that are removed and those that are added."""
        old, new = self.old.splitlines(), self.new.splitlines()
        if not (old and new) or max(len(old), len(new)) > _MOST_COMPARED:
            return [(old, new)]
        keys = [[line.strip() for line in lines] for lines in (old, new)]
        before, after = (old, new) if keys[0] == keys[1] else keys  # an indent counts if it is all
        runs = SequenceMatcher(None, before, after).get_opcodes()
        return [(old[a:b], new[c:d]) for kind, a, b, c, d in runs if kind != "equal"]

    def removed_lines(self) -> set[str]:
        """The lines, without their indent, that it leaves none of."""
        return set(map(str.strip, self.old.splitlines())) - set(
            map(str.strip, self.new.splitlines())
        )


def patched(text: str) -> Iterator[Touch]:
    """The files of a unified diff, or of the patch format that Codex writes."""
    headers = list(_PATCHED.finditer(text))
    for header, end in zip(headers, [h.start() for h in headers[1:]] + [len(text)], strict=False):
        verb, path, before, after = header.groups()
        lines = [
            "\0" * 2 if x.startswith("@@") else x for x in text[header.end() : end].splitlines()
        ]
        old, new = ("\n".join(x[1:] for x in lines if x[:1] in (sign, " ", "\0")) for sign in "-+")
        if verb == "Delete" or after == "/dev/null":
            yield Touch((path or before).strip(), DELETE)
        elif verb == "Add" or before == "/dev/null":
            yield Touch((path or after).strip(), WRITE, new=new.removeprefix("\0\n"))
        else:
            yield Touch((path or after).strip(), EDIT, old, new)


def may_be_same(one: str, other: str) -> bool:
    """Whether two paths are equal, or one may be the other from a folder further up."""
    short, long = sorted((one, other), key=len)
    return long == short or (long.startswith(("/", "~")) and long.endswith(f"/{short}"))


def before_change(number: int, *, is_sure: bool) -> str:
    """What is said of a file's text that message `number` has changed, or may have."""
    return f"before the change in m{number}" if is_sure else f"before m{number} may have changed it"


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def within(folder: str, path: str) -> str:
    """`path` as seen from outside `folder`."""
    if not folder or path.startswith(("/", "~")):
        return path.removeprefix("./")
    return f"{folder.rstrip('/')}/{path.removeprefix('./')}"
