"""Checks what a model wants remembered against what was really said."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from langchain_core.messages import MessageLikeRepresentation, convert_to_messages

from langchain_ctxbudget.memory.credentials import holds_secret
from langchain_ctxbudget.memory.fact import MAX_CHARACTERS, Fact
from langchain_ctxbudget.messages.entries import Entry
from langchain_ctxbudget.text.sentences import is_question, sentence_ends
from langchain_ctxbudget.text.words import count_negations, terms

ASKS_TO_REMEMBER = r"(?i)(?<![a-z])(?:remember|(?:don.t|not|never) forget)|记住|记下|别忘|不要忘"
ASKS_TO_FORGET = r"(?i)(?<![a-z])(?<!don.t )(?<!not )(?<!never )forget|(?<![别要])忘[掉记了]"
_CHANGE = (
    r"(?i)\b(?:now|no longer|any ?more|instead|actually|again|moved|changed|switched|stopped|quit"
    r"|became|new)\b|现在|不再|其实|[改换搬戒]"
)
_FRAMING = r"(?i)\b(?:user|remember)\b|用户|请?记住"  # a restatement may add or drop these
_MAX_IMPORTANCE = 10
_SECRET_MARGIN = 80  # "Here is my password." may be the sentence before the password


class Claim(NamedTuple):
    """A fact as a model gave it.

    Attributes:
        text: The model's wording. `None` asks for the quote and nothing around it.
        replaces: The text of a stored fact that this one makes untrue.
    """

    text: str | None
    quote: str
    kind: str
    importance: int
    replaces: str = ""


def entries_of(messages: Sequence[MessageLikeRepresentation]) -> list[Entry]:
    """Messages in any form, as far as `verify` needs them."""
    speakers = {"human": "user", "ai": "assistant", "tool": "tool"}
    spoken = [message for message in convert_to_messages(messages) if message.type in speakers]
    return [Entry(n, speakers[message.type], message, 0) for n, message in enumerate(spoken, 1)]


def verify(claim: Claim, read: Sequence[Entry], history: Sequence[Entry]) -> Fact | None:
    """The fact behind `claim`, if a message in `read` bears it out.

    The quote grows to whole sentences, so that it cannot leave out a "not". The model's wording
    is kept only if it has the same words as those sentences; otherwise they are the fact.
    """
    if not terms(claim.quote) or len(claim.quote) > MAX_CHARACTERS:
        return None
    words = r"\s++".join(map(re.escape, claim.quote.split()))
    quoted = re.compile(rf"(?:(?<![a-z])|(?![a-z])){words}", re.IGNORECASE)  # not mid-word
    for entry in _witnesses(claim, quoted, read, history):
        text = entry.text
        if not (found := quoted.search(text)):
            continue
        start, end = _sentences_around(text, *found.span())
        said = text[start:end].strip()
        before = text[max(start - _SECRET_MARGIN, 0) : start]
        if len(said) > MAX_CHARACTERS or not _is_statement(said) or _is_secret(said, before):
            continue
        if claim.text is None:
            if _negations(found[0]) != _negations(said):
                continue
            said = found[0]
        return Fact(
            text=claim.text if claim.text and _gist(claim.text) == _gist(said) else said,
            kind=claim.kind,
            importance=min(max(claim.importance, 1), _MAX_IMPORTANCE),
            quote=said,
            source=entry.message.id or entry.handle,
            said_by=entry.who,
        )
    return None


def may_replace(new: Fact, old: str) -> bool:
    """Whether a model's word that `new` replaces `old` is plausible: related, or news of change."""
    return bool({*_gist(new.text)[0]} & {*_gist(old)[0]} or re.search(_CHANGE, new.quote))


def _witnesses(
    claim: Claim, quoted: re.Pattern[str], read: Sequence[Entry], history: Sequence[Entry]
) -> Iterator[Entry]:
    """The user; then the assistant, unless it speaks for the user or repeats a tool."""
    yield from (entry for entry in reversed(read) if entry.who == "user")
    if claim.kind not in ("preference", "constraint") and not any(
        entry.who == "tool" and quoted.search(entry.text) for entry in history
    ):
        yield from (entry for entry in reversed(read) if entry.who == "assistant")


def _sentences_around(text: str, start: int, end: int) -> tuple[int, int]:
    first = max(start - MAX_CHARACTERS, 0)
    for place in sentence_ends(text, first):
        if place >= end:
            return first, place
        if place <= start:
            first = place
    return first, len(text)


def _is_statement(said: str) -> bool:
    if re.search(ASKS_TO_FORGET, said):
        return False
    return not is_question(said) or bool(re.search(ASKS_TO_REMEMBER, said))


def _is_secret(said: str, before: str) -> bool:
    """Whether it holds a secret, or is the value of one that the text before it announced."""
    return holds_secret(said) or (holds_secret(before + said) and not holds_secret(before))


def _gist(text: str) -> tuple[list[str], list[str], int]:
    """What a restatement must keep: the words in order, the numbers, and the negations."""
    numbers = re.findall(r"[-+$€£¥]?\d[\d.,]*+%?", text)
    return (
        terms(re.sub(_FRAMING, " ", text)),
        [number.rstrip(".,") for number in numbers],
        _negations(text),
    )


def _negations(text: str) -> int:
    return count_negations(re.sub(ASKS_TO_REMEMBER, " ", text))
