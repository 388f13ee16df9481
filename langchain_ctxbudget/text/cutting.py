"""The nearest safe place to cut a text: never inside a word, number, amount, path, URL or id.

Only an unbroken run of over `LONGEST_VALUE` characters, such as base64, is cut just anywhere.
"""

from __future__ import annotations

import re
from functools import cache

LONGEST_VALUE = 2_048
_SHORT_VALUE, _SHORT_CLAUSE = 64, 200
_LOOK_BACK = 48  # enough to see the start of a value that holds spaces

_GAPS = r'\s"`<>。，、；：！？“”'
_HAN = r"\u3040-\u30ff\u3400-\u9fff"  # and kana: scripts without spaces
_NUMERALS = "〇零一二两三四五六七八九十百千万亿萬億点负第壹贰叁肆伍陆柒捌玖拾佰仟"
_CURRENCY = r"$¢£¥\u20a0-\u20bf￥"
_SPACE = r"[ \xa0\u2009\u202f]"

# `\Program Files\`, `/Annual Report.pdf`, or else just the slash.
_FOLDER = (
    r"[/\\](?:\w++(?: [\w()]++){1,2}(?=[/\\]\w)|[A-Z]\w*+(?: [A-Z(\d][A-Za-z\d_.()-]*+){1,3})?"
)
# What holds a value together across a gap: `1 299`, `2.5 million`, `50 €`, `USD 5`, `<5`, `10：30`.
_BOND = (
    rf"(?<=\d){_SPACE}(?=\d{{2,4}}(?!\d)|[{_HAN}%°]|[{_CURRENCY}](?!\d)|[^\W\d_]{{1,12}}+(?![\d_-]))"
    rf"|(?:(?<=[{_CURRENCY}])(?<!\d.)(?<!\d{_SPACE}.)|(?<=[A-Z]{{3}})(?<!\d [A-Z]{{3}})){_SPACE}"
    r"(?=-?\d)|[<>](?=\d)|(?<=\d)[，：](?=\d)"
)
_WORD = rf"(?:[^{_GAPS}/\\]++|{_FOLDER})++"
_CLAUSE = rf"(?:[^{_GAPS}/\\]++|{_FOLDER}|{_BOND})++"
# Within a longer run: a value with the Chinese of its path, numeral or unit, and a URL's commas.
_VALUE = (
    rf"(?:://[!#-;=?-~]*+|[^{_GAPS}{_HAN}/\\,;|:]++|:|{_FOLDER}|{_BOND}|(?<=\d),(?=\d)"
    rf"|(?<=[/\\_=-])[{_HAN}]{{1,24}}+|[{_HAN}]{{1,24}}+(?=[/\\_-]|[A-Za-z\d]*+\.[A-Za-z])"
    rf"|[{_NUMERALS}]|(?<=[\d{_NUMERALS}])[{_HAN}]{{1,2}})++"
)
# Of a list too long to be one value. An escaped line break parts items too.
_ITEM = rf"(?:\\n)?(?:[^{_GAPS}{_HAN},;|\\]++|\\(?!n))++"
# What to keep whole, and up to what length. The first that is short enough decides.
_UNITS = (
    (_CLAUSE, _SHORT_CLAUSE),
    (_VALUE, _SHORT_VALUE),
    (_VALUE, LONGEST_VALUE),
    (_ITEM, LONGEST_VALUE),
)
_compiled = cache(re.compile)


def cut_before(text: str, at: int) -> int:
    """The last safe place to cut `text` that is not after `at`."""
    return _unit_around(text, at)[0]


def cut_after(text: str, at: int) -> int:
    """The first safe place to cut `text` that is not before `at`."""
    return _unit_around(text, at)[1]


def head(text: str, size: int) -> str:
    """The start of `text` in at most `size` characters. It may be empty.

    Example:
        >>> head("It costs 1.299,50 € a year", 18)
        'It costs '
    """
    return text[: cut_before(text, size)]


def tail(text: str, size: int) -> str:
    """The end of `text` in at most `size` characters. It may be empty."""
    return text[cut_after(text, len(text) - size) :]


def clip(text: str, size: int) -> str:
    """`text` if it has at most `size` characters, or else its head and an ellipsis.

    Example:
        >>> clip("已付款，共计1.5万元", 9)
        '已付款， …'
    """
    if len(text) <= size:
        return text
    start = head(text, size - 2).rstrip()
    return f"{start} …" if start else "…"


def unbroken_runs(text: str) -> list[str]:
    """What stands between white space, double quotes and Chinese stops. A path is in one run."""
    return _compiled(_WORD).findall(text)


def _unit_around(text: str, at: int) -> tuple[int, int]:
    """The span that a cut at `at` would break, which is empty if there is none."""
    at = max(0, min(at, len(text)))
    if at in (0, len(text)) or "\n" in text[at - 1 : at + 1]:
        return at, at
    for pattern, longest in _UNITS:
        if longest == _SHORT_VALUE and "://" in text[max(0, at - LONGEST_VALUE) : at]:
            continue  # a short look would miss the start of the URL
        low, high = max(0, at - longest - 1), at + longest + _LOOK_BACK
        gap = max(low, *[text.rfind(gap, low, max(0, at - _LOOK_BACK)) for gap in ' \n"。，'])
        unit = _first_past(pattern, text, gap, at, high)
        if unit and unit.start() == gap > low:  # that gap was inside a value
            unit = _first_past(pattern, text, low, at, high)
        if unit is None or unit.start() >= at:
            break
        if unit.end() - unit.start() <= longest:
            return unit.span()
    return at, at


def _first_past(pattern: str, text: str, low: int, at: int, high: int) -> re.Match[str] | None:
    return next((m for m in _compiled(pattern).finditer(text, low, high) if m.end() > at), None)


def ends(text: str, size: int) -> list[str]:
    """`text`, or its start and its end in `size` characters, in whole lines where it has some."""
    if len(text) <= size:
        return [text]
    start, end = head(text, size * 2 // 3), tail(text, size // 3)
    return [start.rpartition("\n")[0] or start, end.partition("\n")[2] or end]
