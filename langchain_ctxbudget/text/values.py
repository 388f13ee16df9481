"""The patterns for exact values (paths, ids, error codes, amounts, versions), `ValuePattern`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from http import HTTPStatus
from typing import NamedTuple

from langchain_ctxbudget.text.chinese import chinese_names


class ValuePattern(NamedTuple):
    """A kind of exact value, and how to find it.

    Attributes:
        kind: What `values_in` calls a match.
        pattern: A regular expression. Its whole match is the value.

    Example:
        >>> values_in("see blue fox 12", [ValuePattern("ticket", r"blue fox \\d+")])
        [Value(text='blue fox 12', label='see', kind='ticket')]
    """

    kind: str
    pattern: str | re.Pattern[str]


PatternLike = str | re.Pattern[str] | ValuePattern
Patterns = Sequence[re.Pattern[str]]
Span = tuple[int, str, str]

CUSTOM = "custom"  # the kind of a bare pattern's matches
IN_CODE = ("path", "code", "error")  # the kinds that have parts, and that code is made of

MAX_VALUE = 300  # anything longer is data, not a value
_LABEL_REACH = 36  # characters before a value
_DISTINCTIVE = 4  # characters; a shorter number, id or name in code turns up by chance
_MOST_CUTS = 6  # the last separators of a path or a dotted name, at which it gives parts

_W = "A-Za-z0-9_"
_AMOUNT = r"\d{1,15}+(?:[.,]\d{1,12}+){0,6}+"
_SCALE = rf"(?:[万亿千]|(?:[kKMBT]|[bm]n| (?:m|b|tr)illion| thousand)(?![{_W}]))?"
_FOLDERS_TO_HAN = rf"(?:[{_W}.~-]{{0,80}}+/){{1,20}}+[{_W}-]{{0,40}}+[\u4e00-\u9fff][\w-]{{0,40}}+"
_HAN_FOLDER = r"(?<=[ \"'`])[\u4e00-\u9fff]{1,8}+"  # only a space or a quote shows where it starts
_STEP = r"[^\\/:*?\"<>|\n]"  # a character of a Windows folder or file name
_KINDS = (
    ValuePattern(
        "url",
        r"(?:https?|ftp|s3|gs|wss?)://"
        r"(?:[^\s<>\"'`()\[\]\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]"
        r"|\(\w{1,40}+\)){1,400}(?<![.,;:!?])",
    ),
    ValuePattern(
        "path",
        rf"[A-Z]:\\(?:{_STEP}{{1,80}}+\\){{0,20}}+"
        rf"(?:{_STEP}{{1,80}}?\.[A-Za-z0-9]{{1,5}}(?![{_W}.]\w)(?![{_W}])|[\w-]{{0,80}}+)"
        rf"|{_FOLDERS_TO_HAN}\.[a-z]{{2,5}}"
        rf"|{_HAN_FOLDER}(?:/[\u4e00-\u9fff][\w-]{{0,40}}+){{1,20}}+\.[a-z]{{2,5}}"
        rf"|{_FOLDERS_TO_HAN}/(?:[\w.-]{{1,40}}+/){{0,20}}+[\w-]{{1,40}}+\.[a-z]{{2,5}}"
        rf"|[{_W}-]{{1,40}}+[\u4e00-\u9fff]{{1,12}}+[_-][\w-]{{1,40}}+\.[a-z]{{2,5}}",
    ),
    ValuePattern("error", "|".join(f"{s.value} {s.phrase}" for s in HTTPStatus if s.value >= 400)),
    ValuePattern(
        "money",
        rf"[$¥￥€£] ?{_AMOUNT}{_SCALE}"
        rf"|(?:\d{{1,6}}+-)?{_AMOUNT} ?"
        rf"(?:[€£]|[万亿]?(?:美|欧|日)?元|(?:USD|EUR|CNY|GBP)(?![{_W}]))",
    ),
    ValuePattern(
        "date",
        r"(?:\d{4}年)?\d{1,2}月\d{1,2}[日号]|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?Z?)?"
        rf"(?![{_W}-])|\d\d?:\d\d(?::\d\d)?(?:-\d\d?:\d\d)?(?: ?[AP]M)?(?!\d)",
    ),
    ValuePattern("number", rf"{_AMOUNT}[万亿千]++|\d{{1,3}}+(?:,\d{{3}})++(?:\.\d++)?(?![{_W}])"),
    # Words joined by punctuation, or one word with a digit, an underscore or a hump in it.
    ValuePattern(
        "word",
        rf"(?:#(?=[A-Z]?\d)|~/|(?<![<*])/|\.{{1,2}}/|(?<![)\]])\.(?=[a-z])|--)?"
        rf"(?:[{_W}]++(?:(?:[./@+-]|/\.|::|:(?=\d))[{_W}]++)++"
        rf"|(?=[A-Za-z]*+[0-9_]|[A-Z]*+[a-z]++[A-Z])[{_W}]++)",
    ),
)
_SED_COMMAND = r"\d*+s/.*"
# A word has the kind of the first row that matches all of it.
_WORD_KINDS = (
    ValuePattern("email", r"[^@]++@.+\..+"),
    ValuePattern("number", r"\d++(?:\.\d++)?"),
    ValuePattern("version", r"v?\d++(?:\.\d++){1,3}+(?:-?[a-z][\w.]*+)?"),
    ValuePattern("error", r"[A-Z]{2,5}-\d{5}|[EWF]\d{3,4}|[\w.]*(?:Error|Exception)"),
    ValuePattern(
        "path",
        r".*/.*|.*\.(?:py|[jt]sx?|json|md|rst|txt|ya?ml|toml|cfg|ini|csv|html|css|sh|log|"
        r"pdf|docx?|xlsx?|png|jpe?g|sql|go|rs|java|c|h|cpp)(?::\d++)*+",
    ),
    ValuePattern("id", r".*\d{3}.*|[#\d].*|(?:.*[A-Z]|.*-)\d.*"),
    ValuePattern("code", r".{2,}[._].*|.[._].{2,}|--.*|[^-]*(?:[a-z][A-Z]|\d).*|_.*"),
)
_NAME = (
    r"(?:\b(?:[Nn]ame(?: is|:)|I'm|I’m|I am|Mrs?\.|Ms\.|Dr\.) )"
    r"([A-Z][a-z]{1,20}+(?: [A-Z][a-z]{1,20}+){0,2})"
)
_NOT_FILLER = r"(?!(?:and|are|[Tt]he|was|for|from|with|your|has|have|that|this)\b)"
_LABEL_WORD = rf"(?<![{_W}]){_NOT_FILLER}(?:_*+[A-Za-z][{_W}]{{2,}}+|ID|id\b)"
_LABEL = rf"{_LABEL_WORD}(?: {_LABEL_WORD})?|(?:(?![的是为有了和])[\u4e00-\u9fff]){{2,}}+"


class Value(NamedTuple):
    """Something that must be copied exactly.

    Attributes:
        text: The value, character for character.
        label: The words that introduce it on its line, if any.
        kind: `url`, `path`, `email`, `error`, `money`, `date`, `version`, `id`, `number`, `code`,
            `name`, the kind of your `ValuePattern`, or `custom` for a bare pattern of yours.
    """

    text: str
    label: str
    kind: str


def values_in(text: str, patterns: Sequence[PatternLike] = ()) -> list[Value]:
    """The distinct exact values of `text`, in order.

    Args:
        text: English, Chinese or both.
        patterns: Patterns for ids of your own. They win over the built-in ones.

    Example:
        >>> values_in("订单号A123已发货")
        [Value(text='A123', label='订单号', kind='id')]
    """
    values: dict[str, Value] = {}
    for start, value, kind in sorted([*spans_of(text, own_patterns(patterns)), *_names(text)]):
        if value not in values:
            label = _label(text, start)
            values[value] = Value(value, label[0] if label else "", kind)
    return list(values.values())


def holds(text: str, value: str) -> bool:
    """Whether `value` is in `text` whole: `A12` is not in `A123`, nor `$5` in `$5.99`."""
    if not value or value not in text:
        return False
    start = r"(?<![A-Za-z0-9_])" if value[0].isascii() and value[0].isalnum() else ""
    end = r"(?![A-Za-z0-9_]|[.,-]\d)" if value[-1].isascii() else ""
    return bool(re.search(f"{start}{re.escape(value)}{end}", text))


def own_patterns(patterns: Sequence[PatternLike]) -> list[ValuePattern]:
    """A user's patterns, checked and each with a kind."""
    if isinstance(patterns, str | ValuePattern) or not isinstance(patterns, Iterable):
        raise ValueError(f"patterns must be a list, not {patterns!r}")
    own = [p if isinstance(p, ValuePattern) else ValuePattern(CUSTOM, p) for p in patterns]
    for kind, pattern in own:
        if not (isinstance(kind, str) and kind):
            raise ValueError(f"patterns must have a name as their kind, not {kind!r}")
        try:
            re.search(pattern, "")
        except (re.error, TypeError) as error:
            raise ValueError(f"patterns must be regular expressions: {error}") from error
    return own


def spans_of(text: str, own: Sequence[ValuePattern]) -> list[Span]:
    """The start, text and kind of every value but names, with repeats."""
    found: list[Span] = []
    for own_kind, pattern in own:
        found += [(m.start(), m[0], own_kind) for m in re.finditer(pattern, text) if m[0]]
        text = re.sub(pattern, lambda match: " " * len(match[0]), text)
    for match in _any_value().finditer(text):
        kind, value = match.lastgroup, match[0]
        if len(value) <= MAX_VALUE and (kind := _kind_of_word(value) if kind == "word" else kind):
            found.append((match.start(), value, kind))
    return found


def _names(text: str) -> list[Span]:
    found = [(match.start(1), match[1]) for match in re.finditer(_NAME, text)]
    found += () if text.isascii() else chinese_names(text)
    return [(start, name, "name") for start, name in found]


def values_of(text: str, patterns: Patterns = ()) -> dict[str, str]:
    """The values that a reader of `text` has, with their kinds. `a/b.py` also gives `b.py`.

    Every match of `patterns` is `CUSTOM` here, which is what ranks it first in a digest.
    """
    found: dict[str, str] = {}
    for _, value, kind in spans_of(text, [ValuePattern(CUSTOM, p) for p in patterns]):
        if len(value) >= _DISTINCTIVE or kind not in ("number", "id", "code"):
            found |= with_parts(value, kind)
    return found


@lru_cache(maxsize=4096)
def with_parts(value: str, kind: str) -> dict[str, str]:
    """A value and, of a path or dotted name, the parts that could be used alone."""
    found = {value.lstrip("#$"): kind}
    if kind in IN_CODE and " " not in value:
        cuts = [match.start() for match in re.finditer("[./:]", value)][-_MOST_CUTS:]
        parts = [*(value[cut + 1 :] for cut in cuts), *(value[:cut] for cut in cuts)]
        for part in [*parts, *re.split("[./:]", value)]:
            is_plain_word = part.isalpha() and (part.islower() or part.istitle())
            if len(part) >= _DISTINCTIVE and not is_plain_word:
                found.setdefault(part, "part")
    return found


def _label(text: str, start: int) -> re.Match[str] | None:
    """The last word or two before `start` on its line."""
    reach = max(0, start - _LABEL_REACH)
    reach = max(reach, *(text.rfind(stop, reach, start) + 1 for stop in ("\n", ". ", "。")))
    return [None, *re.compile(_LABEL).finditer(text, reach, start)][-1]


@lru_cache(maxsize=4096)
def _kind_of_word(word: str) -> str | None:
    shape = _any_word().fullmatch(word) if len(word) > 2 or word.isdigit() else None
    return shape.lastgroup if shape else None


@cache
def _any_value() -> re.Pattern[str]:
    plain_word = r"[A-Za-z][a-z]*+[ ,()\n]"  # the commonest start, ruled out at once
    start = rf"(?<![{_W}])(?=[{_W}$¥￥€£#~/.-]|{_HAN_FOLDER}/)(?!{plain_word})"
    return re.compile(f"{start}(?:{_one_of(_KINDS)})")


@cache
def _any_word() -> re.Pattern[str]:
    return re.compile(f"{_SED_COMMAND}|{_one_of(_WORD_KINDS)}")  # a sed command has no kind


def _one_of(table: Sequence[ValuePattern]) -> str:
    """One expression for a whole table, so that a text is read once. Its groups name the kinds."""
    return "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in table)
