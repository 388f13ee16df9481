"""Which HTML elements CSS hides, strikes out, raises or lowers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser

_MAX_RULES = 100  # each is one pass over the page
_EFFECTS = {
    "hidden": r"(?<![\w-])display\s*+:\s*+none",
    "blank": r"(?<![\w-])visibility\s*+:\s*+(?:hidden|collapse)",  # it keeps its place
    "del": r"text-decoration(?:-line)?\s*+:[^;]{0,60}line-through",
    "sup": r"vertical-align\s*+:\s*+super",
    "sub": r"vertical-align\s*+:\s*+sub",
}
_SHOWS = r"display\s*+:\s*+(?!none)|visibility\s*+:\s*+visible"
_SELECTOR = r"(?:(?:[a-z][a-z\d]*+|[.#][A-Za-z_][\w-]*+)++(?:(?> ?> ?| )(?!$)|$))++"
_SOME_SCREENS = "[class*=':'],[class*=d-sm-],[class*=d-md-],[class*=d-lg-],[class*=d-xl-]"
# Tags and attributes, and the classes of common style sheets, which a page only links to.
_BUILT_IN = {
    "hidden": f"[hidden],input[type=hidden],:is(.hidden,.d-none):not({_SOME_SCREENS})",
    "del": "del,s,strike,.line-through,.strikethrough,.text-decoration-line-through",
    "sup": "sup",
    "sub": "sub",
}


def effects(tree: LexborHTMLParser) -> dict[int, set[str]]:
    """The names of the effects on each element that has any, by its `mem_id`."""
    found: dict[int, set[str]] = defaultdict(set)
    for effect, selector in [*_BUILT_IN.items(), *_sheet_effects(tree)[:_MAX_RULES]]:
        for node in tree.css(selector):
            found[node.mem_id].add(effect)
    for node in tree.css("[style]"):
        style = (node.attributes["style"] or "").lower()
        if re.search(_SHOWS, style):
            found[node.mem_id] -= {"hidden", "blank"}
        found[node.mem_id].update(_effects_of(style))
    for node in tree.css("html,body"):  # hidden only until a script has run
        found.pop(node.mem_id, None)
    return found


def _sheet_effects(tree: LexborHTMLParser) -> list[tuple[str, str]]:
    """Effects with their selectors. What another rule may show again is not taken as hidden."""
    sheets = dict.fromkeys(sheet.text() for sheet in tree.css("style"))
    rules = [rule for sheet in sheets for rule in _rules(sheet)]
    showing = " ".join(selectors for selectors, style, _ in rules if re.search(_SHOWS, style))
    shown = set(re.findall(r"[.#]?[\w-]++", showing))
    return [
        (effect, selector)
        for selectors, style, is_conditional in rules
        for effect in ([] if is_conditional else _effects_of(style))
        for selector in map(str.strip, selectors.split(","))
        if re.fullmatch(_SELECTOR, selector, re.ASCII)
        if effect not in ("hidden", "blank")
        or re.findall(r"[.#]?[\w-]++", selector)[-1] not in shown
    ]


def _rules(sheet: str) -> Iterator[tuple[str, str, bool]]:
    """Each rule's selectors and declarations, and whether it is inside `@media` or the like."""
    depth = 0
    for chunk in re.sub(r"(?s)/\*.*?(?:\*/|\Z)", "", sheet).split("}"):
        *openings, style = chunk.split("{")
        depth += len(openings)
        if openings:
            yield " ".join(openings[-1].rpartition(";")[2].split()), style.lower(), depth > 1
        depth = max(0, depth - 1)


def _effects_of(style: str) -> list[str]:
    return [effect for effect, pattern in _EFFECTS.items() if re.search(pattern, style)]
