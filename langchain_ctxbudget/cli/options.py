"""The options that subcommands share, and how tokens, prices and steps are written."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import click

from langchain_ctxbudget.reserve import DEFAULT_IN_WORDS

Command = Callable[..., None]

DEFAULT_WINDOW = 128_000
LAST_STEP = -1

_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_LEAST_WINDOW = 100  # so that "8,000" is not taken for two windows


class Tokens(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A number of tokens, where `k` is 1,000."""

    name = "tokens"

    def __init__(self, least: int = _LEAST_WINDOW) -> None:
        self._least = least

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        found = re.fullmatch(r"(\d{1,10}|\d{1,4}\.\d{1,3}(?=[km]))([km]?)", value.strip().lower())
        tokens = round(float(found[1]) * _SCALES[found[2]]) if found else -1
        if tokens < self._least:
            self.fail(f"{value!r} is not {self._least} or more tokens, written as 8000 or 8k.")
        return tokens


class TokensList(Tokens):
    """Numbers of tokens, with commas between them."""

    name = "tokens,..."

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        parts = value.split(",") if value.strip()[:1].isdigit() else [value]
        return sorted({Tokens.convert(self, part, param, ctx) for part in parts})


class PriceList(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """The price of plain input and, if you like, of reading and of writing the cache."""

    name = "input[,read[,write]]"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from langchain_ctxbudget.lab import Prices as UsualPrices
        from langchain_ctxbudget.prices import Prices

        if not re.fullmatch(r"\d*\.?\d+( ?, ?\d*\.?\d+){0,2}", value.strip()):
            self.fail(f"{value!r} is not one to three prices, written as 3 or 3,0.3,3.75.")
        plain, *cache = map(float, value.split(","))
        if not cache:
            usual = UsualPrices()
            cache = [plain * usual.cache_read, plain * (usual.cache_write or 1)]
        try:
            return Prices(input=plain, cache_read=cache[0], cache_write=[*cache, None][1])
        except ValueError as error:
            self.fail(str(error).removeprefix("prices."))


class StepNumber(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A step, counted from 1, or `last`."""

    name = "n|last"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not re.fullmatch(r"[1-9][0-9]{0,9}|last", value):
            self.fail(f"{value!r} is neither a number from 1 nor 'last'.")
        return LAST_STEP if value == "last" else int(value)


def model_options(command: Command) -> Command:
    """Add `--reserve` and `--model`."""
    reserve = f"Tokens kept free for the reply. By default {DEFAULT_IN_WORDS}."
    model = "Count as this model does, such as gpt-4.1."
    model += " By default the file's (but not in replay), or else o200k_base."
    command = click.option("-m", "--model", metavar="NAME", help=model)(command)
    return click.option("--reserve", type=Tokens(least=0), help=reserve)(command)


def choice_options(default: str) -> Callable[[Command], Command]:
    """Add `--number` and `--thread`. `default` says which conversations are taken without them."""
    which = f"Which conversation, where there are several. By default, {default}."
    number = click.option("-n", "--number", type=click.IntRange(min=1), metavar="N", help=which)
    thread = click.option("--thread", metavar="ID", help="Which thread of a checkpointer.")
    return lambda command: number(thread(command))


language_option = click.option(
    "--lang", type=click.Choice(["en", "zh"]), default="en", help="zh is in Chinese (中文)."
)
