"""Small conversations for the recall tests."""

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from xxhash import xxh3_64_intdigest

from langchain_ctxbudget.messages.entries import Entry

WHO = {"human": "user", "ai": "assistant", "tool": "tool"}
HOSTILE = ["1", "/", ".", '"', " ", "<", "a-", "\n", "\0\ud800<|endoftext|>", "İ", "订"]


def count(text):
    return -(-len(text.encode(errors="surrogatepass")) // 3)


def digest(value):
    return xxh3_64_intdigest(ascii(value).encode())


def entries(*messages, first=1):
    return [Entry(n, WHO[m.type], m, digest(m)) for n, m in enumerate(messages, first)]


def result(text, name="read_file"):
    return ToolMessage(text, tool_call_id="c1", name=name)


def small_talk(turns):
    return [
        message
        for n in range(turns)
        for message in (HumanMessage(f"Lovely weather on day {n}."), AIMessage(f"Sunny, {n}C."))
    ]
