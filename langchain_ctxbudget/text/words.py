"""Search terms: stop words, stemming, negations, and syllables where no space parts words."""

from __future__ import annotations

import re
import threading
from functools import cache, lru_cache
from typing import Any

HAN = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"  # with kana, which is also written unspaced
_STOP_WORDS = """
    a about above after again all also am an and any are aren as at be because been before being
    below between both but by can cannot could couldn d did didn do does doesn doing don down during
    each else ever few for from further had hadn has hasn have haven having he hello her here hers
    herself hey hi him himself his how i if in into is isn it its itself just let ll m me might more
    most much must my myself no nor not now of off oh ok okay on once only or other our ours out
    over own please re s same shall she should shouldn so some such t than thank thanks that the
    their theirs them themselves then there these they this those through to too under until up us
    ve very was wasn we were weren what when where which while who whom whose why will with would
    wouldn yeah yes you your yours yourself
"""
_STOP = frozenset(_STOP_WORDS.split())
_HAN_STOP = (
    "为什么|什么|怎么样|怎么|多少|请问|谢谢|可以|一下|[这那哪]个|[你您]好|[我你他她它]们?"
    "|[的了吗呢吧啊呀哦嗯哪是您]"
)
# A Chinese negative also stands in words that deny nothing, such as 特别, 非常 and 无线.
_NEGATION = (
    r"(?i)\b(?:no|not|never|cannot|without)\b|n['’]t\b|[没勿]|不(?![错仅但])|未(?!来)"
    r"|无(?![线论锡])|(?<!南)非(?![常洲])|(?<![特分区级类告识性差辨鉴])别(?![人的墅])"
)
_JOINED = f"{HAN}\u0e00-\u0e7f\uac00-\ud7a3"  # Thai has no spaces, and Korean joins on particles
_SHINGLE = re.compile(
    rf"([^\W\d_{_JOINED}]{{2,5}}+|\d++)[^\W\d_{_JOINED}]*+|(?=([{_JOINED}]{{2}}))"
)
_ASCII_SHINGLE = re.compile(r"([a-z]{2,5}+|[0-9]++)[a-z]*+")  # the same, at twice the speed
# Thai, Lao, Tibetan, Burmese, Khmer, Korean and half-width kana, whose words `terms` cannot part.
SYLLABIC = "\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\uac00-\ud7a3\uff66-\uff9f"
_MARKS = (
    "\u0e30-\u0e3a\u0e47-\u0e4e\u0eb0-\u0ebc\u0ec8-\u0ecd\u0f71-\u0fbc\u102b-\u103e"
    "\u17b6-\u17d1\u17d3\uff9e\uff9f"
)
# Any vowel that is written first, a letter, and the marks and letters that are set around it.
_SYLLABLE = f"[\u0e40-\u0e44\u0ec0-\u0ec4]?[{SYLLABIC}](?:\u17d2.|[{_MARKS}])*+"
_KOREAN_ENDING = "(?<=.)(?:[습입합]니다|[이있]?[어에예해]요|에서|에게|으로|[은는을를에의])$"
_MAX_STEMMED = 40  # anything longer is data, not a word
_USUAL_WORDS = 10_000  # whose stems are kept at hand
_local = threading.local()  # a stemmer must not be shared between threads


def terms(text: str) -> list[str]:
    """The terms by which `text` is searched, in order and with repeats.

    Words are lower-cased and stemmed, stop words are dropped, Chinese becomes overlapping pairs
    of characters, and ids such as `ORA-00942` or `app_v2.py` stay whole.

    Example:
        >>> terms("Was order A-123 refunded? 订单号")
        ['order', 'a-123', 'refund', '订单', '单号']
    """
    token, han_stop = _patterns()
    found: list[str] = []
    for han, word in token.findall(text.lower()):
        if han:
            for run in han_stop.split(han):
                found += [run[i : i + 2] for i in range(len(run) - 1)] or run
        elif (letters := word.replace("-", "")).isalpha() and len(letters) <= _MAX_STEMMED:
            found += _stems(word)
        else:
            found.append(word)
    return found


def syllables(text: str) -> list[list[str]]:
    """Each run of a `SYLLABIC` script, in its written syllables. Korean loses common endings.

    Example:
        >>> syllables("땅콩을 like เปียโน")
        [['땅', '콩'], ['เปี', 'ย', 'โน']]
    """
    runs = re.findall(f"[{SYLLABIC}]++", text)
    return [re.findall(_SYLLABLE, re.sub(_KOREAN_ENDING, "", run)) for run in runs]


def count_negations(text: str) -> int:
    """How many words of `text` deny or forbid something.

    Example:
        >>> count_negations("Don't call. 别寄了"), count_negations("无线鼠标特别好，非常喜欢")
        (2, 0)
    """
    return len(re.findall(_NEGATION, text))


def shingles(text: str) -> tuple[str, ...]:
    """What `text` has in common with others on its subject, in any language and at once.

    These are the first letters of each word, or pairs of characters where words run together,
    each once. A tuple takes a fifth of a set's memory, and the garbage collector passes it by.
    """
    if text.isascii():
        return tuple(dict.fromkeys(_ASCII_SHINGLE.findall(text.lower())))
    return tuple(dict.fromkeys(map("".join, _SHINGLE.findall(text.lower()))))


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    word = rf"[^\W{HAN}]++"
    return re.compile(rf"([{HAN}]++)|({word}(?:[-.]{word})*+)"), re.compile(_HAN_STOP)


@lru_cache(_USUAL_WORDS)
def _stems(word: str) -> tuple[str, ...]:
    return tuple(_stemmer().stemWords([part for part in word.split("-") if part not in _STOP]))


def _stemmer() -> Any:
    if not hasattr(_local, "stemmer"):
        import snowballstemmer  # type: ignore[import-untyped]

        _local.stemmer = snowballstemmer.stemmer("english")
    return _local.stemmer
