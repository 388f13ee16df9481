import pytest

from langchain_ctxbudget.text.cutting import LONGEST_VALUE, clip, head, tail

VALUES = [
    "1.5万",
    "3亿美元",
    "三千五百元",
    "¥1,299.50",
    "1.299,50 €",
    "1\u202f299,50\xa0€",
    "12 345 678",
    "$2.5M",
    "2.5 million",
    "USD 1,200",
    "€ 40",
    "-0.75%",
    "<0.05",
    "+44 20 7946 0958",
    "2024-05-01T10:30:00Z",
    "ORD-2024-00917",
    "a+b@example.com",
    "docs/用户手册/install.md",
    "年度报告v2.pdf",
    "app/[id]/page.tsx",
    r"C:\Program Files (x86)\Acme\new.exe",
    "/srv/Annual Report.pdf",
    "https://example.com/a,b;c?q=1&r=(2)#top",
    "https://example.com/?signature=" + "aB3," * 90 + "z",
]
SETTINGS = {
    "english": "and then we saw {} (as noted), ",
    "chinese": "我们随后看到{}这个内容，",
    "unpunctuated": "我们随后又看到了下面的内容" * 3 + "{}" + "这个内容就是我们想要的东西" * 3,
    "json": '{{"seen":"{}"}},',
}


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("value", VALUES, ids=lambda value: value[:24])
def test_a_value_is_kept_whole_or_not_at_all(value, setting):
    text = setting.format(value) * 81
    start = text.index(value, len(text) // 2)
    for at in range(start + 1, start + len(value)):
        assert start - 60 < len(head(text, at)) <= start
        rest = len(text) - start - len(value)
        assert rest - 60 < len(tail(text, len(text) - at)) <= rest


@pytest.mark.parametrize("separator", [",", ";", "|", " ", "\\n"])
def test_a_long_list_is_cut_between_its_items(separator):
    items = [str(n) for n in range(10_000, 12_000)]
    for size in range(3_000, 3_010):
        kept = head(separator.join(items), size).replace(separator, " ").strip(" \\").split()
        assert kept == items[: len(kept)]
        assert len(kept) > 400


def test_a_space_inside_an_earlier_amount_is_no_place_to_cut():
    text = "总价1.299,50 €" + "以及" * 40
    assert head(text, 80) == ""


def test_only_a_run_longer_than_any_value_is_cut_anywhere():
    assert clip("Q" * LONGEST_VALUE, 10) == "…"
    assert clip("Q" * (LONGEST_VALUE + 1), 10) == "QQQQQQQQ …"


def test_sizes_beyond_the_text():
    assert [cut("a b", size) for cut in (head, tail) for size in (-1, 0, 9)] == ["", "", "a b"] * 2
    assert clip("a b", 3) == "a b"
