"""The word lists, by language, that hint at a rule, correction or decision and move a score."""

from __future__ import annotations

import re
from functools import cache

# For each cue: whole words, then what is found anywhere in scripts that do not set words apart.
_CUES = {
    "refusal": (
        "no not nope don't dont can't cant won't wont isn't doesn't didn't hasn't haven't cannot "
        "only without nicht kein keine nur solo",
        "[不别没只]|ない|ません|않|없",
    ),
    "correction": (
        "actually instead mean meant sorry wait wrong scratch change changed "
        "doch lieber mejor perdón",
        "更正|改|错|等下|算了|还是|不对|(?<!是)不是.{1,12}是|やっぱり|訂正|아니|정정",
    ),
    "decision": (
        "keep leave stay stays send put add skip use make need needs agreed deal first second "
        "until once yet",
        "先|吧|就[用写放按]|再说|保持|保留|照旧|好[，的]|请|定[了在为]|[等待].{0,12}再"
        "|にし|お願い|로 [할해]|주세요",
    ),
    "promise": (
        "i'll we'll ill werde voy",
        "我[会来再]|到时|给[你您]|提醒[你您]|いたします|겠습니다",
    ),
    "finding": (
        "because cause caused problem issue bug fix fixed means so found confirms now fails failed "
        "failure pass passes passed already still",
        "因为|原因|所以|已|还没|失败",
    ),
    "time": (
        "monday tuesday wednesday thursday friday saturday sunday tomorrow tonight january "
        "february march april june july august september october november december montag "
        "dienstag mittwoch donnerstag freitag samstag sonntag "
        "lunes martes miércoles jueves viernes sábado domingo",
        r"(?:周|星期|礼拜)[一二三四五六日天末]|[明后][天晚早]|下[周个]|[\d一二三四五六七八九十][月日号点]|[月年]底|曜|요일",
    ),
    "quantity": (
        "two three four five six seven eight nine ten eleven twelve fourteen fifteen twenty thirty "
        "forty fifty hundred thousand",
        "[二两三四五六七八九十百千万]",
    ),
    "hedge": (
        "let usually often generally typically tend might maybe would if can thanks thank people "
        "some someone something",
        "一般|通常|建议|可以|如果|可能|最好|尽量|比如|谢谢|容易|或者",
    ),
    "aside": (
        "but about was were last ever lol ha haha anyway like",
        "上[回次]|那天|以前|去年|哈哈|[都也还啊呀呢嘛]",
    ),
}
_RULE = (
    r"\b(?:never(?! mind)|always|must|from now on|(?<!n.t )(?<!not )remember|keep in mind|important"
    r"|make sure|allerg|do(?:n.?t| not) (?!have|know|remember|recall|think|see|mind|even)"
    r"|i(?:.?m| am) (?:vegan|vegetarian|diabetic)|my name|call me|i prefer"
    r"|nunca|siempre|al[eé]rgi|nie(?:mals)?\b|immer|auf keinen fall)"
    "|记住|重要|牢记|切记|必须|不要|不许|不准|务必|禁止|一律|过敏|我叫|以后都|(?<![特分区级类告识性个])别(?![的人处家])"
    "|必ず|絶対|アレルギ|ないで|반드시|절대|알레르기|지 마"
)
_WISH = r"\b(?:please|i want|i need|like to|[cw]ould you|can you)\b|请|帮我|我[想要]|需要"
_WORD = re.compile(r"[a-zà-ÿ']++")
_BEYOND_LATIN = re.compile("[\u3040-\ud7a3]")


def cues_in(sentence: str) -> list[str]:
    """The kinds of cue that `sentence` holds."""
    words = set(_WORD.findall(sentence.lower().replace("’", "'")))
    is_latin = sentence.isascii() or not _BEYOND_LATIN.search(sentence)
    return [
        name
        for name, spaced, unspaced in _compiled()
        if not spaced.isdisjoint(words) or (not is_latin and unspaced.search(sentence))
    ]


def is_rule(text: str) -> bool:
    """Whether a user seems to set a rule, or to say something of themselves that will hold."""
    return bool(re.search(_RULE, text.lower()))


def is_wish(text: str) -> bool:
    return bool(re.search(_WISH, text.lower()))


@cache
def _compiled() -> list[tuple[str, frozenset[str], re.Pattern[str]]]:
    return [(name, frozenset(a.split()), re.compile(b)) for name, (a, b) in _CUES.items()]
