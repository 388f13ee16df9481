"""The `ctxbudget` command: every subcommand's options and help.

Each subcommand imports its work on use, so `--help` is quick.
"""

from __future__ import annotations

from typing import Any

import click

from langchain_ctxbudget.cli.options import (
    DEFAULT_WINDOW,
    PriceList,
    StepNumber,
    Tokens,
    TokensList,
    choice_options,
    language_option,
    model_options,
)
from langchain_ctxbudget.cli.terminal import complaint_of, prepare, printable

_WINDOW_HELP = "The context window in tokens, such as 8000 or 8k."
_FILES_HELP = """FILE holds OpenAI or LangChain messages, an Anthropic or Responses request, a
Claude Code or Codex log, a ChatGPT export, LangSmith runs or ShareGPT: as JSON or JSON Lines, maybe
in gzip or zstd, of up to 2 GB. It can also be a LangGraph checkpointer's SQLite file or
postgresql:// URL, or - for standard input."""


class Commands(click.Group):
    """Turns a complaint about the input into one message and exit status 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.call_on_close(prepare())
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except click.UsageError as error:
            raise click.UsageError(_safe(error.format_message(), ctx), error.ctx) from error
        except (OSError, ValueError) as error:
            raise click.ClickException(_safe(complaint_of(error), ctx)) from error


def _safe(message: str, ctx: click.Context) -> str:
    """A message may quote a misplaced argument, which may be a URL with a password."""
    from langchain_ctxbudget.lab.transcripts.checkpointers import connection_in, without_secrets

    for url in filter(None, map(connection_in, ctx.meta["arguments"])):
        name = without_secrets(url)
        message = message.replace(url, name).replace(repr(url)[1:-1], name)
    return printable(message)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="langchain-ctxbudget")
def main() -> None:
    """Keep a conversation inside a token budget, with exact details intact.

    No command calls a model or needs a key. Start with: ctxbudget demo
    """


@main.command()
@click.option("-w", "--window", type=Tokens(), default="4k", show_default=True, help=_WINDOW_HELP)
@click.option("--full", is_flag=True, help="Show both requests whole.")
@language_option
def demo(window: int, full: bool, lang: str) -> None:
    """Watch an agent remember a refund that trimming forgets.

    Runs a real agent, on a scripted model, through an 18-turn support conversation, and shows
    its last request beside the one that LangChain's trim_messages builds on the same budget.
    """
    from langchain_ctxbudget.cli.demonstration import run

    run(window, lang, full=full)


@main.command(epilog=_FILES_HELP)
@click.argument("file")
@click.option("-w", "--window", type=Tokens(), help=_WINDOW_HELP)
@model_options
@choice_options("all of them")
@click.option("-q", "--quiet", is_flag=True, help="Leave out the report.")
def fit(file: str, number: int | None, thread: str | None, quiet: bool, **settings: Any) -> None:
    """Fit a saved conversation to a window.

    The messages go to standard output, and the report to standard error. A request keeps its
    format; a log or an export becomes OpenAI messages.

    \b
      ctxbudget fit chat.json --window 8k > request.json
    """
    if settings["window"] is None and settings["model"] is None:
        raise click.UsageError("Pass --window, or a --model whose window is known.")
    from langchain_ctxbudget.cli.fitting import run

    run(file, number, thread, settings, quiet=quiet)


@main.command(epilog=_FILES_HELP)
@click.argument("file")
@click.option("-w", "--window", type=Tokens(), help="Also show what this window cuts and keeps.")
@model_options
@choice_options("the first")
def inspect(file: str, number: int | None, thread: str | None, **settings: Any) -> None:
    """Show where a conversation's tokens go.

    Lists the tokens by part, the largest tool schemas and the largest messages.

    \b
      ctxbudget inspect chat.json --window 8k
    """
    from langchain_ctxbudget.cli.inspection import run

    run(file, number, thread, settings)


@main.command(epilog=_FILES_HELP)
@click.argument("paths", metavar="FILE_OR_FOLDER...", nargs=-1, required=True)
@click.option(
    "-w",
    "--window",
    "windows",
    type=TokensList(),
    help=f"The windows to compare. By default the model's, or else {DEFAULT_WINDOW // 1000}k.",
)
@model_options
@click.option(
    "--prices",
    type=PriceList(),
    help="Give costs in money: the price of a million input tokens, then of reading and of "
    "writing the prompt cache. One price alone implies 0.1 and 1.25 times as much for those.",
)
@choice_options("all of them")
@click.option("--list", "as_list", is_flag=True, help="Only list the conversations.")
@click.option("--step", type=StepNumber(), help="Only print the request before this reply.")
@click.option("--html", metavar="PAGE", help="Also write a page of every step and digest.")
@click.option("--json", "as_json", is_flag=True, help="Print the totals, list or step as JSON.")
@language_option
def replay(**options: Any) -> None:
    """Show what your logs would have cost, and what the model would have seen.

    Rebuilds the request before each recorded reply, with and without the budget. Folders are
    searched to any depth. A value is lost when the reply took it from the history (an id, a path,
    an amount) and the request no longer held it. --step and --html show the smallest window.

    \b
      ctxbudget replay ~/logs
      ctxbudget replay ~/logs --window 32k,128k --prices 3 --html replay.html
      ctxbudget replay chats.jsonl -n 2 --step last
    """
    if sum(bool(options[name]) for name in ("as_list", "step", "html")) > 1:
        raise click.UsageError("Pass only one of --list, --step and --html.")
    from langchain_ctxbudget.cli.replaying import ReplayCommand

    ReplayCommand(**options).run()
