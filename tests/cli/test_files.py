"""What `fit` reads, what it writes back, and what it refuses."""

import gzip
import json
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import message_to_dict

from langchain_ctxbudget import ContextBudget
from langchain_ctxbudget.lab import load_transcripts

CHAT = [
    {"role": "user", "content": "订单号A123", "extra": 1},
    {"role": "assistant", "content": "好"},
]
RECORD = {"id": 1, "messages": CHAT}


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def test_fit_writes_the_request_and_keeps_other_keys(run, record):
    result = run("fit - --window 4k", record)
    fitted = ContextBudget(window=4000).fit(record["messages"], tools=record["tools"])
    assert json.loads(result.stdout) == {**record, "messages": fitted.messages}
    assert str(fitted.report) in result.stderr


def test_a_request_is_fitted_for_the_model_that_it_names_unless_another_is_chosen(run, record):
    body, sizes = {**record, "model": "claude-sonnet-4-5"}, []
    claude = ContextBudget(window=4000, model="claude-sonnet-4-5")
    for option in ("", "-m gpt-4.1"):
        fitted = json.loads(run(f"fit - -w 2k {option}", body).stdout)
        sizes.append(claude.count(fitted["messages"], tools=record["tools"]))
    assert sizes[0] <= 1750 < sizes[1]
    tokens = claude.count(record["messages"], tools=record["tools"])
    shown = run("inspect -", body).stdout
    assert f"Tokens: {tokens:,}." in shown
    assert "Counted for claude-sonnet-4-5." in shown


def test_replay_names_its_counter_and_suggests_the_model_of_the_logs(run, record):
    body = {**record, "model": "claude-sonnet-4-5"}
    plain, chosen = (run(f"replay - {m}", body).stdout for m in ("", "-m claude-sonnet-4-5"))
    assert "for o200k_base." in plain
    assert "--model claude-sonnet-4-5" in plain
    assert "estimates, for claude-sonnet-4-5." in chosen
    assert "--model" not in chosen + run("replay -", {**record, "model": "gpt-4.1"}).stdout


@pytest.mark.parametrize("name", ["<synthetic>", "x; rm -r .", "--html", 7, None, {"id": "x"}])
def test_what_is_no_models_name_is_passed_over(run, record, name):
    body = {**record, "model": name}
    assert run("inspect -", body).stdout == run("inspect -", record).stdout


@pytest.mark.parametrize("dump", [dumpd, message_to_dict, lambda message: message.model_dump()])
def test_langchain_messages_come_back_in_their_own_form(run, saved, dump):
    items = [dump(message) for message in saved.messages]
    Path("out.json").write_text(run("fit - -w 4k", items).stdout, "utf-8")
    expected = ContextBudget(window=4000).fit(saved.messages).messages
    assert json.loads(Path("out.json").read_text("utf-8")) == [dump(m) for m in expected]
    assert load_transcripts("out.json")[0].messages == expected


@pytest.mark.parametrize("value", [[], CHAT, RECORD, [RECORD, RECORD], [CHAT, CHAT]])
def test_json_that_fits_is_unchanged(run, value):
    assert json.loads(run("fit - -w 4k", value).stdout) == value


@pytest.mark.parametrize("values", [CHAT, CHAT[:1], [RECORD, RECORD], [CHAT, CHAT]])
def test_json_lines_that_fit_are_unchanged(run, values):
    assert run("fit - -w 4k", lines(*values).encode()).stdout == lines(*values)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_gzip_and_files_saved_on_windows(run, encoding):
    text = lines(RECORD).replace("\n", "\r\n\r\n")
    Path("a.jsonl.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert run("fit a.jsonl.gz -w 4k").stdout == lines(RECORD)


@pytest.mark.parametrize("charset", ["ascii", "cp1252", "gbk", "utf-8"])
def test_output_is_the_same_json_in_any_encoding(run, charset):
    chat = [{"role": "user", "content": "é 订单 🧮 \ud800 \0\t\x1b[2J \x9b \u2028\u202e"}]
    output = run("fit - -w 4k", chat, charset).stdout_bytes
    assert json.loads(output) == chat
    assert not set(output.decode()) & set("\0\x1b\x9b\u2028\u202e")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "it is empty"),
        (b'{"role": "user", "content": "a"}\n{"role": ', "line 2, column 10"),
        ('["订单"]'.encode("gbk"), "not UTF-8"),
        (b"[" * 100_000, "more than 100 levels"),
        (b"[" * 101 + b"]" * 101, "more than 100 levels"),
        ({"history": CHAT}, 'an object with "messages"'),
        ([*CHAT, "hello"], "item 3 is not"),
        ([*CHAT, {"type": "human", "content": "a"}], "message 3 is in model_dump format"),
        ([{"role": "wizard", "content": "a"}], "wizard"),
        ([{"role": "user", "content": 5}], "neither text nor"),
        ([{"role": "user", "content": [{"type": "text", "text": None}]}], "not a string"),
        ([{"role": "assistant", "tool_calls": [{"function": {"name": None}}]}], "has no name"),
        ([{"role": "user", "parts": [{"text": "a"}]}], "it has no 'content'"),
        ([{"role": "user", "content": [{"type": "tool_result"}]}], "Anthropic"),
        ([{"type": "tool", "data": {"content": "a"}}], "tool_call_id"),
        ([{"lc": 1, "id": ["subprocess", "Popen"], "kwargs": {}}], "message 1 cannot be read"),
        ({"messages": CHAT, "tools": ["a"]}, '"tools" must be'),
        ({"messages": CHAT, "tools": [{"function": "a"}]}, '"tools" must be'),
        ({"messages": [{"role": "tool"}], "system": "a"}, '"system" would not be counted'),
        ([RECORD, {"messages": None}], "conversation 2"),
        ([{"role": "system", "content": "rule " * 9000}, *CHAT], "Raise --window"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(run, data, cause):
    result = run("fit - -w 4k", data)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Error: standard input" in result.stderr
    assert cause in result.stderr


def test_the_size_limit_is_on_unpacked_bytes(run):
    assert "2 GB" in " ".join(run("fit --help").stdout.split())
    Path("big.json.gz").write_bytes(gzip.compress(b" " * 2**20) * 2049)
    assert "big.json.gz: it holds more than 2 GB" in run("fit big.json.gz -w 4k").stderr


@pytest.mark.parametrize("name", ["missing.json", ".", "cut.gz"])
def test_a_file_that_cannot_be_read_is_named(run, name):
    Path("cut.gz").write_bytes(gzip.compress(b"[]")[:-6])
    assert run(f"fit {name} -w 4k").stderr.startswith(f"Error: {name}: ")
