import os
import re
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_ctxbudget import ContextBudget, ValuePattern, values_in


@pytest.mark.parametrize(
    ("text", "value", "label", "kind"),
    [
        ("The gateway: 404 Not Found.", "404 Not Found", "gateway", "error"),
        ("database error ORA-00942: no such table", "ORA-00942", "database error", "error"),
        (r"report: C:\Users\a b\报告.docx is ready", r"C:\Users\a b\报告.docx", "report", "path"),
        ("文件在/srv/数据.csv里", "/srv/数据.csv", "文件在", "path"),
        ("refund: ¥1,299.50.", "¥1,299.50", "refund", "money"),
        ("raised $2.5M in all", "$2.5M", "raised", "money"),
        ("each costs $0.00045.", "$0.00045", "each costs", "money"),
        ("销量达到1.5万件", "1.5万", "销量达到", "number"),
        ("修改 文档/说明.md", "文档/说明.md", "修改", "path"),
        ("写入 docs/用户手册/install.md", "docs/用户手册/install.md", "写入", "path"),
        ("写入 2024年预算_v2.xlsx", "2024年预算_v2.xlsx", "写入", "path"),
        ("Preis 1.299,50 € netto", "1.299,50 €", "Preis", "money"),
        ("价格是336元。", "336元", "价格", "money"),
        ("release v2.10.1, today", "v2.10.1", "release", "version"),
        ("docs (https://example.com/a?b=1&c=2).", "https://example.com/a?b=1&c=2", "docs", "url"),
        ("链接https://example.com/a，请看", "https://example.com/a", "链接", "url"),
        (
            "trace 123e4567-e89b-12d3-a456-426614174000",
            "123e4567-e89b-12d3-a456-426614174000",
            "trace",
            "id",
        ),
        ("订单号A123已发货", "A123", "订单号", "id"),
        ('{"order_id": "#K5550123"}', "#K5550123", "order_id", "id"),
        ("warning in src/app.py:88", "src/app.py:88", "warning", "path"),
        ("mail ana.li+a@example.org.", "ana.li+a@example.org", "mail", "email"),
        ("call self.load_rows()", "self.load_rows", "call", "code"),
        ("due 2031-04-09 14:30", "2031-04-09 14:30", "due", "date"),
        ("stock: 12,400 units", "12,400", "stock", "number"),
    ],
)
def test_a_value_survives_whole_with_its_label(text, value, label, kind):
    assert (value, label, kind) in values_in(text)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("我推荐您去青云山森林公园和望江楼。", ["青云山森林公园", "望江楼"]),
        ("可以试试老街面馆(东门店)，很不错", ["老街面馆(东门店)"]),
        ("附近有小满、半亩田、听雨轩。", ["小满", "半亩田", "听雨轩"]),
        ("我叫王小明，请联系李女士", ["王小明", "李女士"]),
        ("My name is Ada Quill.", ["Ada Quill"]),
        ("这家酒店怎么样？", []),
    ],
)
def test_names(text, names):
    assert [value.text for value in values_in(text) if value.kind == "name"] == names


def test_plain_prose_has_no_values():
    assert values_in("It is a well-known fact, e.g. in Europe. Isn't it?") == []


def test_your_own_pattern_wins():
    found = values_in("ticket: blue fox 12 is open", [re.compile(r"blue fox \d+")])
    assert found == [("blue fox 12", "ticket", "custom")]


def test_your_own_pattern_may_name_its_kind():
    patterns = [ValuePattern("ticket", r"T/\d+"), ValuePattern("bay", re.compile("bay c", re.I))]
    found = values_in("T/81 in Bay C, on shelf nine, see a/b.py", [*patterns, "shelf nine"])
    assert [(value.text, value.kind) for value in found] == [
        ("T/81", "ticket"),
        ("Bay C", "bay"),
        ("shelf nine", "custom"),
        ("a/b.py", "path"),
    ]


@pytest.mark.parametrize(
    "patterns",
    [
        ValuePattern("ticket", "T-1"),
        [ValuePattern("", "T-1")],
        [ValuePattern(re.compile("T-1"), "ticket")],
        [ValuePattern("ticket", "(")],
        [("ticket", "T-1")],
        [b"T-1"],
    ],
)
def test_an_impossible_pattern_is_refused(patterns):
    with pytest.raises(ValueError, match=r"^patterns must"):
        values_in("T-1", patterns)
    with pytest.raises(ValueError, match=r"^patterns must"):
        ContextBudget(window=2000, patterns=patterns)


def test_patterns_give_the_same_signature_in_another_process():
    patterns = [ValuePattern("ticket", re.compile("t-1", re.I)), "bay"]
    code = (
        "import re; from langchain_ctxbudget import ContextBudget, ValuePattern;"
        f"print(ContextBudget(window=2000, patterns={patterns!r}).signature)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    other = subprocess.check_output([sys.executable, "-c", code], text=True, env=environment)
    assert other.strip() == ContextBudget(window=2000, patterns=patterns).signature
    assert other.strip() != ContextBudget(window=2000, patterns=["t-1", "bay"]).signature


@pytest.mark.parametrize(
    "unit", ["1", "/", ".", '"', " ", "a/", "1,", "1.", "C:\\", "店", "http://", "a_", "-", "A"]
)
def test_a_long_run_is_not_a_value(unit):
    assert all(len(value.text) <= 300 for value in values_in(unit * 50_000))


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("aZ19_./:\\-#$¥€,@ \n(）店订号、元\x00", max_size=60))
def test_values_and_labels_are_copied_from_the_text(text):
    assert all(value.text in text and value.label in text for value in values_in(text))
