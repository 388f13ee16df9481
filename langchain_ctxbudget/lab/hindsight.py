"""Which values a replay counts as used or lost, judged by what the recorded agent said next.

It does not use the library's value finder, so that a value which the digest cannot see is missed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from langchain_core.messages import BaseMessage

from langchain_ctxbudget.lab.message_text import arguments_of, role_of, visible, words_of

_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./@-]{2,}[A-Za-z0-9_]")
_EXACT = re.compile(r"[0-9_./]|[a-z][A-Z]")
_CHINESE_NAME = re.compile(r"(?s)(?=.*[\u4e00-\u9fff]).{3,40}")  # known by being a whole argument
_EXPLAINS_ITSELF = re.compile(r"[a-z]{4}|[\u4e00-\u9fff]")
_LABEL = re.compile(r"[A-Za-z]{3,}|[\u4e00-\u9fff]{2}")
_SHORTEST_LINE = 30  # in characters, like the next two
_LABEL_REACH = 60  # on each side of a value
_HEADER_REACH, _LONGEST_HEADER = 4000, 300


class Needs(NamedTuple):
    """What one reply took from the history."""

    values: tuple[str, ...]
    """Paths, ids, numbers, code names and short Chinese arguments."""
    lines: tuple[str, ...]
    """The lines of earlier tool results that its arguments quote."""


def holds(text: str, value: str) -> bool:
    """Whether `value` is in `text`, and not just inside a longer word or number."""
    if value not in text or not value.isascii():
        return value in text
    literal = re.escape(value)
    # A JSON result keeps its escapes, so `\n` can stand right before a value.
    starts = rf"(?:(?<![A-Za-z0-9]{literal})|(?<=\\[nt]{literal}))" if value[0].isalnum() else ""
    return bool(re.search(rf"{literal}{starts}(?![A-Za-z0-9])", text))


class AnswerKey:
    """The `needs` of each reply in a conversation, by its index.

    Args:
        messages: The conversation.
        static: Text that is in every request anyway: the system prompt and the tools.
        patterns: Patterns for ids of your own.
    """

    def __init__(
        self, messages: Sequence[BaseMessage], static: str, patterns: Sequence[re.Pattern[str]] = ()
    ) -> None:
        self.needs: dict[int, Needs] = {}
        self._messages = messages
        history = results = ""
        for index, message in enumerate(messages):
            if role_of(message) == "assistant":
                values, lines = _candidates(message, patterns)
                self.needs[index] = Needs(
                    tuple(v for v in values if holds(history, v) and not holds(static, v)),
                    tuple(line for line in lines if line in results),
                )
            elif role_of(message) == "tool":
                results += words_of(message) + "\n"
            history += visible([message]) + "\n"

    def missed(self, index: int, request: Sequence[BaseMessage]) -> Needs:
        """What the reply at `index` needs and `request` lacks."""
        values, lines = self.needs[index]
        shown, history = visible(request), visible(self._messages[:index])
        return Needs(
            tuple(v for v in values if not (holds(shown, v) and _is_clear(v, shown, history))),
            tuple(q for q in lines if not (q in shown and _is_clear(q, shown, history))),
        )


def _candidates(reply: BaseMessage, patterns: Sequence[re.Pattern[str]]) -> Needs:
    """All that looks exact in a reply's arguments or, if it has none, in its words."""
    arguments = arguments_of(reply)
    texts = arguments or [words_of(reply)]
    values = [word for text in texts for word in _WORD.findall(text) if _EXACT.search(word)]
    values += filter(_CHINESE_NAME.fullmatch, arguments)
    values += [m[0] for text in texts for p in patterns for m in p.finditer(text) if m[0]]
    lines = (line.strip() for text in arguments for line in text.splitlines())
    quotes = (line for line in lines if len(line) >= _SHORTEST_LINE and " " in line)
    return Needs(tuple(dict.fromkeys(values)), tuple(dict.fromkeys(quotes)))


def _is_clear(need: str, shown: str, history: str) -> bool:
    """A bare number or id counts only beside a word that it came with."""
    came_with = set() if _EXPLAINS_ITSELF.search(need) else _labels(need, history)
    return not came_with or not came_with.isdisjoint(_labels(need, shown, headers=True))


def _labels(value: str, text: str, *, headers: bool = False) -> set[str]:
    """The words beside `value` on its lines, and with `headers` those that head its table."""
    labels: set[str] = set()
    for match in re.finditer(re.escape(value), text):
        start, end = match.span()
        before = text[max(0, start - _LABEL_REACH) : start].rpartition("\n")[2]
        after = text[end : end + _LABEL_REACH].partition("\n")[0]
        above = text[max(0, start - _HEADER_REACH) : start].split("\n")[:-1] if headers else []
        header = next((line for line in reversed(above) if not re.search("[0-9]", line)), "")
        is_table = any(mark in header and mark in before + after for mark in ",|\t")
        beside = f"{header[-_LONGEST_HEADER:] * is_table} {before} {after}"
        labels.update(_LABEL.findall(beside.lower()))
    return labels
