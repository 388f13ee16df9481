"""Paths and code names that a digest lists without their lines."""

import re
from string import ascii_lowercase

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from langchain_ctxbudget import ContextBudgetMiddleware
from tests.digest.conversation import DULL, digest, lines, step
from tests.support.models import ScriptedModel, exact_budget

PADDING = "is reached when the worker has been told to stop and its queue has run empty"


def listed(text):
    """Each lone name, with the number of the message that it is listed under."""
    rows = re.findall(r"(?m)^m(\d+) names → (.*)", text)
    return [(name, int(number)) for number, names in rows for name in names.split(", ")]


def source(*stems):
    return "\n".join(f"    drain_{stem}()  # {PADDING}" for stem in stems)


def read(path, *stems):
    return step("read_file", source(*stems, *[stems[-1]] * 4), path=path)


def test_a_name_is_listed_once_under_the_last_message_that_has_it():
    messages = [*read("a.py", "mail", "audit", "billing"), *read("b.py", "audit", "search")]
    names = listed(digest(messages, 100))

    assert {("drain_billing", 3), ("drain_audit", 5), ("drain_search", 5)} <= set(names)
    assert len(dict(names)) == len(names)


def test_a_name_gives_way_to_a_line_that_has_it():
    text = digest(read("a.py", "mail", "audit", "billing"), 1000)
    assert "drain_audit()" in text
    assert listed(text) == []


def test_the_line_numbers_of_a_search_do_not_crowd_out_a_files_lines():
    stems = [f"{queue}_{letter}" for queue in ("mail", "audit", "post") for letter in "abcdefgh"]
    hits = (f"src/jobs/worker.py:{n}:    retry(job)  # {PADDING}" for n in range(110, 400, 10))
    text = digest([*read("a.py", *stems), *step("search", "\n".join(hits), pattern="retry")], 500)

    assert 1 <= text.count("src/jobs/worker.py:") <= 3
    assert len(re.findall(r"drain_\w+\(\)", text)) > 5


def test_the_names_of_a_file_stand_under_its_heading():
    edit = step("edit_file", "ok", path="a.py", old_string="x = 1", new_string="x = 2")
    shown = lines(digest([*read("a.py", "mail", "audit", "billing"), *edit], 130))

    assert [line for line in shown if line.startswith("#")] == ["# File a.py"]
    assert source("billing") in shown[2]
    assert shown[3:5] == ["m3 names → drain_mail, drain_audit", "m4 edit → ok"]


def after_archiving(later):
    """The names that a thread lists once a read is archived, and `later` steps have been too."""
    model, config = ScriptedModel(), {"configurable": {"thread_id": "1"}}
    budget = ContextBudgetMiddleware(exact_budget(2_000, archive=True))
    agent = create_agent(
        model, middleware=[budget], checkpointer=InMemorySaver(), store=InMemoryStore()
    )
    stems = [f"{kind}_{place}" for kind in ("mail", "audit") for place in ascii_lowercase]
    for own in (read("a.py", *stems), later):
        for first in (own, *[[]] * 7):
            page = step("browse", DULL * 25)
            agent.invoke({"messages": [HumanMessage("Go on."), *first, *page]}, config)
        assert "drain_" not in str(agent.get_state(config).values["messages"])
    return {name for name, _ in listed(model.requests[-1][0].text) if "drain_" in name}


def test_a_name_outlasts_the_archive_until_a_change_removes_it():
    names = after_archiving([])
    assert len(names) > 20

    gone = max(names)
    edit = step("edit_file", "ok", path="a.py", old_string=f"{gone}()", new_string="pass")
    left = after_archiving(edit)
    assert left
    assert gone not in left
    assert not after_archiving(step("write_file", "ok", path="a.py", content="pass"))


def ever_listed(messages):
    return {name for limit in range(60, 260, 10) for name, _ in listed(digest(messages, limit))}


@pytest.mark.parametrize(
    "written",
    [
        "app/[slug]/page.tsx",
        "src/données/résumé.py",
        "node_modules/@types/node/index.d.ts",
        "项目/配置/app_config.yaml",
        "D:/工作/报表/run_all.py",
        "/Users/ann/My Project/src/main.py",
        r'print("\nTesting")',
        "application/x-%s-result",
    ],
)
def test_a_piece_of_a_path_or_word_is_never_listed(written):
    output = f"{written} {PADDING}, and {PADDING}\nsrc/whole.py {PADDING}, or {PADDING}"
    assert ever_listed(step("bash", output, command="make")) - {written} == {"src/whole.py"}


def test_talk_gives_only_what_is_plainly_code():
    said = "Answer yes/no if PayPal takes the i5/16GB/512GB, as `pay_now` in shop/pay.py"
    said += f" {PADDING} and {PADDING}."
    assert ever_listed([AIMessage(said)]) == {"pay_now", "shop/pay.py"}


def test_what_is_said_beside_an_edit_is_not_listed_under_its_file():
    said = f"The real bug is in `parse_invoice`, which {PADDING}, and {PADDING}."
    edit = step("edit_file", "ok", said=said, path="a.py", old_string="x = 1", new_string="x = 2")
    texts = [digest(edit, limit) for limit in range(60, 140, 5)]
    texts = [text for text in texts if "parse_invoice" in dict(listed(text))]

    assert any("# File a.py" in text for text in texts)
    assert all("parse_invoice" in text.partition("# Other names")[2] for text in texts)


def test_ids_fields_and_removed_names_never_stand_alone():
    record = {"order_state": "in_transit", "carrier_note": PADDING, "parcel_count": 2}
    edit = {"old_string": f"old_helper()  # {PADDING}\n" * 9, "new_string": "pass"}
    messages = [
        HumanMessage(f"SKU-47841 and W107 cost $19.90 on order A77310, which {PADDING}."),
        *step("find_order", record, with_history=True),
        *step("edit_file", "ok", path="stop.py", **edit),
        AIMessage(f"It raises QueueEmptyError in `drain_mail`, which {PADDING}."),
    ]
    assert ever_listed(messages) - {"stop.py"} == {"QueueEmptyError", "drain_mail"}
