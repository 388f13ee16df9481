"""How much a user's message asks about the past, judged from its words alone."""

from __future__ import annotations

import re
from typing import NamedTuple

from langchain_ctxbudget.recall.search import best_terms, prefix
from langchain_ctxbudget.words import terms

_READ_CHARS = 1_000  # from each end of a message; the middle of a long one is pasted material
_SENTENCE_END = r"(?<=[.!?])\s|(?<=[。！？\n])"
_QUESTION = (
    r"[?？]|^\W{0,9}(?:what|when|where|which|who|why|how|did|list)\b(?!.*!)|\b(?:tell|show|give) me\b"
    r"|什么|多少|哪|吗|谁|告诉我"
)
_LOOKS_BACK = (
    r"\b(?:remind me|(?:you|to) (?:remember|recall)|earlier|previously|at the (?:start|beginning)"
    r"|(?:i|you|we) (?:said|told|mentioned|discussed|agreed|decided|gave|chose))\b"
    r"|之前|刚才|先前|前面|上次|最开始|一开始|记得|来着|[说提]过|提到"
)
_PAST_TENSE = r"\b(?:did|was|were|had|has|again)\b"
_FILLER = """
    ahead alright awesome bye confirm continue cool correct fine go going good goodbye got great
    help keep need next nice perfect proceed right sounds step sure try want well work wow
    好 行 对 继续 再见 感谢 不客气 没问题 明白 知道 确认 下一步 帮 请
"""


class Intent(NamedTuple):
    """What to search for, and the share of the limit that the results deserve."""

    terms: list[str]
    fresh: list[str]
    share: float


def intent(message: str, recent: str) -> Intent:
    """Read `message`, given the `recent` text that the model can still see."""
    if len(message) > 2 * _READ_CHARS:
        message = f"{message[:_READ_CHARS]}\n{message[-_READ_CHARS:]}"
    message, recent = message.lower(), recent.lower()
    sentences = re.split(_SENTENCE_END, message)
    asking = " ".join(s for s in sentences if re.search(f"{_QUESTION}|{_LOOKS_BACK}", s))
    every, asked = terms(message), terms(asking)
    filler = terms(_FILLER)
    topical = [t for t in asked or every if t not in filler and not (len(t) < 3 and t.isascii())]
    fresh = best_terms(t for t in topical if prefix(t) not in recent)
    if not topical:
        share = 0.0
    elif asked and re.search(_LOOKS_BACK, asking):
        share = 1.0
    elif asked and (fresh or re.search(_PAST_TENSE, asking)):
        share = (len(asked) / len(every)) ** 2
    else:
        share = 0.0
    return Intent(best_terms(every), fresh, share)
