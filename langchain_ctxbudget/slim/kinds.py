"""Tells the kind of a result from its content."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_ctxbudget.slim.data import plan_data
from langchain_ctxbudget.slim.delimited import plan_delimited
from langchain_ctxbudget.slim.diff import plan_diff
from langchain_ctxbudget.slim.html import plan_html
from langchain_ctxbudget.slim.listing import plan_listing
from langchain_ctxbudget.slim.logs import plan_log, plan_run
from langchain_ctxbudget.slim.plain import plan_plain
from langchain_ctxbudget.slim.plan import Plan, Request
from langchain_ctxbudget.slim.prose import plan_prose
from langchain_ctxbudget.slim.source import plan_source
from langchain_ctxbudget.text.parsing import MAX_CHARACTERS, parse_data, parse_records

MAX_LINES = 200_000
_LONG_LINE = 800

UNREADABLE = (ValueError, csv.Error, RecursionError)
"""What a slimmer raises for content that it cannot handle."""

# The first to give a plan wins, so the kinds that are surest of themselves come first.
_TEXT_KINDS = (
    plan_html,
    plan_diff,
    plan_delimited,
    plan_listing,
    plan_run,
    plan_source,
    plan_prose,
)
_OPENING = r"(?:<(\w{1,30}+)>[^<\n]{0,200}+</\1>\s?){0,5}+(?:<(?P<tag>\w{1,30}+)>\n?|```\w*+\n)"
_LOG_FIELDS = ({"level", "levelname", "severity", "log.level"}, {"msg", "message", "event"})
_MARKUP = ("html", "body", "div", "table", "p", "ul", "article", "section", "main")


def plan_by_kind(text: str, request: Request) -> Plan | None:
    """The plan that suits `text`, or None if only plain shortening does."""
    if len(text) > MAX_CHARACTERS:
        return None
    opening, body, closing = _unwrap(text)
    plan = _plan_data(body, request) or _plan_text(body, request)
    return plan and _framed(opening, plan, closing)


def _plan_data(text: str, request: Request) -> Plan | None:
    if (data := parse_data(text)) is not None:
        return plan_data(data, request, _render_string)
    if not (found := parse_records(text)):
        return None
    opening, records, closing = found
    plan = _framed(opening, plan_data(records, request, _render_string), closing)
    return Plan(plan_log(text, request).render, plan.lossless) if _is_log(records) else plan


def _is_log(records: Any) -> bool:
    """Of a log in JSON Lines, the errors and the end matter more than the first rows."""
    first = records[0] if isinstance(records, list) and len(records) >= 10 else None
    return (
        isinstance(first, dict) and "id" not in first and all(f & set(first) for f in _LOG_FIELDS)
    )


def _framed(opening: str, plan: Plan, closing: str) -> Plan:
    def lossless(size: int) -> str | None:
        whole = plan.lossless(size)
        return whole and opening + whole + closing

    return Plan(
        lambda size: opening + plan.render(size - len(opening + closing)) + closing, lossless
    )


def _plan_text(text: str, request: Request) -> Plan | None:
    lines = text.count("\n") or text.count("\r")
    if lines > MAX_LINES:
        return None
    is_unbroken = lines < 20 and len(text) > _LONG_LINE * (lines + 1)
    for kind in (plan_html, plan_prose) if is_unbroken else _TEXT_KINDS:
        if plan := kind(text, request):
            return plan
    return plan_log(text, request) if lines >= 10 and not is_unbroken else None


def _render_string(text: str, request: Request) -> Callable[[int], str]:
    """A long string inside JSON is a result of its own kind."""
    plan = None
    with suppress(*UNREADABLE):
        plan = _plan_text(text, request)

    def render(size: int) -> str:
        with suppress(*UNREADABLE):
            if plan and size / 4 < len(short := plan.render(size)) < 1.5 * size:
                return short
        return plan_plain(text, request).render(size)

    return render


def _unwrap(text: str) -> tuple[str, str, str]:
    """Parts a frame, such as `<code>0</code><output>…</output>` or a fence, from its content."""
    if (match := re.match(_OPENING, text)) and match["tag"] not in _MARKUP:
        closing = f"</{match['tag']}>" if match["tag"] else "```"
        if (body := text[match.end() :].rstrip()).endswith(closing):
            return match[0], body.removesuffix(closing), f"\n{closing}"
    return "", text, ""
