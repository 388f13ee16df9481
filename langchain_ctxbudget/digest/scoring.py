"""What each statement and exact value is worth: the features that `weights.csv` weighs.

`weights.csv` holds the weights of the features here, and `words.csv` those of common terms.
`benchmarks/fit_weights.py` fits both.
"""

from __future__ import annotations

import csv
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from functools import cache, lru_cache
from itertools import chain, repeat
from operator import mul
from pathlib import Path
from typing import NamedTuple

from langchain_ctxbudget.digest.relations import Relations
from langchain_ctxbudget.digest.statements import (
    ARGUMENT,
    CALL,
    CHANGE,
    LINE,
    NAME,
    OUTPUT,
    PROSE,
    RECORD,
    REMOVED,
    REPLY,
    SOURCE,
    SPEECH,
    THOUGHT,
    USER,
    Statement,
)
from langchain_ctxbudget.text.values import CUSTOM, IN_CODE

WEIGHTS_FILE = Path(__file__).with_name("weights.csv")
WORDS_FILE = Path(__file__).with_name("words.csv")

MODELS = {
    USER: "user",
    REPLY: "reply",
    **dict.fromkeys([THOUGHT, PROSE], "prose"),
    **dict.fromkeys([CALL, RECORD], "step"),
    **dict.fromkeys([ARGUMENT, OUTPUT, SOURCE, CHANGE], "code"),
}
"""The model for each kind of statement. The other kinds are worth only their values."""

WORDINGS = {**dict.fromkeys([*SPEECH, PROSE], "sentence"), **dict.fromkeys([CALL, RECORD], "data")}
"""The column of `words.csv` for each kind of statement whose terms have weights."""

MEASURES = ("length", "echo", "recurs", "last word", "among")
HOLDER_MEASURES = ("age", "crowd", "topic", "step topic", "company")
PLACE = "place"

# What a use of a value counts for beside an answered question, from replays of recorded agents.
_USE_WORTH = {"id": 1.8, "name": 2.8, "line": 4.6}
_ROOMY, _MOST_GAIN = 4_000, 1.5  # tokens of a digest, above which names gain in step; and the most
_OWN_ID = 10.0  # the worth of a match of the user's own patterns, which is above any other

# A term in more than this share and number of the messages says nothing of what one is about.
_COMMON, _COMMON_FLOOR = 0.25, 3
# A term in more than this share and number of a speaker's sentences is a stock word.
_STOCK, _STOCK_FLOOR = 0.1, 6
# A sentence that is mostly stock words is a formula, and loses worth by this power.
# It is set rather than fitted, as the conversations that the weights come from have few.
_FORMULA = 2
_LEAST_FRESH = 0.05  # keeps the logarithm finite where every word is stock
_DILUTION = 0.25  # the power of their number by which a statement's terms each count less
_LATEST = 6  # folded messages that still say what the topic is
_AGE_UNIT = 10  # messages
_NEW_MENTION = 4  # the strength of a value's mention in the newest message
_FADING = 40  # messages after which a mention counts a quarter
_ENDING_AND_LINE = re.compile(r"(?:^|\.)\w{1,5}+(?::\d++)++(?:-\d++)?$")
_FROM_TOOLS = frozenset({RECORD, PROSE, OUTPUT, SOURCE, NAME})
_TELLING = frozenset({"number", "finding", "refusal"})
_AGENTS_OR_USERS = frozenset({*SPEECH, CALL})


class ValueFeatures(NamedTuple):
    """What is known of an exact value.

    Attributes:
        mentions: By the kind of statement, how often and how lately it occurs.
        holder: The `HOLDER_MEASURES` of the last statement that holds it.
    """

    value: str
    kind: str
    mentions: dict[str, float]
    holder: tuple[float, ...]


class Scorer:
    """Scores the statements of one fold.

    Args:
        statements: All that were read, also of the messages that are still in the request.
        newest: The last folded message.
    """

    def __init__(self, statements: Sequence[Statement], relations: Relations, newest: int) -> None:
        self._statements, self._relations, self._newest = statements, relations, newest
        terms: dict[int, set[str]] = defaultdict(set)
        self._said: dict[int, set[str]] = defaultdict(set)  # the rarer terms that no tool wrote
        self._sizes: dict[int, float] = defaultdict(float)
        for statement in statements:
            self._sizes[statement.number] += statement.cost
            if statement.terms:
                terms[statement.number].update(statement.terms)
                if statement.kind in _AGENTS_OR_USERS:
                    self._said[statement.number].update(statement.terms)
        holders = Counter(chain.from_iterable(terms.values()))
        most = max(_COMMON * len(terms), _COMMON_FLOOR)
        common = {term for term, count in holders.items() if count > most}
        for said in self._said.values():
            said -= common
        speakers = Counter(chain.from_iterable(self._said.values()))
        self._said_once, self._said_twice = set(speakers), {t for t, n in speakers.items() if n > 1}
        self._last_said = {term: n for n in sorted(self._said) for term in self._said[n]}
        self._topic = set[str]().union(*(t for n, t in self._said.items() if n > newest - _LATEST))
        self._stock_terms = {kind: _stock_terms(statements, kind) for kind in (USER, REPLY)}
        self._around: dict[int, tuple[set[str], set[str]]] = {}

    def worth(self, statement: Statement) -> float:
        """How many of a successor's questions it is expected to answer."""
        if statement.kind not in MODELS or _only_leads_in(statement):
            return 0.0
        aging = weights()[MODELS[statement.kind]]["age"] * self.age(statement)
        return math.exp(self.odds(statement) + aging)

    def odds(self, statement: Statement) -> float:
        """The logarithm of its worth, but for its age."""
        if statement.odds is not None or statement.kind not in MODELS:
            return statement.odds or 0.0
        fixed, slopes = _model(MODELS[statement.kind], self.traits(statement), MEASURES)
        odds = fixed + sum(map(mul, slopes, self.measures(statement)))
        if statement.odds_of_words is None:
            statement.odds_of_words = _odds_of_words(statement)
        odds += statement.odds_of_words
        if stock := self._stock_terms.get(statement.kind):
            fresh = 1 - len(stock.intersection(statement.terms)) / (len(statement.terms) or 1)
            odds += _FORMULA * math.log(min(2 * fresh + _LEAST_FRESH, 1))
        return odds

    def traits(self, statement: Statement) -> tuple[str, ...]:
        """Its features that are either there or not."""
        more = self._relations.traits.get
        return (statement.kind, *statement.traits, *more(statement.root, ()), *more(statement, ()))

    def measures(self, statement: Statement) -> tuple[float, ...]:
        """In the order of `MEASURES`. Three are the share of its terms that stand elsewhere too."""
        terms, total = statement.terms, len(statement.terms) or 1
        elsewhere = self._said_twice if statement.kind in _AGENTS_OR_USERS else self._said_once
        beside, closing = self._around.get(statement.number) or self._look_around(statement.number)
        return (
            math.log(statement.cost),
            len(beside.intersection(terms)) / total,
            len(elsewhere.intersection(terms)) / total,
            len(closing.intersection(terms)) / total,
            math.log(self._sizes[statement.number]),
        )

    def value_worths(self, known: Set[str], tokens: int) -> dict[str, float]:
        """For each value, its chance of use before the next fold, times what a use is worth.

        A digest of many `tokens` has room for the story and for files, so names and ids gain.
        """
        worths, tables, gain = {}, weights(), min(max(tokens / _ROOMY, 1), _MOST_GAIN)
        uses = {
            model: worth * (1 if model == LINE else gain) for model, worth in _USE_WORTH.items()
        }
        for value, kind, mentions, holder in self.value_features(known):
            model = value_model(kind)
            odds, slopes = _model(model, value_traits(value, kind), HOLDER_MEASURES)
            odds += sum(map(mul, slopes, holder))
            for role, strength in mentions.items():
                odds += tables[model].get(role, 0) * math.log1p(strength)
            worths[value] = (
                _OWN_ID * gain if kind == CUSTOM else math.exp(min(odds, 0)) * uses[model]
            )
        return worths

    def value_features(self, known: Set[str]) -> Iterator[ValueFeatures]:
        """Those of each value that is not `known`."""
        holders = [s for s in self._statements if s.values]
        used = {v for s in holders if s.kind not in _FROM_TOOLS for v in s.values}
        crowds, on_topic = Counter(s.parent for s in holders), cache(self._on_topic)
        found: dict[str, ValueFeatures] = {}
        for s in reversed(holders):
            role = "in removed" if REMOVED in s.traits else f"in {s.kind}"
            strength = _NEW_MENTION / (1 + max(self._newest - s.number, 0) / _FADING) ** 2
            holder = None
            for value, kind in s.values.items():
                if features := found.get(value):
                    features.mentions[role] = features.mentions.get(role, 0) + strength
                    if features.kind == "part" != kind:
                        found[value] = features._replace(kind=kind)
                elif value not in known:
                    holder = holder or (
                        self.age(s),
                        math.log(crowds[s.parent]),
                        self._on_topic(s),
                        on_topic(s.root),
                        len(used.intersection(s.values)) / len(s.values),
                    )
                    found[value] = ValueFeatures(value, kind, {role: strength}, holder)
        return iter(found.values())

    def _on_topic(self, statement: Statement) -> float:
        """The share of its terms that the latest turns use."""
        return len(self._topic.intersection(statement.terms)) / (len(statement.terms) or 1)

    def _look_around(self, number: int) -> tuple[set[str], set[str]]:
        """The terms said right before or after a message, and those that it is the last to say."""
        said = self._said
        beside = said.get(number - 1, set()) | said.get(number + 1, set())
        closing = {term for term in said.get(number, ()) if self._last_said[term] == number}
        self._around[number] = beside, closing & self._said_twice
        return self._around[number]

    def age(self, statement: Statement) -> float:
        return math.log1p(max(self._newest - statement.number, 0) / _AGE_UNIT)


def term_strength(statement: Statement) -> float:
    """What the weight of each of its terms is multiplied by."""
    return math.pow(len(statement.terms) or 1, -_DILUTION)


def _odds_of_words(statement: Statement) -> float:
    if not (wording := WORDINGS.get(statement.kind)):
        return 0.0
    words = weights(WORDS_FILE)[wording]
    return term_strength(statement) * math.fsum(map(words.get, statement.terms, repeat(0)))


def _only_leads_in(statement: Statement) -> bool:
    """Whether it is like "Here are the details:", which says nothing without what follows."""
    traits = statement.traits
    is_opening = "heading" in traits or ("lead-in" in traits and "colon" in traits)
    return is_opening and statement.kind != USER and _TELLING.isdisjoint(traits)


def _stock_terms(statements: Sequence[Statement], kind: str) -> set[str]:
    """The terms that a speaker uses all the time, with all bare numbers."""
    said = [statement.terms for statement in statements if statement.kind == kind]
    uses, most = Counter(chain.from_iterable(said)), max(_STOCK * len(said), _STOCK_FLOOR)
    return {term for term, count in uses.items() if count > most or term.isdigit()}


def value_model(kind: str) -> str:
    """The model for a kind of value: a line of code, a name in code, or an id, date or amount."""
    return "line" if kind == LINE else "name" if kind in (*IN_CODE, "part") else "id"


def value_traits(value: str, kind: str) -> tuple[str, ...]:
    """Its kind, and whether it is like `app.py:40`, of which agents mostly reuse only the file.

    Example:
        >>> value_traits("src/app.py:40-55", "path"), value_traits("acme/postgres:16", "path")
        (('path', 'place'), ('path',))
    """
    is_place = ":" in value and value_model(kind) == "name" and _ENDING_AND_LINE.search(value)
    return (kind, PLACE) if is_place else (kind,)


@lru_cache(maxsize=4096)
def _model(
    name: str, traits: tuple[str, ...], measures: tuple[str, ...]
) -> tuple[float, list[float]]:
    """The sum of the weights of `traits`, and the weight of each of `measures`."""
    own = weights()[name]
    fixed = sum(own.get(trait, 0) for trait in ("bias", *dict.fromkeys(traits)))
    return fixed, [own.get(measure, 0) for measure in measures]


@cache
def weights(file: Path = WEIGHTS_FILE) -> dict[str, dict[str, float]]:
    """By model and feature. The file has a row for each feature and a column for each model."""
    (_, *models), *rows = csv.reader(file.read_text("utf-8").splitlines())
    return {m: {row[0]: float(row[n]) for row in rows if row[n]} for n, m in enumerate(models, 1)}
