"""Each command on agents' logs, exports and checkpointers."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph

from langchain_ctxbudget.lab import load_transcripts
from tests.lab.transcripts import samples
from tests.support.logs import HOSTILE, chat, save

FORMATS = ["anthropic", "responses", "claude_code", "codex", "chatgpt", "sharegpt", "langsmith"]
PASSWORD = "hunter2"


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f"{json.dumps(row)}\n" for row in rows), "utf-8")


def fill(kind, place):
    graph = StateGraph(MessagesState).add_node("rest", lambda _: {}).add_edge(START, "rest")
    with kind.from_conn_string(place) as saver:
        saver.setup()
        for name, fruit in [("ada", "apples"), ("bo", "pears")]:
            messages = [HumanMessage(f"About {fruit}"), AIMessage("Yes.")]
            config = {"configurable": {"thread_id": name}}
            graph.compile(saver).invoke({"messages": messages}, config)
    return place


@pytest.fixture(params=["sqlite", "postgres"])
def checkpointer(request, run):
    if request.param == "sqlite":
        return fill(SqliteSaver, "threads.db")
    url = fill(PostgresSaver, request.getfixturevalue("postgres_url"))
    return url.replace("@", f":{PASSWORD}@")  # the server trusts any


@pytest.mark.parametrize("name", FORMATS)
def test_every_command_takes_every_format(run, name):
    write("log", samples.rows_of(getattr(samples, name), 80))
    assert "messages folded" in run("inspect log -w 1k").stdout
    assert "<earlier_conversation>" in run("fit log -w 1k").stdout
    assert "[Digest of m1" in run("replay log -w 1k --step last").stdout
    body = json.loads(run("replay log -w 1k --step last --json").stdout)
    assert "<earlier_conversation>" in str(body["messages"][:2])
    assert "fewer tokens" in run("replay log -w 1k --html page.html").stdout
    assert "Digest of m1" in Path("page.html").read_text("utf-8")


def test_a_folder_may_mix_formats_and_checkpointers(run):
    for name in FORMATS:
        write(f"logs/{name}", samples.rows_of(getattr(samples, name)))
    fill(SqliteSaver, "logs/threads.db")
    assert json.loads(run("replay logs --json").stdout)["conversations"] == len(FORMATS) + 2
    assert "pears" in run("replay logs --thread bo --step 1").stdout


def test_each_unfinished_log_is_noted_once(run):
    for name in "ab":
        write(f"logs/{name}", samples.rows_of(samples.codex))
        with open(f"logs/{name}", "a") as log:
            log.write('{"type": ')
    assert run("replay logs").stderr.count("its last line is unfinished") == 2


def test_threads_are_listed_by_id_and_chosen_by_id_or_number(run, checkpointer):
    assert "2     1 step   bo: About pears" in run(f"replay {checkpointer} --step 1").stderr
    for choice in ("--thread bo", "-n 2"):
        for command in ("inspect", "fit -w 4k", "replay --step 1"):
            output = run(f"{command} {checkpointer} {choice}").stdout
            assert "pears" in output
            assert "apples" not in output
    assert "no thread 'cy'" in run(f"replay {checkpointer} --thread cy").stderr


@pytest.mark.parametrize("checkpointer", ["postgres"], indirect=True)
def test_a_password_is_never_shown(run, checkpointer):
    lines = ["inspect {}", "fit {} -w 4k", "replay {} --list", "replay {} --step 1"]
    lines += ["replay {} -n 1 --step 1", "replay {} --html page.html", "replay {}_missing"]
    shown = [run(line.format(checkpointer)).output for line in lines]
    for text in [*shown, Path("page.html").read_text("utf-8")]:
        assert PASSWORD not in text
    assert checkpointer.partition("@")[2] in shown[0]


@pytest.mark.parametrize(
    "line", ["{}", "inspect a.json {}", "replay a.json --window={}", "replay a.json --html {}"]
)
@pytest.mark.parametrize("password", [PASSWORD, f"{PASSWORD},a@b/c"])
def test_a_misplaced_url_is_quoted_without_its_password(run, line, password):
    save("a.json", chat("Hi", "Hello."))
    result = run(line.format(f"postgresql://ada:{password}@db.invalid/agents"))
    assert "postgresql://db.invalid/agents" in result.stderr
    assert PASSWORD not in result.output


@pytest.mark.parametrize("command", ["inspect", "fit -w 4k", "replay"])
def test_a_thread_is_not_ignored_where_there_is_none(run, command):
    result = run(f"{command} - --thread ada", chat("Hi", "Hello."))
    assert result.exit_code == 1
    assert "--thread is for a checkpointer" in result.stderr


def test_a_title_stays_text(run):
    record = {"title": HOSTILE, "conversations": [{"from": "human", "value": "Hi"}]}
    assert "[/b]\\u001b[2J" in run("replay - --list", record).stdout


@pytest.mark.parametrize("line", ["inspect", "inspect a.json", "replay a.json --window"])
@pytest.mark.parametrize(
    "place",
    [
        f"host=db.invalid password={PASSWORD} dbname=agents",
        f"mysql://ada:{PASSWORD}@db.invalid/agents",
        f"PGPASSWORD={PASSWORD}",
        f"jdbc:postgresql://db.invalid/agents?password={PASSWORD}",
        f"DATABASE_URL=postgresql://ada:{PASSWORD}@db.invalid/agents",
    ],
)
def test_nor_is_the_password_in_a_connection_string_that_is_not_read(run, line, place, monkeypatch):
    for name in ("socket.getaddrinfo", "socket.socket.connect", "psycopg.connect"):
        monkeypatch.setattr(name, lambda *_, **__: pytest.fail("A connection was tried"))
    result = run([*line.split(), place])
    assert result.exit_code
    assert PASSWORD not in result.output
    with pytest.raises(ValueError, match="only a postgresql:// URL is read") as caught:
        load_transcripts(place)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("line", [["--help"], ["replay", "postgresql://db.invalid/a", "--help"]])
def test_help_does_not_wait_for_the_readers_to_load(line):
    program = [
        sys.executable,
        "-Ximporttime",
        "-c",
        "from langchain_ctxbudget.cli import *; main()",
    ]
    done = subprocess.run([*program, *line], capture_output=True, text=True, check=True)
    assert "langchain_ctxbudget.cli" in done.stderr
    assert "langchain_ctxbudget.lab" not in done.stderr


@dataclass
class Basket:
    loaves: int


def test_the_applications_own_classes_in_a_state_raise_no_alarm(run):
    class State(MessagesState):
        basket: Basket

    graph = StateGraph(State).add_node("rest", lambda _: {}).add_edge(START, "rest")
    with SqliteSaver.from_conn_string("threads.db") as saver:
        state = {"messages": ["Hi"], "basket": Basket(2)}
        graph.compile(saver).invoke(state, {"configurable": {"thread_id": "a\nb"}})
    program = [sys.executable, "-c", "from langchain_ctxbudget.cli import main; main()"]
    done = subprocess.run([*program, "inspect", "threads.db"], capture_output=True, text=True)
    assert done.stdout.startswith("threads.db, thread a\\nb\n")
    assert "Basket" not in done.stderr
