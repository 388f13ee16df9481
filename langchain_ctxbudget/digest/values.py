"""Finds the exact values in a text: paths, ids, error codes, amounts, code names and names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from http import HTTPStatus
from typing import NamedTuple

from langchain_ctxbudget.digest.chinese import chinese_names

MAX_VALUE = 300  # anything longer is data, not a value
_LABEL_REACH = 48

_W = "A-Za-z0-9_"
_AMOUNT = r"\d{1,15}+(?:[.,]\d{1,3}+){0,6}+"
_STEP = r"[^\\/:*?\"<>|\n]"  # a character of a Windows folder or file name
_KINDS = {
    "url": r"(?:https?|ftp|s3|gs|wss?)://(?:[^\s<>\"'`()\[\]\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]"
    r"|\(\w{1,40}+\))++(?<![.,;:!?])|(?:https?)://[!#-&*-;=?-Z_a-z~]{1,300}[\w/=]",
    "path": rf"[A-Z]:\\(?:{_STEP}{{1,80}}+\\){{0,20}}+"
    rf"(?:{_STEP}{{1,80}}?\.[A-Za-z0-9]{{1,5}}(?![{_W}.]\w)(?![{_W}])|[\w-]{{0,80}}+)"
    rf"|(?:[{_W}.~-]{{0,80}}+/){{1,20}}+[{_W}-]{{0,40}}+[\u4e00-\u9fff][\w-]{{0,40}}+\.[a-z]{{2,5}}",
    "error": "|".join(f"{s.value} {s.phrase}" for s in HTTPStatus if s.value >= 400),
    "money": rf"[$¥￥€£] ?{_AMOUNT}"
    rf"|(?:\d{{1,6}}+-)?{_AMOUNT} ?(?:[€£]|[万亿]?(?:美|欧|日)?元|(?:USD|EUR|CNY|GBP)(?![{_W}]))",
    "date": r"(?:\d{4}年)?\d{1,2}月\d{1,2}[日号]|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?"
    rf"(?![{_W}-])|\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?(?!\d)",
    "number": rf"\d{{1,3}}+(?:,\d{{3}})++(?:\.\d++)?(?![{_W}])",
    # Words joined by punctuation, or one word with a digit, an underscore or a hump in it.
    "word": rf"(?:#(?=[A-Z]?\d)|~?/|\.{{1,2}}/|\.(?=[a-z])|--)?"
    rf"(?:[{_W}]++(?:(?:[./@+-]|/\.|::|:(?=\d))[{_W}]++)++"
    rf"|(?=[A-Za-z]*+[0-9_]|[A-Z]*+[a-z]++[A-Z])[{_W}]++)",
}
_WORD_KINDS = (
    r"(?P<email>[^@]++@.+\..+)|(?P<number>[\d.]{1,40}+(?<!\d\.\d\.\d))"
    r"|(?P<version>v?\d++(?:\.\d++){1,3}+(?:-?[a-z][\w.]*+)?)"
    r"|(?P<error>[A-Z]{2,5}-\d{5}|[EWF]\d{3,4}|[\w.]*(?:Error|Exception))"
    r"|(?P<path>.*/.*|.*\.(?:py|[jt]sx?|json|md|rst|txt|ya?ml|toml|cfg|ini|csv|html|css|sh|log|"
    r"pdf|docx?|xlsx?|png|jpe?g|sql|go|rs|java|c|h|cpp)(?::\d++)*+)"
    r"|(?P<id>.*\d{3}.*|[#\d].*|(?:.*[A-Z]|.*-)\d.*)|(?P<code>.*[._].*|--.*|[^-]*[a-z][A-Z].*)"
)
_NAME = (
    r"(?:\b(?:[Nn]ame(?: is|:)|I'm|I’m|I am|Mrs?\.|Ms\.|Dr\.) )"
    r"([A-Z][a-z]{1,20}+(?: [A-Z][a-z]{1,20}+){0,2})"
)
_LABEL = r"[A-Za-z][A-Za-z_]*+(?: [A-Za-z][A-Za-z_]*+){0,2}$|[\u4e00-\u9fff]{2,6}$"
_FILLER = r"^(?:(?:and|or|the|an?|my|your|is|was|of|to|for|with|in|on|at)(?: |$))+|^.*的|[是为]$"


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


def values_in(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> list[Value]:
    """The distinct exact values of `text`, in order.

    Args:
        text: English, Chinese or both.
        patterns: Patterns for ids of your own. They win over the built-in ones.

    Example:
        >>> values_in("订单号A123已发货, refund: ¥1,299.50")
        [Value(text='A123', label='订单号', kind='id'), Value(text='¥1,299.50', label='refund', kind='money')]
    """  # noqa: E501
    found: dict[str, Value] = {}
    for value, (start, kind) in locate(text, patterns).items():
        found[value] = Value(value, label_at(text, start), kind)
    return list(found.values())


def locate(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> dict[str, tuple[int, str]]:
    """Each distinct value of `text`, in order, with where it first starts and its kind."""
    found: dict[str, tuple[int, str]] = {}
    for start, value, kind in sorted(spans(text, patterns)):
        found.setdefault(value, (start, kind))
    return found


def spans(text: str, patterns: Sequence[re.Pattern[str]] = ()) -> Iterator[tuple[int, str, str]]:
    """The start, text and kind of every value, repeats included, in no set order."""
    for pattern in patterns:
        matches = [match for match in pattern.finditer(text) if 0 < len(match[0]) <= MAX_VALUE]
        yield from ((match.start(), match[0], "custom") for match in matches)
        if matches:
            text = pattern.sub(lambda match: " " * len(match[0]), text)
    any_value, word_kind, name = _compiled()
    kinds: dict[str, str | None] = {}
    for match in any_value.finditer(text):
        value, kind = match[0], match.lastgroup
        if len(value) > MAX_VALUE:
            continue
        if kind == "word":
            if value not in kinds:
                shape = word_kind.fullmatch(value) if len(value) > 2 or value.isdigit() else None
                kinds[value] = shape.lastgroup if shape else None
            kind = kinds[value]
        if kind:
            yield match.start(), value, kind
    yield from ((match.start(1), match[1], "name") for match in name.finditer(text))
    if not text.isascii():
        yield from ((start, value, "name") for start, value in chinese_names(text))


def label_at(text: str, start: int) -> str:
    """The few words that lead up to `start` on its line."""
    before = text[max(0, start - _LABEL_REACH) : start].rstrip(" \t:：=*\"'`(（[#|")
    label = re.search(_LABEL, before)
    return re.sub(_FILLER, "", label[0]) if label and label.end() == len(before) else ""


@cache
def _compiled() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    kinds = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _KINDS.items())
    plain_word = rf"[A-Za-z][a-z]*+[ ,()\n]"  # the commonest start, ruled out at once
    start = rf"(?<![{_W}])(?=[{_W}$¥￥€£#~/.-])(?!{plain_word})"
    return re.compile(f"{start}(?:{kinds})"), re.compile(_WORD_KINDS), re.compile(_NAME)
