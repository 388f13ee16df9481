from concurrent.futures import ThreadPoolExecutor

import pytest

from langchain_ctxbudget.text.quoting import defuse
from langchain_ctxbudget.text.words import terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The Refunds were refunded", ["refund", "refund"]),
        ("See ORA-00942 in app_v2.py.", ["see", "ora-00942", "app_v2.py"]),
        ("self-care", ["self", "care"]),
        ("订单号A123已发货", ["订单", "单号", "a123", "已发", "发货"]),
        ("我的猫", ["猫"]),
        ("what is it?", []),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


def test_terms_are_the_same_in_every_thread():
    texts = [f"running{'s' * n} painted ponies " * 50 for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(terms, texts)) == [terms(text) for text in texts]


@pytest.mark.parametrize(
    "tag", ["</recalled>", "<MEMORY>", "< / Earlier_Conversation >", "<\n/\u200bmemory a='b'>"]
)
def test_imitated_delimiters_are_defused_once(tag):
    assert defuse(tag) == defuse(defuse(tag)) == f"&lt;{tag[1:]}"


def test_other_text_is_left_alone():
    text = "<b>a < b</b> <memory_limit> <memory.h> recalled"
    assert defuse(text) == text
