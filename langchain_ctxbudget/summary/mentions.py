"""Finds each id, path and figure of a text, with the words that say whose it is."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from itertools import filterfalse, islice, pairwise
from typing import Any, NamedTuple

from langchain_ctxbudget.text.figures import NUMBER, figures_in
from langchain_ctxbudget.text.parsing import parse_data
from langchain_ctxbudget.text.sentences import sentence_ends
from langchain_ctxbudget.text.values import Patterns, Span, own_patterns, spans_of
from langchain_ctxbudget.text.words import terms

EXACT = "exact"

_MAY_BE_REWRITTEN = ("money", "date", "number")
_UNIT = (
    r"(?i:[kmgt]i?b(?:ps)?|[kcm][mglsw]|hrs?|min|st|nd|rd|th|[ap]m|[bm]n|p[xt]|lbs?|oz|ft|[kmg]?hz"
    r"|dbm?|kwh|mah|yrs?|mo|wks?|[km])|[dghlsxw]"
)
_FIGURE = r"(?!0\d\d)\d[\d.:]{0,7}+"
_MEASURE = re.compile(rf"#?{_FIGURE}(?:[-x]{_FIGURE})*+(?:-?(?:{_UNIT})|(?:-[a-z]{{2,}}+)++)?")
_DOTTED_DATE = re.compile(r"\d\d?[./]\d\d?[./]\d{4}|\d{4}/\d\d?/\d\d?")
_FILE_OR_FOLDER = re.compile(r"^[~.]*+/\D|\\|\.[a-z]\w{0,4}(?::[\d:-]++)?$")
_CURRENCIES = ("$ dollar usd", "€ euro eur", "£ pound gbp", "¥ ￥ 元 块 cny")
_CURRENCY = {word: some[0] for some in _CURRENCIES for word in some.split()}
_NO_COUNT = ("one", "zero", "一", "零")  # mostly an article, or part of a word
_CLAUSE_END = re.compile(r"[,;] | \(|[+=＋＝]|\) |[，；、（）]| (?:and|but|while|whereas) ")
_BEFORE = re.compile(r"(?:[A-Za-z]++|[^\s\d])(?= ?$)")
_AFTER = re.compile(r" ?([A-Za-z]++|[^\s\d.,;，。；)])")
_JOINT, _SHORT_NUMBER = re.compile(r"_(?<=[a-z]_)(?=[a-z])"), re.compile(r"[\d.]{1,4}")
_CLAUSES, _LEADING = 16, 3  # that are looked back on in a claim, and that lead up to a value
_DUMP = 12  # values in one clause; more are mere data, with no owners
_LONGEST_CLAUSE, _LONGEST_ROW = 300, 2_000  # characters
_RECORD_TEXTS, _RECORD_TEXT = 30, 100  # strings that say whose a record is, and their characters
_REACH = 16  # characters, in which the word before a figure is looked for

Words = frozenset[str]


class Mention(NamedTuple):
    """One place where a value is given.

    Attributes:
        kind: `EXACT`, or the kind of its figure.
        readings: The text of an exact value, or what a figure may mean.
        sorts: What others like it share: its kind, an id's shape, `room<` for the word before
            a number, `>kg` for the one after it, and `price=` for its key.
        words: The terms of its clause or record.
        led: Those, and the terms that lead up to it since the last value like it.
        near: Those, and the terms that follow it or that its record stands under.
        before: The terms of each earlier clause of its line, the nearest first.
        key: Its key in a record, or its column in a table.
        subject: The first term of its clause or, if it opens that, of the clause before.
    """

    text: str
    kind: str
    readings: frozenset[Hashable]
    sorts: Words
    words: Words = frozenset()
    led: Words = frozenset()
    near: Words = frozenset()
    before: Sequence[Words] = ()
    key: str = ""
    subject: str = ""


class Clause(NamedTuple):
    words: Words
    mentions: list[Mention]
    opens: bool  # a sentence


def mentions_in(text: str, patterns: Patterns) -> Iterator[Mention]:
    if data := parse_data(text):
        yield from _in_data(data, "", frozenset(), patterns)
    else:
        for line in text.splitlines():
            yield from in_line(line, patterns)


def in_line(line: str, patterns: Patterns) -> Iterator[Mention]:
    if not (found := sorted(_values(line, patterns), key=lambda pair: -pair[0])):
        return
    clauses: list[Clause] = []
    stops = {0, *sentence_ends(line), len(line)}
    opened = 0  # where the clause before began
    is_row = line.startswith("|") and len(line) <= _LONGEST_ROW
    for start, end in _spans(line, stops):
        clauses.append(Clause(words_in(line[start:end]), [], start in stops))
        while found and found[-1][0] < end:
            at, mention = found.pop()
            if is_row:
                mention = _under(f"column {line.count('|', 0, at)}", mention)
            subject = terms(line[start:at] if line[start:at].strip() else line[opened:start])
            clauses[-1].mentions.append(mention._replace(subject="".join(subject[:1])))
        opened = start
    for index, clause in enumerate(clauses):
        if len(clause.mentions) > _DUMP and not is_row:
            yield from clause.mentions
            continue
        earlier = clauses[max(index - _CLAUSES, 0) : index][::-1]
        before = [each.words for each in earlier]
        after = [c.words for c in clauses[index + 1 : index + 2] if not (c.mentions or c.opens)]
        for mention in clause.mentions:
            itself = words_in(mention.text).union(w for w in clause.words if mention.text in w)
            led = clause.words.union(*_until_its_like(mention, earlier[:_LEADING])) - itself
            words, near = clause.words - itself, led.union(*after)
            yield mention._replace(words=words, led=led, near=near, before=before)


def _spans(line: str, stops: set[int]) -> Iterator[tuple[int, int]]:
    """Those of its clauses. A long one is cut, so that time and memory stay linear."""
    for start, end in pairwise(sorted({*stops, *(m.end() for m in _CLAUSE_END.finditer(line))})):
        yield from pairwise([*range(start, end, _LONGEST_CLAUSE), end])


def _until_its_like(mention: Mention, clauses: Sequence[Clause]) -> Iterator[Words]:
    for words, others, _ in clauses:
        if any(is_like(mention, other) for other in others):
            return
        yield words


def is_like(one: Mention, other: Mention) -> bool:
    return one.kind == other.kind and not one.sorts.isdisjoint(other.sorts)


def currencies_of(mention: Mention) -> set[str]:
    return {_CURRENCY[word] for sort in mention.sorts if (word := sort.strip("<>")) in _CURRENCY}


def units_of(mention: Mention) -> set[str]:
    return {sort for sort in mention.sorts if sort.startswith(">")}


def amount_of(figure: Mention) -> Decimal:
    return max(reading for reading in figure.readings if isinstance(reading, Decimal))


def words_in(text: str) -> Words:
    """Its terms, with `refund_amount` as two. Short numbers say nothing of a subject."""
    return frozenset(filterfalse(_SHORT_NUMBER.fullmatch, terms(_JOINT.sub(" ", text))))


def _values(text: str, patterns: Patterns) -> Iterator[tuple[int, Mention]]:
    rest = list(text)
    for start, value, kind in _exact(text, patterns):
        rest[start : start + len(value)] = " " * len(value)
        value = value.removeprefix("v") if kind == "version" else value
        sorts = frozenset([shape_of(value.lower()) if kind == "id" else kind]) - {"code"}
        yield start, Mention(value, EXACT, frozenset([value]), sorts)
    for start, end, kind, readings in figures_in("".join(rest)):
        if (written := text[start:end]).lower() not in _NO_COUNT:
            sorts = _frame(text, start, end) if kind == NUMBER else frozenset([kind])
            yield start, Mention(written, kind, readings, sorts)


def _exact(text: str, patterns: Patterns) -> Iterator[Span]:
    """What must be copied as it is. Of `A12/B34` or `app.py:40`, that is each part."""
    for start, value, kind in spans_of(text, own_patterns(patterns)):
        if re.fullmatch(r"0\d{2,}", value):  # a postcode or a telephone number
            kind = "id"
        if kind in _MAY_BE_REWRITTEN or _DOTTED_DATE.fullmatch(value):
            continue
        if kind in ("path", "code", "id", "error") and (parted := _parted(value, kind)) != value:
            parts = {at: (part, own) for at, part, own in _exact(parted, ())}
            for word in re.finditer(r"(?<!\S)[a-z][a-z-]*+(?!\S)", parted):
                if "." in value or "-" in word[0]:  # of a host or a branch, and not "and/or"
                    parts.setdefault(word.start(), (word[0], "code"))
            yield from ((start + at, part, own) for at, (part, own) in parts.items())
        elif kind != "id" or not _MEASURE.fullmatch(value):
            yield start, value, kind


def _parted(value: str, kind: str) -> str:
    """With spaces for the marks by which a writer joins values."""
    is_path = kind == "path" and _FILE_OR_FOLDER.search(value)
    return re.sub(r":(?=\d)" if is_path else r"[/+#]|:(?=\d)|(?<=[a-z]{2})\.(?=\D)", " ", value)


def shape_of(word: str) -> str:
    """What ids of one series have in common."""
    return re.sub(r"\d", "9", re.sub("[a-z]", "a", word))


def _frame(text: str, start: int, end: int) -> Words:
    """The word or sign on each side of a number, which tell what it counts."""
    before = _BEFORE.search(text[max(start - _REACH, 0) : start])
    after = _AFTER.match(text, end)
    sides = [before and f"{before[0]}<", after and f">{after[1]}"]
    return frozenset(side.lower().removesuffix("s") for side in sides if side)


def _in_data(data: Any, key: str, above: Words, patterns: Patterns) -> Iterator[Mention]:
    """A value's words are its key and its record's text. Those `above` are near it."""
    if isinstance(data, dict):
        own = words_in(" ".join([key, *islice(_texts_of(data), _RECORD_TEXTS)]))
        for name, value in data.items():
            if isinstance(value, dict | list):
                yield from _in_data(value, str(name), above | own, patterns)
            else:
                yield from _in_field(value, f"{key} {name}", own, above, patterns)
    elif isinstance(data, list):
        for item in data:
            yield from _in_data(item, key, above, patterns)
    else:
        yield from _in_field(data, key, frozenset(), above, patterns)


def _in_field(
    value: Any, key: str, record: Words, above: Words, patterns: Patterns
) -> Iterator[Mention]:
    text = value if isinstance(value, str) else repr(value)
    for mention in mentions_in(text, patterns) if " " in text else in_line(text, patterns):
        if mention.words:  # prose, in which a value has an owner of its own
            yield mention._replace(near=mention.near | record | above)
        else:
            words = record.union(words_in(key)) - {mention.text.lower()}
            yield _under(key, mention)._replace(words=words, led=words, near=words | above)


def _under(key: str, mention: Mention) -> Mention:
    return mention._replace(sorts=mention.sorts | {f"{key}="}, key=key)


def _texts_of(record: dict[str, Any]) -> Iterator[str]:
    """The short strings of a record, and of its parts that are not lists."""
    for value in record.values():
        texts = value.values() if isinstance(value, dict) else [value]
        yield from (text[:_RECORD_TEXT] for text in texts if isinstance(text, str))
