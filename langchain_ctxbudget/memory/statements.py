"""Splits text into statements that each say one thing. In doubt, it does not split."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from langchain_ctxbudget.text.sentences import sentence_ends
from langchain_ctxbudget.text.words import count_negations

_JOINT = (
    r"(?i)(?:[,;]? (?:and|but|plus)(?: also)? |[,;] | [-–—] |[，；]\s?|,(?=[\u4e00-\u9fff])"
    r"|(?=而且|并且|但是))(?:而且|并且|但是?|另外|同时|不过)?"
)
# With one of these, a part of the sentence may be untrue without the rest.
_QUALIFIER = (
    r"(?i)\b(?:if|unless|when(?:ever)?|until|except|either|whether|otherwise|suppose|imagine"
    r"|pretend|maybe|thinks?|thought|says?|said|told|heard|wish|dream\w*|not true)\b"
    r"|如果|假如|假设|要是|除非|除了|只要|只有|否则|的话|时候|时，|听说|[他她]说|以为|也许|可能"
)
_LEAD_IN = (
    r"(?:(?:hi|hello|well|so|also|actually|btw|by the way|please|remember|note)(?: that)?\W++"
    r"|(?:你好|对了|其实|另外|请?记住)\W*+)*+"
)
_FINITE = r"(?:am|is|are|was|were|has|have|had|do|does|did|can|cannot|will|must)(?:n?['’]t)?"
_VERB = (
    r"(?:(?:also|never|always|only|usually|still|now|just|really|often|currently) )?"
    rf"(?:{_FINITE}|got|(?:live|work|like|love|hate|prefer|eat|drink|drive|own|need|want|use|speak"
    r"|play|stud(?:y|ie)|take|keep|go|run|teach|avoid|wear|ride|move|enjoy)(?:e?[sd])?) "
)
_RELATIVE = (
    "女儿|儿子|孩子|老婆|老公|妻子|丈夫|太太|先生|妈妈?|爸爸?|母亲|父亲|父母|[男女]?朋友|同事|老板"
    "|哥哥?|姐姐?|弟弟?|妹妹?|[爷奶]{2}|外[公婆]"
)
_ENGLISH_RELATIVE = (
    r"(?i)\b(?:(?:grand)?(?:son|daughter|mother|father|parent|child)|kid|wife|husband|partner|m[ou]m"
    r"|dad|brother|sister|aunt|uncle|cousin|(?:boy|girl)?friend|colleague|boss)(?=s?\b)"
)
# What is said of people only, so that it cannot be about the place or thing just named.
_HAN_VERB = (
    "(?:也|还|都|不|没|很|最|只|从不|一直|平时|现在|目前|已经|每天|总是|特别|非常){0,3}"
    "(?:家?住|家在|搬|对.{1,12}过敏|喜欢|爱|讨厌|能?[吃喝]|养|今年|来自|会说|开[一的着]"
    "|在.{1,12}(?:工作|上班|上学|[当做])|是一?[名位]|是.{0,6}[师生员士者]|有.{1,5}[病症])"
)
_SUBJECT = (
    rf"(?i){_LEAD_IN}(?:(?P<english>(?:(?!and |but )[a-z][\w'’-]*+ ){{0,4}}?)"
    rf"(?<!\bmy )(?<!\bour )(?<!\bthe )(?<!\ba )(?<!['’]s )(?={_VERB})"
    r"|(?P<short>i|we|he|she|they)(?=['’]| (?!and |or )\w++ \w)"
    rf"|(?P<han>(?:我们?|用户|[他她]们?)?(?:的?(?:{_RELATIVE}))?)(?={_HAN_VERB}|[是叫有在]))"
)
_SPEAKER = rf"(?i)(?:i|we|my|our|(?:the )?user)\b|我|用户|{_RELATIVE}"
_DONE_TO_SPEAKER = r"(?i)(?!that |which |so )(?:\w++ ){1,3}\w+s me\b"
_HAS_VERB = r"[\u4e00-\u9fff]{2}.*(?:[是在有叫岁了]|过敏)"
# What these govern may run on past an "and": "I want to move and work abroad".
_GOVERNS = (
    r"(?i)\b(?:(?:want|plan|hope|need|going|used|like|love|ha[sv]|tr[yi]|intend)\w* to"
    r"|will|would|can|could|should|must|might|did)\b|['’](?:ll|d)\b|[想要]|打算|以前|曾经"
)
_BRINGS_IN_ANOTHER = f"[有养]|{_RELATIVE}"
_POINTER = (
    r"(?i)\b(?:he|she|they|him|her|his|their|them|its"
    r"|it(?! rains| snows|(?: is|['’]s) (?:\w+ that|important|best|better|hard|easy|ok|fine)\b)"
    r"|(?:th(?:at|is|e)|the (?:first|second|third|last|other|same)) ones?|the (?:former|latter)"
    r"|^(?:both|neither)(?= (?:is|are|was|were|ha[sv]e?|needs?)\b)|the same(?= goes| applies)"
    r"|th(?:at|is|ese|ose)(?=['’]s| (?:is|are|was|were)\b|\W*$)|there(?=\W*$))\b"
    r"|(?<![其吉])[他她它牠][们們]?|第[一二三][个個]"
    r"|[这這那](?:[个個些只隻件款台本家位]|[里裡儿边邊]|(?=是))(?![月周週星])"
)


class Statement(NamedTuple):
    """Where it stands, and its words with any subject that it shares with the one before."""

    start: int
    end: int
    text: str


def statements(text: str) -> list[Statement]:
    """The sentences and independent clauses. One that points back stays with what it points to.

    Example:
        >>> [each.text for each in statements("I live in Leeds and am vegan. It is new.")]
        ['I live in Leeds', 'I am vegan. It is new.']
    """
    found: list[Statement] = []
    for first, last in pairwise([0, *sentence_ends(text), len(text)]):
        for start, end, words in _clauses(text[first:last].rstrip()):
            if found and not start and points_back(words):
                earlier = found.pop()
                words = earlier.text + text[earlier.end : first] + words
                start = earlier.start - first
            found.append(Statement(first + start, first + end, words.strip()))
    return found


def pieces(text: str) -> list[tuple[int, int]]:
    """The spans between commas, conjunctions and stops, whether or not they could stand alone."""
    joints = [joint.span() for joint in re.finditer(_JOINT, text)]
    joints += [(end, end) for end in sentence_ends(text)]
    edges = [0, *(edge for joint in sorted(joints) for edge in joint), len(text)]
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [(start, end) for start, end in spans if text[start:end].strip()]


def subject_of(clause: str) -> str | None:
    """The words before its verb, of which there may be none. `None` if no verb is recognised."""
    found = re.match(_SUBJECT, clause.lstrip())
    return found and (f"{found['short']} " if found["short"] else found[found.lastgroup or 0])


def others_in_subject(clause: str) -> set[str]:
    """The people besides the speaker whom it is about, such as a sister."""
    return {*re.findall(f"{_ENGLISH_RELATIVE}|{_RELATIVE}", (subject_of(clause) or "").lower())}


def opens_with_speaker(text: str) -> bool:
    """Whether it starts with the user or with someone or something of theirs."""
    return bool(re.match(_SPEAKER, text))


def leans_on(lead: str, clause: str) -> bool:
    """Whether `clause` may be about something that `lead` names, rather than about its subject."""
    has_other = re.search(_BRINGS_IN_ANOTHER, lead.removeprefix(subject_of(lead) or ""))
    return points_back(clause) or bool(has_other and not opens_with_speaker(clause))


def is_qualified(text: str) -> bool:
    return bool(re.search(_QUALIFIER, text))


def points_back(text: str) -> bool:
    """Whether it has an "it" or a "那个", and no earlier words to which that could point."""
    first = next((text[start:end] for start, end in pieces(text)), "")
    if not (pointer := re.search(_POINTER, first)):
        return False
    has_owner = (subject_of(first[: pointer.end()] + " ") or "").lower() not in ("", "i ", "we ")
    return not (has_owner and pointer[0].lower() in ("his", "her", "their", "its"))


def without_pointers(text: str) -> str:
    return re.sub(_POINTER, " ", text)


def _clauses(sentence: str) -> list[Statement]:
    if not sentence.strip():
        return []
    found, start, shared = [], 0, ""
    spans = [] if is_qualified(sentence) else pieces(sentence)
    for (_, end), (following, until) in pairwise(spans):
        left = shared + sentence[start:end]
        if (subject := _subject_to_add(left, sentence[following:until])) is not None:
            found.append(Statement(start, end, left))
            start, shared = following, subject
    return [*found, Statement(start, len(sentence), shared + sentence[start:])]


def _subject_to_add(left: str, right: str) -> str | None:
    """What `right` needs in front to stand without `left`. `None` if they cannot be parted."""
    subject, own = subject_of(left), subject_of(right)
    if points_back(right) or not (subject is not None or re.search(_HAS_VERB, left)):
        return None
    if re.match(_DONE_TO_SPEAKER, right):
        return ""
    if opens_with_speaker(right):
        return "" if own is not None or re.search(_HAS_VERB, right) else None
    if subject is None or own != "":
        return None
    if re.match(_HAN_VERB, right):
        return None if leans_on(left, right) or re.search(_GOVERNS, left) else subject
    is_governed = count_negations(left) or re.search(_GOVERNS, left)
    verb = r"(?:am|is|are|has|\w+n['’]t) " if is_governed else _VERB
    return subject if re.match(verb, right, re.IGNORECASE) else None
