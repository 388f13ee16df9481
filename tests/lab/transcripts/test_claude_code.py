"""Claude Code's session logs."""

import pytest

from langchain_ctxbudget.lab import load_transcripts
from tests.lab.transcripts.samples import (
    ANTHROPIC_PICTURE,
    PICTURE,
    SCHEMA,
    TOOLS,
    TRACK,
    call,
    reply,
    result,
    system,
    text,
    tool_result,
    tool_use,
    user,
)
from tests.lab.transcripts.samples import claude_row as row

OPENING = [row("u1", None, user("Hi")), row("a1", "u1", reply("Hello"))]
OPENED = [user("Hi"), reply("Hello")]


def attachment(name, parent, kind, more=(), **fields):
    return row(name, parent, type="attachment", attachment={"type": kind, **fields}, **dict(more))


def test_an_edited_prompt_and_a_repeated_reply_leave_only_the_last_branch(read):
    abandoned = [row("u2", "a1", user("Rye")), row("a2", "u2", reply("Rye it is"))]
    rows = [row("u3", "a1", user("Spelt")), row("a3", "u3", reply("No"))]
    rows += [row("a4", "u3", reply("Yes")), row("late", "a2", type="progress")]
    assert read(*OPENING, *abandoned, *rows) == [*OPENED, user("Spelt"), reply("Yes")]


def test_parallel_calls_are_one_reply_though_their_results_hang_beside_the_chain(read):
    thinking = {"type": "thinking", "thinking": "Both.", "signature": "abc"}
    rows = [
        row("u", None, user([ANTHROPIC_PICTURE])),
        row("t", "u", reply([thinking]), "m"),
        row("a", "t", reply([tool_use("a")]), "m"),
        row("ra", "a", user([tool_result("a", "A")])),
        row("skill", "ra", user("How to bake"), isMeta=True),
        row("b", "a", reply([tool_use("b")]), "m"),
        row("c", "b", reply([tool_use("c")]), "m"),
        row("rc", "c", user([tool_result("c", "C")]), toolUseResult={"stdout": "C"}),
        row("rb", "b", user([tool_result("b", "B")])),
        row("end", "rb", reply([text("Done")])),
    ]
    assert read(*rows) == [
        user([PICTURE]),
        reply([thinking], call("a"), call("b"), call("c")),
        *(result(name, name.upper()) for name in "acb"),
        user("How to bake"),
        reply("Done"),
    ]


def test_a_reply_that_was_retried_stays_and_the_error_goes(read):
    rows = [row("u1", None, user("Hi")), row("e", "u1", type="system", subtype="api_error")]
    rows += [row("a1", "u1", reply("Hello")), row("u2", "e", user("Rye"))]
    rows.append(row("a2", "u2", reply("API Error: 529"), isApiErrorMessage=True))
    assert read(*rows) == [*OPENED, user("Rye")]


@pytest.mark.parametrize("before", ["a1", "not in this file"])
@pytest.mark.parametrize("parent", ["s", "a1"])
def test_a_compaction_keeps_what_came_before_and_its_summary(read, before, parent):
    boundary = row("b", None, type="system", subtype="compact_boundary", logicalParentUuid=before)
    summary = row("s", "b", user("So far: hello"), isCompactSummary=True)
    rows = [*OPENING, boundary, summary, *OPENING, row("u2", parent, user("Rye"))]
    assert read(*rows) == [*OPENED, user("So far: hello"), user("Rye")]


@pytest.mark.parametrize("parent", ["missing", "u2", "a2"])
def test_a_broken_link_loses_nothing(read, parent):
    rows = [row("u2", parent, user("Rye")), row("a2", "u2", reply("Yes"))]
    assert read(*OPENING, *rows) == [*OPENED, user("Rye"), reply("Yes")]


def test_a_prompt_that_is_written_after_its_child_stays(read):
    rows = [attachment("h", "u2", "hook_success"), row("u2", "a1", user("Rye"))]
    rows.append(row("a2", "h", reply("Yes")))
    assert read(*OPENING, *rows) == [*OPENED, user("Rye"), reply("Yes")]


def test_a_subagent_is_a_conversation_of_its_own(save):
    side = {"isSidechain": True, "agentId": "x1"}
    rows = [row("s1", None, user("Search"), **side), OPENING[0]]
    rows += [row("s2", "s1", reply("Found"), **side), OPENING[1]]
    assert [(each.title, each.messages) for each in load_transcripts(save(*rows))] == [
        ("s1", OPENED),
        ("subagent x1", [user("Search"), reply("Found")]),
    ]


def test_what_claude_code_added_to_the_request_is_kept(save):
    listed = [TRACK | {"schema": TRACK | {"input_schema": SCHEMA}}]
    rendered = {"rendered": [{"content": "It is Monday."}], "renderedRole": "system"}
    rows = [
        attachment("p", "a1", "prompt_snapshot", systemPrompt=["Bake.", "Well."], tools=listed),
        attachment("d", "p", "date", rendered),
        attachment("q", "d", "queued_command", prompt="And rolls"),
        attachment("h", "q", "hook_success", hookEvent="PostToolUse", content="Only shown"),
        attachment("c", "h", "hook_additional_context", content=["Oven is hot"]),
        attachment("f", "c", "file", content={"type": "text", "file": {"content": "Flour"}}),
        row("l", "f", type="system", subtype="local_command", content="/model"),
        row("t", "l", type="system", subtype="turn_duration", content="3 s"),
    ]
    [found] = load_transcripts(save(*OPENING, *rows))
    added = map(user, ["And rolls", "Oven is hot", "Flour", "/model"])
    assert found.messages == [system("Bake.\nWell."), *OPENED, system("It is Monday."), *added]
    assert found.tools == TOOLS


def test_the_title_is_the_users_own_or_else_the_summary(save):
    summary = {"type": "summary", "summary": "A greeting", "leafUuid": "a1"}
    named = {"type": "custom-title", "customTitle": "Mine", "sessionId": "s1"}
    assert load_transcripts(save(summary, *OPENING))[0].title == "A greeting"
    assert load_transcripts(save(summary, *OPENING, named))[0].title == "Mine"


def test_rows_with_no_parents_are_read_in_order(read):
    rows = [{"type": said["role"], "message": said, "session_id": "s"} for said in OPENED]
    assert read({"type": "system", "subtype": "init"}, *rows, {"type": "result"}) == OPENED


def test_a_message_in_a_row_of_an_unknown_type_is_kept(read):
    assert read(OPENING[0], OPENING[1] | {"type": "answer"}) == OPENED


def test_the_model_is_the_last_real_one(save):
    said = [user("Hi."), *({**reply("Hello."), "model": m} for m in ("glm-4.6", "<synthetic>"))]
    rows = ({"type": each["role"], "message": each, "sessionId": "s"} for each in said)
    assert load_transcripts(save(*rows))[0].model == "glm-4.6"
