"""Finds the exact values in a text: paths, ids, error codes, amounts, code names and names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from http import HTTPStatus
from typing import NamedTuple

from langchain_ctxbudget.digest.chinese import chinese_names

Patterns = Sequence[re.Pattern[str]]
Span = tuple[int, str, str]

MAX_VALUE = 300  # anything longer is data, not a value
_LABEL_REACH = 36

_W = "A-Za-z0-9_"
_AMOUNT = r"\d{1,15}+(?:[.,]\d{1,3}+){0,6}+"
_STEP = r"[^\\/:*?\"<>|\n]"  # a character of a Windows folder or file name
_KINDS = {
    "url": r"(?:https?|ftp|s3|gs|wss?)://(?:[^\s<>\"'`()\[\]\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]"
    r"|\(\w{1,40}+\)){1,400}(?<![.,;:!?])",
    "path": rf"[A-Z]:\\(?:{_STEP}{{1,80}}+\\){{0,20}}+"
    rf"(?:{_STEP}{{1,80}}?\.[A-Za-z0-9]{{1,5}}(?![{_W}.]\w)(?![{_W}])|[\w-]{{0,80}}+)"
    rf"|(?:[{_W}.~-]{{0,80}}+/){{1,20}}+[{_W}-]{{0,40}}+[\u4e00-\u9fff][\w-]{{0,40}}+\.[a-z]{{2,5}}",
    "error": "|".join(f"{s.value} {s.phrase}" for s in HTTPStatus if s.value >= 400),
    "money": rf"[$¥￥€£] ?{_AMOUNT}"
    rf"|(?:\d{{1,6}}+-)?{_AMOUNT} ?(?:[€£]|[万亿]?(?:美|欧|日)?元|(?:USD|EUR|CNY|GBP)(?![{_W}]))",
    "date": r"(?:\d{4}年)?\d{1,2}月\d{1,2}[日号]|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?"
    rf"(?![{_W}-])|\d\d?:\d\d(?::\d\d)?(?:-\d\d?:\d\d)?(?: ?[AP]M)?(?!\d)",
    "number": rf"\d{{1,3}}+(?:,\d{{3}})++(?:\.\d++)?(?![{_W}])",
    # Words joined by punctuation, or one word with a digit, an underscore or a hump in it.
    "word": rf"(?:#(?=[A-Z]?\d)|~/|(?<![<*])/|\.{{1,2}}/|(?<![)\]])\.(?=[a-z])|--)?"
    rf"(?:[{_W}]++(?:(?:[./@+-]|/\.|::|:(?=\d))[{_W}]++)++"
    rf"|(?=[A-Za-z]*+[0-9_]|[A-Z]*+[a-z]++[A-Z])[{_W}]++)",
}
_WORD_KINDS = (
    r"\d*+s/.*"  # a sed command is nothing
    r"|(?P<email>[^@]++@.+\..+)|(?P<number>\d++(?:\.\d++)?)"
    r"|(?P<version>v?\d++(?:\.\d++){1,3}+(?:-?[a-z][\w.]*+)?)"
    r"|(?P<error>[A-Z]{2,5}-\d{5}|[EWF]\d{3,4}|[\w.]*(?:Error|Exception))"
    r"|(?P<path>.*/.*|.*\.(?:py|[jt]sx?|json|md|rst|txt|ya?ml|toml|cfg|ini|csv|html|css|sh|log|"
    r"pdf|docx?|xlsx?|png|jpe?g|sql|go|rs|java|c|h|cpp)(?::\d++)*+)"
    r"|(?P<id>.*\d{3}.*|[#\d].*|(?:.*[A-Z]|.*-)\d.*)|"
    r"(?P<code>.{2,}[._].*|.[._].{2,}|--.*|[^-]*(?:[a-z][A-Z]|\d).*|_.*)"
)
_NAME = (
    r"(?:\b(?:[Nn]ame(?: is|:)|I'm|I’m|I am|Mrs?\.|Ms\.|Dr\.) )"
    r"([A-Z][a-z]{1,20}+(?: [A-Z][a-z]{1,20}+){0,2})"
)
_NOT_FILLER = r"(?!(?:and|are|[Tt]he|was|for|from|with|your|has|have|that|this)\b)"
_LABEL_WORD = rf"(?<![{_W}]){_NOT_FILLER}(?:_*+[A-Za-z][{_W}]{{2,}}+|ID|id\b)"
_LABEL = rf"{_LABEL_WORD}(?: {_LABEL_WORD})?|(?:(?![的是为有了和])[\u4e00-\u9fff]){{2,}}+"
_FIELD = r"^[ *-]{0,4}+([^\W\d]++(?: [^\W\d]++){0,2}+(?:: |：)\S++(?: \S++){0,3}+)\r?$"


class Value(NamedTuple):
    """Something that must be copied exactly.

    Attributes:
        text: The value, character for character.
        label: The words that introduce it on its line, if any.
        kind: `url`, `path`, `email`, `error`, `money`, `date`, `version`, `id`, `number`, `code`,
            `name`, or `custom` for a match of one of your patterns.
    """

    text: str
    label: str
    kind: str


def values_in(text: str, patterns: Patterns = ()) -> list[Value]:
    """The distinct exact values of `text`, in order.

    Args:
        text: English, Chinese or both.
        patterns: Patterns for ids of your own. They win over the built-in ones.

    Example:
        >>> values_in("订单号A123已发货")
        [Value(text='A123', label='订单号', kind='id')]
    """
    values: dict[str, Value] = {}
    for start, value, kind in spans(text, patterns):
        if value not in values:
            label = _label(text, start)
            values[value] = Value(value, label[0] if label else "", kind)
    return list(values.values())


def spans(text: str, patterns: Patterns = ()) -> list[Span]:
    """The start, text and kind of every value, in order and with repeats."""
    found: list[Span] = []
    for pattern in patterns:
        found += [(match.start(), match[0], "custom") for match in pattern.finditer(text)]
        text = pattern.sub(lambda match: " " * len(match[0]), text)
    any_value, name = _compiled()
    for match in any_value.finditer(text):
        kind = match.lastgroup
        if kind := _kind_of_word(match[0][: MAX_VALUE + 1]) if kind == "word" else kind:
            found.append((match.start(), match[0], kind))
    found += [(match.start(1), match[1], "name") for match in name.finditer(text)]
    if not text.isascii():
        found += [(start, value, "name") for start, value in chinese_names(text)]
    return sorted(span for span in found if 0 < len(span[1]) <= MAX_VALUE)


def parts(value: str) -> list[str]:
    """`value` without its sign, then the values that can be read from it: `a/b.py` has `b.py`."""
    value = value.lstrip("#$")
    if re.fullmatch(r"\w*+", value) or " " in value or value.replace(".", "").isdigit():
        return [value]
    cuts = [match.start() for match in re.finditer("[./:]", value)][-8:]
    ends = [value[cut + 1 :] for cut in cuts] + [value[:cut] for cut in cuts]
    return list(dict.fromkeys([value, *ends, *re.split("[./:]", value)]))


def held_by(text: str, patterns: Patterns = ()) -> list[str]:
    """The values that a reader of `text` has."""
    return [part for _, value, _ in spans(text, patterns) for part in parts(value)]


def speaks_for_itself(value: str, kind: str) -> bool:
    """`src/app.py` needs no label. `4821` does."""
    if kind in ("code", "id", "error"):
        return bool(re.search("[a-z]{4}", value))
    return kind in ("path", "url", "email", "name")


def with_label(text: str, start: int, value: str) -> str:
    """The value at `start` with the words that give it meaning, or nothing if there are none."""
    end = start + len(value)
    if label := _label(text, start):
        return re.sub(r"[(（\[*`]", "", text[label.start() : start]) + value
    after = re.compile(rf"[^\w\n]{{0,20}}+(?:{_LABEL})").match(text, end, end + _LABEL_REACH)
    return value + after[0] if after and not after[0].startswith(". ") else ""


def as_field(text: str, start: int) -> str:
    """The line around `start`, if it is a short `key: value`."""
    reach = max(0, start - 2 * _LABEL_REACH)
    line = text.rfind("\n", reach, start) + 1 or reach
    field = re.compile(_FIELD, re.MULTILINE).match(text, line, start + MAX_VALUE)
    return field[1] if field and field.start(1) < start < field.end() else ""


def _label(text: str, start: int) -> re.Match[str] | None:
    """The last word or two before `start` on its line."""
    reach = max(0, start - _LABEL_REACH)
    reach = max(reach, *(text.rfind(stop, reach, start) + 1 for stop in ("\n", ". ", "。")))
    return [None, *re.compile(_LABEL).finditer(text, reach, start)][-1]


@lru_cache(maxsize=4096)
def _kind_of_word(word: str) -> str | None:
    shape = re.fullmatch(_WORD_KINDS, word) if len(word) > 2 or word.isdigit() else None
    return shape.lastgroup if shape else None


@cache
def _compiled() -> tuple[re.Pattern[str], re.Pattern[str]]:
    kinds = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items())
    plain_word = r"[A-Za-z][a-z]*+[ ,()\n]"  # the commonest start, ruled out at once
    start = rf"(?<![{_W}])(?=[{_W}$¥￥€£#~/.-])(?!{plain_word})"
    return re.compile(f"{start}(?:{kinds})"), re.compile(_NAME)
