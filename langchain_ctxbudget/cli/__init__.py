"""The `ctxbudget` command. Each subcommand imports its work on use, so `--help` is quick."""

from __future__ import annotations

from typing import Any

import click

from langchain_ctxbudget.cli.options import FILES_HELP, Commands, Tokens, TokensList, model_options

_WINDOW_HELP = "The context window in tokens, such as 8000 or 8k."


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="langchain-ctxbudget")
def main() -> None:
    """Keep a conversation inside a token budget, with exact details intact.

    No command calls a model or needs a key. Start with: ctxbudget demo
    """


@main.command()
@click.option("-w", "--window", type=Tokens(), default="4k", show_default=True, help=_WINDOW_HELP)
@click.option("--full", is_flag=True, help="Show both requests whole.")
def demo(window: int, full: bool) -> None:
    """Watch an agent remember a refund that trimming forgets.

    Runs a real agent, on a scripted model, through an 18-turn support conversation, and shows
    its last request beside the one that LangChain's trim_messages builds on the same budget.
    """
    from langchain_ctxbudget.cli.demonstration import run

    run(window, full=full)


@main.command(epilog=FILES_HELP)
@click.argument("file")
@click.option("-w", "--window", type=Tokens(), help=_WINDOW_HELP)
@model_options
@click.option("-q", "--quiet", is_flag=True, help="Leave out the report.")
def fit(file: str, quiet: bool, **settings: Any) -> None:
    """Fit a saved conversation to a window.

    The messages go to standard output in the file's own format, and the report to standard error.

    \b
      ctxbudget fit chat.json --window 8k > request.json
    """
    if settings["window"] is None and settings["model"] is None:
        raise click.UsageError("Pass --window, or a --model whose window is known.")
    from langchain_ctxbudget.cli.fitting import run

    run(file, settings, quiet=quiet)


@main.command(epilog=FILES_HELP)
@click.argument("file")
@click.option("-w", "--window", type=Tokens(), help="Also show what this window cuts and keeps.")
@model_options
@click.option(
    "-n",
    "--number",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Which conversation, in a file of several. The first by default.",
)
def inspect(file: str, number: int, **settings: Any) -> None:
    """Show where a conversation's tokens go.

    Lists the tokens by part, the largest tool schemas and the largest messages.

    \b
      ctxbudget inspect chat.json --window 8k
    """
    from langchain_ctxbudget.cli.inspection import run

    run(file, number, settings)


@main.command(epilog=FILES_HELP)
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "-w",
    "--window",
    "windows",
    type=TokensList(),
    default="8k,16k,32k",
    show_default=True,
    help="The windows to compare.",
)
@model_options
@click.option("--json", "as_json", is_flag=True, help="Print the totals as JSON.")
def replay(files: tuple[str, ...], windows: list[int], as_json: bool, **settings: Any) -> None:
    """Compare windows by tokens, cost and values lost.

    Rebuilds the request before each recorded reply. A value is lost when the reply took it from
    the history (an id, a path, an amount) and the request no longer held it.

    \b
      ctxbudget replay chats/*.jsonl --window 8k,16k,32k
    """
    from langchain_ctxbudget.cli.replaying import run

    run(files, windows, settings, as_json=as_json)
