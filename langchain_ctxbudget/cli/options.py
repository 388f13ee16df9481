"""What the subcommands share: options, and errors without tracebacks."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import click

from langchain_ctxbudget.cli.terminal import prepare, printable

FILES_HELP = """FILE is JSON or JSON Lines: a list of messages, one message a line, or objects with
"messages" and "tools". Messages are OpenAI's or LangChain's. A name that ends in .gz is unpacked,
and - is standard input. A file may hold up to 128 MB, nested up to 100 levels deep."""

_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_LEAST_WINDOW = 100  # so that "8,000" is not taken for two windows


class Commands(click.Group):
    """Turns a complaint about the input into one message and exit status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        ctx.call_on_close(prepare())
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(printable(message)) from error
        except ValueError as error:
            # The library names its keywords, which are options here.
            message = re.sub(r"\b(window|reserve)=(?!\d)", r"--\1", str(error))
            raise click.ClickException(printable(message)) from error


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
        return sorted({Tokens.convert(self, part, param, ctx) for part in value.split(",")})


def model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--reserve` and `--model`."""
    reserve = "Tokens kept free for the reply. By default an eighth of the window, up to 4,096."
    model = "Count as this model does, such as gpt-4.1. By default, o200k_base."
    command = click.option("-m", "--model", metavar="NAME", help=model)(command)
    return click.option("--reserve", type=Tokens(least=0), help=reserve)(command)
