"""Every fit explains itself, and never with the text of a message."""

import json
import logging

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from tests.support.histories import prose, replay, schema, step, support
from tests.support.models import exact_budget

HISTORY = [SystemMessage("Be brief."), *support(), *step(1, prose(1500))]


def test_the_report_gives_tokens_by_part_before_and_after():
    budget, tools = exact_budget(), [schema("lookup")]
    fitted = budget.fit(HISTORY, tools=tools)
    report = fitted.report
    assert report.tokens_before == budget.count(HISTORY, tools=tools)
    assert report.tokens_after == budget.count(fitted.messages, tools=tools) <= report.limit == 2000
    assert report.before["tools"] == report.after["tools"] > 0
    assert report.before["tool_results"] > report.after["tool_results"] > 0
    assert report.after["digest"] > 0
    assert report.folded == len(HISTORY) - len(fitted.messages) + 1
    assert report.shortened == (f"m{len(HISTORY) - 1}",)
    assert report.values_kept > 0


def test_the_report_prints_and_serialises_without_message_text():
    report = exact_budget().fit(HISTORY).report
    for shown in (str(report), json.dumps(report.to_dict()), report._repr_html_()):
        assert "digest" in shown
        assert "W2378156" not in shown
    assert str(report).startswith(f"{report.tokens_before:,} -> {report.tokens_after:,} of 2,000")


def test_each_fold_is_one_log_line_and_each_fit_one_callback(caplog):
    reports = []
    with caplog.at_level(logging.INFO, "langchain_ctxbudget"):
        fits = replay(exact_budget(on_fit=reports.append), support())
    assert reports == [fitted.report for fitted in fits]
    folds = [report for report in reports if report.new_fold]
    assert len(folds) == len({report.folded for report in reports} - {0}) > 1
    assert caplog.messages == [f"Folded: {report.headline}" for report in folds]


@pytest.mark.parametrize(
    ("history", "tools", "settings", "cause"),
    [
        ([SystemMessage("Be kind."), *HISTORY[1:]], [], {}, "system prompt"),
        (HISTORY, [schema("lookup")], {}, "tools"),
        (HISTORY, [], {"low_water": 0.9}, "settings"),
        (HISTORY, [], {"window": 1500}, "window"),
    ],
)
def test_the_report_names_what_broke_the_prefix(history, tools, settings, cause):
    state = exact_budget().fit(HISTORY).state
    report = exact_budget(**settings).fit(history, tools=tools, state=state).report
    assert cause in report.prefix_break


def test_the_same_history_again_is_no_new_fold_and_no_break():
    first = exact_budget().fit(HISTORY)
    again = exact_budget().fit(HISTORY, state=first.state)
    assert again.messages == first.messages
    assert (again.report.new_fold, again.report.prefix_break) == (False, None)


def test_report_only_changes_nothing_and_tells_what_would_be_cut():
    fitted = exact_budget(report_only=True).fit(HISTORY)
    assert fitted.messages == HISTORY
    assert fitted.report.after == exact_budget().fit(HISTORY).report.after
    assert "report only" in fitted.report.headline


def test_report_only_reports_a_budget_error_instead_of_raising_it():
    history = [SystemMessage(prose(3000)), HumanMessage("Hello")]
    fitted = exact_budget(report_only=True).fit(history)
    assert fitted.messages == history
    assert "cannot be cut" in str(fitted.report)


def test_state_does_not_grow_with_the_history():
    short, long = (len(json.dumps(exact_budget().fit(support(n)).state)) for n in (40, 400))
    assert long < 1.5 * short
