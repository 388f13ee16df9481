"""Every fit explains itself, and never with the text of a message."""

import json
import logging

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from langchain_ctxbudget import Prices, lab
from tests.support.histories import call_points, chat, prose, replay, schema, step, support
from tests.support.models import exact_budget

HISTORY = [SystemMessage("Be brief."), *support(), *step(1, prose(1500))]
PRICES = Prices(input=2, cache_read=0.5, cache_write=2.5)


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


def working(steps=30):
    """An agent's run, in which every fifth result is slimmed."""
    results = (prose(900 if n % 5 == 0 else 150, n) for n in range(steps))
    done = (message for n, result in enumerate(results) for message in step(n, result))
    return [SystemMessage(prose(200)), HumanMessage("Read the manual."), *done]


def test_costs_are_those_of_a_prefix_cache_with_the_budget_and_without():
    budget = exact_budget(prices=PRICES)
    ours, whole = (
        lab.replay(working(), way, count_as=budget, prices=PRICES) for way in (budget, list)
    )
    assert ours.folds > 2
    money = PRICES.input / 1e6
    for report, sent, unfitted in zip(ours.reports, ours.calls, whole.calls, strict=True):
        assert report.cacheable_before == unfitted.cached
        assert report.cost_before == pytest.approx(unfitted.cost * money)
        if report.new_fold:  # the start of a digest may happen to repeat
            assert 200 < report.cacheable_after <= sent.cached
        else:
            assert report.cacheable_after == sent.cached
            assert report.cost_after == pytest.approx(sent.cost * money)


def test_nothing_is_saved_before_a_cut_and_the_first_fold_is_a_loss():
    reports = [fitted.report for fitted in replay(exact_budget(prices=PRICES), support())]
    fold = next(n for n, report in enumerate(reports) if report.new_fold)
    assert {(r.tokens_saved, r.cost_saved) for r in reports[:fold]} == {(0, 0)}
    assert reports[fold].cost_saved < 0 < reports[fold].tokens_saved
    assert reports[fold + 1].cost_saved > 0
    assert f"against {reports[fold].cost_before:.4f} for the whole" in str(reports[fold])


def test_the_costs_need_no_state():
    budget = exact_budget(prices=PRICES)
    alone = [budget.fit(history).report.cost_saved for history in call_points(working())]
    assert alone == [fitted.report.cost_saved for fitted in replay(budget, working())]


def test_new_tools_lose_the_cache_with_the_budget_and_without():
    state = exact_budget().fit(support()[:-2]).state
    report = exact_budget().fit(support(), tools=[schema("lookup")], state=state).report
    assert (report.cacheable_before, report.cacheable_after) == (0, 0)


def test_a_closing_system_message_that_changes_is_no_loss_of_ours():
    budget, state = exact_budget(prices=PRICES), None
    for turn, history in enumerate(call_points(chat(5))):
        fitted = budget.fit([*history, SystemMessage(f"It is turn {turn}.")], state=state)
        state = fitted.state
    assert "closing" in fitted.report.prefix_break
    assert fitted.report.cost_saved == 0 < fitted.report.cacheable_after


def test_without_prices_there_is_no_money():
    report = exact_budget().fit(HISTORY).report
    assert (report.cost_before, report.cost_after, report.cost_saved) == (None, None, None)


def test_writing_to_the_cache_costs_the_plain_price_by_default():
    assert Prices(input=2, cache_read=0.5).cost(3_000_000, cached=2_000_000) == 3


@pytest.mark.parametrize(
    ("name", "price"),
    [
        *(("input", price) for price in (0, -3, "3", None, True, float("nan"), float("inf"))),
        *(("cache_read", price) for price in (-0.3, 3.75, "0.3", None)),
        *(("cache_write", price) for price in (0, 0.75, "3.75", float("inf"))),
        *(("output", price) for price in (-15, "15", float("nan"))),
    ],
)
def test_a_bad_price_is_refused_by_name(name, price):
    with pytest.raises(ValueError, match=rf"prices\.{name} must be .*, not {price!r}"):
        Prices(**{"input": 3, "cache_read": 0.3, name: price})
