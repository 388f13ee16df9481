"""Web pages: their text, with headings and links, then cut as prose."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace

from langchain_ctxbudget.slim.plan import Plan, Request
from langchain_ctxbudget.slim.prose import plan_passages

MAX_CHARACTERS = 3_000_000
MAX_TAGS = 60_000
_MAX_WORK = 3_000_000  # open elements, summed over the tags

_PAGE = r"(?i)<(?:!doctype html|html|head|body|div|table|article|section|main|p|h1|ul)[\s>]"
_HIDDEN = ["script", "style", "noscript", "template", "svg", "iframe"]
_BLOCKS = (
    "p,div,br,li,tr,dt,dd,pre,blockquote,section,article,header,footer,nav,table,title,option,"
    "figcaption,h1,h2,h3,h4,h5,h6"
)
_NEED_NO_END = "br hr img input meta link source wbr col area path p li td th tr dt dd option"
_REOPENED = "a b big code em font i nobr s small strike strong tt u"  # in each later block
_BREAK = "\ue000"  # stands for a line break while white space is squeezed


def plan_html(text: str, request: Request) -> Plan | None:
    """A plan for a web page. A file that the agent opened by path is source, which it may edit."""
    start = re.sub(r"(?s)^\ufeff?\s*+(?:<\?xml.*?>|<!--.*?-->|\s)*+", "", text[:2_000])
    arguments = request.arguments
    is_file = re.search(r"\.(?:html?|vue|jinja2?)\b", arguments) and "://" not in arguments
    if is_file or not re.match(_PAGE, start):
        return None
    if len(text) > MAX_CHARACTERS or text.count("<") > MAX_TAGS or _is_too_deep(text):
        raise ValueError("the page is too large or too deeply nested to parse")
    page = _page_text(text)
    if not page:
        return None
    marked = replace(request, mark=lambda missing: request.mark(f"markup and {missing}"))
    return Plan(
        plan_passages(page, marked).render, lambda _: f"{page}\n{request.mark('markup cut')}"
    )


def _page_text(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    tree = LexborHTMLParser(html.encode(errors="replace").decode())
    tree.strip_tags(_HIDDEN, recursive=True)
    for link in tree.css("a[href]"):
        target = link.attributes["href"] or "#"
        if not target.startswith(("#", "javascript:", "data:")) and link.text(strip=True):
            link.insert_before("[")
            link.insert_after(f"]({target})")
    for image in tree.css("img[alt]"):
        image.insert_after(f" {image.attributes['alt'] or ''} ")
    for cell in tree.css("td,th"):
        cell.insert_after(" | ")
    for code in tree.css("pre"):
        for node in list(code.traverse(include_text=True)):
            if node.is_text_node and "\n" in (content := node.text_content or ""):
                node.replace_with(content.replace("\n", _BREAK).replace("  ", "\ue001"))
    for block in tree.css(_BLOCKS):
        tag = block.tag or ""
        opening = "#" * int(tag[1]) + " " if tag[1:].isdigit() else "- " if tag == "li" else ""
        block.insert_before(_BREAK + opening)
        block.insert_after(_BREAK)
    squeezed = " ".join(tree.root.text().split()) if tree.root else ""
    squeezed = re.sub(r"\[ ?([^\[\]]{1,200}?) ?\]\(", r"[\1](", squeezed)
    lines = (line.strip().removesuffix(" |") for line in squeezed.split(_BREAK))
    return "\n".join(line for line in lines if line.strip("-#| ")).replace("\ue001", "  ")


def _is_too_deep(html: str) -> bool:
    """The parser's work for a tag grows with the elements open around it, so bound their sum."""
    weights = dict.fromkeys(_NEED_NO_END.split(), 0) | dict.fromkeys(_REOPENED.split(), 10)
    opened: Counter[str] = Counter()
    depth = work = 0
    for closing, name in re.findall(r"<(/?)([a-z][^\s/<>]*+)", html.lower()):
        step = -min(1, opened[name]) if closing else 1
        opened[name] += step
        depth += step * weights.get(name, 1)
        work += depth
    return work > _MAX_WORK
