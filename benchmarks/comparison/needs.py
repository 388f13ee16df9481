"""The answer key: the earlier text that the recorded agent used in each reply."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import BaseMessage

_WORD = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_./@-]{2,}[A-Za-z0-9_]")
_EXACT = re.compile(r"[0-9_./]|[a-z][A-Z]")
_CHINESE = re.compile(r"[\u4e00-\u9fff]")
_DIGIT = re.compile(r"[0-9]")
_EXPLAINS_ITSELF = re.compile(r"[a-z]{4}|[\u4e00-\u9fff]")
_LABEL = re.compile(r"[A-Za-z]{3,}|[\u4e00-\u9fff]{2}")
_SHORTEST_LINE, _NEAR = 30, 60


def visible(messages: Sequence[BaseMessage]) -> str:
    """All the text that a model can read in `messages`."""
    return "\n".join(part for m in messages for part in [m.text, *_arguments(m)])


def needs_by_reply(messages: Sequence[BaseMessage], static: str) -> dict[int, dict[str, set[str]]]:
    """By the index of each reply, the `values` and `lines` that it took from the history.

    A value is a path, id, number, code name or short Chinese argument that is not in `static`, the
    prompt and tools. A line is one of an earlier tool result that the reply's arguments quote.
    """
    needs, history, results = {}, "", ""
    for index, message in enumerate(messages):
        if message.type == "ai":
            arguments = _arguments(message)
            words = (word for text in arguments or [message.text] for word in _WORD.findall(text))
            values = set(filter(_EXACT.search, words))
            values |= {a for a in arguments if _CHINESE.search(a) and 3 <= len(a) <= 40}
            lines = {line.strip() for text in arguments for line in text.splitlines()}
            needs[index] = {
                "values": {v for v in values if v in history and v not in static},
                "lines": {
                    q for q in lines if len(q) >= _SHORTEST_LINE and " " in q and q in results
                },
            }
        elif message.type == "tool":
            results += message.text + "\n"
        history += visible([message]) + "\n"
    return needs


def is_kept(need: str, shown: str, history: str) -> bool:
    """Whether `shown` holds it. A bare number or id also needs a word that it came with."""
    if need not in shown:
        return False
    came_with = set() if _EXPLAINS_ITSELF.search(need) else _labels(need, history)
    return not came_with or not came_with.isdisjoint(_labels(need, shown, headers=True))


def _labels(value: str, text: str, *, headers: bool = False) -> set[str]:
    """The words beside `value` on its lines, and with `headers` those that head its table."""
    labels: set[str] = set()
    for match in re.finditer(re.escape(value), text):
        start, end = match.span()
        before = text[max(0, start - _NEAR) : start].rpartition("\n")[2]
        after = text[end : end + _NEAR].partition("\n")[0]
        above = text[max(0, start - 4000) : start].split("\n")[:-1] if headers else []
        header = next((line for line in reversed(above) if not _DIGIT.search(line)), "")
        is_table = any(mark in header and mark in before + after for mark in ",|\t")
        labels.update(_LABEL.findall(f"{header[-300:] * is_table} {before} {after}".lower()))
    return labels


def _arguments(message: BaseMessage) -> list[str]:
    return list(_leaves([call["args"] for call in getattr(message, "tool_calls", ())]))


def _leaves(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _leaves(item)
    elif data is not None:
        yield str(data)
