"""All that a digest or recall says is a whole quotation, under its true source."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_ctxbudget import ContextBudget, recall_tool
from tests.digest.conversation import DULL, count, digest, lines, lookups, small_talk, step, talk

VALUES = [
    "$2.5M",
    "$0.00045",
    "1.5万",
    "1.299,50 €",
    "¥7,310.25",
    "2024年预算_v2.xlsx",
    "docs/用户手册/install.md",
    r"C:\Users\a b\报告.docx",
    "https://example.com/a/b?x=17&y=29",
    "3f2b8c1e-9d4a-4b7e-8a21-5c6d7e8f9a0b",
    "src/orders/refund_rules.py",
    "v4.10.13",
]
WORDS = ["the", "parcel", "is", "late", "because", "Dr.", "合计", "已经发出", "e.g.", "never"]
LABEL = r"(?:m\d+ look\(\) → )?m(\d+)(?: user| assistant| names →)?:? ?"
BREAKS = [" ", " ", " ", ", ", ". ", "。", "，", "\n", "\n- ", "? "]

texts = st.lists(
    st.tuples(st.sampled_from(WORDS * 3 + VALUES), st.sampled_from(BREAKS)), min_size=1, max_size=60
).map(lambda pieces: "".join(word + gap for word, gap in pieces))
runs = st.lists(st.sampled_from(WORDS[:4] + VALUES), min_size=60, max_size=150).map(" ".join)
turns = st.one_of(
    texts.map(lambda text: [HumanMessage(text)]),
    (texts | runs).map(lambda text: [AIMessage(text)]),
    (texts | runs).map(lambda text: step("look", text)),
)
histories = st.lists(turns, min_size=1, max_size=8).map(lambda some: [m for t in some for m in t])


def stumps(text):
    """The digits and marks of `VALUES` that stand in `text` outside a whole value."""
    for value in VALUES:
        text = text.replace(value, " ")
    text = re.sub(r"\bm\d+|recall_history|</?earlier_conversation>", "", text)
    return re.findall(r"\S*[\d$¥€万/\\_]\S*", text)


@settings(max_examples=60)
@given(histories, st.integers(120, 900))
def test_every_quotation_is_in_the_message_that_it_cites(messages, limit):
    cited = None
    for line in lines(digest(messages, limit).replace("# Other names and paths\n", "")):
        if label := re.match(LABEL, line):
            cited, line = messages[int(label[1]) - 2].text, line[label.end() :]
            line = line.replace(", ", "…") if "names" in label[0] else line
        line = re.sub(r"^> ?|\(as in m\d+\)", "…", line)
        assert all(piece.strip() in cited for piece in line.split("…")), line


@settings(max_examples=60)
@given(histories, st.integers(120, 900))
def test_no_number_path_or_id_is_cut(messages, limit):
    assert stumps(digest(messages, limit)) == []


@settings(max_examples=40)
@given(st.integers(1, 9), st.integers(120, 700), st.booleans(), st.randoms(use_true_random=False))
def test_a_value_stays_under_its_own_record(orders, limit, is_uniform, rng):
    """The digits of each price name its call, its order and its item."""

    def order(call, n):
        items = [{"sku": f"S{call}{n}{i}0", "price": f"{call}{n}{i}.99"} for i in range(3)]
        more = {} if is_uniform else {f"note{rng.randrange(3)}": "fragile"}
        return {"order_id": f"O{call}{n}00", "items": items[: rng.randint(1, 3)], **more}

    steps = [step("orders", [order(c, n) for n in range(orders)], user=f"U{c}") for c in (1, 2)]
    call = owner = None
    for line in lines(digest([*steps[0], *steps[1]], limit)):
        call = (re.findall(r"user=U(\d)", line) or [call])[0]
        owner = (re.findall(r"O(\d\d)00", line) or [owner])[0]
        for price in re.findall(r"(\d{3})\.99", line):
            assert (price[0], price[:2]) == (call, owner), line
            assert re.findall(r"S(\d{3})0", line) in ([], [price]), line


def test_part_of_a_nested_object_does_not_pass_for_all_of_it():
    cards = {f"card_{n}0417": {"kind": "gift", f"limit{n}": 100 + n} for n in range(1, 7)}
    messages = [*step("wallet", {"cards": cards}), *step("pay", "ok", card="card_30417")]
    shapes = set()
    for limit in range(60, 260, 5):
        for line in lines(digest(messages, limit)):
            if line.startswith("> cards: "):
                shapes.add(shape := "".join(re.findall(r"(?<=card_)\d|…", line)))
                assert re.fullmatch(shape.replace("…", r"\d+"), "123456"), line
    assert any("…" in shape[:-1] for shape in shapes)


def test_a_list_item_keeps_the_lines_that_lead_in_to_it():
    offers = "".join(f"## Hotel {h}\n- Suite\n  - Price: ${n}40\n" for n, h in enumerate("ABCD", 1))
    for limit in range(70, 200, 5):
        text = digest([AIMessage(offers)], limit)
        for found in re.finditer(r"\$(\d)40", text):
            assert re.findall(r"Hotel (\w)", text[: found.start()])[-1] == " ABCD"[int(found[1])]
    assert "$440" in text


@pytest.mark.parametrize(
    ("result", "status", "sign"),
    [
        (
            f"We have looked into the matter. The card issuer declined it. {DULL * 8}",
            "success",
            "declined",
        ),
        ({"note": DULL, "amount": 80, "more": DULL, "success": False}, "success", "success=false"),
        ({"id": "R-1", "more": DULL * 2, "error": {"code": 402}}, "success", "code=402"),
        ("Refund of $80.00 to the card on file", "error", "failed"),
        ("카드사에서 결제를 거절했습니다.", "success", "거절"),
    ],
)
def test_a_call_is_never_shown_without_how_it_ended(result, status, sign):
    messages = [*step("refund", result, status=status, order="W4820317"), *small_talk(3)]
    shown = [t for t in (digest(messages, limit) for limit in range(70, 400, 10)) if "refund(" in t]
    assert shown
    assert all(sign in text for text in shown)


def test_a_command_keeps_its_exit_code():
    log = "Exit code 2\n" + "".join(f"compiling unit {n}\n" for n in range(40)) + "stopped"
    assert "m2 bash(make all) → m3 exit 2" in digest(step("bash", log, command="make all"), 120)
    assert "exit 2" not in digest(step("fetch", log, page="make"))


def test_arguments_keep_their_keys():
    route = {"to": "Lyon", "from": "Turin"}
    assert lines(digest(step("trains", "Held.", day="Friday", route=route))) == [
        "m2 trains(day=Friday, route={to=Lyon, from=Turin}) → m3: Held."
    ]


def test_one_account_has_a_bill_for_each_month():
    bills = [
        step("get_bill", {"account_id": "Y-66", "total": total, "about": DULL * 2}, month=month)
        for month, total in [("May", 317), ("June", 204)]
    ]
    text = digest([*bills[0], *bills[1]])
    assert "get_bill(month=May) → m3: account_id=Y-66; total=317" in text
    assert "get_bill(month=June) → m5: account_id=Y-66; total=204" in text


@pytest.mark.parametrize("key", ["amount", "of"])
@pytest.mark.parametrize("given", [(10.5, 20.5), (["savings"], ["checking"])])
def test_a_call_with_other_arguments_replaces_nothing(key, given):
    messages = [
        message
        for value, receipt in zip(given, ["RF-1001", "RF-1002"], strict=True)
        for message in step(
            "pay", {"account_id": "AC-1", "receipt": receipt, "about": DULL * 2}, **{key: value}
        )
    ]
    assert re.findall(r"RF-\d+", digest(messages)) == ["RF-1001", "RF-1002"]


@pytest.mark.parametrize(
    ("rule", "later"),
    [
        ("Always write to me in French.", "English is fine from here on, no more French."),
        ("Never deploy on Fridays.", "Friday deploys are OK now."),
        ("必须坐靠窗的座位。", "座位改成过道吧。"),
    ],
)
def test_a_rule_is_never_shown_without_the_words_that_lift_it(rule, later):
    messages = [*talk("Hello.", rule, DULL, later, DULL), *small_talk(200), *lookups(20)]
    shown = [t for t in (digest(messages, limit) for limit in range(70, 400, 30)) if rule in t]
    assert shown
    assert all(later in text for text in shown)


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("Lessons on Monday and Thursday.", "True. Thursday and Saturday, then."),
        ("游泳课排在周一周四", "也是 那周四和周六上午"),
    ],
)
def test_a_day_is_never_shown_without_the_one_that_replaced_it_at_once(first, later):
    messages = [*talk("Hello.", first, DULL, later, DULL), *small_talk(20), *lookups(2)]
    shown = [t for t in (digest(messages, limit) for limit in range(60, 400, 8)) if first in t]
    assert shown
    assert all(later in text for text in shown)


def test_a_question_is_not_followed_by_the_answer_to_another():
    turns = [
        turn
        for day in range(100)
        for turn in (f"They open at {7 + day % 5}:{10 + day % 47}.", f"And the park on day {day}?")
    ]
    pairs = re.findall(r"m(\d+) user: .*\?\nm(\d+) assistant", digest(talk(*turns)))
    assert {int(answer) - int(question) for question, answer in pairs} == {1}


@pytest.mark.parametrize(
    "sentence",
    [
        "Die Lieferung kommt am 3. Sept. 2025 bei Ihnen an, hoffe ich.",
        "彼は「明日は絶対に行かない。と言ったら嘘になる」と言いました。",
    ],
)
def test_a_sentence_does_not_end_inside_a_date_or_quotation(sentence):
    messages = [AIMessage(f"{DULL}{sentence} {DULL}")]
    texts = [digest(messages, limit) for limit in range(60, 160, 3)]
    shown = [text for text in texts if sentence[:12] in text or sentence[-8:] in text]
    assert shown
    assert all(sentence in text for text in shown)


def test_text_blocks_are_not_glued():
    call, _ = step("count", "")
    blocks = [{"type": "text", "text": "Boxes: 12"}, {"type": "text", "text": "345 are late"}]
    text = digest([call, ToolMessage(blocks, tool_call_id=call.tool_calls[0]["id"])])
    assert "> Boxes: 12\n> 345 are late" in text


@pytest.mark.parametrize("half", [r'{"subject": "smoke \ud83d"}', r'["\udc00", {"\ud83d": 1}]'])
def test_half_an_emoji_can_be_sent(half):
    messages = step("get_ticket", half, note="\ud83d")
    assert "get_ticket" in digest(messages).encode().decode()
    assert "m3 tool" in recall(step("get_ticket", f"ticket {half}"), "ticket").encode().decode()


def recall(messages, query, window=4000):
    """The answer that an agent gets from the recall tool."""
    asking = step("recall_history", recall_tool().invoke({"query": query}), query=query)
    history = [HumanMessage("Hi."), *messages, *asking]
    return ContextBudget(window=window, counter=count).fit(history).messages[-1].text


READ = step("read_file", "[http]\nretries = 3\n" + "; spare\n" * 30, path="conf/app.ini")
ORDER = {"order_id": "K-1", "status": "pending", "retries": 3}


@pytest.mark.parametrize(
    ("first", "later", "label"),
    [
        (
            READ,
            step("edit_file", "ok", path="conf/app.ini", old_string="= 3", new_string="= 12"),
            "m3 tool read_file, before the change in m4",
        ),
        (
            READ,
            step("bash", "", command="sed -i s/3/12/ conf/app.ini"),
            "m3 tool read_file, before the change in m4",
        ),
        (
            READ,
            step("edit_file", "Error: no", path="conf/app.ini", old_string="4", new_string="5"),
            "m3 tool read_file",
        ),
        (
            step("get_setting", "retries = 3", name="http"),
            step("get_setting", "12", name="http"),
            "m3 tool get_setting, before the same call gave another result in m5",
        ),
        (
            step("get_order", ORDER, id="K-1"),
            step("cancel", {**ORDER, "status": "cancelled"}, order="K-1"),
            "m3 tool get_order, before the same record came back changed in m5",
        ),
        (
            READ,
            step("bash", "", command="sudo sed -Ei s/3/12/ conf/app.ini"),
            "m3 tool read_file, before the change in m4",
        ),
        (
            READ,
            step("write_file", "ok", path="/srv/conf/app.ini", content=""),
            "m3 tool read_file, before m4 may have changed it",
        ),
        (
            step("get_customer", {"id": 7, "retries": 3}, id=7),
            step("get_product", {"id": 7, "name": "Kettle"}, id=7),
            "m3 tool get_customer",
        ),
        (step("pay", "retries used up", status="error"), [], "m3 tool pay failed"),
    ],
)
def test_recall_says_what_is_outdated_or_failed(first, later, label):
    assert recall([*first, *later], "m3").startswith(f"[{label}]\n")
    assert f"\n{label}:\n" in recall([*first, *later], "retries")


def test_a_passage_says_that_its_file_was_changed_since():
    edit = step("edit_file", "ok", path="conf/app.ini", old_string="= 3", new_string="= 12")
    question = HumanMessage("What were the http retries that you read earlier?")
    history = [HumanMessage("Hi."), *READ, *small_talk(80), *edit, AIMessage("Done."), question]
    text = ContextBudget(window=2000, counter=count).fit(history).messages[-1].text
    assert "m3 tool read_file, before the change in m164:" in text


def test_a_recalled_range_keeps_blank_lines():
    letter = "Dear tenant,\n\nThe rent is due."
    assert "Dear tenant,\n \n The rent is due." in recall(talk(letter, "Good."), "m2-m3")


@settings(max_examples=40)
@given(runs, st.sampled_from(["m3", "parcel", "late"]), st.integers(400, 900))
def test_recall_cuts_no_value(text, query, window):
    answer = recall(step("look", f"parcel late {text} " * 3), query, window)
    assert stumps(re.sub(r"(?m)^\[.*\]$|^> \d+: ", "", answer)) == []


def test_a_reply_in_json_that_lacks_its_last_brace_is_read_as_its_text():
    reply = '{\n  "message": "Your order is late.\\nPlease wait until Friday."'
    assert lines(digest([AIMessage(reply)])) == [
        "m2 assistant: Your order is late.",
        " Please wait until Friday.",
    ]


def test_json_from_the_assistant_is_read_as_it_was_meant():
    reply = json.dumps({"message": "Your order is late.\nPlease wait until Friday."})
    assert lines(digest([AIMessage(reply)])) == [
        "m2 assistant: Your order is late.",
        " Please wait until Friday.",
    ]
