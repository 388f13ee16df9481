"""A provider may count differently, or take less than it should. The budget learns."""

import pytest
from langchain.agents import create_agent
from langchain_core.exceptions import ContextOverflowError
from langgraph.checkpoint.memory import InMemorySaver

from langchain_ctxbudget import BudgetError, ContextBudget, ContextBudgetMiddleware
from tests.support.histories import REFUND, prose, read_page, support
from tests.support.models import ScriptedModel, TooLong, calls, exact_budget, text_of


def with_middleware(model, budget, saver=None, **arguments):
    middleware = [ContextBudgetMiddleware(budget)]
    saver = saver or InMemorySaver()
    return create_agent(model, [read_page], middleware=middleware, checkpointer=saver, **arguments)


def with_wrap(model, budget, **arguments):
    return create_agent(budget.wrap(model), [read_page], checkpointer=InMemorySaver(), **arguments)


both_ways = pytest.mark.parametrize("agent_on", [with_middleware, with_wrap])


def reading(pages):
    return [calls("read_page", number=number) for number in range(pages)]


@both_ways
def test_an_overflow_is_retried_tighter_and_remembered(agent_on, run):
    model = ScriptedModel(script=reading(4), limit=1500)
    run(agent_on(model, exact_budget(8000)), support())
    assert len(model.refused) == 1
    assert REFUND in model.last_text


@both_ways
def test_a_refusal_with_no_numbers_is_recovered_from(agent_on, thread):
    model = ScriptedModel(script=reading(8), limit=1500, refusal="Input is too long.")
    agent_on(model, exact_budget(8000)).invoke({"messages": support()}, thread)
    assert 0 < len(model.refused) <= 4
    assert REFUND in model.last_text


def test_the_lesson_outlives_a_restart(thread):
    model, saver = ScriptedModel(limit=1500), InMemorySaver()
    for _ in range(2):
        with_middleware(model, exact_budget(8000), saver).invoke({"messages": support()}, thread)
    assert len(model.refused) == 1


@both_ways
def test_retries_are_bounded(agent_on, thread):
    model = ScriptedModel(script=[ContextOverflowError("Too long.") for _ in range(20)])
    with pytest.raises(ContextOverflowError):
        agent_on(model, exact_budget(8000)).invoke({"messages": support()}, thread)
    assert 1 < len(model.sizes) <= 5
    assert model.sizes == sorted(set(model.sizes), reverse=True)


@both_ways
def test_a_server_too_small_for_the_prompt_ends_in_an_error_that_says_so(agent_on, thread):
    agent = agent_on(ScriptedModel(limit=1000), exact_budget(8000), system_prompt=prose(1200))
    with pytest.raises((BudgetError, TooLong)) as raised:
        agent.invoke({"messages": support()}, thread)
    assert isinstance(raised.value.__cause__ or raised.value, TooLong)


@both_ways
@pytest.mark.parametrize(
    "error", [RuntimeError("Rate limit reached: too many tokens per minute."), ConnectionError()]
)
def test_other_errors_pass_through_unchanged(agent_on, error, thread):
    model = ScriptedModel(script=[error])
    with pytest.raises(type(error)) as raised:
        agent_on(model, exact_budget()).invoke({"messages": support()}, thread)
    assert raised.value is error
    assert len(model.requests) == 1


def test_report_only_does_not_retry(thread):
    model = ScriptedModel(limit=1500)
    with pytest.raises(TooLong):
        with_middleware(model, exact_budget(report_only=True)).invoke(
            {"messages": support()}, thread
        )
    assert len(model.refused) == 1


@both_ways
def test_usage_corrects_a_low_count_before_the_provider_refuses(agent_on, thread):
    model = ScriptedModel(script=reading(25), limit=4000, scale=1.8)
    budget = ContextBudget(window=4000, reserve=0, model="my-local-model")
    agent_on(model, budget).invoke({"messages": [REFUND]}, thread)
    assert model.refused == []
    assert max(model.sizes) > 3200


def test_usage_corrects_plain_fits_through_their_state():
    model, budget = ScriptedModel(scale=1.5), ContextBudget(window=9000, model="my-local-model")
    history = support()
    fitted = budget.fit(history)
    history.append(model.invoke(fitted.messages))
    assert budget.count(history) < 0.8 * model.sizes[0]
    assert budget.count(history, state=fitted.state) == pytest.approx(model.sizes[0], rel=0.02)


@both_ways
def test_a_server_that_silently_cuts_is_noticed(agent_on, thread):
    model, reports = ScriptedModel(script=reading(30), limit=2048, cuts_silently=True), []
    budget = exact_budget(32_000, on_fit=reports.append)
    agent_on(model, budget).invoke({"messages": [REFUND]}, thread)
    assert max(model.sizes[-12:]) <= 2048
    assert "takes no more than" in str(reports[-1])
    assert REFUND in text_of(model.requests[-1])


def test_usage_that_is_plainly_wrong_does_not_close_the_window(thread):
    model = ScriptedModel(script=reading(6), scale=200)
    with_middleware(model, exact_budget(4000)).invoke({"messages": [REFUND]}, thread)
    assert model.requests[-1][-1].text == prose(200, 5)


@both_ways
def test_a_spell_of_refusals_does_not_cripple_the_thread(agent_on, thread):
    model = ScriptedModel(script=[ContextOverflowError("Too long.") for _ in range(50)])
    agent = agent_on(model, exact_budget(8000))
    for messages in (support(), ["Hello?"], ["Hello?"]):
        with pytest.raises((ContextOverflowError, BudgetError)):
            agent.invoke({"messages": messages}, thread)
    model.script[:] = reading(3)
    agent.invoke({"messages": ["Are you back?"]}, thread)
    assert REFUND in model.last_text
    assert model.requests[-1][-1].text == prose(200, 2)


@both_ways
def test_a_leaner_tokenizer_is_not_mistaken_for_a_server_that_cuts(agent_on, thread):
    model = ScriptedModel(script=reading(10), scale=0.75)
    budget = exact_budget(32_000)
    agent_on(model, budget, system_prompt=prose(3000)).invoke({"messages": support()}, thread)
    assert model.sizes == sorted(model.sizes)
