"""What each setting does, and which values are refused."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError
from itertools import pairwise

import pytest
from langchain_core.messages import HumanMessage, SystemMessage

from langchain_ctxbudget import ContextBudget, Shares
from langchain_ctxbudget.slim import Draft, Slimmer
from langchain_ctxbudget.slim.head_and_tail import draft_plain
from tests.support.histories import chat, prose, replay, schema, step, support
from tests.support.models import ScriptedModel, count, exact_budget, extends, size_of, text_of

ASK = HumanMessage("Look it up.")

IMPOSSIBLE = {
    "window": [0, -1, 0.5, "8k", True],
    "reserve": [-1, 2000, 0.1],
    "margin": [-0.1, 1.0, "15%", float("nan")],
    "trigger": [0, 1, 1.5, 2001, "half", float("nan")],
    "low_water": [0.0, 1.1, 2001],
    "recent_turns": [-1, None],
    "max_turns": [0, 2.5],
    "shares": [{"digest": 0.2}],
    "counter": ["o200k_base"],
    "on_fit": [[]],
    "patterns": ["ID-\\d+", ["("], [7], None],
    "tool_limits": [{"lookup": 0}, {"lookup": 0.5}, ["lookup"]],
    "rows": [0],
    "hits": [0],
    "model": [32_000],
}


@pytest.mark.parametrize(("name", "value"), [(n, v) for n, vs in IMPOSSIBLE.items() for v in vs])
def test_an_impossible_setting_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"^{name}"):
        ContextBudget(**{"window": 2000, name: value})


@pytest.mark.parametrize(
    ("name", "value"), [("digest", 1.5), ("recalled", -1), ("tool_results", 0)]
)
def test_an_impossible_share_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=f"shares.{name}"):
        Shares(**{name: value})


def test_the_low_water_mark_cannot_be_above_the_trigger():
    with pytest.raises(ValueError, match="low_water"):
        ContextBudget(window=2000, trigger=1000, low_water=1200)


def test_an_unknown_window_is_asked_for_and_never_guessed():
    with pytest.raises(ValueError, match=r"my-local-model.*window="):
        ContextBudget(model="my-local-model")
    with pytest.raises(ValueError, match="window="):
        ContextBudget().fit([ASK])


@pytest.mark.parametrize(("window", "limit"), [(None, 4500), (2000, 1500), (9000, 4500)])
def test_the_window_is_the_models_or_the_users_cap_whichever_is_less(window, limit):
    model = ScriptedModel(profile={"max_input_tokens": 5000})
    assert ContextBudget(window=window, reserve=500, model=model).fit([ASK]).report.limit == limit


def test_a_budget_cannot_change():
    limits = {"lookup": 50}
    budget = exact_budget(tool_limits=limits)
    limits.clear()
    assert budget.tool_limits == {"lookup": 50}
    with pytest.raises(FrozenInstanceError):
        budget.window = 1


@pytest.mark.parametrize(("trigger", "low_water"), [(1500, 900), (0.5, 0.6)])
def test_a_fold_comes_at_the_trigger_and_goes_down_to_the_low_water_mark(trigger, low_water):
    budget, history = exact_budget(3000, trigger=trigger, low_water=low_water), support()
    fits = [budget.fit([])]
    for length in range(1, len(history) + 1):  # a message at a time, so that none follows a fold
        fits.append(budget.fit(history[:length], state=fits[-1].state))
    after_folds = [size_of(fitted.messages) for fitted in fits if fitted.report.new_fold]
    assert 1300 < max(size_of(fitted.messages) for fitted in fits) <= 1500
    assert 0 < max(after_folds) <= 900


def test_by_default_folds_are_rare_and_all_other_requests_extend_the_last():
    fits = replay(exact_budget(4000), support(100))
    breaks = sum(not extends(new.messages, old.messages) for old, new in pairwise(fits))
    assert 0 < breaks < len(fits) / 8


def test_recent_turns_stay_whole_where_they_fit():
    history = support()
    fits = replay(exact_budget(low_water=0.4, recent_turns=4), history)
    first = next(fitted for fitted in fits if fitted.report.new_fold)
    assert [message.type for message in first.messages[1:]].count("human") == 4


def test_max_turns_folds_older_turns_whatever_their_size():
    history = support(10)
    fitted = exact_budget(100_000, max_turns=3).fit(history)
    assert fitted.messages[1:] == history[-5:]
    assert "#W2378156" in fitted.messages[0].text


def test_a_sliding_window_is_a_setting():
    budget = exact_budget(low_water=1.0, shares=Shares(digest=0, recalled=0))
    history = support()
    mark, *kept = budget.fit(history).messages
    assert kept == history[-len(kept) :]
    assert size_of(kept) > 1650
    assert size_of([mark]) <= 60


def fit_result(text, **settings):
    return exact_budget(**settings).fit([ASK, *step(1, text)]).messages[-1].text


def test_a_tool_can_have_its_own_limit_or_none():
    assert count(fit_result(prose(300), tool_limits={"lookup": 100})) <= 100
    assert fit_result(prose(300), tool_limits={"other": 100}) == prose(300)
    assert fit_result(prose(1500), tool_limits={"lookup": None}) == prose(1500)
    assert count(fit_result(prose(9000), tool_limits={"lookup": None})) < 2000


def test_a_tools_own_slimmer_is_marked_and_held_to_its_limit():
    shown = fit_result(prose(3000), tool_limits={"lookup": lambda text, limit: "the gist"})
    assert shown.startswith("the gist")
    assert "m3" in shown
    unruly = {"tool_limits": {"lookup": lambda text, limit: text}}
    assert count(fit_result(prose(3000), shares=Shares(tool_results=600), **unruly)) <= 600
    with pytest.raises(TypeError, match="lookup"):
        fit_result(prose(3000), tool_limits={"lookup": lambda text, limit: None})


def test_a_slimmer_of_your_own_is_fitted_and_marked_as_the_built_in_ones_are():
    def ending(text, context):
        return Draft(lambda size: f"{context.mark('the start cut')}\n{text[-size:]}")

    def sent_with(read):
        return fit_result(prose(3000), tool_limits={"lookup": Slimmer(read)})

    mark, kept = sent_with(ending).split("\n")
    assert mark == "[… the start cut (m3)]"
    assert prose(3000).endswith(kept)
    assert 0.9 < count(kept) / count(fit_result(prose(3000))) < 1.1
    assert sent_with(lambda text, context: None) == fit_result(prose(3000))
    assert "characters cut" in sent_with(draft_plain) != fit_result(prose(3000))
    with pytest.raises(TypeError, match="a Draft or None, not str"):
        sent_with(lambda text, context: "the gist")


def test_json_is_written_densely_only_once_the_conversation_outgrows_its_room():
    rows = json.dumps([{"item_id": f"SKU-{n}", "price": n + 0.5} for n in range(20)])
    asked = [ASK, *step(99, rows)]
    assert exact_budget().fit(asked).messages[-1].text == rows
    table = json.loads(exact_budget().fit([*support(), *asked]).messages[-1].text)
    assert [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]] == json.loads(
        rows
    )


def test_parallel_results_share_one_allowance():
    budget = exact_budget(4000, shares=Shares(tool_results=1000))
    results = budget.fit([ASK, *step(1, "short", prose(900, 1), prose(900, 2))]).messages[2:]
    assert results[0].text == "short"
    assert size_of(results) <= 1000


def test_a_counter_is_asked_once_for_each_new_text():
    asked = []
    budget = exact_budget(counter=lambda text: asked.append(text) or count(text))
    history = [ASK, *step(1, prose(3000)), *support()]
    replay(budget, history, tools=[schema("lookup")])
    assert len(asked) == len(set(asked))
    asked.clear()
    assert budget.fit(history, tools=[schema("lookup")]).report.exact
    assert asked == []


def test_a_counter_that_returns_tokens_instead_of_their_number_is_refused():
    with pytest.raises(TypeError, match="counter must return the number"):
        exact_budget(counter=str.split).fit([ASK])


@pytest.mark.parametrize("margin", [0.15, 0.5])
def test_estimates_leave_a_margin(margin):
    budget = ContextBudget(window=2000, reserve=0, model="my-local-model", margin=margin)
    largest = max(fitted.report.tokens_after for fitted in replay(budget, support()))
    assert 1600 < largest * (1 + margin) <= 2000


def test_a_count_covers_instructions_tools_and_calls():
    budget = exact_budget()
    base = budget.count([ASK])
    assert budget.count([SystemMessage(prose(100)), ASK]) > base + 100
    assert budget.count([ASK], tools=[schema("lookup", 100)]) > base + 80
    assert budget.count([ASK, *step(1, "", text=prose(100))]) > base + 100


def test_32_threads_share_one_budget_and_nothing_else():
    budget = exact_budget(1000)
    histories = [[HumanMessage(f"My ticket is TK-{n}-X."), *chat(14, n)[1:]] for n in range(32)]
    with ThreadPoolExecutor(32) as pool:
        requests = list(pool.map(lambda history: replay(budget, history)[-1].messages, histories))
    for n, (history, request) in enumerate(zip(histories, requests, strict=True)):
        assert request == budget.fit(history).messages
        assert [k for k in range(32) if f"TK-{k}-X" in text_of(request)] == [n]


async def test_afit_is_fit():
    assert await exact_budget().afit(support()) == exact_budget().fit(support())


def test_a_name_that_moves_on_to_larger_models_does_not_cap_the_window():
    assert ContextBudget(model="deepseek-chat", reserve=0).fit([]).report.limit == 131_072
    assert (
        ContextBudget(model="deepseek-chat", reserve=0, window=10**6).fit([]).report.limit == 10**6
    )
