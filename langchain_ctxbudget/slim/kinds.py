"""Which slimmer gets a result: the list of kinds, and the order in which they are tried."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_ctxbudget.slim.csv_tables import draft_delimited
from langchain_ctxbudget.slim.diff import draft_diff
from langchain_ctxbudget.slim.head_and_tail import draft_plain
from langchain_ctxbudget.slim.html import draft_html
from langchain_ctxbudget.slim.json_data import draft_data
from langchain_ctxbudget.slim.logs import draft_log, draft_run
from langchain_ctxbudget.slim.path_lists import draft_listing
from langchain_ctxbudget.slim.prose import draft_prose
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext, Slimmer
from langchain_ctxbudget.slim.source_code import draft_source
from langchain_ctxbudget.text.parsing import MAX_CHARACTERS, parse_data, parse_records

MAX_LINES = 200_000
_LONG_LINE = 800
_FEW_LINES = 20  # so few long lines are one unbroken text
_MIN_LOG_LINES = 10

UNREADABLE = (ValueError, csv.Error, RecursionError)
"""What a slimmer raises for content that it cannot handle."""

# The first to give a draft wins, so the kinds that are surest of themselves come first.
_TEXT_KINDS = (
    draft_html,
    draft_diff,
    draft_delimited,
    draft_listing,
    draft_run,
    draft_source,
    draft_prose,
)
_OPENING = r"(?:<(\w{1,30}+)>[^<\n]{0,200}+</\1>\s?){0,5}+(?:<(?P<tag>\w{1,30}+)>\n?|```\w*+\n)"
_LOG_FIELDS = ({"level", "levelname", "severity", "log.level"}, {"msg", "message", "event"})
_MARKUP = ("html", "body", "div", "table", "p", "ul", "article", "section", "main")


def draft_by_kind(text: str, context: SlimContext, own: Slimmer | None = None) -> Draft | None:
    """The draft that suits `text`, or None if only plain shortening does."""
    if len(text) > MAX_CHARACTERS:
        return None
    opening, body, closing = _unwrap(text)
    draft = (
        (own and own.draft(body, context))
        or _draft_data(body, context)
        or _draft_text(body, context)
    )
    return draft and _framed(opening, draft, closing)


def _draft_data(text: str, context: SlimContext) -> Draft | None:
    if (data := parse_data(text)) is not None:
        return draft_data(data, context, _render_string)
    if not (found := parse_records(text)):
        return None
    opening, records, closing = found
    draft = _framed(opening, draft_data(records, context, _render_string), closing)
    return Draft(draft_log(text, context).render, draft.lossless) if _is_log(records) else draft


def _is_log(records: Any) -> bool:
    """Of a log in JSON Lines, the errors and the end matter more than the first rows."""
    first = records[0] if isinstance(records, list) and len(records) >= _MIN_LOG_LINES else None
    return (
        isinstance(first, dict) and "id" not in first and all(f & set(first) for f in _LOG_FIELDS)
    )


def _framed(opening: str, draft: Draft, closing: str) -> Draft:
    def lossless(size: int) -> str | None:
        whole = draft.lossless(size)
        return whole and opening + whole + closing

    return Draft(
        lambda size: opening + draft.render(size - len(opening + closing)) + closing, lossless
    )


def _draft_text(text: str, context: SlimContext) -> Draft | None:
    lines = text.count("\n") or text.count("\r")
    if lines > MAX_LINES:
        return None
    is_unbroken = lines < _FEW_LINES and len(text) > _LONG_LINE * (lines + 1)
    for kind in (draft_html, draft_prose) if is_unbroken else _TEXT_KINDS:
        if draft := kind(text, context):
            return draft
    return draft_log(text, context) if lines >= _MIN_LOG_LINES and not is_unbroken else None


def _render_string(text: str, context: SlimContext) -> Callable[[int], str]:
    """A long string inside JSON is a result of its own kind."""
    draft = None
    with suppress(*UNREADABLE):
        draft = _draft_text(text, context)

    def render(size: int) -> str:
        with suppress(*UNREADABLE):
            if draft:
                return draft.render(size)
        return draft_plain(text, context).render(size)

    return render


def _unwrap(text: str) -> tuple[str, str, str]:
    """Parts a frame, such as `<code>0</code><output>…</output>` or a fence, from its content."""
    if (match := re.match(_OPENING, text)) and match["tag"] not in _MARKUP:
        closing = f"</{match['tag']}>" if match["tag"] else "```"
        if (body := text[match.end() :].rstrip()).endswith(closing):
            return match[0], body.removesuffix(closing), f"\n{closing}"
    return "", text, ""
