"""Turning HTML into text: what is dropped, and how headings, links and tables are written."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from langchain_ctxbudget.slim.html_styles import effects

if TYPE_CHECKING:
    from selectolax.lexbor import LexborNode

STRUCK, UNSTRUCK = "\x01", "\x02"
"""Stand around the text that is struck out, within each line."""
_INDENT, _BAR = "\x03", "\x04"  # a space that is not squeezed, and the border of a cell
_RESERVED = r"[\x01-\x04\ud800-\udfff]|&#(?:0*+[1-4](?!\d)|[xX]0*+[1-4](?![\da-fA-F]));?"

MAX_DEPTH = 200
MAX_CELLS = 300_000
_LONG_CELL = 1_000  # such a cell lays out the page
_MAX_REPEATED = 80
_MAX_COLSPAN = 1_000  # as in browsers
_MAX_NUMERAL = 3_999  # the largest in Roman numerals

_NO_TEXT = "script style noscript template iframe datalist annotation annotation-xml rp"
_BLOCKS = """
address article aside blockquote br caption center dd details dialog div dl dt fieldset figcaption
figure footer form header hr legend li main nav ol option p pre section summary table td textarea
th title ul
"""
_EMPHASIS = {"b", "strong", "i", "em", "u", "mark", "font"}  # may set off a part of a number
_OPERATORS = {"msup": "^", "msub": "_", "mfrac": "/"}
_FORMATS = {
    **dict.fromkeys(_BLOCKS.split(), "\n{}\n"),
    **{f"h{level}": f"\n{'#' * level} {{}}\n" for level in range(1, 7)},
    "ins": "[inserted: {}]",
    "msqrt": "√({})",
    "q": "“{}”",
    "rt": "({})",
    "button": " {} ",
}
_ENDS_NUMBER = r"\d(?: ?[%€元])?\Z"
_STARTS_NUMBER = r"\d|[-+−]?[$€£¥￥] ?\d|[-+−][\d.,]++ ?%"
_ROMAN = (
    *zip((1000, 900, 500, 400, 100, 90, 50), ("m", "cm", "d", "cd", "c", "xc", "l"), strict=True),
    *zip((40, 10, 9, 5, 4, 1), ("xl", "x", "ix", "v", "iv", "i"), strict=True),
)


class Page:
    """A page, read once.

    Attributes:
        lines: Its text, with headings, lists, tables and links.
        hides_text: Whether text was left out because a browser would not show it.
    """

    def __init__(self, html: str) -> None:
        from selectolax.lexbor import LexborHTMLParser

        tree = LexborHTMLParser(re.sub(_RESERVED, "\ufffd", html))
        self._effects, self._cells = effects(tree), 0
        self.hides_text = False
        tree.strip_tags(_NO_TEXT.split(), recursive=True)
        text = self._element(tree.root, 0, "") if tree.root else ""
        lines = (re.sub("  +", " ", line).replace(_BAR, " | ") for line in _lines(text))
        self.lines = [line.replace(_INDENT, " ") for line in lines if line.strip("#")]

    def _is_hidden(self, node: LexborNode, effect: str = "hidden") -> bool:
        if is_hidden := effect in self._effects.get(node.mem_id, ()):
            self.hides_text = self.hides_text or bool(node.text(strip=True))
        return is_hidden

    def _children(self, node: LexborNode) -> list[LexborNode]:
        return [
            child
            for child in node.iter(include_text=True)
            if child.is_text_node or (child.is_element_node and not self._is_hidden(child))
        ]

    def _element(self, node: LexborNode, depth: int, code: str) -> str:
        """The text of an element. `code` is the `pre` or `code` that it is in, if any."""
        if depth > MAX_DEPTH:
            raise ValueError("the page is too deeply nested to read")
        if self._is_hidden(node, "blank"):
            return ""
        tag, styled = node.tag or "", self._effects.get(node.mem_id, ())
        if tag in ("img", "svg", "input", "progress", "meter"):
            text = _label(node)
        elif tag in ("thead", "tbody", "tfoot"):
            text = self._rows(node, depth + 1)
        elif tag in _OPERATORS:
            operands = [self._element(child, depth + 1, code) for child in node.iter()]
            text = _OPERATORS[tag].join(map(_grouped, operands))
        else:
            is_code = tag in ("pre", "code") and code != "pre"
            text = self._content(node, depth + 1, tag if is_code else code)
        if not text.strip():
            return "\n" if _FORMATS.get(tag, "").startswith("\n") else text
        if "sup" in styled and not re.fullmatch(r"st|nd|rd|th|\W++|\[.*", text.strip()):
            text = _within(text, "^" + _grouped(text))
        elif "sub" in styled:
            text = _within(text, "_" + _grouped(text))
        if tag == "a":
            text = _linked(text, "".join((node.attributes.get("href") or "").strip().split("\n")))
        elif tag == "option" and "selected" in node.attributes:
            text += " (selected)"
        elif tag[1:].isdigit():
            text = " ".join(_lines(text))
        if "del" in styled:
            text = _struck(text)
        return _FORMATS[tag].format(text) if tag in _FORMATS else text

    def _content(self, node: LexborNode, depth: int, code: str) -> str:
        """The children's texts. Those that touch are parted if they would read as one value."""
        children, parts = self._children(node), [""]
        bullets = _bullets(node, [child for child in children if child.tag == "li"])
        since: list[str] = []  # the tags of the last part, and of the empty elements after it
        for child in children:
            if child.is_text_node:
                text, tag = child.text_content or "", ""
                text = text.replace(" ", _INDENT) if code == "pre" else _squeezed(text)
            else:
                text, tag = self._element(child, depth, code), child.tag or ""
            if tag == "li" and (bullet := bullets.pop()) and text.strip():
                text = f"\n{bullet} " + f"\n{_INDENT * 2}".join(_lines(text)) + "\n"
            if text:
                parts += ["" if code else _separator(parts[-1], text, [*since, tag]), text]
                since = [tag]
            elif tag not in ("", "wbr"):
                since = [since[0] if since else "", "empty"]
        return "".join(parts)

    def _rows(self, section: LexborNode, depth: int) -> str:
        """A row to a line, each cell in its column. A merged cell stands in each that it spans."""
        lines = []
        above: dict[int, tuple[str, int]] = {}  # by column: a cell, and the last row that it spans
        for number, row in enumerate(r for r in self._children(section) if r.tag == "tr"):
            above = {column: cell for column, cell in above.items() if cell[1] >= number}
            cells, own, column = {at: text for at, (text, _) in above.items()}, [], 0
            for cell in (c for c in self._children(row) if c.tag in ("td", "th")):
                own.append(self._element(cell, depth + 1, ""))
                text = "; ".join(_lines(own[-1])).replace(_INDENT, "").replace("|", "\\|")
                text = text or ("(image)" if cell.css_first("img,svg,i[class]") else "")
                again = text if len(text) <= _MAX_REPEATED else "(merged)"
                last = number + (_integer(cell, "rowspan", 1) or MAX_CELLS) - 1
                while column in cells:
                    column += 1
                span = min(max(1, _integer(cell, "colspan", 1)), _MAX_COLSPAN)
                for at in range(column, column + span):
                    cells[at], above[at] = text if at == column else again, (again, last)
            columns = [cells.get(at, "") for at in range(max(cells, default=-1) + 1)]
            self._cells += len(columns)
            if self._cells > MAX_CELLS:
                raise ValueError("the tables are too large to read")
            line = "\n".join(own) if _is_layout(own, columns) else _row(columns)
            lines.append(_struck(line) if "del" in self._effects.get(row.mem_id, ()) else line)
        return "\n" + "\n".join(lines) + "\n"


def _squeezed(text: str) -> str:
    return " ".join(f".{text}.".split())[1:-1]


def _lines(text: str) -> list[str]:
    return [line.strip(" ") for line in text.split("\n") if line.strip(f" \t{_INDENT}")]


def _within(old: str, new: str) -> str:
    """`new` in place of `old`, which leaves the white space around it."""
    return old[: len(old) - len(old.lstrip())] + new + old[len(old.rstrip()) :]


def _grouped(text: str) -> str:
    text = " ".join(text.split())
    return text if re.fullmatch(r"[-−+]?\w++", text) else f"({text})"


def _struck(text: str) -> str:
    lines = text.replace(STRUCK, "").replace(UNSTRUCK, "").split("\n")
    return "\n".join(
        _within(line, STRUCK + line.strip() + UNSTRUCK) if line.strip() else line for line in lines
    )


def _linked(text: str, target: str) -> str:
    """`text` with its first line as a link."""
    if not target or target.startswith(("#", "javascript:", "data:")):
        return text
    first, *rest = text.strip().split("\n")
    heading = match[0] if (match := re.match("#++ ", first)) else ""
    link = f"{heading}[{first.removeprefix(heading).strip()}]({target})"
    return _within(text, "\n".join([link, *rest]))


def _separator(left: str, right: str, tags: list[str]) -> str:
    """What must stand between two texts. `tags` are theirs, empty for bare text."""
    if not left or left[-1].isspace() or right[0].isspace():
        return ""
    if left[-1] == UNSTRUCK or right[0] == STRUCK:
        return " "
    elements = [tag for tag in tags if tag]
    if not elements or (len(elements) == 1 and elements[0] in _EMPHASIS):
        return ""
    if re.search(_ENDS_NUMBER, left[-3:]) and re.match(_STARTS_NUMBER, right):
        return "; "  # a space could be read as grouping thousands
    seam = left[-1] + right[0]
    is_word = seam.isalpha() and not (seam[0].islower() and seam[1].isupper())
    return " " if len(elements) > 1 and seam.isalnum() and not is_word else ""


def _label(node: LexborNode) -> str:
    """What a picture or a control says."""
    given = node.attributes
    kind, value = (given.get("type") or "").lower(), given.get("value")
    if kind in ("checkbox", "radio"):
        return " [x] " if "checked" in given else " [ ] "
    if value and kind != "password":
        return f" [{value}] " if node.tag == "input" else f" [{value} of {given.get('max') or 1}] "
    title = node.css_first("title") if node.tag == "svg" else None
    label = given.get("alt") or given.get("aria-label") or (title.text() if title else "")
    return f" {' '.join(label.split())} " if label else ""


def _bullets(parent: LexborNode, items: list[LexborNode]) -> list[str]:
    """What stands before each item of a list, last first."""
    if parent.tag != "ol":
        return ["-"] * len(items)
    step = -1 if "reversed" in parent.attributes else 1
    number, bullets = _integer(parent, "start", len(items) if step < 0 else 1), []
    style = (parent.attributes.get("style") or "").lower()
    kind = parent.attributes.get("type") or "1"
    if match := re.search(r"(lower|upper)-(?:alpha|latin|(roman))", style):
        kind = "i" if match[2] else "a"
        kind = kind.upper() if match[1] == "upper" else kind
    for item in items:
        number = _integer(item, "value", number)
        bullets.append(_numeral(number, kind) + ".")
        number += step
    return ["-"] * len(items) if re.search(r"list-style[^;]{0,20}none", style) else bullets[::-1]


def _numeral(number: int, kind: str) -> str:
    if kind not in ("a", "A", "i", "I") or not 0 < number <= _MAX_NUMERAL:
        return str(number)
    letters = ""
    if kind in "iI":
        for worth, digits in _ROMAN:
            letters, number = letters + digits * (number // worth), number % worth
    while number:
        number, letter = divmod(number - 1, 26)
        letters = chr(ord("a") + letter) + letters
    return letters.upper() if kind.isupper() else letters


def _integer(node: LexborNode, name: str, default: int) -> int:
    match = re.match(r"\s*+-?\d{1,9}", node.attributes.get(name) or "")
    return int(match[0]) if match else default


def _is_layout(own: list[str], columns: list[str]) -> bool:
    """Is this row a title across the table, or a frame around other tables or long texts?"""
    is_alone = len(own) == 1 and len(set(columns) - {"(merged)"}) == 1
    return is_alone or any(_BAR in text or len(text) > _LONG_CELL for text in own)


def _row(columns: list[str]) -> str:
    """Empty cells at the ends are named, as a bar there would read as the table's edge."""
    if not any(columns):
        return ""
    columns[0], columns[-1] = columns[0] or "(empty)", columns[-1] or "(empty)"
    return _BAR.join(columns)
