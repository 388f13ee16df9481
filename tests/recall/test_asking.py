"""Which messages bring passages, which lines come, and how a recalled call is labelled."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from langchain_ctxbudget import Shares, recall_tool
from tests.recall.history import small_talk
from tests.support.models import exact_budget

OPENING = [
    HumanMessage("We adopted a puppy, which is great. Its licence is W-2378."),
    AIMessage("Biscuit would suit him."),
]
BILINGUAL = [*OPENING, HumanMessage("小狗爱睡觉，什么都吃，小狗证号是W-2378。"), AIMessage("好。")]


def passages(question, recent="Fine.", opening=OPENING):
    history = [*opening, *small_talk(100), HumanMessage("So."), AIMessage(recent)]
    budget = exact_budget(1_000, shares=Shares(digest=0, recalled=400))
    asked = budget.fit([*history, HumanMessage(question)]).messages[-1].text
    return asked.removesuffix(question)


def calling(*names, **args):
    calls = [{"name": name, "args": args, "id": f"c{n}"} for n, name in enumerate(names)]
    return AIMessage("", tool_calls=calls)


def answer(text, number=0, status="success"):
    return ToolMessage(text, tool_call_id=f"c{number}", status=status)


def label(handle, *messages):
    tool = recall_tool()
    asking = calling(tool.name, query=handle)
    placeholder = tool.invoke({**asking.tool_calls[0], "type": "tool_call"})
    request = exact_budget().fit([HumanMessage("Go."), *messages, asking, placeholder]).messages
    return request[-1].text.partition("\n")[0]


def test_a_question_of_filler_alone_brings_nothing():
    assert passages("Great?") == ""


@pytest.mark.parametrize(
    ("question", "recent"),
    [("Which puppy?", "The puppy sleeps."), ("Renew W-2378.", "W-2378 is due.")],
)
def test_what_is_still_in_view_is_not_recalled(question, recent):
    assert passages(question, recent) == ""


def test_an_id_that_is_further_up_the_request_is_not_recalled():
    later = [HumanMessage("Is W-2378 due?"), AIMessage("In May."), *small_talk(3)]
    history = [*OPENING, *small_talk(100), *later, HumanMessage("Renew W-2378.")]
    request = exact_budget(8_000, shares=Shares(digest=0), max_turns=6).fit(history).messages
    assert later[0] in request
    assert OPENING[1] not in request
    assert request[-1].text == "Renew W-2378."


@pytest.mark.parametrize(
    "message",
    [
        "I said yes to the puppy.",
        "Remind me to walk the puppy.",
        "Remind me about the puppy tomorrow.",
        "我之前养的小狗也爱睡觉",
        "小狗什么都吃。",
        "小狗爱睡觉 小狗证号没丢 你忙吗",
    ],
)
def test_talk_that_only_sounds_like_looking_back_brings_nothing(message):
    assert passages(message, opening=BILINGUAL) == ""


@pytest.mark.parametrize(
    "message",
    [
        "What was it I said about the puppy?",
        "Use the puppy licence that I gave you.",
        "Sorry, I was out at lunch. Who holds the puppy's licence number?",
        "小狗的证号是多少来着",
        "刚吃完饭 窗外一直下雨 之前那个小狗证号是多少",
        "按我之前说的小狗证号填。",
    ],
)
def test_looking_back_among_other_talk_brings_passages(message):
    assert "W-2378" in passages(message, opening=BILINGUAL)


def test_words_from_several_messages_do_not_make_an_aside_worth_passages():
    together, apart = ["Rex has a harness and a kennel."], ["Rex.", "A harness.", "A kennel."]
    found = [
        passages("Can you draw Rex, harness and kennel?", opening=[*OPENING, *map(AIMessage, said)])
        for said in (together, apart)
    ]
    assert "harness" in found[0]
    assert found[1] == ""


def test_the_one_id_that_is_out_of_view_is_recalled():
    assert "licence" in passages("Renew W-1111, W-2222 and W-2378.", "W-1111 and W-2222 are due.")


def test_the_lines_that_match_best_are_quoted():
    lines = [*(f"Parcel {n} is fine." for n in range(90)), "Parcel 90 met a zebra."]
    opening = [HumanMessage("Hi."), AIMessage("\n".join(lines))]
    assert "met a zebra" in passages("Which parcel was the zebra's?", opening=opening)


def test_a_call_says_where_it_failed_for_its_first_few_failures():
    failures = [answer("No.", number, "error") for number in range(5)]
    found = label("m2", calling(*["pay"] * 5), *failures)
    assert found == "[m2 assistant, failed in m3, failed in m4, failed in m5]"


def test_a_failed_result_says_so_once():
    opening = [HumanMessage("Go."), calling("pay"), answer("The zebra card is void.", 0, "error")]
    found = passages("What was that about the zebra card earlier?", opening=opening)
    assert "m3 tool failed:" in found.splitlines()


def test_a_call_with_no_arguments_may_give_the_next_thing_and_outdates_nothing():
    steps = [calling("next_page"), answer("One."), calling("next_page"), answer("Two.")]
    assert "before" not in label("m3", *steps)
