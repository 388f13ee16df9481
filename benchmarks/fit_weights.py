"""Fit the weights by which a digest chooses its statements.

    python benchmarks/fit_weights.py coding.jsonl.gz:8000 support.jsonl.gz:2000 --cases more.jsonl

A transcript file is JSON Lines, perhaps gzipped, with an `id` and `messages` on each line.

Statements are scored by how many of a successor's questions they answer. The questions come from
cases: those in benchmarks/data (see its README), and any given with --cases. A case counts if its
transcript is in one of the files. Values and the paragraphs of files are scored by whether the
recorded agent went on to use them, in each file that is given with a window after a colon.

Both are Poisson regressions. A model that gets no data keeps its weights.
"""

import argparse
import csv
import gzip
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from langchain_core.messages import BaseMessage, convert_to_messages

from langchain_ctxbudget.digest import files_in_hand, scoring
from langchain_ctxbudget.digest.statements import estimate
from langchain_ctxbudget.digest.survey import Survey
from langchain_ctxbudget.lab.hindsight import AnswerKey
from langchain_ctxbudget.lab.message_text import visible
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.messages.history import History
from langchain_ctxbudget.text.values import spans_of

DATA = Path(__file__).parent / "data"
RIDGE = 4.0
LEAST_WEIGHT = 0.1  # a smaller one is left out
OLDEST_AGE = -0.1  # a statement must lose worth with age, or a long thread keeps only its start
GIVEN_CASES = 2.5  # what a case from --cases counts for, as it is the kind that is measured
PAUSES = 12  # for the values of one transcript, at most
VALUES_GAP, PARAGRAPHS_GAP = 1 / 2, 1 / 6  # windows between pauses; few paragraphs are ever used
TAIL_SHARE = 0.1  # of the window, which a typical fold leaves as it is
LONG_TASK = 1500  # characters
SETS_DISCOUNT, HOLDERS_DISCOUNT = 0.5, 0.75  # powers of the number of ways to the same answer
MOST_TARGET = 1.2  # of one statement
CASE_SCALE = 3  # of a case's own feature, so that the ridge holds it back less
SHORTEST_PART, SHORTEST_SPLIT = 8, 12  # characters of a part of a quote, and of a quote to split
ITERATIONS, SETTLED_AFTER = 30, 20
MOST_LOG_RATE = 2  # keeps an early step from overflowing
HOLDING_RIDGE = 1e7  # holds a weight at its prior
SOLVED = 1e-4  # of the squared error that a Newton step starts with
FEWEST_TRANSCRIPTS, FEWEST_FILES = 3, 2  # that hold a term, for it to get a weight
WORDS = tuple(f"{wording}:" for wording in scoring.WORDINGS.values())


class Row(NamedTuple):
    """One statement or value, and how much of what mattered it held."""

    features: dict[str, float]
    target: float
    weight: float


def read(path: Path) -> list[dict]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def parted(messages: list[BaseMessage], window: int) -> tuple[list[Entry], list[Entry]]:
    """What a typical fold at the end of `messages` takes, and what it leaves."""
    entries = History(messages).entries
    cut, tail = len(entries) - 1, 0.0
    while cut and (entries[cut].who == "tool" or tail < TAIL_SHARE * window):
        tail += estimate(entries[cut].full_text)
        cut -= 1
    return entries[:cut], entries[cut:]


def survey_at(messages: list[BaseMessage], window: int) -> Survey:
    """What that fold has to choose from."""
    folded, recent = parted(messages, window)
    long_task = [1] * (len((folded or recent)[0].text) > LONG_TASK)
    return Survey(folded, recent, window // 3, whole=long_task)


def plain(text: str) -> str:
    """Spacing, emphasis and quotation marks do not count."""
    return " ".join(text.replace("\\n", " ").translate(dict.fromkeys(b"\\\"'`*", " ")).split())


def statement_rows(case: dict, messages: list[BaseMessage], weight: float) -> Iterator[Row]:
    survey = survey_at(messages[: case.get("cut")], case["window"])
    statements = [s for s in survey.candidates if s.kind in case.get("only", scoring.MODELS)]
    texts, shown = (
        [plain(s.text) for s in statements],
        plain(" ".join(s.text for s in survey.shown)),
    )
    targets = [0.0] * len(statements)
    for question in case["questions"]:
        sets = [[plain(quoted(q, messages)) for q in quotes] for quotes in question["evidence"]]
        if any(all(quote in shown for quote in quotes) for quotes in sets):
            continue
        for quotes in sets:
            for quote in quotes:
                found = holders(quote, texts)
                for index in found:  # what is said in many places needs none of them much
                    ways = len(sets) ** SETS_DISCOUNT * len(found) ** HOLDERS_DISCOUNT
                    targets[index] += 1 / (len(quotes) * ways)
    scorer = survey.scorer
    for statement, target in zip(statements, targets, strict=True):
        features = dict.fromkeys(["bias", *scorer.traits(statement)], 1.0)
        features |= zip(scoring.MEASURES, scorer.measures(statement), strict=True)
        features["age"] = scorer.age(statement)
        own = {f"{scoring.MODELS[statement.kind]}:{name}": x for name, x in features.items()}
        if wording := scoring.WORDINGS.get(statement.kind):
            words = (f"{wording}:{term}" for term in sorted(statement.terms) if not term.isdigit())
            own |= dict.fromkeys(words, scoring.term_strength(statement))
        # Cases differ in their number of questions, which says nothing of a statement.
        yield Row(
            own | {"bias": 1, f"case {id(case)}": CASE_SCALE}, min(target, MOST_TARGET), weight
        )


def quoted(quote: str | list[int], messages: list[BaseMessage]) -> str:
    """A quotation is its text, or a message's index with a start and an end in its text."""
    return quote if isinstance(quote, str) else visible([messages[quote[0]]])[quote[1] : quote[2]]


def holders(quote: str, texts: list[str]) -> list[int]:
    """The texts that hold `quote`, or else those that hold a good part of it."""
    start, end = quote[: len(quote) * 2 // 3], quote[len(quote) // 3 :]
    return (
        [n for n, text in enumerate(texts) if quote in text]
        or [n for n, text in enumerate(texts) if len(text) > SHORTEST_PART and text in quote]
        or [
            n
            for n, text in enumerate(texts)
            if len(quote) > SHORTEST_SPLIT and (start in text or end in text)
        ]
    )


def pauses_in(messages: list[BaseMessage], window: int, gap: float) -> list[tuple[int, set[str]]]:
    """Places `gap` windows apart where a fold could come, with what the next half window used."""
    prompt = "".join(m.text for m in messages if m.type == "system")
    key = AnswerKey(messages, prompt).needs
    needs = {n: {*values, *lines, *places_in(messages[n])} for n, (values, lines) in key.items()}
    ends = np.cumsum([0] + [min(estimate(visible([m])), window / 3) for m in messages])
    pauses, due = [], window
    for index in needs:
        if ends[index] > due:
            ahead = [needs[n] for n in needs if 0 <= ends[n] - ends[index] < window / 2]
            pauses.append((index, set().union(*ahead)))
            due = ends[index] + window * gap
    return pauses


def places_in(reply: BaseMessage) -> list[str]:
    """Such as `app.py:40`, which the answer key parts at the colon."""
    found = spans_of(visible([reply]), ())
    return [value for _, value, kind in found if scoring.PLACE in scoring.value_traits(value, kind)]


def value_rows(messages: list[BaseMessage], window: int) -> Iterator[tuple[str, Row]]:
    pauses = pauses_in(messages, window, VALUES_GAP)
    for pause, used in pauses[:: math.ceil(len(pauses) / PAUSES) or 1]:
        survey = survey_at(messages[:pause], window)
        known = {value for statement in survey.shown for value in statement.values}
        for value, kind, mentions, holder in survey.scorer.value_features(known):
            features = dict.fromkeys(["bias", *scoring.value_traits(value, kind)], 1.0)
            features |= {role: math.log1p(strength) for role, strength in mentions.items()}
            features |= zip(scoring.HOLDER_MEASURES, holder, strict=True)
            yield scoring.value_model(kind), Row(features, value in used, 1)


def paragraph_rows(messages: list[BaseMessage], window: int) -> Iterator[Row]:
    for pause, used in pauses_in(messages, window, PARAGRAPHS_GAP):
        folded, recent = parted(messages[:pause], window)
        _, paragraphs, shown = files_in_hand.survey_files(folded, recent, (), window // 4)
        for paragraph in paragraphs:
            if lines := paragraph.quotable - shown:
                features = dict(zip(files_in_hand.MEASURES, paragraph.measures, strict=True))
                yield Row(features, len(lines & used) / len(lines), len(lines) * PARAGRAPHS_GAP)


def poisson(rows: list[Row]) -> dict[str, float]:
    """The weights, by Newton's method with a ridge penalty."""
    names = sorted({name for row in rows for name in row.features})
    columns = {name: column for column, name in enumerate(names)}
    at = np.repeat(np.arange(len(rows)), [len(row.features) for row in rows])
    column = np.array([columns[name] for row in rows for name in row.features])
    x = np.array([value for row in rows for value in row.features.values()], float)
    y, weight = np.array([row[1:] for row in rows], float).T

    def by_row(weights: np.ndarray) -> np.ndarray:
        return np.bincount(at, x * weights[column], len(rows))

    def by_column(amounts: np.ndarray, power: int = 1) -> np.ndarray:
        return np.bincount(column, x**power * amounts[at], len(names))

    fitted, prior, ridge = np.zeros(len(names)), np.zeros(len(names)), np.full(len(names), RIDGE)
    fitted[columns["bias"]], ridge[columns["bias"]] = math.log(np.average(y, weights=weight)), 0
    is_age = np.array([name.endswith(":age") for name in names])
    for iteration in range(ITERATIONS):
        expected = weight * np.exp(np.minimum(by_row(fitted), MOST_LOG_RATE))
        step = solve(
            lambda v, expected=expected: by_column(expected * by_row(v)) + ridge * v,
            by_column(weight * y - expected) - ridge * (fitted - prior),
            by_column(expected, power=2) + ridge,
        )
        fitted += step / max(1, abs(step).max())
        held = is_age & (fitted > OLDEST_AGE) & (iteration >= SETTLED_AFTER)
        prior[held], ridge[held] = OLDEST_AGE, HOLDING_RIDGE
    return dict(zip(names, fitted.tolist(), strict=True))


def solve(
    times: Callable[[np.ndarray], np.ndarray], target: np.ndarray, diagonal: np.ndarray
) -> np.ndarray:
    """The vector that the matrix `times` maps to `target`, by conjugate gradients."""
    found, left = np.zeros_like(target), target
    direction, size = left / diagonal, left @ (left / diagonal)
    enough = size * SOLVED
    while size > enough:
        image = times(direction)
        length = size / (direction @ image)
        found, left = found + length * direction, left - length * image
        before, size = size, left @ (left / diagonal)
        direction = left / diagonal + size / before * direction
    return found


def without_rare_words(rows: dict[tuple[str, str], list[Row]]) -> list[Row]:
    """`rows`, given by file and transcript, less the terms that belong to one subject or source."""
    sources = defaultdict(set)
    for source, own in rows.items():
        for name in {name for row in own for name in row.features if name.startswith(WORDS)}:
            sources[name].add(source)
    rare = {
        name
        for name, found in sources.items()
        if len(found) < FEWEST_TRANSCRIPTS or len(dict(found)) < FEWEST_FILES
    }
    return [
        row._replace(features={name: x for name, x in row.features.items() if name not in rare})
        for own in rows.values()
        for row in own
    ]


def fit(files: list[str], case_files: list[Path]) -> dict[str, dict[str, float]]:
    """The weights of each model that the data bears on."""
    transcripts: dict[str, tuple[str, list[BaseMessage]]] = {}
    values: dict[str, list[Row]] = defaultdict(list)
    for file in [str(DATA / "chats.jsonl"), *files]:
        path, _, window = (
            file.rpartition(":") if file.rpartition(":")[2].isdigit() else (file, "", "")
        )
        for record in read(Path(path)):
            messages = convert_to_messages(record["messages"])
            transcripts[record["id"]] = path, messages
            if window:
                values[files_in_hand.MODEL] += paragraph_rows(messages, int(window))
                for model, row in value_rows(messages, int(window)):
                    values[model].append(row)
    cases = [(case, 1.0) for case in read(DATA / "cases.jsonl")]
    cases += [(case, GIVEN_CASES) for path in case_files for case in read(path)]
    statements: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for case, weight in cases:
        if case["transcript"] in transcripts:
            path, messages = transcripts[case["transcript"]]
            statements[path, case["transcript"]] += statement_rows(case, messages, weight)
    joint = poisson(without_rare_words(statements))
    models = {m: poisson(rows) for m, rows in values.items() if any(row.target for row in rows)}
    for name, weight in joint.items():
        model, is_own, feature = name.partition(":")
        if is_own:
            models.setdefault(model, {})[feature] = weight + joint["bias"] * (feature == "bias")
    return models


def write(models: dict[str, dict[str, float]], path: Path) -> None:
    """A table with a column for each model, and a row for each feature that has a weight."""
    cells = {
        model: {f: f"{w:.2f}" for f, w in own.items() if abs(w) >= LEAST_WEIGHT or f == "age"}
        for model, own in models.items()
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["feature", *cells])
        for feature in sorted({feature for own in cells.values() for feature in own}):
            table.writerow([feature, *(own.get(feature, "") for own in cells.values())])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("transcripts", nargs="*", metavar="FILE[:WINDOW]")
    parser.add_argument("--cases", type=Path, action="append", default=[], metavar="FILE")
    parser.add_argument(
        "--out",
        type=Path,
        default=scoring.WEIGHTS_FILE,
        help="default: in place; words.csv goes beside it",
    )
    options = parser.parse_args()
    models = fit(options.transcripts, options.cases)
    words = options.out.with_name(scoring.WORDS_FILE.name)
    for file, out in ((scoring.WEIGHTS_FILE, options.out), (scoring.WORDS_FILE, words)):
        table = {model: models.get(model, old) for model, old in scoring.weights(file).items()}
        write(table, out)
    print(f"Fitted {', '.join(sorted(models))}; wrote {options.out} and {words}")


if __name__ == "__main__":
    main()
