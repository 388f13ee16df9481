"""Which stored statement a new fact makes untrue. In doubt none, and their dates tell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from langchain_ctxbudget.memory.fact import Fact, identify
from langchain_ctxbudget.memory.ranking import search_terms
from langchain_ctxbudget.memory.statements import others_in_subject, pieces, statements
from langchain_ctxbudget.memory.wording import words
from langchain_ctxbudget.text.words import HAN, SYLLABIC

_CHANGE = (
    r"(?i)\b(?:now|no longer|any ?more|instead|actually|again|moved|changed|switched|stopped|quit"
    r"|became|new)\b|现在|不再|其实|[改换搬戒]"
)
_ADDITION = r"(?i)\b(?:also|as well|another)\b|\btoo\W*$|也(?![不没])|还(?![是没])"
# The commonest changes are told in other words than the facts that they change.
_SUBJECTS = {
    "=home": r"(?i)\b(?:liv(?:es?|ing)|resides?|based|moved?|relocated?|address|home)\b"
    "|[住搬]|家在|定居|地址",
    "=work": r"(?i)\b(?:work(?:s|ing)?|job|employe[dr]|joined|hired)\b|工作|上班|[入离辞]职|跳槽",
}
# Where those words surely tell of neither. A real change that is passed over does harm too.
_OTHER_SENSES = (
    r"(?i)\bmoved? (?:the|my|our|an?|it|that) (?!family|home|house|flat|apartment)"
    r"|\b(?:e-?mail|ip|web|server|wallet) address|\bworks? (?:out (?!of)|again\b|for me\b)"
    r"|把[^\W家房了]{1,12}搬|(?:邮箱|邮件|IP|网站|服务器) ?地址|[记忍抓]不?住|住院"
)
# In chat, a second thing about the speaker may follow a home or a job with no mark between.
_RUNS_ON = r"(?i)(?<=\w )i(?:['’]?m| am| have)\b|过敏|喜欢|讨厌|会说|来自|怀孕|[吃喝养爱病症]"
_FRAMING = r"(?i)\buser\b|用户|现在"
_ATTITUDE = (
    r"(?i)\b(?:prefer|like|love|hate|want|use|own|drive|drink|eat|take|need)s?\b|喜欢|讨厌|[不没用]"
)
_ASIDE = (
    r"(?i) (?:with|who|which|while|because|as well as|n?or |(?=living |working ))|[和跟与及或、&]"
)
_PLACE_OR_NUMBER = r"(?:[A-Z\d][\w.]*+\W*+)++"  # as in "Leeds, UK"
_TOKEN = rf"[{HAN}]|[^\W{HAN}](?:[^\W{HAN}]|[{SYLLABIC}]|[-.:/@'’](?=\w))*+|[^\s,]"
_HAN_LINKS = "有在对且就但又并而"
_LONGEST_NAME = 24  # letters: about three words
_LETTERS_A_HAN = 3


def parts_of(owner: str, fact: Fact) -> list[Fact]:
    """`fact` as one fact for each thing that it says."""
    if len(found := statements(fact.text)) <= 1:
        return [fact]
    quotes = (fact.text[each.start : each.end].strip() for each in found)
    return [
        replace(
            fact,
            text=each.text,
            id=identify(owner, each.text),
            quote=quote if quote in fact.quote else "",
            topic=None,
        )
        for each, quote in zip(found, quotes, strict=True)
    ]


def outdated(new: Fact, restated: str, named: str, parts: Sequence[Fact]) -> Fact | None:
    """The one of `parts` that `new` replaces, given a model's word that it replaces `named`.

    A model may name more than has changed, so the part must be the one closest to the news,
    and must say nothing besides.
    """
    names = [words(named), *(words(each.text) for each in statements(named))]
    candidates = [part for part in parts if part.id != new.id and words(part.text) in names]
    told = f"{new.text}\n{restated}"
    news = _about(told)
    shared = [len(news & _about(part.text)) for part in candidates]
    if not candidates or shared.count(max(shared)) > 1:
        return None
    old = candidates[shared.index(max(shared))]
    if old.time > new.time or new.said_by == "assistant" != old.said_by:
        return None
    is_of_another = others_in_subject(old.text) != others_in_subject(new.text)
    if is_of_another or re.search(_ADDITION, new.quote):
        return None
    if not max(shared):
        is_comparable = old.kind != "constraint" or new.kind in ("constraint", "preference")
        is_only_one = len(statements(named)) == 1
        is_open_change = re.search(_CHANGE, new.quote) and not _subjects(told)
        if not (is_only_one and is_comparable and is_open_change):
            return None
    items = _items(old.text)
    if any(_says_more(item, told) for item in items):
        return None
    is_covered = len(_items(new.text)) >= len(items) and all(news & _about(i) for i in items)
    return old if len(items) <= 1 or is_covered else None


def says_besides(text: str, part: str) -> bool:
    """Whether `text` says several things, and `part` is not all of them."""
    named, items = {*words(part)}, _items(text)
    is_list = len(items) > 1 and not {*words(text)} <= named
    return is_list or _runs_on(text, part)


def _runs_on(text: str, news: str) -> bool:
    """Whether it tells of a home or a job and of something else, and `news` of only one."""
    subjects, others = _subjects(text), re.findall(_RUNS_ON, text)
    has_all = subjects <= _subjects(news) and all(other in news for other in others)
    return bool(subjects and others) and not has_all


def _about(text: str) -> set[str]:
    text = re.sub(_OTHER_SENSES, lambda phrase: _without(phrase[0], *_SUBJECTS.values()), text)
    return {*search_terms(_without(text, _FRAMING)), *_subjects(text)}


def _without(text: str, *patterns: str) -> str:
    """`text` with a bar for each match, so that the words around it are not joined."""
    for pattern in patterns:
        text = re.sub(pattern, "|", text)
    return text


def _subjects(text: str) -> set[str]:
    return {name for name, pattern in _SUBJECTS.items() if re.search(pattern, text)}


def _items(text: str) -> list[str]:
    """The things that a statement may say, though they could not be parted."""
    text = re.sub(rf"(?s) \(re: .*|, {_PLACE_OR_NUMBER}$", "", text)
    items = [item for start, end in pieces(text) for item in re.split(_ASIDE, text[start:end])]
    return [item for item in items if words(item)]


def _says_more(old: str, news: str) -> bool:
    """Whether `old` names more than one thing that `news` does not, in whatever language.

    A change puts one thing in the place of another, so a second would be lost.
    """
    things = _things(old, news)
    if re.search(r"\d", news):  # a day and its hour change together
        things = [thing for thing in things if not thing[0][0].isdigit()] or things
    plain = (word for thing in things for word in thing if not _is_name(word))
    size = sum(_LETTERS_A_HAN if re.match(f"[{HAN}]", word) else len(word) for word in plain)
    return len(things) > 1 or size > _LONGEST_NAME or _runs_on(old, news)


def _things(old: str, news: str) -> list[list[str]]:
    """The runs of words that only `old` has. A name ends one: "red Golf", "12 High St, Leeds"."""
    old = _without(old, _FRAMING, _CHANGE, _ATTITUDE, *_SUBJECTS.values())
    known, things, last = {*words(news)}, list[list[str]](), ""
    for token in re.finditer(_TOKEN, old):
        word, at = token[0], token.start()
        if re.match(f"[{HAN}]", word):
            pairs = (old[max(at - 1, 0) : at + 1], old[at : at + 2])
            is_known = word in _HAN_LINKS or any(len(p) > 1 and p in news for p in pairs)
        else:
            is_known = {*words(word)} <= known
        if is_known or not words(word):
            last = ""
            continue
        if not last or (last[0].isupper() and word.islower()):
            things.append([])
        things[-1].append(last := word)
    return things


def _is_name(word: str) -> bool:
    """Also an id, an address or a figure, which is one thing however long it is."""
    return word[0].isupper() or bool(re.search(r"[\d@/]", word))
