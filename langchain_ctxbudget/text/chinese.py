"""Finds Chinese names of places, shops and people, by the words around them."""

from __future__ import annotations

import re
from collections.abc import Iterator

_LONGEST_NAME = 40  # characters

_HAN = "\u4e00-\u9fff"
# Words that stand beside a name and are rarely part of one.
_LEADS = (
    "推荐|建议|介绍|选择|考虑|试试|看看|找到|前往|入住|预[订定]|位于|名叫|叫做|[去到在从叫有是选住]"
)
_BREAKS = (
    f"{_LEADS}|周边|附近|怎么样|怎么|可以|这[个家里些]|那[个家里么]|一[个家下些]|哪[个家里些]"
    "|什么|如何|不错|游玩|用餐|就餐|吃饭|出发|比较|符合|非常|提供|人均|评分|门票|电话|地址|营业"
    "|价格|以及|或者|还有|[我你您他她它]们?|[的了吗呢吧啊呀哦就也很还请帮给想要找那这等玩啥]"
    "|(?<![首成京古])都|(?<![颐永雍中太协仁天祥])和"
)
_ENDINGS = (
    "[店馆园院寺庙宫场街路巷村镇区县市省山湖河海岛城楼阁塔桥门站厅坊居轩府庄堂苑屋吧谷陵坛湾]"
    "|中心|公司|集团|银行|大学|学校|大厦|公寓|胡同|故居|遗址|小吃|烤鸭|火锅|世界"
)
_COMMON = "酒店|饭店|餐馆|餐厅|宾馆|公园|地铁站|.{1,3}型酒店|[一两三几多]?[个家].{0,3}"
_PHRASE = rf"[{_HAN}][{_HAN}A-Za-z·]{{1,60}}+(?:[(（][{_HAN}A-Za-z0-9·]{{2,20}}+[)）])?"
_QUOTED = rf"[《“「]([{_HAN}][^《》“”「」\n，。]{{1,24}}+)[》”」]"
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗高郑梁谢宋唐"
    "许韩邓冯曹彭曾肖田董潘袁蔡蒋余杜叶程魏苏吕丁沈"
)
_PERSON = (
    rf"(?:我叫|姓名|名字|联系人|收[件货]人|负责人)[是为叫:： ]{{0,2}}+"
    rf"([{_SURNAMES}][{_HAN}]{{1,2}})"
    rf"|([{_SURNAMES}][{_HAN}]{{0,2}}?(?:先生|女士|小姐|经理|老师|医生|教授))"
)


def chinese_names(text: str) -> Iterator[tuple[int, str]]:
    """The start and text of each likely name."""
    for match in re.finditer(f"{_QUOTED}|{_PERSON}", text):
        group = match.lastindex or 0
        yield match.start(group), match[group]
    for phrase in re.finditer(_PHRASE, text):
        start = phrase.start()
        beside = text[max(0, start - 2) : start] + text[phrase.end() : phrase.end() + 2]
        listed = "、" in beside or ", " in beside
        # A bracketed branch, as in 同仁堂(前门店), is part of the name.
        for place, piece in enumerate(re.split(rf"({_BREAKS})(?![^(（]*+[)）])", phrase[0])):
            if place % 2 == 0 and _is_name(piece, listed):
                yield start, piece
            start += len(piece)


def _is_name(piece: str, listed: bool) -> bool:
    if not 2 <= len(piece) <= _LONGEST_NAME or piece[0] in "(（" or re.fullmatch(_COMMON, piece):
        return False
    return listed or bool(re.search(rf"(?:{_ENDINGS}|[)）])$", piece))
