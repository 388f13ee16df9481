"""LangSmith's runs."""

import json
from unittest.mock import Mock
from uuid import NAMESPACE_OID, uuid5

import pytest
from langchain_core.tracers import LangChainTracer
from langgraph.checkpoint.memory import InMemorySaver

from langchain_ctxbudget import replay
from langchain_ctxbudget.lab import compare, load_transcripts
from tests.lab.transcripts import samples
from tests.lab.transcripts.samples import chat, item, reply, system, text, user
from tests.support.shop import shop, thread, track_orders, turns_of

HI = {"messages": [user("Hi")]}


def run(inputs, outputs=None, kind="llm", **more):
    return {"run_type": kind, "inputs": inputs, "outputs": outputs, **more}


def trace(turns):
    """The runs that LangChain's tracer sends for some threads, newest first as they are listed."""
    runs = []

    class Recorder(LangChainTracer):
        def _on_run_update(self, run):
            fields = run.model_dump(exclude={"child_runs", "inputs", "outputs"})
            fields |= {"inputs": run.inputs, "outputs": run.outputs}
            runs.insert(0, json.loads(json.dumps(fields, default=plain)))

    def plain(value):
        return value.model_dump() if hasattr(value, "model_dump") else str(value)

    agent, _ = shop(InMemorySaver(), None, archive=False)
    for name, count in turns.items():
        track_orders(agent, range(count), thread(name) | {"callbacks": [Recorder(client=Mock())]})
    return runs


@pytest.fixture(scope="module")
def traced():
    return trace({"one": 2, "two": 1})


@pytest.mark.parametrize("kinds", [("llm", "chain", "tool"), ("llm",), ("chain",)])
def test_an_agents_runs_are_one_conversation_a_thread(save, traced, kinds):
    found = load_transcripts(save(*(each for each in traced if each["run_type"] in kinds)))
    assert [(each.title, [said["content"] for said in each.messages]) for each in found] == [
        ("two", turns_of(range(1))),
        ("one", turns_of(range(2))),
    ]


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        (HI, {"choices": [{"message": reply("Hello") | {"tool_calls": None}}]}),
        (HI, reply([text("Hello")]) | {"id": "msg_1"}),
        (HI, {"messages": [reply([text("Hello")])]}),
        (HI, {"message": reply("Hello")}),
        (HI, {"output": ["assistant", "Hello"]}),
        ({"messages": [["human", "Hi"]]}, {"output": "Hello"}),
        ({"input": "Hi"}, {"output": [item("assistant", "Hello")]}),
        ({"prompts": ["Hi"]}, {"generations": [[{"text": "Hello"}]]}),
    ],
)
def test_each_form_of_input_and_output(read, inputs, outputs):
    assert read(run(inputs, outputs)) == [user("Hi"), reply("Hello")]


@pytest.mark.parametrize("body", [samples.anthropic(), samples.responses(), {"messages": chat()}])
def test_a_wrapped_clients_request(read, body):
    assert [said for said in read(run(body)) if said != system()] == chat()


def test_a_models_run_inside_a_chain_is_preferred_to_the_chain(read):
    inner = run({"messages": [system(), user("Hi")]}, reply("Hello"))
    outer = run(HI, {"messages": [reply("Hello")]}, "chain", child_runs=[inner])
    assert read(outer) == [system(), user("Hi"), reply("Hello")]


def test_runs_that_differ_are_separate_conversations(save):
    found = load_transcripts(save([run(HI, reply("One")), run(HI), run(HI, reply("Two"))]))
    assert [each.messages[1:] for each in found] == [[reply("One")], [reply("Two")]]


def test_a_download_of_inputs_and_outputs_alone(read):
    assert read({"inputs": HI, "outputs": reply("Hello")}) == [user("Hi"), reply("Hello")]


def test_runs_with_no_messages_are_refused(save):
    with pytest.raises(ValueError, match="a LangSmith export with no messages"):
        load_transcripts(save(run({"input": "B1"}, {"output": "Baked"}, "tool")))


def test_a_prompt_that_changes_with_each_call_does_not_split_a_conversation(read, caplog):
    said = chat(3, calls=False)
    runs = [run({"messages": [system(f"It is {n}:00."), *said[:n]]}, said[n]) for n in (1, 3, 5)]
    assert read(*runs) == [system("It is 5:00."), *said]
    assert not caplog.messages


def calls_in(*paths):
    return len(compare(load_transcripts(*paths), {"uncut": list})["uncut"].calls)


def runs_of(said, cut=list, **more):
    """A run for each reply, whose input is what `cut` leaves of the history."""
    places = [n for n, each in enumerate(said) if each["role"] == "assistant"]
    return [run({"messages": [system(), *cut(said[:n])]}, said[n], **more) for n in places]


def test_runs_that_trim_their_history_are_one_conversation(read, caplog):
    said = chat(3, calls=False)
    assert read(*(run({"messages": said[n - 3 : n]}, said[n]) for n in (3, 5))) == said
    assert not caplog.messages


CUTS = {
    "window": lambda said: said[-5:],
    "summary": lambda said: [user(f"{len(said)} so far"), *said[-3:]] if said[5:] else said,
    "last reply": lambda said: said[-2:],
    "start and end": lambda said: said[:2] + said[2:][-3:],
    "cleared": lambda said: [
        *(m | {"content": "[cleared]"} if m["role"] == "tool" else m for m in said[:-1]),
        said[-1],
    ],
}


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize(
    ("cut", "thread_id"), [("window", None), ("summary", None), *((cut, "t") for cut in CUTS)]
)
def test_what_an_agent_cut_comes_from_its_earlier_runs(read, caplog, cut, thread_id, order):
    runs = runs_of(chat(5), CUTS[cut], metadata={"thread_id": thread_id})
    assert read(*order(runs)) == [system(), *chat(5)]
    assert not caplog.messages


def test_a_real_agent_under_a_budget_is_read_whole(save):
    runs = trace({"one": 25})
    assert "<earlier_conversation>" in str(runs)
    [found] = load_transcripts(save(*runs))
    spoken = [said["content"] for said in found.messages if said["role"] != "system"]
    assert spoken == turns_of(range(25))


def test_replies_that_repeat_are_told_apart_by_their_times(read):
    said = [each for n in range(6) for each in (user(f"Note {n}"), reply("OK"))]
    runs = runs_of(said, CUTS["last reply"], metadata={"thread_id": "t"})
    timed = [each | {"start_time": f"2031-01-01T00:00:0{n}"} for n, each in enumerate(runs)]
    assert read(*reversed(timed)) == [system(), *said]


def test_replies_that_repeat_are_not_joined_by_guess(save, caplog):
    said = [each for n in range(4) for each in (user(f"Note {n}"), reply("OK"))]
    runs = runs_of(said, CUTS["last reply"], metadata={"thread_id": "t"})
    assert len(load_transcripts(save(*runs))) == 4
    assert "a reply may count twice" in caplog.text


def with_ids(said):
    return [each | {"id": f"lc_run--{uuid5(NAMESPACE_OID, str(n))}"} for n, each in enumerate(said)]


def test_the_id_of_a_reply_joins_runs_that_have_no_thread(read):
    said = [each for n in range(4) for each in (user(f"Note {n}"), reply("OK"))]
    assert read(*runs_of(with_ids(said), CUTS["last reply"])) == [system(), *said]


def test_a_later_export_repeats_replies_by_their_ids(save, tmp_path):
    runs = runs_of(with_ids(chat(4)), CUTS["window"])
    assert calls_in(save(*runs[:4]).rename(tmp_path / "first"), save(*runs[4:])) == 8


def test_a_missing_run_loses_no_message(read):
    said = [each for n in range(4) for each in (user(f"Note {n}"), reply("OK"))]
    one, two, _, four = runs_of(said, metadata={"thread_id": "t"})
    timed = [each | {"start_time": str(n)} for n, each in enumerate([one, two, four])]
    assert read(*timed) == [system(), *said]


def test_a_call_that_failed_and_was_tried_again_counts_once(read):
    runs = runs_of(chat(4), CUTS["window"])
    assert read(*runs, runs[5] | {"outputs": None}) == [system(), *chat(4)]


def test_runs_that_lead_round_in_a_circle_count_once(save):
    said = [user("Ping"), reply("One"), user("Pong"), reply("Two")] * 2
    assert calls_in(save(*runs_of(said, lambda said: said[-3:])[2:])) == 3


@pytest.mark.parametrize("cut", [list, CUTS["window"]])
def test_a_reply_that_was_made_again_adds_one_call(save, cut):
    runs = runs_of(chat(4), cut)
    assert calls_in(save(*runs, runs[5] | {"outputs": reply("Burnt.")})) == 9


def tokens_in(path):
    return compare(load_transcripts(path), {"uncut": list})["uncut"].tokens


@pytest.mark.parametrize("order", [list, reversed])
@pytest.mark.parametrize("thread_id", ["t", None])
@pytest.mark.parametrize("prompt", [[system("You name and judge chats.")], []])
@pytest.mark.parametrize("shown", [2, 4, 100])
def test_a_side_call_is_billed_as_it_was_sent(save, caplog, shown, prompt, thread_id, order):
    said, more = chat(4, calls=False), {"metadata": {"thread_id": thread_id}}
    sides = [
        run({"messages": [*prompt, *said[:n][-shown:], user("Safe?")]}, reply(f"Yes {n}"), **more)
        for n in (2, 4, 6, 8)
    ]
    runs = [*runs_of(said, **more), *sides]
    sent = [[*each["inputs"]["messages"], each["outputs"]] for each in runs]

    path = save(*order(runs))
    assert [system(), *said] in [each.messages for each in load_transcripts(path)]
    assert calls_in(path) == len(runs)
    assert tokens_in(path) == sum(replay(each, list).calls[-1].tokens for each in sent)
    assert not caplog.messages


@pytest.mark.parametrize("answers", [["yes"] * 6, ["yes", "no"] * 3])
def test_calls_that_share_examples_stay_apart_and_the_examples_count_once(save, answers):
    examples = [system(), user("Rye"), reply("no"), user("Spelt"), reply("yes")]
    runs = [
        run({"messages": [*examples, user(f"Loaf {n}")]}, reply(answer), trace_id="t")
        | {"start_time": str(n)}
        for n, answer in enumerate(answers)
    ]
    assert [len(each.messages) for each in load_transcripts(save(*runs))] == [7] * 6
    assert calls_in(save(*runs)) == 6 + 2


def test_branches_share_the_steps_before_an_export_began(save):
    last = runs_of(chat(4, calls=False))[-1]
    assert calls_in(save(last, last | {"outputs": reply("Burnt.")})) == 3 + 2


def test_conversations_that_begin_alike_share_no_call(save):
    one, other = ([user("Hi"), reply("Hello"), user(loaf), reply(loaf)] for loaf in "ab")
    assert calls_in(save(*runs_of(one), *runs_of(other))) == 4


@pytest.mark.parametrize(("name", "calls"), [("0195f3a2-7c1e-7b10-9d44-5a6b7c8d9e0f", 1), ("a", 2)])
def test_a_run_in_two_exports_is_known_by_an_id_that_is_unique(save, name, calls):
    path = save(run(HI, reply("Hello"), id=name))
    assert calls_in(path, path) == calls


def test_an_equal_reply_alone_joins_no_runs_and_is_warned_of(save, caplog):
    thanks = [user("Thanks"), reply("Welcome")]
    first, second = (
        [*chat(1, calls=False), *thanks],
        [user("Hi"), reply("Hello"), *thanks, *chat(1)],
    )
    assert len(load_transcripts(save(runs_of(first)[-1], runs_of(second)[-1]))) == 2
    assert "a reply may count twice" in caplog.text


def test_a_model_run_that_cannot_be_read_is_warned_of(read, caplog):
    assert read(run(HI), run({}), run({"contents": []})) == [user("Hi")]
    assert "in no known form are left out: 2" in caplog.text


def test_the_field_names_of_langsmiths_export_scripts(save):
    outer = run(HI, reply("Hello"), "chain", run_id="a", custom_metadata={"thread_id": "t"})
    inner = run({"messages": [user("Inside")]}, None, "chain", run_id="b", parent_run_id="a")
    assert [each.title for each in load_transcripts(save(outer, inner))] == ["t"]


def test_a_run_may_have_a_field_called_messages(read):
    assert read(run(HI), run(HI, reply("Hello"), messages=[])) == [user("Hi"), reply("Hello")]
