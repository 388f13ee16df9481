"""Recognising tools by name and arguments: file reads and edits, shell, todo lists and skills."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import ToolCall

from langchain_ctxbudget.digest.records import cell, small_cell
from langchain_ctxbudget.digest.shell import touched_by
from langchain_ctxbudget.digest.touches import (
    APART,
    APPEND,
    DELETE,
    EDIT,
    READ,
    WRITE,
    Touch,
    patched,
    within,
)

COMMAND_KEYS = ("command", "cmd", "script")

_LONGEST_PATH = 500  # characters
_NAMES_A_FILE = 300  # characters of an argument, in which a file of instructions is looked for

_PATH_KEY = re.compile(
    r"(?i)(?:(?:target|notebook|relative|absolute)_?)?(?:file_?(?:path|name)?|path)"
)
_OLD_KEY = re.compile(r"(?i)old_?(?:str\w*+|text|content|code)?|search|find")
_NEW_KEY = re.compile(
    r"(?i)new_?(?:str\w*+|text|content|source|code)?|replace(?:ment)?|insert_text|code_edit"
)
_CONTENT_KEY = re.compile(r"(?i)(?:file_?)?(?:contents?|text|data|code)")
_FOLDER_KEYS = ("workdir", "cwd", "working_directory")
_VERBS = {
    **dict.fromkeys(["read", "view", "open", "cat", "get", "show", "load"], READ),
    **dict.fromkeys(["write", "create", "save"], WRITE),
    **dict.fromkeys(["edit", "update", "modify", "insert"], EDIT),
    **dict.fromkeys(["delete", "remove"], DELETE),
    "append": APPEND,
}
# A tool with any other word in its name, as `create_review_comment` has, is about something else.
_FILE_WORDS = {"file", "files", "text", "content", "contents", "local", "fs", "to", "or", "tool"}

_SETS_A_PLAN = re.compile(r"(?i)(?:write|update|set)_?(?:todos?|checklist|plan)|todos?_?write")
_PLAN_KEY = re.compile(r"(?i)todos?|plan|checklist|items|tasks|steps")
_LOADS_INSTRUCTIONS = re.compile(
    r"(?i)(?<![a-z])skill(?!s_)|(?:load|read)_?(?:instructions|playbook)"
)
_INSTRUCTIONS_FILE = re.compile(r"(?:^|/)(?:SKILL|AGENTS|CLAUDE)\.md$")
_ASKS_A_PERSON = re.compile(
    r"(?i)^ask(?:_?(?:user|human|customer|follow|question)|$)|^human|user_?input|clarif|approval"
)
_VETO = re.compile(r"(?i)\W*+(?:the )?(?:user|human)\b.{0,30}(?:reject|declin|denied|doesn.t want)")
_DELEGATES = re.compile(r"(?i)^task$|agent|delegate|research|handoff")
_WRITES = re.compile(
    r"(?i)(?:^|[_.-])(?<!get_)(?:add|book|cancel|charge|create|delete|edit|exchange|insert|issue"
    r"|modify|move|pay|post|refund|remove|return|save|send|set|submit|transfer|update|write)"
    r"(?:$|[_.-])"
)


def as_call(asked: Mapping[str, Any]) -> ToolCall:
    """A call of any form, with a name and with its arguments as a dict."""
    args = asked["args"] if isinstance(asked["args"], dict) else {"input": asked["args"]}
    return ToolCall(name=asked["name"] or "tool", args=args, id=None)


def command_of(call: ToolCall) -> str:
    """The shell command that `call` runs, if it runs one."""
    args = call["args"]
    command = next((args[key] for key in COMMAND_KEYS if key in args), "")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = command[-1] if command[-2:-1] in (["-c"], ["-lc"]) else shlex.join(command)
    command = command.strip() if isinstance(command, str) else ""
    is_verb = " " not in command and _find(args, _PATH_KEY)  # as an editor's `command` is
    return "" if is_verb else command


def files_named(call: ToolCall) -> list[Touch]:
    """The files that `call` asks to read or change. It is empty where that is unsure."""
    args = call["args"]
    if command := command_of(call):
        folder = next((args[key] for key in _FOLDER_KEYS if isinstance(args.get(key), str)), "")
        return touched_by(command, folder if folder.isprintable() else "")
    if any(
        value is True and re.fullmatch(r"(?i)dry_?run", str(key)) for key, value in args.items()
    ):
        return []
    for key, value in args.items():
        is_patch = isinstance(value, str) and re.search("(?i)patch|diff", f"{call['name']} {key}")
        if is_patch and (found := [t for t in patched(value) if t.path.isprintable()]):
            return found
    path = _find(args, _PATH_KEY)
    if not path or len(path) > _LONGEST_PATH or not path.isprintable():
        return []
    touch = _edit(args, within("", path)) or _by_name(call, within("", path))
    return [touch._replace(how=_other_arguments(args))] if touch else []


def plan_in(call: ToolCall) -> list[Any] | None:
    """The items of the plan or todo list that `call` sets, if it sets one."""
    if _SETS_A_PLAN.search(call["name"]):
        for key, items in call["args"].items():
            if isinstance(items, list) and _PLAN_KEY.fullmatch(str(key)):
                return items
    return None


def is_standing(call: ToolCall, result: str) -> bool:
    """Whether a result holds instructions that were loaded, or a person's answer or veto."""
    if _ASKS_A_PERSON.search(call["name"]) or _VETO.match(result):
        return True
    names_one = any(
        isinstance(v, str) and ".md" in v[:_NAMES_A_FILE] for v in call["args"].values()
    )
    files = files_named(call) if names_one else []
    is_read = any(t.action == READ and _INSTRUCTIONS_FILE.search(t.path) for t in files)
    return is_read or bool(_LOADS_INSTRUCTIONS.search(call["name"]))


def delegates(call: ToolCall) -> bool:
    return bool(_DELEGATES.search(call["name"]))


def writes(call: ToolCall) -> bool:
    """Whether it seems to change something. An agent that forgets such a call may make it twice."""
    return bool(_WRITES.search(call["name"]))


def _edit(args: Mapping[str, Any], path: str) -> Touch | None:
    edits = args["edits"] if isinstance(args.get("edits"), list) else [args]
    pairs = [(_find(e, _OLD_KEY), _find(e, _NEW_KEY)) for e in edits if isinstance(e, dict)]
    if not pairs or any(new is None for _, new in pairs):
        return None
    old, new = (APART.join(text or "" for text in texts) for texts in zip(*pairs, strict=True))
    return Touch(path, EDIT, old, new)


def _by_name(call: ToolCall, path: str) -> Touch | None:
    args = call["args"]
    name = re.split(r"__|\.", str(args.get("command") or call["name"]))[-1]
    words = [w for w in re.findall(r"[A-Z]?[a-z]++", name) if w.lower() not in _FILE_WORDS]
    actions, content = [_VERBS.get(word.lower()) for word in words], _find(args, _CONTENT_KEY)
    if not actions or None in actions or not (action := actions[0]):
        return None
    if action in (READ, DELETE):
        return Touch(path, action) if content is None else None
    is_appended = args.get("append") is True or args.get("mode") in ("a", "append")
    return None if content is None else Touch(path, APPEND if is_appended else action, new=content)


def _other_arguments(args: Mapping[str, Any]) -> str:
    """Such as a repository or a range of lines. A flag that is off says nothing."""
    told = (_PATH_KEY, _OLD_KEY, _NEW_KEY, _CONTENT_KEY)
    cells = {
        cell(key): small_cell(value)
        for key, value in args.items()
        if value not in (False, None, "") and key not in ("command", "edits")
        if not any(pattern.fullmatch(str(key)) for pattern in told)
    }
    return ", ".join(f"{key}={text}" for key, text in cells.items() if text)


def _find(args: Mapping[str, Any], name: re.Pattern[str]) -> str | None:
    return next((v for k, v in args.items() if isinstance(v, str) and name.fullmatch(str(k))), None)
