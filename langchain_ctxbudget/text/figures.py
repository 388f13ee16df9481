"""Reads numbers, dates and times however they are written, so that two wordings can be compared."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple

NUMBER, DAY, TIME, WEEKDAY = "number", "day", "time", "weekday"

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: n for n, word in enumerate(_UNITS.split())}
_SMALL |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_SMALL |= {digit: n for n, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "亿": 8, "hundred": 2, "thousand": 3, "million": 6}
_POWERS |= {"billion": 9, "k": 3, "m": 6, "mn": 6, "bn": 9}
_MYRIAD = 1_000  # a scale of this size closes a group, unless it is 千

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)(?![a-z])\.?"
)
_WEEKDAYS = "mon tue wed thu fri sat sun"
_HAN = "零〇一二两三四五六七八九十"
_DIGIT = "[一二两三四五六七八九]"
_WORD = rf"(?:{'|'.join(f'{_UNITS} {_TENS} hundred thousand million billion'.split())})(?![a-z])"
_NTH = r"\d\d?(?:st|nd|rd|th)?(?![\d:A-Za-z])"
_FORMS = {
    "iso": r"\d{4}[-/]\d\d?[-/]\d\d?(?!\d)",
    "dotted": r"\d\d?[./]\d\d?[./]\d{4}(?!\d)",
    "named": rf"{_MONTH} (?:the )?{_NTH}|{_NTH}\.? (?:of )?{_MONTH}",
    "han_day": rf"(?:\d\d?|[{_HAN}]{{1,2}}) ?月 ?(?:\d\d?(?!\d)|[{_HAN}]{{1,3}}+)[日号]?",
    "clock": r"\d\d?:\d\d(?::\d\d)?(?!\d)(?: ?(?ai:[ap]\.?m)\b)?|\d\d? ?(?ai:[ap]\.?m)\b",
    "han_scaled": rf"[{_HAN}]{{1,3}}+点[{_HAN}]{{1,2}}+[万亿]",
    "han_clock": rf"[\d{_HAN}]{{1,3}}+ ?点(?:半|[\d{_HAN}]{{2,3}}+分?|[五十5]分|[13一三]刻)?",
    "weekday": r"(?ai:mon|tues|wednes|thurs|fri|satur|sun)day|(?:周|星期|礼拜)[一二三四五六日天]",
    "han_point": rf"(?:\d{{1,9}}+|[{_HAN}][{_HAN}百千万]{{0,9}}+)[块米][\d{_HAN}]{{1,2}}"
    r"(?![\d十百千个])",
    "mixed": r"(?:\d{1,4}[百千万亿]){1,3}\d{1,4}+[百千万]?+(?![.,]?\d)",
    "digits": r"\d{1,30}+(?:[.,]\d{1,30}+){0,8}+"
    r"(?: ?[百千万亿]{1,2}+|(?:[kKM]|[bm]n| (?:thousand|[mb]illion))(?![A-Za-z]))?",
    "words": rf"(?ai:{_WORD}(?:(?:[ -]|(?<=hundred) and |(?<=thousand) and ){_WORD}){{0,8}}+)",
    "han": rf"(?:{_DIGIT}?十[万亿]?|{_DIGIT}[百千万亿]{{1,2}}+零?){{1,8}}+"
    rf"{_DIGIT}?[万亿]?|[{_HAN}]{{1,20}}+",
}
_NOON = 12
_NARROW = str.maketrans("０１２３４５６７８９．", "0123456789.")


class Figure(NamedTuple):
    """A number, a day of the year, a time of day or a weekday, and where it stands.

    Attributes:
        readings: What it may mean. `1.250` is 1.25 or 1250, and `3:30` is 210 or 930 minutes.
            A day is its month times 100 plus its number; its year is a figure of its own.
    """

    start: int
    end: int
    kind: str
    readings: frozenset[Decimal]


def figures_in(text: str) -> Iterator[Figure]:
    """Those in digits, and those in English or Chinese words.

    Example:
        >>> [(f.kind, *map(int, f.readings)) for f in figures_in("14 March, 2 pm: 一万二")]
        [('day', 314), ('time', 840), ('number', 12000)]
    """
    narrow = re.sub("(?<=[０-９])，(?=[０-９]{3})", ",", text).translate(_NARROW)
    for found in _any_form().finditer(narrow):
        for kind, readings in _read(found.lastgroup or "", found[0]):
            yield Figure(*found.span(), kind, frozenset(map(Decimal, readings)))


def numbers_in(text: str) -> set[Decimal]:
    """Every number that `text` may be stating."""
    return {n for figure in figures_in(text) if figure.kind == NUMBER for n in figure.readings}


def _read(form: str, text: str) -> list[tuple[str, list[int] | list[Decimal]]]:
    parts = [_spelled(part) for part in re.findall(rf"\d++|[{_HAN}][{_HAN}百千万]*+", text)]
    if form == "iso":
        return [(DAY, [100 * parts[1] + parts[2]]), (NUMBER, [parts[0]])]
    if form == "dotted":
        one, other, year = parts
        return [(DAY, [100 * other + one, *[100 * one + other] * ("/" in text)]), (NUMBER, [year])]
    if form == "named":
        month = _MONTHS.split().index(re.findall(_MONTH, text)[0][:3].lower()) + 1
        return [(DAY, [100 * month + parts[0]])]
    if form == "han_day":
        return [(DAY, [100 * parts[0] + sum(parts[1:])])]
    if form in ("clock", "han_clock"):
        return [(TIME, _minutes(text.lower(), *parts[:2]))]
    if form == "han_scaled":
        whole, part = map(_spelled, text[:-1].split("点"))
        return [(NUMBER, [Decimal(f"{whole}.{part}") * 10 ** _POWERS[text[-1]]])]
    if form == "han_point":  # 九块九 is 9.9, and 一米四六 is 1.46 or 146
        number = Decimal("{}.{}".format(*parts))
        return [(NUMBER, [number, Decimal(parts[0]), *[100 * number] * ("米" in text)])]
    if form == "weekday":
        is_english = text.isascii()
        day = (
            _WEEKDAYS.split().index(text[:3].lower()) if is_english else _SMALL.get(text[-1], 7) - 1
        )
        return [(WEEKDAY, [day])]
    return [(NUMBER, _in_digits(text) if form == "digits" else [_spelled(text.lower())])]


def _minutes(text: str, hour: int, minute: int = 0) -> list[int]:
    minute = 30 if "半" in text else 15 * minute if "刻" in text else minute
    if "m" in text:
        hours = [hour % _NOON + _NOON * ("p" in text)]
    else:
        hours = [hour, *[hour + _NOON] * (hour < _NOON and text[0] != "0")]
    return [60 * each + minute for each in hours]


def _in_digits(text: str) -> list[int] | list[Decimal]:
    """With a point or a comma for decimals, whichever can be. Else it is a list or a version."""
    digits = re.findall(r"[\d.,]++", text)[0]
    scales = re.findall("[a-z]++|[百千万亿]", text.lower())
    scale = 10 ** sum(_POWERS[word] for word in scales)
    readings = [
        Decimal(digits.replace(group, "").replace(point, ".")) * scale
        for point, group in (".,", ",.")
        if re.fullmatch(rf"(?:\d++|[1-9]\d{{0,2}}(?:\{group}\d{{3}})++)(?:\{point}\d++)?", digits)
    ]
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        return readings[:1]  # nobody gives an amount to three places after a comma
    return readings or [int(part) for part in re.split("[.,]", digits)]


def _spelled(text: str) -> int:
    """A whole number in words, such as "two hundred and five", 两千五, 3万5 or 二〇三一."""
    if text.isdecimal():
        return int(text)
    words = re.findall(r"\d++|[a-z]++|[^a-z -]", text.replace(" and ", " "))
    if not text.isascii() and _POWERS.keys().isdisjoint(words):
        return int("".join(str(_SMALL[word]) for word in words))
    total = group = small = 0
    for word in words:
        if word not in _POWERS:
            small += int(word) if word.isdecimal() else _SMALL[word]
        elif (scale := 10 ** _POWERS[word]) >= _MYRIAD and word != "千":
            total, group, small = total + (group + small or 1) * scale, 0, 0
        else:
            group, small = group + (small or 1) * scale, 0
    if not text.isascii() and len(words) > 1 and words[-2] in _POWERS and len(words[-1]) == 1:
        small *= 10 ** (_POWERS[words[-2]] - 1)  # the last scale goes without saying
    return total + group + small


@cache
def _any_form() -> re.Pattern[str]:
    forms = "|".join(f"(?P<{name}>{form})" for name, form in _FORMS.items())
    words = f"{_UNITS} {_TENS} {' '.join(_POWERS)} {_MONTHS} {_WEEKDAYS}".split()
    openings = "|".join(sorted({word[:3] for word in words if word[2:]}))
    may_open = rf"(?=[\d{_HAN}周星礼]|(?ai:{openings}))"  # which spares most places every form
    return re.compile(rf"(?:(?<![A-Za-z\d_])|(?![!-~])|(?<=\dT)){may_open}(?:{forms})")
