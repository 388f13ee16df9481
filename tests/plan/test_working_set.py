"""A large window is not filled by default, and what the user gave is not cut to save money."""

import time
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore

from langchain_ctxbudget import pin
from langchain_ctxbudget.stages import prompt_cache
from tests.support.blocks import picture
from tests.support.histories import chat, prose, replay, step
from tests.support.models import exact_budget, extends, text_of
from tests.support.shop import say, shop, track_orders

WINDOW, WORKING_SET = 200_000, 57_000
ASK = HumanMessage("Tidy the manual.")


def work(steps, start=0):
    """Steps of about 2,000 tokens each."""
    return [m for n in range(start, start + steps) for m in step(n, prose(2000, n), page=n)]


def folds(fits):
    return sum(fitted.report.new_fold for fitted in fits)


@pytest.mark.parametrize("window", [WINDOW, 1_000_000])
def test_requests_stay_within_a_working_set_and_extend_each_other_between_folds(window):
    fits = replay(exact_budget(window), [ASK, *work(60)])
    assert WORKING_SET - 3_000 < max(f.report.tokens_after for f in fits) < WORKING_SET + 100
    assert 2 <= folds(fits) <= 3
    assert all(b.report.new_fold or extends(b.messages, a.messages) for a, b in pairwise(fits))


def test_a_fold_in_the_middle_of_a_turn_keeps_its_latest_steps():
    history = [ASK, *work(29)]
    fitted = next(f for f in replay(exact_budget(WINDOW), history) if f.report.folded)
    assert [message.type for message in fitted.messages[1:]] == ["ai", "tool"] * 4


def test_one_setting_restores_the_full_window():
    history = [ASK, *work(90)]
    assert exact_budget(WINDOW, trigger=1.0).fit(history).messages == history


def test_a_low_water_mark_above_the_working_set_raises_it():
    history = [ASK, *work(60)]
    assert exact_budget(WINDOW, low_water=70_000).fit(history).messages == history


def test_a_fold_that_is_near_comes_as_the_user_begins_anew_and_not_during_the_work():
    budget, history = exact_budget(WINDOW), [ASK, *work(25)]
    assert budget.fit(history).report.folded == 0
    history += [AIMessage("Done."), HumanMessage("Now the index.")]
    assert budget.fit(history).report.folded > 40
    assert exact_budget(WINDOW, trigger=WORKING_SET).fit(history).report.folded == 0


@pytest.mark.parametrize(
    ("settings", "minutes", "steps", "is_folded"),
    [
        ({"model": "claude-sonnet-4-5"}, 4, 20, False),
        ({"model": "claude-sonnet-4-5"}, 6, 20, True),
        ({"model": "claude-sonnet-4-5"}, 6, 10, False),
        ({"model": "claude-sonnet-4-5", "prompt_cache": "1h"}, 6, 20, False),
        ({"model": "claude-sonnet-4-5", "trigger": 1.0}, 600, 80, False),
        ({"model": "gpt-4.1"}, 6, 20, False),
        ({"model": "gpt-4.1"}, 61, 20, True),
    ],
)
def test_a_fold_comes_early_once_the_cache_has_expired(
    monkeypatch, settings, minutes, steps, is_folded
):
    budget, history = exact_budget(WINDOW, **settings), [ASK, *work(steps)]
    state, later = budget.fit(history[:-2]).state, time.time() + 60 * minutes
    monkeypatch.setattr(time, "time", lambda: later)
    assert bool(budget.fit(history, state=state).report.folded) == is_folded


@pytest.mark.parametrize(("trigger", "times"), [(None, 1), (1.0, 0)])
def test_the_caches_lifetime_is_read_once_and_only_where_a_fold_can_come_early(
    monkeypatch, trigger, times
):
    budget = exact_budget(WINDOW, model="anthropic:claude-sonnet-4-5", trigger=trigger)
    history, reads = [ASK, *work(3)], []
    monkeypatch.setattr(prompt_cache, "cache_seconds", lambda call: reads.append(call) or 300)
    budget.fit(history, state=budget.fit(history[:-2]).state)
    assert len(reads) == times


def test_that_fold_stands_for_every_worker_and_when_the_plan_is_made_afresh(monkeypatch):
    budget, history = exact_budget(WINDOW), [ASK, *work(22)]
    state, later = budget.fit(history[:-6]).state, time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    folded = budget.fit(history[:-4], state=state)
    for worker in (exact_budget(WINDOW), exact_budget(WINDOW, rows=7)):
        fitted = worker.fit(history, state=folded.state)
        assert fitted.report.folded
        assert extends(fitted.messages, folded.messages)


@pytest.mark.parametrize("settings", [{}, {"trigger": 20_000}])
def test_a_large_document_stays_whole_and_causes_no_fold(settings):
    document = HumanMessage(prose(120_000))
    history = [ASK, *work(3), AIMessage("Ready."), document, *work(2, start=3)]
    for question in range(8):
        history += [AIMessage("It is about rivers."), HumanMessage(f"And part {question}?")]
    assert exact_budget(WINDOW, **settings).fit(history).messages == history


def test_it_outlasts_folds_while_it_is_new_and_leaves_when_the_user_has_moved_on():
    report = {"type": "text", "text": prose(90_000)}
    history = [HumanMessage([report, picture(1)]), AIMessage("Read."), ASK, *work(50)]
    fits = replay(exact_budget(WINDOW), history)
    assert 1 <= folds(fits) <= 3
    assert all(report["text"] in text_of(fitted.messages) for fitted in fits)
    assert picture(1) in fits[-1].messages[0].content
    for turn in range(3):
        history += [AIMessage("Done."), HumanMessage("Next."), *work(8, start=50 + 8 * turn)]
    assert exact_budget(WINDOW).fit(history).report.tokens_after < WORKING_SET + 100


def test_a_new_document_outlasts_the_archive():
    agent, model = shop(InMemorySaver(), InMemoryStore(), window=20_000, trigger=3_000)
    track_orders(agent, range(10))
    say(agent, document := f"Track A1 {prose(8_000)}")
    track_orders(agent, range(10, 12))
    assert document in text_of(model.requests[-1])


def test_a_document_never_takes_a_request_past_the_window():
    history = [HumanMessage(prose(180_000)), AIMessage("Read."), ASK, *work(30)]
    assert max(f.report.tokens_after for f in replay(exact_budget(WINDOW), history)) <= WINDOW


def test_pins_do_not_yield_to_the_working_set():
    rules = [pin(HumanMessage(prose(5_000, n))) for n in range(16)]
    fits = replay(exact_budget(WINDOW), [*rules, ASK, *work(40)])
    assert all(rule.text in fits[-1].messages[0].text for rule in rules)
    assert folds(fits[-30:]) <= 2


def test_a_file_that_a_tool_returns_at_once_is_not_slimmed():
    history = [ASK, *step(1, prose(28_000))]
    assert exact_budget(WINDOW).fit(history).messages == history


@pytest.mark.parametrize(("window", "size"), [(64_000, 53_000), (128_000, 118_000)])
def test_a_document_is_not_folded_early_while_all_fits(window, size):
    history = [HumanMessage(prose(size)), AIMessage("Read."), HumanMessage("And part 2?")]
    assert exact_budget(window).fit(history).report.folded == 0


def test_a_document_is_not_folded_because_the_user_took_six_minutes(monkeypatch):
    budget = exact_budget(128_000, model="claude-sonnet-4-5")
    document = HumanMessage(prose(108_000))
    state, later = budget.fit([document]).state, time.time() + 360
    monkeypatch.setattr(time, "time", lambda: later)
    fitted = budget.fit([document, AIMessage("Read."), ASK], state=state)
    assert fitted.report.tokens_after > 108_000


def test_a_fold_keeps_a_document_that_the_window_permits():
    history = [HumanMessage(prose(100_000)), AIMessage("Read."), ASK, *work(15)]
    assert exact_budget(128_000).fit(history).report.tokens_after > 100_000


def test_pins_under_four_fifths_of_the_room_do_not_yield():
    rules = [pin(HumanMessage(prose(5_000, n))) for n in range(40)]
    request = text_of(exact_budget(1_000_000).fit([*rules, ASK, *work(60)]).messages)
    assert sum(rule.text not in request for rule in rules) == 0


@pytest.mark.parametrize(("window", "pins"), [(64_000, 9), (64_000, 10)])
def test_pins_do_not_make_every_turn_fold(window, pins):
    rules = [pin(HumanMessage(prose(5_000, n))) for n in range(pins)]
    assert folds(replay(exact_budget(window), [*rules, *work(15), *chat(30), ASK])[-20:]) <= 2


def test_one_large_pin_does_not_make_every_turn_fold():
    history = [pin(HumanMessage(prose(53_000))), AIMessage("Read."), *chat(30), ASK]
    assert folds(replay(exact_budget(64_000), history)) <= 2
