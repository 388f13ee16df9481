import base64
import io
import json
import random
import struct
import threading
import wave

import pytest
import tiktoken
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool

from langchain_ctxbudget import ContextBudget
from langchain_ctxbudget.providers import Meter, describe, meter_for, tokenizer
from langchain_ctxbudget.providers.tokenizer import estimate

CALL = {"id": "c1", "name": "lookup", "args": {"city": "北京", "days": 3}}
TOOL = {"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}
NOISE = random.Random(0).randbytes(30_000)
BYTES = tiktoken.Encoding(
    "bytes",
    pat_str=r"\s+(?!\S)|\s+|\S+",
    mergeable_ranks={bytes([byte]): byte for byte in range(256)},
    special_tokens={"<|endoftext|>": 256},
)


def b64(data):
    return base64.b64encode(data).decode()


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height) + NOISE


def media(model, block):
    return meter_for(describe(model)).media(HumanMessage([block]))


@pytest.fixture
def load_with(monkeypatch):
    """Start afresh, with this function in place of tiktoken's download."""

    def install(get_encoding):
        monkeypatch.setattr(tiktoken, "get_encoding", get_encoding)
        monkeypatch.setattr(tokenizer, "vocabulary", tokenizer._Vocabularies().get)

    return install


def test_only_a_models_own_vocabulary_is_exact(load_with):
    load_with(lambda name: BYTES)
    own, other = meter_for(describe("gpt-4.1")), meter_for(describe("claude-haiku-4-5"))
    assert (own.exact, own.name, own.text("abc" * 10)) == (True, "openai/o200k_base", 30)
    assert not other.exact
    assert other.text("abc" * 10) > 30


def test_a_hanging_download_is_waited_for_once_and_used_when_it_ends(
    load_with, monkeypatch, caplog
):
    arrived = threading.Event()
    load_with(lambda name: arrived.wait(30) and BYTES)
    monkeypatch.setattr(tokenizer, "WAIT_SECONDS", 0.01)
    names = [meter_for(describe(name)).name for name in ("gpt-4.1", "gpt-4.1", "gpt-4")]
    assert names == ["openai/estimate", "openai/estimate", "gpt-4/estimate"]
    assert ["TIKTOKEN_CACHE_DIR" in line for line in caplog.messages] == [True]
    arrived.set()
    for thread in threading.enumerate():
        if thread.name == "ctxbudget-vocabulary":
            thread.join()
    assert meter_for(describe("gpt-4.1")).exact


@pytest.mark.parametrize(
    "text",
    [" " * 2**20, "<|endoftext|>", "\0", "\ud800"],
    ids=["spaces", "special", "nul", "surrogate"],
)
def test_odd_text_is_counted(load_with, text):
    load_with(lambda name: BYTES)
    meters = [Meter(describe(None)), Meter(describe("qwen3")), Meter(describe(None), len)]
    assert all(count(text) > 0 for count in [estimate, *(meter.text for meter in meters)])


SAMPLES = [
    "Please refund order W2378156, because the blue kettle arrived with a cracked lid. " * 5,
    "订单号A123已发货，预计周五送到上海市浦东新区，请记得提醒客户保持电话畅通。" * 5,
    "2026-03-01 12:00:07,113 ERROR [pool-3] db.Client: ORA-00942 on 10.0.4.17:1521\n" * 5,
    json.dumps([{"id": 4100 + n, "price": n * 1.37, "in_stock": True} for n in range(20)]),
    "".join(map(chr, range(0x1F400, 0x1F440))),
    b64(NOISE[:900]),
    NOISE[:400].hex(),
]
O200K = [91, 140, 205, 446, 128, 819, 464]  # as tiktoken counts them


@pytest.mark.parametrize(("text", "real"), list(zip(SAMPLES, O200K, strict=True)), ids=range(7))
def test_the_estimate_is_near_the_real_count(text, real):
    assert 0.87 * real <= estimate(text) <= 1.35 * real


def test_a_counter_is_asked_once_for_each_text():
    class Counter(list):  # unhashable, as a dataclass would be
        def __call__(self, text):
            self.append(text)
            return len(text)

    counter = Counter()
    sizes = [meter_for(describe(None), counter).message(HumanMessage(t)) for t in ("a", "bb", "a")]
    assert (sizes, counter) == ([5, 6, 5], ["a", "bb"])


def test_counters_of_one_name_get_different_meters():
    names = [Meter(describe(None), lambda text, n=n: len(text) // n).name for n in (3, 4, 3)]
    assert names[0] == names[2] != names[1]


def test_a_counter_that_returns_tokens_is_told_so():
    with pytest.raises(TypeError, match="counter must return the number of tokens"):
        meter_for(describe(None), str.split).text("a b")


@pytest.mark.parametrize(
    "block",
    [
        {"type": "tool_use", "id": "c1", "name": "lookup", "input": CALL["args"]},
        {"type": "function_call", "id": "fc_1", "call_id": "c1", "arguments": "{}"},
        {"type": "tool_call", **CALL},
    ],
)
def test_a_call_that_is_also_a_block_counts_once(block):
    count = Meter(describe(None), len).message
    assert count(AIMessage([block], tool_calls=[CALL])) == count(AIMessage("", tool_calls=[CALL]))


@pytest.mark.parametrize(
    "message",
    [
        AIMessage("", invalid_tool_calls=[{"id": "c1", "name": "f", "args": "x" * 500}]),
        AIMessage("", additional_kwargs={"reasoning_content": "x" * 500}),
        AIMessage([{"type": "thinking", "thinking": "x" * 500, "signature": "c2ln"}]),
        AIMessage([{"type": "reasoning", "summary": [], "encrypted_content": "x" * 3000}]),
        HumanMessage([{"type": "document", "source": {"type": "text", "data": "x" * 500}}]),
        HumanMessage([{"type": "text-plain", "text": "x" * 500, "mime_type": "text/plain"}]),
        HumanMessage([{"type": "file", "base64": b64(b"x" * 500), "mime_type": "text/csv"}]),
        ToolMessage([{"type": "json", "json": {"rows": ["x" * 500]}}], tool_call_id="c1"),
    ],
)
def test_everything_that_is_sent_is_counted(message):
    assert 500 < Meter(describe(None), len).message(message) < 530


def test_arguments_of_any_depth_are_counted():
    args = {}
    for _ in range(10_000):
        args = {"a": args}
    message = AIMessage("")
    message.tool_calls = [CALL | {"args": args}]
    assert meter_for(describe(None)).message(message) > 10_000


def test_tools_bring_the_providers_hidden_prompt():
    openai, claude = Meter(describe(None), len), Meter(describe("claude-haiku-4-5"), len)
    assert 0 < claude.tools([]) < 10
    assert claude.tools([TOOL]) - 400 > openai.tools([TOOL]) > len(json.dumps(TOOL["function"]))


SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "description": "word " * 900}}}
NAMED = {"name": "find", "description": "Finds a record. " * 25}
LATER = {"defer_loading": True}


def tool_tokens(model, *tools):
    return ContextBudget(window=50_000, model=model).count([], tools=[TOOL, *tools])


@pytest.mark.parametrize(
    "tool",
    [
        {**NAMED, "input_schema": SCHEMA, **LATER},
        {"type": "function", "function": {**NAMED, "parameters": SCHEMA}, **LATER},
        {"type": "function", **NAMED, "parameters": SCHEMA, **LATER},
        StructuredTool(**NAMED, args_schema=SCHEMA, func=print, extras=LATER),
    ],
    ids=["anthropic", "chat", "responses", "object"],
)
def test_a_deferred_tool_counts_as_much_as_the_model_is_shown(tool):
    models = ("claude-haiku-4-5", "gpt-5.4", "gemini-3.5-flash")
    claude, gpt, gemini = (tool_tokens(model, tool) - tool_tokens(model) for model in models)
    assert claude == 0
    assert 90 < gpt < 200
    assert gemini > 700


def test_a_namespace_hides_its_deferred_tools():
    space = {"type": "namespace", "name": "crm", "description": "Customers."}
    inner = {"type": "function", **NAMED, "parameters": SCHEMA, **LATER}
    empty, full = ({**space, "tools": tools} for tools in ([], [inner]))
    assert tool_tokens("gpt-5.4", full) == tool_tokens("gpt-5.4", empty)


@pytest.mark.parametrize("spec", [{}, {"name": "find"}, None, "find"])
def test_a_broken_tool_is_named(spec):
    with pytest.raises(ValueError, match=r"The tool \{'toolSpec'.* cannot be read"):
        tool_tokens(None, {"toolSpec": spec})


@pytest.mark.parametrize(
    ("model", "preamble"),
    [("qwen3.5-27b", 188), ("qwen3-coder", 188), ("glm-4.6", 100), ("MiniMax-M2", 97)],
)
def test_tools_bring_the_preamble_of_the_chat_template(model, preamble):
    meter = Meter(describe(model), lambda text: 0)
    assert preamble <= meter.tools([TOOL]) - meter.tools([]) <= 1.25 * preamble


def test_an_image_on_gpt_4o_mini_counts_as_its_usage_reports():
    assert media("gpt-4o-mini", {"type": "image", "base64": b64(png(1024, 1024))}) == 25_501


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "base64": b64(png(1024, 1024)), "mime_type": "image/png"},
        {"type": "image", "source": {"type": "base64", "data": b64(png(1024, 1024))}},
        {"type": "image", "source_type": "base64", "data": b64(png(1024, 1024))},
        {
            "type": "image_url",
            "image_url": {"url": "data:image/png;base64," + b64(png(1024, 1024))},
        },
        {"type": "input_image", "image_url": "data:image/png;base64," + b64(png(1024, 1024))},
        {"type": "media", "mime_type": "image/png", "data": png(1024, 1024)},
        {"image": {"format": "png", "source": {"bytes": png(1024, 1024)}}},
        {"type": "tool_result", "content": [{"type": "image", "base64": b64(png(1024, 1024))}]},
    ],
)
def test_an_image_costs_the_same_in_any_format(block):
    models = ("gpt-4o", "claude-haiku-4-5", "gemini-2.0-flash", "gemini-3.5-flash")
    assert [media(model, block) for model in models] == [765, 37 * 37, 4 * 258, 1120]
    assert meter_for(describe("gpt-4o")).message(HumanMessage([block])) == 765 + 4


@pytest.mark.parametrize(
    "data",
    [
        png(280, 56),
        b"GIF89a" + struct.pack("<HH", 280, 56),
        b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HHB", 56, 280, 3),
        b"RIFF....WEBPVP8 " + bytes(10) + struct.pack("<HH", 280, 56),
        b"RIFF....WEBPVP8L" + bytes(5) + struct.pack("<I", 279 | 55 << 14),
        b"RIFF....WEBPVP8X" + bytes(8) + b"\x17\1\0\x37\0\0",
    ],
    ids=["png", "gif", "jpeg", "webp", "lossless", "extended"],
)
def test_image_sizes_are_read_from_headers(data):
    assert media("claude-haiku-4-5", {"type": "image", "base64": b64(data)}) == 10 * 2


@pytest.mark.parametrize(
    "source", [{"url": "https://example.com/a.png"}, {"base64": "é"}, {"base64": b64(b"\x89PNG")}]
)
def test_an_image_of_unknown_size_costs_the_most(source):
    assert media("gpt-4o", {"type": "image", **source}) == 1445


@pytest.mark.parametrize(
    "data",
    [
        png(280, 56)[:20],
        png(0, 56),
        b"GIF89a\1",
        b"\xff\xd8\xff\xe0\0\0",
        b"\xff\xd8\xff\xe0\0\2" + bytes(1_000_000),
        b"\xff\xd8" + b"\xff" * 1_000_000,
        b"RIFF....WEBPVP8 ",
        b"RIFF....WEBPVP8L\0",
        b"RIFF....WEBPVP8X" + bytes(9),
        b'<?xml version="1.0"?><!DOCTYPE svg [<!ENTITY a "b">]><svg width="28" height="28"/>',
        b"P1 " + b"1" * 1_000_000,
    ],
    ids=lambda data: ascii(data[:16]),
)
def test_a_broken_image_or_one_of_another_format_costs_the_most(data):
    assert media("gpt-4o", {"type": "image", "base64": b64(data)}) == 1445


def test_an_image_that_names_a_file_does_not_open_it(tmp_path):
    (path := tmp_path / "small.png").write_bytes(png(28, 28))
    sources = [{"data": bytes(path)}, {"base64": b64(bytes(path))}, {"url": path.as_uri()}]
    assert {media("gpt-4o", {"type": "image", **source}) for source in sources} == {1445}


def test_low_detail_is_cheap():
    assert media("gpt-4o", {"type": "image_url", "image_url": {"url": "", "detail": "low"}}) == 85


def test_documents_cost_by_page_and_audio_by_second():
    pdf = "data:application/pdf;base64," + b64(b"%PDF /Type /Pages" + b" /Type /Page " * 3 + NOISE)
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(160_000 - 44))
    audio = {"type": "input_audio", "input_audio": {"data": b64(sound.getvalue()), "format": "wav"}}
    assert media("gemini-3.5-flash", {"type": "file", "file": {"file_data": pdf}}) == 3 * 560
    assert media("gemini-3.5-flash", audio) == 10 * 32
