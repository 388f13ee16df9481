"""Whether a tool call succeeded or failed, told from its status, exit code or error text."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from langchain_core.messages import ToolCall

from langchain_ctxbudget.digest.tools import command_of
from langchain_ctxbudget.digest.touches import Touch
from langchain_ctxbudget.messages.entries import Entry, is_blank
from langchain_ctxbudget.text.errors import without_colour
from langchain_ctxbudget.text.parsing import parse_data, parse_records

# How sure it is that a file was changed.
DONE, UNCLEAR, DOUBTED, FAILED = "done", "unclear", "doubted", "failed"

_MAX_DATA = 200_000  # characters; longer data is read as text
_OPENING = 400  # characters of a result that say how it went
_LONGEST_COMPLAINT = _OPENING // 3  # a shorter answer to a read may not be the file
_MAX_INDENT = 100  # characters before data starts
_EXIT_HEAD, _EXIT_TAIL = 200, 80  # characters at each end, in which an exit code is looked for
_EXIT = re.compile(
    r"(?im)^[<\[]?(?:(?:process|command) (?:exited|failed|finished|succeeded) with (?:exit )?code"
    r"|exit[ _](?:code|status)|return_?code)[>:= ]{1,2}(-?\d{1,3})\b(?:</\w++>|\])?$\n?"
)
_PREAMBLE = re.compile(r"\A(?:[^\n]{0,80}+\n){0,5}?Output:\n")
_WRAPPER = re.compile(r"\A\s*+<(output|stdout)>\n?(.*)</\1>\s*+\Z", re.DOTALL)
_ERROR = re.compile(
    r"(?i)\W*+\w{0,12}error\b|traceback \("
    r"|\W*+(?:[a-z]++ failed|[\u4e00-\u9fff]{0,6}(?:错误|失败))[:：]"
    r"(?!\s*+(?:0\b|(?:none|无)(?!\w| \w)))"  # a report may say that there were none
)
_TROUBLE = re.compile(
    r"(?i)error|fail|reject|declin|denied|refus|invalid|unable|cannot|n['’]t\b"
    r"|\bno(?:t| such| match| changes)\b|\b(?:ok|success)\W{1,4}false"
    "|失败|错误|拒绝|无法|未[能找]|不存在|エラー|失敗|실패|오류|fehl|nicht"
)
_SUCCESS = re.compile(
    r"(?i)\b(?:ok|done|success\w*+|updated|applied|written|wrote|created|saved|edited|deleted)\b"
    "|成功|已"
)


class Outcome(NamedTuple):
    """A result without its wrapping.

    Attributes:
        status: `failed`, or an exit code, where the result states either.
        text: What the tool said.
        data: The same as an object or array, if it is one.
    """

    status: str = ""
    text: str = ""
    data: Any = None

    @property
    def has_failed(self) -> bool:
        return self.status not in ("", "exit 0")

    def verdict(self, touch: Touch | None = None) -> str:
        """Whether a change went through. Words can lower a verdict, but only `DONE` is claimed."""
        if self.status.startswith("exit"):
            return (
                DONE if not self.has_failed else UNCLEAR if touch and touch.comes_first else FAILED
            )
        opening = self.text.lstrip()[:_OPENING]
        opening = opening.replace(touch.path, " ") if touch else opening
        if self.has_failed or _ERROR.match(opening):
            return FAILED
        first = opening if self.data else opening.partition("\n")[0].partition(". ")[0]
        if not opening or (_SUCCESS.search(first) and not hints_at_trouble(first)):
            return DONE
        return DOUBTED if hints_at_trouble(opening) else UNCLEAR

    def is_a_file(self) -> bool:
        """Whether the answer to a read is plainly the file, and not a complaint about it."""
        is_long = len(self.text) > _LONGEST_COMPLAINT and self.text.count("\n") > 2
        return is_long and self.data is None and not (self.has_failed or _ERROR.match(self.text))


def outcome_of(result: Entry, call: ToolCall | None = None) -> Outcome:
    """Only a command has an exit code: in a file or a page, such a line is part of the text."""
    text, is_command = without_colour(result.text), bool(call and command_of(call))
    code: int | None = None
    match data := _data(text):
        case {"output": str(text), "metadata": {"exit_code": int(code)}}:
            data = None
        case {"exit_code": int(code)} | {"returncode": int(code)} if is_command:
            pass
        case None if is_command:
            tail = max(len(text) - _EXIT_TAIL, 0)
            if found := _EXIT.search(text, 0, _EXIT_HEAD) or _EXIT.search(text, tail):
                code, text = int(found[1]), text[: found.start()] + text[found.end() :]
                text = _WRAPPER.sub(r"\2", _PREAMBLE.sub("", text))
    others = result.media or ["content"] * (not result.text and not is_blank(result.message))
    text = "\n".join([text, *(f"[{other} left out]" for other in others)]).strip("\n")
    status = "" if code is None else f"exit {code}"
    return Outcome("failed" if result.has_failed and not code else status, text, data)


def hints_at_trouble(text: str) -> bool:
    return bool(_TROUBLE.search(text))


def _data(text: str) -> Any:
    """JSON, its Python repr, or records on lines of their own with no other text."""
    if len(text) > _MAX_DATA or text[:_MAX_INDENT].lstrip("\ufeff \n")[:1] not in ("{", "["):
        return None
    if (data := parse_data(text)) is not None:
        return data
    before, records, after = parse_records(text) or ("", None, "")
    return None if (before + after).strip() else records
