"""Tells a statement from a question, and from an order to remember or to forget."""

from __future__ import annotations

import re

from langchain_ctxbudget.memory.statements import is_qualified, pieces
from langchain_ctxbudget.text.words import count_negations

ASKS_TO_REMEMBER = (
    r"(?i)(?<![a-z])(?:remember|(?:don.t|not|never) forget)|[记記][住下]|[别別]忘|不要忘"
)

_OPENING = r"(?:(?:and|but|so|then|also|now|just|please|pls|ok|okay|hey|hi|btw|actually|oh)\W++)*+"
_FORGET = rf"""(?imx)
    (?:^|[.!?,;:，。]) \W*+ {_OPENING}
    (?:(?:can|could|would|will)\ you\ |you\ (?:can|may|should|must)\ |let.s\ )? {_OPENING}
    (?:forget(?!-)|(?:don.t|do\ not|stop)\ (?:remember|memori[sz])(?:e|ing)?
      |(?:delete|remove|erase)\ (?:what|everything|all)\ (?:i|you)\ (?:said|told|know))\b
  | \b(?:you\ to|please)\ forget\b
  | \b(?:delete|remove|erase)\b[^.\n]{{0,80}}\bfrom\ (?:(?:your\ )?memory|your\ (?:records|notes))
  | (?:请你?|麻烦你?|[帮给]我|[你您](?:可以|能不能|能|要|就|得)) (?:把[^，。]{{1,30}}?)? 忘[掉记了]
  | (?:^|[，。！？；\s]) (?:那就?|现在|先|快)?
    (?:把[^，。]{{1,30}}?忘(?:掉|记|了(?=吧|它))|忘掉
      |忘[记了](?:我(?!把|[还已没])|关于|刚才|之前|[这那它])(?![^，。！]{{0,30}}了(?:[，。！]|$)))
  | 忘[掉记了][^，。]{{0,30}}吧
  | (?:别|不要|不用)再?记(?:住|录|下|着)
  | [删清][除掉空][^，。]{{0,30}}记忆(?![卡棒棉])|记忆[里中]?[删清][除掉空]
"""
# The "forget" of "I often lose my keys, forget my wallet" goes on from the "I".
_HABIT = (
    r"(?i)\bI (?:often|always|sometimes|usually|tend to)\b"
    r"(?:(?!\b(?:please|you|so|but|just|delete|remove|erase)\b)[^.!?;\n]){0,200}+"
)
_SIMPLIFIED = str.maketrans(
    "請記別麼麽誰幾號歲時還對沒嗎問樣無論這過關於幫給煩剛現錄刪憶為會動",
    "请记别么么谁几号岁时还对没吗问样无论这过关于帮给烦刚现录删忆为会动",
)
_AUXILIARY = (
    r"(?:(?:am|is|are|was|were|do|does|did|has|have|had|could|should|would|must)(?:n['’]?t)?"
    r"|can(?:['’]t)?|will|won['’]t|shall|may|might)"
)
_ASKS = rf"""(?ix)
    ^\W*+ {_OPENING} (?:
        {_AUXILIARY}\ (?:i|you|u|we|they|he|she|there|anyone|anybody)\b
      | (?:am|is|are|was|were|does|did|can|could|should|would|will|has)(?:n['’]?t)?
        \ (?:it|my|our|your|the|this|that|these|those)\b
      | (?:is|are|does|should)(?:n['’]?t)?\ (?!not\b)\w++\ (?!(?:to|in|at|on|of|with|for)\b)\w
      | do\ (?:my|our)\b
      | (?:can|could|would|will|do|did)\ (?!not|never|only|also|just)(?:\w++\ ){{1,2}}
        (?:eat|take|have|be|cause|help|get|make|need|contain)\b
      | (?:what|where|when|why|who|how|which)(?:['’]?s|\ {_AUXILIARY}|\ about|\ if|\ to)\b
      | (?:what|which|whose|how)\ (?!(?:i|we|you|my|an?)\b)(?:\w++\ ){{1,3}}{_AUXILIARY}\b
      | (?:tell|remind)\ me\ (?:my\b|when\ my\ .{{1,60}}\ (?:is|was)\W*+$)
      | any\ (?:chance|idea|tip|suggestion|advice|thought)
    )
  | \b(?:wonder(?:ing)?|(?:tell|remind)\ me|(?:like|want|need)\ to\ know
      |check|ask(?:ing|ed)?(?:\ you)?)
    \ (?:if|whether)\b(?<!me\ if)
  | \b(?:(?:tell|remind)\ me|wonder(?:ing)?|you\ (?:know|remember))
    \ (?:if|whether|what|where|which|who)\ (?:i|my)\b
  | (?:吗|(?<![什怎这那多要])么|[了过]没有?|多[大高重][了岁]|有几个\w{{1,2}}|如何|[对是]吧
      |(?<=[\u4e00-\u9fff]{{2}})(?<![说绝从也并决])不|[すた]か|까요|니까|나요|ไหม|หรือเปล่า)\W*+$
  | ^[^在着还才]*呢\W*+$
  | ^(?!.*(?:不管|[无不]论|[我不]知道|都[行可]|没有?(?:什么|多少|多久)|不怎么|时不时|动不动|什么的
      |没啥|不咋|不重要|(?:什么|怎么|多少|谁|哪|啥|如何).{{0,4}}[都也])) .*?
    (?:(?P<verb>[\u4e00-\u9fff]{{1,2}})[不没](?P=verb)|是否|能否|请问|什么|怎么|怎样|多少|多久|谁
      |啥|咋|(?:^|[我们该要])如何|哪(?!怕)|(?<![好十这那前过有])几[点号岁月时]
      |(?:是|[我们]该)[^，]{{1,12}}还是)
  | 想知道|想问
"""
_TAG = rf"(?i)\W*+(?:{_AUXILIARY} \w++(?: not)?|[对是](?:[吗吧]|不[对是]))\W*+"
_GOES_ON = r"(?i),? (?:(?:and|but) (?:is|are|was|has|does|can) (?!i\b|it\b)|(?:which|who) (?!am))"
_POLITE_ORDER = (
    r"(?i)^\W*+(?:(?:can|could|will|would) you (?:please )?|please |(?!.*\?))"
    r"(?:remember|don.t forget)(?: that|:| (?=I\b|my\b))"
    r"|(?:请|帮我|能|可以|^)记[住下](?!.*(?:了吗|了没|(?:什么|哪|谁|多少)[^都也]*[吗？?]))"
)


def asks_to_forget(text: str) -> bool:
    """Whether it tells the listener to forget, which "I forget my keys" does not."""
    return bool(re.search(_FORGET, re.sub(_HABIT, "I", text).translate(_SIMPLIFIED)))


def stated_part(sentence: str) -> str:
    """The start of `sentence` that states something: all, none, or what leads up to a question.

    Example:
        >>> stated_part("I'm vegan, what can I eat"), stated_part("我是不是对花生过敏")
        ("I'm vegan", '')
    """
    if asks_to_forget(sentence):
        return ""
    plain = sentence.translate(_SIMPLIFIED)
    if re.search(_POLITE_ORDER, plain):
        return sentence
    stated = 0
    for start, end in pieces(sentence):
        is_joined = stated and re.match(_GOES_ON, sentence[stated:])
        if re.search(_ASKS, plain[start:end]) and (not is_joined or _has_mark(sentence)):
            lead = sentence[:stated]
            return "" if is_qualified(lead) or re.fullmatch(_TAG, plain[start:]) else lead
        stated = end
    return "" if _has_mark(sentence) else sentence


def denials(text: str) -> int:
    """The negations of `text`, but for that of "don't forget"."""
    return count_negations(re.sub(ASKS_TO_REMEMBER, " ", text))


def _has_mark(sentence: str) -> bool:
    return bool(re.search(r"[?？؟]\W{0,8}$|¿|[\u0370-\u03ff][;\u037e]$", sentence))
