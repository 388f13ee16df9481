"""`FactSheet()`: what code knows, with no model."""

import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from langchain_ctxbudget import Activity, FactSheet, set_cache_size
from langchain_ctxbudget.facts import activity
from tests.support.histories import step
from tests.support.models import exact_budget

BUDGET = exact_budget(facts=FactSheet(), patterns=[r"bay [A-F]"])


def order(key, status):
    return step(key, json.dumps({"order_id": "A-1001", "status": status}), name="get_order")


HISTORY = [
    HumanMessage("Fix the import, and ship order A-1001 from bay C."),
    *order(1, "packed"),
    *step(2, "ImportError: no module named x\nexit code: 1", name="bash", command="pytest"),
    *step(3, "File updated.", name="edit_file", path="src/app.py", old_string="x", new_string="y"),
    *step(4, "Error: permission denied", name="write_file", path="/etc/hosts", content="z"),
    *step(5, "ERROR is a log level.\n" * 9, name="read_file", path="docs/logs.md"),
    *order(6, "shipped"),
    AIMessage("Done."),
]


def test_it_gives_requests_files_errors_records_and_values():
    facts = BUDGET.fit(HISTORY).facts
    assert facts.requests == ((HISTORY[0].text, "m1"),)
    assert facts.files == (("src/app.py", "edit", True, "m6"),)
    assert facts.errors == (
        ("ImportError: no module named x", "bash", "m5"),
        ("Error: permission denied", "write_file", "m9"),
    )
    assert facts.records == (({"order_id": "A-1001", "status": "shipped"}, "get_order", "m13"),)
    assert {("bay C", "m1"), ("A-1001", "m13")} <= {(v.text, v.handle) for v in facts.values}
    assert BUDGET.fit([]).facts == Activity()


def test_it_is_the_same_however_it_was_reached_and_follows_edits():
    grown = [BUDGET.fit(HISTORY[:end]).facts for end in range(1, len(HISTORY) + 1)]
    grown[-1].records[0].data.clear()
    assert BUDGET.fit(HISTORY).facts.records[0].data
    assert BUDGET.fit(["Hello.", *HISTORY[1:]]).facts.requests == (("Hello.", "m1"),)
    for end, facts in enumerate(grown[:-1], 1):
        set_cache_size(200)
        assert BUDGET.read_facts(HISTORY[:end]).facts == facts


def test_neither_its_size_nor_its_work_grows_with_the_history(monkeypatch):
    history = [m for n in range(400) for m in (HumanMessage(f"See T-{n:04}."), AIMessage("Yes."))]
    BUDGET.fit(history[:-2])
    read, values_in = [], activity.values_in
    monkeypatch.setattr(activity, "values_in", lambda *given: read.append(1) or values_in(*given))
    facts = BUDGET.fit(history).facts
    assert (len(read), len(facts.requests), len(facts.values)) == (3, 50, 300)
    assert facts.values[-1].text == "T-0399"


@pytest.mark.parametrize(
    "said", ["错误：文件不存在", "写入失败：权限不足", "Write failed: disk full"]
)
def test_a_result_that_opens_with_a_failure_is_an_error(said):
    history = [HumanMessage("Save it."), *step(1, said, name="save")]
    assert BUDGET.fit(history).facts.errors == ((said, "save", "m3"),)


@pytest.mark.parametrize("said", ["Tests failed: 0", "失败：0，成功：12", "错误：无"])
def test_a_report_of_no_failures_is_no_error(said):
    history = [HumanMessage("Check it."), *step(1, said, name="check")]
    assert BUDGET.fit(history).facts.errors == ()


def test_a_fitted_request_is_refused_for_its_history():
    budget = exact_budget(facts=FactSheet(), max_turns=1)
    fitted = budget.fit(
        [*HISTORY, HumanMessage("Thanks."), AIMessage("Welcome."), HumanMessage("Hi")]
    )
    with pytest.raises(ValueError, match="whole history"):
        budget.read_facts(fitted.messages)
