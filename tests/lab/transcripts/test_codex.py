"""Codex's rollouts."""

import pytest

from langchain_ctxbudget.lab import load_transcripts
from tests.lab.transcripts.samples import (
    call,
    function_call,
    function_output,
    item,
    reply,
    result,
    system,
    user,
)
from tests.lab.transcripts.samples import codex_row as row

CONTEXT = "<environment_context>/bakery</environment_context>"


def turn(words):
    return [row(item("user", words)), row(item("assistant", words))]


def said(*turns):
    return [message for words in turns for message in (user(words), reply(words))]


@pytest.mark.parametrize(("count", "left"), [(0, "abc"), (1, "ab"), (2, "a"), (9, "")])
def test_turns_that_were_rolled_back_are_left_out(read, count, left):
    context = row(item("user", CONTEXT))
    undo = row({"type": "thread_rolled_back", "num_turns": count}, "event_msg")
    found = read(context, *turn("a"), *turn("b"), *turn("c"), context, undo, *turn("d"))
    assert found == [user(CONTEXT), *said(*left), *[user(CONTEXT)] * (not count), *said("d")]


def test_a_compaction_adds_its_summary_once(read):
    sealed = {"type": "compaction", "encrypted_content": "abc"}
    kept = [item("user", "a"), sealed]
    local = row({"message": "So far: a", "replacement_history": kept[:1]}, "compacted")
    remote = row({"message": "", "replacement_history": kept}, "compacted")
    found = read(*turn("a"), local, *turn("b"), remote)
    assert found == [*said("a"), user("So far: a"), *said("b"), user([sealed])]


def test_a_result_follows_its_call_and_snapshots_are_left_out(read):
    items = [item("user", "a"), {"type": "ghost_snapshot", "ghost_commit": {}}, function_call("c")]
    items += [item("developer", "Approved"), function_output("c", {"content": "C", "success": 0})]
    assert read(*map(row, items), row({"a": 1}, "a_new_kind")) == [
        user("a"),
        reply("", call("c")),
        result("c", "C"),
        {"role": "developer", "content": "Approved"},
    ]


def test_an_early_rollout_has_bare_items(read):
    header = {"id": "s", "timestamp": "2025", "instructions": "Bake."}
    items = [each["payload"] for each in turn("a")]
    assert read(header, {"record_type": "state"}, *items) == [system("Bake."), *said("a")]


def test_instructions_that_a_message_repeats_count_once(read):
    words = "<user_instructions>Bake.</user_instructions>"
    assert read(row({"instructions": "Bake."}, "session_meta"), *turn(words)) == said(words)


def test_a_start_in_another_file_is_warned_of(read, caplog):
    header = row({"history_base": {"thread_id": "t"}}, "session_meta")
    assert read(header, *turn("a")) == said("a")
    assert "carries on from another rollout" in caplog.text


def test_rollouts_that_were_joined_are_separate_conversations(save):
    one, fork = (row({"id": name}, "session_meta") for name in ("one", "fork"))
    rows = [one, *turn("a"), one, *turn("b"), fork, one, *turn("a"), one, *turn("c")]
    found = [(each.title, each.messages) for each in load_transcripts(save(*rows))]
    assert found == [("one", said("a", "b")), ("fork", said("a", "c"))]
    with pytest.raises(ValueError, match="line 14: Codex row 14"):
        load_transcripts(save(*rows, row({"type": "message"})))


def test_the_model_is_that_of_the_last_turn(save):
    first, second = ({"type": "turn_context", "payload": {"model": m}} for m in ("o3", "gpt-5"))
    [saved] = load_transcripts(save(first, *turn("One."), second, *turn("Two.")))
    assert saved.model == "gpt-5"
