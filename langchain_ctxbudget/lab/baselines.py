"""The usual ways to shorten a history, as plain functions to replay beside a budget."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    convert_to_messages,
    trim_messages,
)

from langchain_ctxbudget.budget import ContextBudget
from langchain_ctxbudget.lab.message_text import role_of, visible

_SUMMARY_PROMPT = "Summarise this conversation in 150 words. Keep ids, amounts and open requests."
_EXTRAS_SHARE = 0.15  # of the limit, for the summary and again for retrieved passages
_PASSAGE = re.compile(r"(?s).{1,300}\S{0,40}")  # 300 characters, and on to the end of a word


@dataclass
class Window:
    """LangChain's `trim_messages`, optionally with a summary of, or passages from, the rest.

    Attributes:
        limit: The tokens that a request may use.
        tools: The tools that count against it.
        summarizer: Keeps a running summary of the messages that leave the window.
        retrieve: Brings back the passages that share most words with the latest user message.
        counter: The budget that does the counting.
    """

    limit: int
    tools: Sequence[Any] = ()
    summarizer: BaseChatModel | None = None
    retrieve: bool = False
    counter: ContextBudget = field(default_factory=ContextBudget)
    _summarized: list[BaseMessage] = field(default_factory=list, init=False, repr=False)
    _summary: str = field(default="", init=False, repr=False)

    def __call__(self, messages: Sequence[Any]) -> list[BaseMessage]:
        history = convert_to_messages(messages)
        if self._count(history) <= self.limit:
            return history
        share = int(self.limit * _EXTRAS_SHARE)
        kept = trim_messages(
            history,
            max_tokens=self.limit - share * (bool(self.summarizer) + self.retrieve),
            token_counter=self._count,
            include_system=True,
            start_on="human",
        )
        system = history[:1] if history[0].type == "system" else []
        recent = kept[len(system) :]
        dropped = history[len(system) : len(history) - len(recent)]
        question = next((m.text for m in reversed(history) if m.type == "human"), "")
        summary = self._note("Summary so far:", self._summarize(dropped).splitlines(), share)
        passages = _search(question, dropped) if self.retrieve else []
        return [*system, *summary, *self._note("Earlier passages:", passages, share), *recent]

    def _count(self, messages: list[BaseMessage]) -> int:
        return self.counter.count(messages, tools=self.tools)

    def _summarize(self, dropped: list[BaseMessage]) -> str:
        if dropped[: len(self._summarized)] != self._summarized:  # another conversation
            self._summarized, self._summary = [], ""
        if self.summarizer and (new := dropped[len(self._summarized) :]):
            lines = (f"{role_of(m)}: {json.dumps(visible([m]), ensure_ascii=False)}" for m in new)
            text = "\n".join([self._summary, *lines])
            reply = self.summarizer.invoke([("system", _SUMMARY_PROMPT), ("user", text)])
            self._summarized, self._summary = dropped, reply.text
        return self._summary

    def _note(self, heading: str, lines: list[str], limit: int) -> list[BaseMessage]:
        """A message with as many of `lines` as fit in `limit`."""
        note: list[BaseMessage] = []
        for end in range(1, len(lines) + 1):
            longer = HumanMessage("\n".join([heading, *lines[:end]]))
            if self.counter.count([longer]) > limit:
                break
            note = [longer]
        return note


def _search(question: str, messages: list[BaseMessage]) -> list[str]:
    """Passages that share words with `question`, best first. Rare words count for more."""
    passages = [passage for message in messages for passage in _PASSAGE.findall(message.text)]
    scores = dict.fromkeys(passages, 0.0)
    for word in sorted(set(re.findall(r"[a-z0-9]{4,}|[\u4e00-\u9fff]{2}", question.lower()))):
        hits = [passage for passage in scores if word in passage.lower()]
        for passage in hits:
            scores[passage] += 1 / len(hits)
    return sorted(filter(scores.get, scores), key=lambda passage: -scores[passage])
