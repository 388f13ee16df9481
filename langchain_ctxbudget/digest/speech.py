"""Splits what people say into sentences, and tells a request or a rule from small talk."""

from __future__ import annotations

import re

MAX_SENTENCE = 400
REMEMBER, RULE, REQUEST, STATEMENT, SMALL_TALK = 8.0, 4.0, 2.0, 0.6, 0.05

_SENTENCE = (
    rf"\S(?:[^\n.!?。！？]|(?<![a-z)\]]{{2}})(?<!\d\d)\.|[.!?](?=[^\s])){{0,{MAX_SENTENCE}}}+"
    r"[^\s\u3000-\uffff]{0,300}+[。！？]*+[ \t]*+"
)
_CUES = (
    (REMEMBER, r"\b(?:remember|important|keep in mind|don.t forget|note that)\b|记住|重要|牢记|别忘|切记"),
    (
        RULE,
        r"\b(?:never|always|must|do not|from now on|allerg\w*+|deadline|actually|instead|correction"
        r"|i meant|wrong|don.t (?!have|know|remember|think))\b"
        r"|必须|不要|不能|务必|一定|禁止|过敏|更正|改成|改为|说错|不对|应该是",
    ),
    (
        REQUEST,
        r"\b(?:please|want|need|like to|[cw]ould you|can you|prefer|should|refund|cancel|make sure"
        r"|my \w++ is)\b|请|帮我|我想|我要|需要|希望|麻烦|退款|取消|我叫",
    ),
)
_PLEASANTRY = (
    r"\W*+(?:hi|hello|hey|thanks?|great|ok(?:ay)?|perfect|awesome|sure|got it|i appreciate"
    r"|i understand|sounds good|[你您]好|谢谢|好的)(?![a-z])[^\d?？]{0,40}$"
)


def sentences(text: str) -> list[str]:
    """The sentences and lines of `text`, each with the spaces that follow it."""
    return re.findall(_SENTENCE, text)


def weight(sentence: str) -> float:
    """How much it matters that a user said this."""
    lowered = sentence.lower()
    for worth, cue in _CUES:
        if re.search(cue, lowered):
            forgets = worth == REMEMBER and re.search(r"(?:n.t|not) remember", lowered)
            return STATEMENT if forgets else worth
    return SMALL_TALK if re.match(_PLEASANTRY, lowered) else STATEMENT
