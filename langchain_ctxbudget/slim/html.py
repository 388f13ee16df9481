"""Web pages: recognising HTML, the limits on its size, and cutting its text as prose."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from langchain_ctxbudget.slim.html_text import STRUCK, UNSTRUCK, Page
from langchain_ctxbudget.slim.prose import draft_passages, split_passages
from langchain_ctxbudget.slim.slimmer import Draft, SlimContext

MAX_CHARACTERS = 3_000_000
MAX_TAGS = 60_000
_MAX_WORK = 3_000_000  # open elements, summed over the tags
_REOPENED_WORK = 10  # what one counts for that the parser reopens
_SAMPLE_CHARS = 2_000

_PAGE = r"(?i)<(?:!doctype html|html|head|body|div|table|article|section|main|p|h1|ul)[\s>]"
_NEED_NO_END = "br hr img input meta link source wbr col area path p li td th tr dt dd option"
_REOPENED = "a b big code em font i nobr s small strike strong tt u"  # in each later block


def draft_html(text: str, context: SlimContext) -> Draft | None:
    """A draft for a web page. A file that the agent opened by path is source, which it may edit."""
    start = re.sub(r"(?s)^\ufeff?\s*+(?:<\?xml.*?>|<!--.*?-->|\s)*+", "", text[:_SAMPLE_CHARS])
    arguments = context.arguments
    is_file = re.search(r"\.(?:html?|vue|jinja2?)\b", arguments) and "://" not in arguments
    if is_file or not re.match(_PAGE, start):
        return None
    if len(text) > MAX_CHARACTERS or text.count("<") > MAX_TAGS or _is_too_deep(text):
        raise ValueError("the page is too large or too deeply nested to parse")
    page = Page(text)
    if not page.lines:
        return None
    gone = "markup, hidden text" if page.hides_text else "markup"
    marked = replace(context, mark=lambda missing: context.mark(f"{gone} and {missing}"))
    whole = [*_spell_out(page.lines), context.mark(f"{gone.replace(',', ' and')} cut")]
    passages = list(_spell_out(split_passages(page.lines)))
    return Draft(draft_passages(passages, marked).render, lambda _: "\n".join(whole))


def _spell_out(passages: list[str]) -> Iterator[str]:
    """Each passage says for itself what is struck out, as its neighbours may be cut."""
    is_open = False
    for passage in passages:
        passage = STRUCK * is_open + passage
        is_open = passage.rfind(STRUCK) > passage.rfind(UNSTRUCK)
        yield (passage + "]" * is_open).replace(STRUCK, "[struck out: ").replace(UNSTRUCK, "]")


def _is_too_deep(html: str) -> bool:
    """The parser's work for a tag grows with the elements open around it, so bound their sum."""
    weights = dict.fromkeys(_NEED_NO_END.split(), 0)
    weights |= dict.fromkeys(_REOPENED.split(), _REOPENED_WORK)
    opened: Counter[str] = Counter()
    depth = work = 0
    for closing, name in re.findall(r"<(/?)([a-z][^\s/<>]*+)", html.lower()):
        step = -min(1, opened[name]) if closing else 1
        opened[name] += step
        depth += step * weights.get(name, 1)
        work += depth
    return work > _MAX_WORK
