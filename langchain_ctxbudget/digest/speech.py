"""Splits what people say into sentences, and tells a request or a rule from small talk."""

from __future__ import annotations

import re

REMEMBER, RULE, REQUEST, STATEMENT, SMALL_TALK = 12.0, 4.0, 2.0, 0.6, 0.05
SHORT_MESSAGE = 160  # bytes: a message this short is kept or dropped as one

# Up to a full stop or the end of a line. A line that ends in a colon runs on into the next.
_SENTENCE = (
    r"\S(?:[^\n.!?。！？]|[.!?](?=\S)|(?<![a-z\d)]{2})\.|(?<=[:：])\n\s{0,8}+){0,400}+"
    r"[^\s\u3000-\uffff]{0,300}+[。！？]{0,3}+"
)
_CORRECTION = (
    r"\b(?:i meant?|correction|typo|my mistake|wrong|(?:actually|sorry),? (?:it.s|it is|my|the)"
    r"|should (?:be|have been)|make (?:it|that))\b|更正|改成|改为|[说写记打]错|不对|应该是"
)
_CUES = (
    (
        REMEMBER,
        r"\b(?:(?<!n.t )(?<!not )remember|important|keep in mind|don.t forget|note that)\b"
        r"|记住|重要|牢记|别忘|切记",
    ),
    (
        RULE,
        r"\b(?:never|always|must|from now on|allerg\w*+|deadline|refund|instead"
        r"|do(?:n.t| not) (?!have|know|remember|recall|think))\b"
        rf"|必须|不要|不能|务必|一定|禁止|过敏|退款|{_CORRECTION}",
    ),
    (
        REQUEST,
        r"\b(?:please|want|need|like to|[cw]ould you|can you|prefer|should|cancel|make sure"
        r"|my (?:\w++ ){1,2}is)\b|请|帮我|我想|我要|需要|希望|麻烦|取消|我叫",
    ),
)
_PLEASANTRY = (
    r"\W*+(?:hi|hello|hey|thanks?|great|ok(?:ay)?|perfect|awesome|sure|got it|i appreciate"
    r"|i understand|sounds good|[你您]好|谢谢|好的)(?![a-z])[^\d?？]{0,30}$"
)


def sentences(text: str) -> list[str]:
    """The sentences and lines of `text`."""
    return [sentence.rstrip() for sentence in re.findall(_SENTENCE, text)]


def statements(reply: str, question: str) -> list[str]:
    """The assistant's text in pieces that make sense alone.

    A list item keeps the details under it, and a short answer keeps its short question.
    """
    text = re.sub(r"```[^`]*+```|\*\*", "", reply)
    if question and _is_short(text) and _is_short(question):
        pieces = [f"{text.strip()} (asked: {question.strip()})"]
    else:
        pieces = sentences(re.sub(r":? {0,4}+\n {2,8}+[-*] ", ", ", text))
    return [" ".join(piece.split()) for piece in pieces]


def _is_short(message: str) -> bool:
    return len(message) <= SHORT_MESSAGE and len(message.encode(errors="replace")) <= SHORT_MESSAGE


def weighed(message: str) -> list[tuple[str, float]]:
    """A user's message in pieces, each with how much it matters."""
    if _is_short(message):
        return [(message.strip(), weight(message))] if message.strip() else []
    pieces, lead = [], 0.0
    for sentence in sentences(message):
        # A list's items matter as much as its lead-in, and "Remember this." is about what follows.
        is_item = re.match(r"[-*•]|\d{1,2}[.)、]", sentence)
        own = weight(sentence)
        pieces.append((sentence, max(own, lead if is_item else lead / 3)))
        lead = lead if is_item else own
    return pieces


def weight(text: str) -> float:
    """How much it matters that a user said this."""
    lowered = text.lower()
    for worth, cue in _CUES:
        if re.search(cue, lowered):
            return worth
    return SMALL_TALK if re.match(_PLEASANTRY, lowered) else STATEMENT


def corrects(text: str) -> bool:
    """Does a user take back something said before?"""
    return bool(re.search(_CORRECTION, text.lower()))
