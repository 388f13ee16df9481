"""Cuts a text into statements: sentences in their outline, and lines of code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from langchain_ctxbudget.digest.cues import cues_in
from langchain_ctxbudget.digest.statements import Statement
from langchain_ctxbudget.text.cutting import ends
from langchain_ctxbudget.text.sentences import is_prose, is_question, sentences
from langchain_ctxbudget.text.values import Patterns

MAX_READ = 24_000  # characters of one text: its start and its end

# Every quoted line starts with one of these, so that none can pass for a speaker's label.
SAID, DATA = "\n ", "\n> "

_LONGEST_LEAD_IN = 240  # characters
_LONGEST_LINE = 300  # of code or output; a longer one is read in parts
_DEEPEST = 8  # levels of an outline
_BOLD_LEVEL = 7  # a line in bold is a heading below the six of Markdown
_ITEM = re.compile(r"\s*+(?:[-*•+] |\d{1,2}[.)] |\d{1,2}[.)、](?!\d)|[一二三四五六七八九]、|\|)")
_HEADING = re.compile(r"(#{1,6}) |\*\*[^*]{1,60}+\*\*:?\s*+$")
_NUMBER = re.compile(r"(?!^\d{1,2}[.)、])(?<!^\d)\d")  # other than that of a list item
_WORDY = re.compile(r"[^\W_]|[\u2600-\u27bf\U0001f300-\U0001faff]")  # an emoji is an answer too

Outline = list[tuple[int, Statement]]
"""The headings and list items that are open, each with its depth."""


class Quotes:
    """Collects the statements under one root: a speaker's label, a call, or a step on a file.

    Attributes:
        statements: The root, then the others in order.
        number: The message that is being quoted.
        most: The characters that are read of one text.
    """

    def __init__(self, root: Statement, patterns: Patterns) -> None:
        self.root, self.number, self.most = root, root.number, MAX_READ
        self.statements = [root]
        self._patterns, self._place = patterns, 0

    def add(
        self, kind: str, text: str, lead: str, *traits: str, under: Statement | None = None
    ) -> Statement:
        self.skip()
        new = Statement(self.number, self._place, kind, text, lead, under or self.root, traits)
        self.statements.append(new.measure(self._patterns))
        return new

    def skip(self) -> None:
        """Pass a place, as for something that is left unread."""
        self._place += 1
        self.statements[-1].has_more = True

    def add_lines(
        self, kind: str, text: str, lead: str, *traits: str, under: Statement | None = None
    ) -> list[Statement]:
        """Lines of code or output, unaltered. One without a letter or digit says nothing."""
        start = len(self.statements)
        for line in self._lines(text):
            if not _WORDY.search(line):
                self.skip()
            elif len(line) <= _LONGEST_LINE:
                self.add(kind, line.rstrip(), lead, *traits, under=under)
            else:
                for part, joint in _joined(line, lead):
                    self.add(kind, part, joint, "part", *traits, under=under)
        return self.statements[start:]

    def add_prose(
        self, kind: str, text: str, margin: str, under: Statement | None = None
    ) -> list[Statement]:
        """Sentences, each under its heading and the line that leads in to its list."""
        start, is_code = len(self.statements), False
        outline: Outline = []
        for line in self._lines(text):
            if line.lstrip().startswith("```") and line.count("```") == 1:
                is_code = not is_code
            elif is_code:
                self.add_lines(
                    kind, line, margin, "code", under=outline[-1][1] if outline else under
                )
            elif _WORDY.search(line):
                self._add_paragraph(kind, line, margin, outline, under)
        _describe(said := self.statements[start:])
        return said

    def add_text(self, text: str, prose: str, lines: str, under: Statement | None = None) -> None:
        """A tool's text, as sentences of the kind `prose`, or else as `lines`."""
        if is_prose(text):
            self.add_prose(prose, text, DATA, under)
        else:
            self.add_lines(lines, text, DATA, under=under)

    def _lines(self, text: str) -> Iterator[str]:
        """The lines that are not blank. The middle of a long text is skipped."""
        for index, part in enumerate(ends(text, self.most)):
            if index:
                self.skip()
            yield from filter(str.strip, part.splitlines())

    def _add_paragraph(
        self, kind: str, line: str, margin: str, outline: Outline, under: Statement | None
    ) -> None:
        is_item, depth = bool(_ITEM.match(line)), _depth(line, outline)
        while outline and (outline[-1][0] >= depth or len(outline) > _DEEPEST):
            outline.pop()
        parent = outline[-1][1] if outline else under
        traits = ("item",) if is_item else ("heading",) if depth < 0 else ()
        indent = " " * sum("item" in above.traits for _, above in outline)
        start = len(self.statements)
        for sentence, lead in _joined(line.strip(), margin + indent):
            self.add(kind, sentence, lead, *traits, under=parent)
            parent = self.statements[start] if is_item else parent
        lead_in = self.statements[start if is_item else -1]
        if len(lead_in.text) <= _LONGEST_LEAD_IN:
            outline.append((depth, lead_in))


def _depth(line: str, outline: Outline) -> int:
    """How deep `line` stands among headings, which are below 0, paragraphs, lists and tables."""
    if heading := _HEADING.match(line):
        return len(heading[1] or "#" * _BOLD_LEVEL) - _BOLD_LEVEL - 1
    text = line.lstrip()
    is_header = text[0] == "|" and not (outline and outline[-1][1].text[0] == "|")
    return len(line) - len(text) + 2 * bool(_ITEM.match(line)) - is_header


def _joined(line: str, lead: str) -> Iterator[tuple[str, str]]:
    """The sentences of `line`, each with what joins it to the one before."""
    for sentence in sentences(line):
        if text := sentence.strip():
            yield text, lead or " " * sentence[0].isspace()
            lead = ""
        lead = lead or " " * sentence[-1].isspace()


def _describe(said: Sequence[Statement]) -> None:
    """Give the sentences of one text their traits."""
    parents = {statement.parent for statement in said}
    for statement in said:
        if "code" not in statement.traits:
            marks = {
                "lead-in": statement in parents and "item" not in statement.traits,
                "colon": statement.text.rstrip("*").endswith((":", "：")),
                "question": is_question(statement.text),
                "number": _NUMBER.search(statement.text),
            }
            statement.traits += (*cues_in(statement.text), *filter(marks.get, marks))
