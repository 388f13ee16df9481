"""Which files a shell command reads or changes. Of one that it cannot follow, it says nothing."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from langchain_ctxbudget.digest.touches import (
    APPEND,
    DELETE,
    EDIT,
    READ,
    WRITE,
    Touch,
    base_name,
    patched,
    within,
)

_LONGEST_PARSED = 2_000  # characters, without here-documents
_MOST_DOCUMENTS = 50  # each may cost a pass over the command
_READERS = ("cat", "nl", "head", "tail", "less", "sed", "grep", "rg", "bat", "open")
_DOCUMENT = re.compile(r"(?ms)<<-? ?(['\"]?)(\w++)\1([^\n]*+)\n(.*?)\n?^[ \t]*+\2$")
_FILE_NAME = re.compile(r"(?:[^*?$`<>|\n]*/)?(?:[^/*?$`<>|\n]*\.[A-Za-z]\w{0,9}|[A-Z]\w*file)")
# What runs only sometimes or somewhere else, and a quoted sign that would pass for a redirection.
_TOO_CLEVER = re.compile(
    r"(?m)\$\(|^\s*+(?:for|if|while) |\bcd(?: -)?\s*+(?:$|[;&])|['\"][<>|]++['\"]"
)


def touched_by(command: str, folder: str = "") -> list[Touch]:
    """The files that `command` changes, or else the one file that it only reads."""
    documents = (
        [found[4] for found in _DOCUMENT.finditer(command)] if _has_documents(command) else []
    )
    commands = _simple_commands(without_documents(command))
    changes, read = [], []
    for words in commands:
        if words[0] == "cd":
            folder = within(folder, words[-1])
            continue
        document = documents.pop(0) if "<<" in words and documents else ""
        found = list(_changes(words, document, is_alone=len(commands) == 1))
        comes_first = bool(document) and words is commands[0] is not commands[-1]
        changes += [
            touch._replace(path=within(folder, touch.path), comes_first=comes_first)
            for touch in found
            if touch.path.isprintable() and not re.search(r"^/dev/|^&|^\d$|[$`]", touch.path)
        ]
        files = _files(words, after=words[0] in ("sed", "grep", "rg"))
        read += (
            [within(folder, f) for f in files] if words[0] in _READERS and not found else ["", ""]
        )
    if len(read) != 1 or not read[0].isprintable():
        return changes
    filters = (words for words in commands if words[0] not in ("cd", "cat", "nl"))
    how = " | ".join(_joined([w for w in f if base_name(w) != base_name(read[0])]) for f in filters)
    return [Touch(read[0], READ, how=how)]


def does_one_thing(command: str) -> bool:
    return sum(words[0] != "cd" for words in _simple_commands(without_documents(command))) == 1


def without_documents(command: str) -> str:
    """`command`, with a mark in place of each here-document."""
    return _DOCUMENT.sub(r"<<…\3", command) if _has_documents(command) else command


def _has_documents(command: str) -> bool:
    return 0 < command.count("<<") <= _MOST_DOCUMENTS


def _changes(words: list[str], document: str, *, is_alone: bool) -> Iterator[Touch]:
    name, plain = words[0], _operands(words)
    sign = next((word for word in words[:-1] if word in (">", ">>")), "")
    if {"--check", "--dry-run", "--stat", "--staged", "--cached"}.intersection(words):
        return
    if name in ("apply_patch", "patch") or words[:2] == ["git", "apply"]:
        yield from patched(document)
    elif name == "tee" and plain:
        yield Touch(plain[0], APPEND if "-a" in words else WRITE, new=document)
    elif sign and (is_alone or name in ("cat", "echo", "printf")):
        at, action = words.index(sign), WRITE if sign == ">" else APPEND
        if name == "cat" and document:
            yield Touch(words[at + 1], action, new=document)
        else:
            yield Touch(words[at + 1], action, how=_joined(words[:at]))
    elif name in ("sed", "perl") and any(re.match(r"-[a-zA-Z]?i|--in-place", w) for w in words):
        paths = _files(words, after=True)
        yield from (
            Touch(p, EDIT, how=_joined([w for w in words if w not in paths])) for p in paths
        )
    elif name == "rm":
        yield from (Touch(path, DELETE) for path in plain)
    elif name in ("mv", "cp") and len(plain) == 2 and _FILE_NAME.fullmatch(plain[1]):
        yield Touch(plain[1], WRITE, how=_joined(words))
        if name == "mv":
            yield Touch(plain[0], DELETE, how=_joined(words))
    elif words[:2] == ["git", "restore"] or (words[:2] == ["git", "checkout"] and "--" in words):
        yield from (
            Touch(path, WRITE, how=_joined(words[:2])) for path in _files(words, after=True)
        )


def _operands(words: list[str]) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-") and word not in ("<<", "…")]


def _files(words: list[str], *, after: bool) -> list[str]:
    """The operands that look like files. If `after`, not the first, which is a script or a verb."""
    return list(filter(_FILE_NAME.fullmatch, _operands(words)[after:]))


def _simple_commands(command: str) -> list[list[str]]:
    """The words of each command in a list or pipeline. It is empty for what only a shell reads."""
    if len(command) > _LONGEST_PARSED or _TOO_CLEVER.search(command):
        return []
    plain = re.sub(r" \d>&?\s?\S++|\\\n", " ", command)
    lexer = shlex.shlex(plain, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(";|&\n()"):
                if "||" in word or "(" in word:
                    return []
                commands.append([])
            elif word != "sudo" or commands[-1]:
                commands[-1].append(word)
    except ValueError:  # an open quotation
        return []
    return [words for words in commands if words]


def _joined(words: list[str]) -> str:
    return " ".join(word if word in ("<<", "…") else shlex.quote(word) for word in words)
