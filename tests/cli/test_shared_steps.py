"""Logs that repeat each other's steps: each call of the model is billed once."""

import json
from uuid import NAMESPACE_OID, uuid5

import pytest

from langchain_ctxbudget import ContextBudget, replay
from langchain_ctxbudget.lab import Replay, compare, load_transcripts
from tests.cli.test_sources import write
from tests.lab.transcripts.samples import (
    claude_row,
    codex_row,
    function_call,
    function_output,
    item,
)
from tests.support.logs import chat, talk

BUDGET = ContextBudget(window=1000)
SHARED = talk(12)
PARENT, FORK = [*SHARED, *chat("Rye?", "Yes.")], [*SHARED, *chat("Spelt?", "Yes.", "Two?", "Yes.")]


def unique(*parts):
    return str(uuid5(NAMESPACE_OID, repr(parts)))


def origins(messages, name, parent):
    """Each message with its place, and the session that first wrote it."""
    return [(n, m, parent if parent and n < len(SHARED) else name) for n, m in enumerate(messages)]


def claude_code(messages, name, parent=None, *, renames=False, reply_id=None):
    rows, last = [], None
    for place, said, origin in origins(messages, name, parent):
        first, made = unique(origin, place), reply_id or f"msg_{unique(origin, place)}"
        more = {"forkedFrom": {"messageUuid": first}} if renames and origin != name else {}
        rows.append(claude_row(unique(name, place) if renames else first, last, said, made, **more))
        last = rows[-1]["uuid"]
    return [row | {"sessionId": name} for row in rows]


def codex(messages, name, parent=None, *, turn_ids=False, copies_header=True):
    headers = [{"id": name, "forked_from_id": parent}, *[{"id": parent}] * copies_header]
    rows = [codex_row(header, "session_meta") for header in headers if header["id"]]
    for place, said, origin in origins(messages, name, parent):
        if turn_ids and said["role"] == "user":
            rows.append(codex_row({"turn_id": unique(origin, place)}, "turn_context"))
        rows.append(codex_row(item(said["role"], said["content"])))
    return rows


every_kind = pytest.mark.parametrize(
    ("log", "options"),
    [
        (claude_code, {}),
        (claude_code, {"renames": True}),
        (claude_code, {"reply_id": "msg_1"}),  # as some gateways give
        (claude_code, {"reply_id": "msg_1", "renames": True}),
        (claude_code, {"reply_id": f"msg_{unique('the same for all')}"}),
        (codex, {}),
        (codex, {"turn_ids": True}),
        (codex, {"copies_header": False}),
    ],
)


def totals(run, line="logs"):
    return json.loads(run(f"replay {line} -w 1k --json").stdout)


@every_kind
@pytest.mark.parametrize("name", ["a fork", "the fork"])
def test_a_fork_adds_only_its_own_steps(run, log, options, name):
    write("logs/parent", log(PARENT, "parent", **options))
    write(f"logs/{name}", log(FORK, "fork", "parent", **options))
    found = totals(run)
    assert (found["conversations"], found["repeated"]) == (2, 12)
    for row, strategy in zip(found["results"], [list, BUDGET], strict=True):
        real = replay(PARENT, strategy) + Replay(replay(FORK, strategy).calls[12:])
        assert row.items() >= real.to_dict().items()
    compared = compare(load_transcripts("logs/parent", f"logs/{name}"), {"a": BUDGET, "b": BUDGET})
    assert [each.to_dict() for each in compared.values()] == [real.to_dict()] * 2


@every_kind
def test_sessions_that_only_say_the_same_both_count(run, log, options):
    for name in "ab":
        write(f"logs/{name}", log(PARENT, name, **options))
    assert totals(run)["results"][0]["calls"] == 26


@every_kind
def test_forks_share_their_start_though_their_parent_is_gone(run, log, options):
    write("logs/a", log(PARENT, "a", "gone", **options))
    write("logs/b", log(FORK, "b", "gone", **options))
    assert totals(run)["results"][0]["calls"] == 15
    assert totals(run, "logs -n 2")["results"][0]["calls"] == 14


def test_forks_that_go_on_alike_differ_by_their_turns(run):
    for name in "ab":
        write(f"logs/{name}", codex(FORK, name, "parent", turn_ids=True))
    assert totals(run)["results"][0]["calls"] == 16


@pytest.mark.parametrize(("call_id", "calls"), [(unique("call"), 2), ("call_0", 4)])
def test_a_rollout_that_names_no_parent_is_known_by_its_calls(run, call_id, calls):
    items = [item("user", "Rye?"), function_call(call_id), function_output(call_id, "Baked")]
    rows = list(map(codex_row, [*items, item("assistant", "Yes.")]))
    for name in "ab":
        write(f"logs/{name}", [codex_row({"id": name}, "session_meta"), *rows])
    assert totals(run)["results"][0]["calls"] == calls


def test_a_fork_that_drops_its_parents_calls_is_known_by_its_turns(run):
    started = codex_row({"type": "task_started", "turn_id": unique("turn")}, "event_msg")
    asked, answer = codex_row(item("user", "Rye?")), codex_row(item("assistant", "Yes."))
    step = map(codex_row, [function_call(unique("call")), function_output(unique("call"), "Baked")])
    write("logs/a", [started, asked, *step, answer])
    write("logs/b", [started, asked, answer])
    assert totals(run)["results"][0]["calls"] == 2


@pytest.mark.parametrize("log", [claude_code, codex])
def test_a_greeting_is_no_step_of_a_fork(run, log):
    write("logs/a", log(PARENT[1:], "a"))
    write("logs/b", log([*SHARED[1:], *chat("Spelt?", "No.")], "b", "a"))
    found = totals(run)
    assert (found["repeated"], found["results"][0]["calls"]) == (11, 13)


def test_the_verdict_says_so_and_steps_keep_their_numbers(run):
    codes = [f"Parcel P{n}X{n * 7919} is ready." for n in range(1000, 1300)]
    start = [*chat(" ".join(codes), "Noted."), *talk(11)]
    write("logs/a", claude_code(start, "a"))
    write("logs/b", claude_code([*start, *chat("Which?", codes[150])], "b", "a"))
    write("logs/c", claude_code(start, "c", "a"))
    output = run("replay logs -w 1k --html page.html").stdout
    assert "3 conversations, 13 steps." in output
    assert "Not counted again: 24 steps" in output
    assert "-n 2 --step 13 " in output
