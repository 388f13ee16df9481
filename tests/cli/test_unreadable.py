"""One conversation that cannot be read, among others that can."""

import json
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from langchain_ctxbudget.lab import load_transcripts
from tests.lab.transcripts import samples
from tests.lab.transcripts.samples import claude_row, codex_row, item, node, reply, user
from tests.lab.transcripts.test_checkpointers import put
from tests.support.logs import chat, save

APPLES, PLUMS = chat("apples", "Yes."), chat("plums", "Yes.")


def lines(*rows):
    text = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    Path("saved").write_text("\n".join(text), "utf-8")


def between(middle):
    lines(APPLES, middle, PLUMS)


def checkpointer():
    with SqliteSaver.from_conn_string("saved") as saver:
        for name in "abc":
            put(saver, {"messages": PLUMS if name == "c" else APPLES}, name)
    with closing(sqlite3.connect("saved", isolation_level=None)) as connection:
        connection.execute("UPDATE checkpoints SET type = 'pickle' WHERE thread_id = 'b'")


def chatgpt():
    one, other = (
        samples.chatgpt_chat(*(node(**said) for said in each)) for each in (APPLES, PLUMS)
    )
    save("saved", [one, samples.chatgpt_chat({"content": {}}), other])


def codex():
    one, other = ([codex_row(item(*said.values())) for said in each] for each in (APPLES, PLUMS))
    a, b, c = (codex_row({"id": name}, "session_meta") for name in "abc")
    lines(a, *one, b, codex_row({"type": "message"}), c, *other)


def claude_code():
    rows = []
    for name, (asked, answer) in enumerate([APPLES, [user(5), reply("No.")], PLUMS]):
        side = {"isSidechain": bool(name), "agentId": name}
        rows += [claude_row(f"u{name}", None, asked, **side)]
        rows += [claude_row(f"a{name}", f"u{name}", answer, **side)]
    lines(*rows)


@pytest.fixture(
    params=[
        (checkpointer, "thread 'b' cannot be read: it is pickled"),
        (chatgpt, "conversation 2: ChatGPT message 'n1' cannot be read: it has no 'author'"),
        (codex, "conversation 2: line 5: Codex row 5 cannot be read: it has no 'role'"),
        (claude_code, "conversation 2: line 3: Claude Code row 3 cannot be read"),
        (partial(between, [{"role": "user"}]), "conversation 2: line 2: message 1 cannot be"),
        (partial(between, [{"role": "wizard", "content": "Hi"}]), "conversation 2: Message 1"),
        (partial(between, '[{"role": "user", "cont'), "conversation 2: it is not JSON"),
        (partial(between, '[{"role": "user"},'), "conversation 2: it is not JSON"),
    ]
)
def cause(request, run):
    """Saves three conversations, and gives what is wrong with the second."""
    write, cause = request.param
    write()
    return cause


@pytest.mark.parametrize("path", ["saved", "."])
def test_a_replay_goes_on_and_names_the_one_left_out(run, cause, path):
    found = json.loads(run(f"replay {path} --json").stdout)
    assert (found["conversations"], found["results"][0]["calls"]) == (2, 2)
    [skipped] = found["skipped"]
    assert cause in skipped
    assert cause in run(f"replay {path}").stderr


@pytest.mark.parametrize("command", ["inspect", "fit -w 4k", "replay --step 1"])
def test_the_others_keep_their_numbers_and_can_be_chosen(run, cause, command):
    assert "plums" in run(f"{command} saved -n 3").stdout
    result = run(f"{command} saved -n 2")
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_fit_does_not_write_a_file_that_lacks_one(run, cause):
    result = run("fit saved -w 4k")
    assert (result.exit_code, result.stdout) == (1, "")
    assert cause in result.stderr


def test_the_list_shows_which_it_is(run, cause):
    assert "  2  cannot be read\n" in run("replay saved --list").stdout
    listing = json.loads(run("replay saved --list --json").stdout)["conversations"]
    assert [each["number"] for each in listing] == [1, 3]


@pytest.mark.parametrize("broken", [{"mapping": None}, "{oops"])
def test_it_may_be_the_first_or_the_last(run, broken):
    lines(broken, PLUMS, broken)
    assert "m1 user" in run("inspect saved").stdout
    assert len(json.loads(run("replay saved --json").stdout)["skipped"]) == 2


def test_a_langsmith_run_is_left_out_alone(run):
    lines({"run_type": "llm", "inputs": {"messages": [5]}}, samples.langsmith())
    found = json.loads(run("replay saved --json").stdout)
    assert found["results"][0]["calls"] == 6
    assert "line 1: LangSmith run 1 cannot be read" in found["skipped"][0]


def test_a_fault_that_shows_only_in_the_replay(run):
    broken = {"messages": APPLES, "tools": [{"toolSpec": {}}]}
    found = json.loads(run("replay - --json", [broken, PLUMS]).stdout)
    assert (found["conversations"], len(found["skipped"])) == (1, 1)
    for result in (run("replay - -n 1", [broken, PLUMS]), run("replay -", [broken, broken])):
        assert (result.exit_code, result.stdout) == (1, "")
        assert "toolSpec has no" in result.stderr


def test_python_raises_unless_it_is_told_to_go_on(run):
    checkpointer()
    with pytest.raises(ValueError, match="thread 'b' cannot be read") as caught:
        load_transcripts("saved")
    found = [(len(each.messages), each.error) for each in load_transcripts("saved", strict=False)]
    assert found == [(2, ""), (0, str(caught.value)), (2, "")]
    with pytest.raises(ValueError, match="thread 'b' cannot be read"):
        load_transcripts("saved", thread="b", strict=False)
