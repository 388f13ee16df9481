"""Conversations and tool results to time, made from a seed."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import count, cycle

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)

from langchain_ctxbudget.lab import Transcript

_ENGLISH = (
    "the a of to and in for with was is not after before customer order refund parcel invoice "
    "warehouse address payment carrier request server worker queue report account shipped delayed "
    "changed checked failed returned confirmed missing latest second monthly local"
)
_CHINESE = "客户 订单 退款 包裹 发票 仓库 地址 付款 已经 没有 需要 确认 延迟 修改 的 了 和 今天"
ENGLISH, CHINESE = _ENGLISH.split(), _CHINESE.split()


class Inputs:
    """Each call gives text that no cache has seen. Histories come from `transcripts`, if any."""

    def __init__(self, seed: int, transcripts: Sequence[Transcript] = ()) -> None:
        self._random, self._serial = random.Random(seed), count()
        self._steps = self._recorded(transcripts) if transcripts else self._invented()

    def history(self, length: int) -> list[BaseMessage]:
        """About `length` messages, from a user message to another."""
        messages: list[BaseMessage] = [self.question()]
        while len(messages) < length - 1:
            messages += self.step()
        return [*messages, self.question()]

    def step(self) -> list[BaseMessage]:
        """What a history gains between two model calls."""
        step = next(self._steps)
        return step + self.step() if step[-1].type == "ai" else step

    def chat(self, length: int) -> list[BaseMessage]:
        """Like `history`, but of one-line questions and answers."""
        messages: list[BaseMessage] = [self.question()]
        while len(messages) < length - 1:
            messages += [AIMessage(self._sentence(), id=self._id()), self.question()]
        return messages

    def question(self) -> HumanMessage:
        text = f"What happened to order {self._code()}? {self._sentence()}"
        return HumanMessage(text, id=self._id())

    def tool_step(self, kind: str, characters: int) -> list[BaseMessage]:
        """A tool call, and a result of one of the `KINDS`."""
        opening, item, separator, closing = KINDS[kind]
        items, size = [], 0
        while size < characters:
            items.append(item(self, len(items) + 1))
            size += len(items[-1]) + len(separator)
        call = {"name": "look_up", "args": {"query": self._code()}, "id": self._id()}
        text = opening + separator.join(items) + closing
        return [
            AIMessage("", tool_calls=[call], id=self._id()),
            ToolMessage(text, tool_call_id=call["id"], name="look_up", id=self._id()),
        ]

    def huge_result(self, kind: str, shrink: int) -> list[BaseMessage]:
        """A question, and a step whose result has 10 MB."""
        characters = 10**7 // shrink // (3 if kind == "chinese" else 1)
        return [self.question(), *self.tool_step(kind, characters)]

    def _invented(self) -> Iterator[list[BaseMessage]]:
        while True:
            for _ in range(self._random.randint(1, 3)):
                characters = int(self._random.lognormvariate(6.5, 1))  # a median of 665
                yield self.tool_step(self._random.choice(list(KINDS)), characters)
            answer = AIMessage(f"{self._sentence()} See {self._path()}.", id=self._id())
            yield [answer, self.question()]

    def _recorded(self, transcripts: Sequence[Transcript]) -> Iterator[list[BaseMessage]]:
        step: list[BaseMessage] = []
        for lap, transcript in enumerate(cycle(transcripts)):
            for recorded in convert_to_messages(transcript.messages):
                if step and recorded.type != "tool":
                    yield step
                    step = []
                name = self._id()
                fresh = {"id": name, "content": f"{recorded.text} ({name})"}
                if isinstance(recorded, AIMessage):
                    calls = [{**call, "id": f"{call['id']}-{lap}"} for call in recorded.tool_calls]
                    fresh |= {"tool_calls": calls, "usage_metadata": None}
                elif isinstance(recorded, ToolMessage):
                    fresh["tool_call_id"] = f"{recorded.tool_call_id}-{lap}"
                if recorded.type != "system":
                    step.append(recorded.model_copy(update=fresh))

    def _id(self) -> str:
        return f"id{next(self._serial)}"

    def _code(self) -> str:
        return f"W{self._random.randrange(10**6, 10**7)}"

    def _name(self) -> str:
        return "_".join(self._random.choices(ENGLISH[12:], k=2))

    def _path(self) -> str:
        return f"src/{self._random.choice(ENGLISH[12:])}/{self._name()}.py"

    def _sentence(self) -> str:
        return " ".join(self._random.choices(ENGLISH, k=12)).capitalize() + "."

    def _chinese(self) -> str:
        return "".join(self._random.choices(CHINESE, k=14)) + "。"

    def _record(self, n: int) -> dict[str, object]:
        total = round(self._random.uniform(1, 900), 2)
        return {"n": n, "order": self._code(), "status": self._name(), "total": total}


def _hunk(i: Inputs, n: int) -> str:
    path = i._path()
    header = f"diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n@@ -{n},2 +{n},2 @@"
    return f"{header}\n # {i._sentence()}\n-{i._name()} = {n}\n+{i._name()} = {n + 1}"


def _function(i: Inputs, n: int) -> str:
    return f'def {i._name()}_{n}(x):\n    """{i._sentence()}"""\n    return {i._name()}(x) + {n}\n'


def _log_line(i: Inputs, n: int) -> str:
    level = "INFO" if n % 97 else "ERROR"
    return f"2025-03-01 10:{n // 60 % 60:02}:{n % 60:02} {level} {i._name()} order={i._code()}"


def _test_line(i: Inputs, n: int) -> str:
    return f"tests/test_{i._name()}.py::test_{n} {'PASSED' if n % 97 else 'FAILED'}"


# By kind: the opening, the nth item, what stands between items, and the closing.
KINDS: dict[str, tuple[str, Callable[[Inputs, int], str], str, str]] = {
    "json": ("[", lambda i, n: json.dumps(i._record(n)), ", ", "]"),
    "csv": (
        "n,order,status,total\n",
        lambda i, n: ",".join(map(str, i._record(n).values())),
        "\n",
        "",
    ),
    "html": (
        "<html><body>",
        lambda i, n: f'<div><p>{i._sentence()} <a href="/{n}">{i._code()}</a></p></div>',
        "\n",
        "</body></html>",
    ),
    "diff": ("", _hunk, "\n", ""),
    "listing": ("", lambda i, n: i._path(), "\n", ""),
    "tests": ("=== test session starts ===\n", _test_line, "\n", "\n=== 1 failed in 2.10s ==="),
    "log": ("", _log_line, "\n", ""),
    "source": ("import os\n\n", _function, "\n", ""),
    "prose": ("", lambda i, n: " ".join(i._sentence() for _ in range(4)), "\n\n", ""),
    "chinese": ("", lambda i, n: "".join(i._chinese() for _ in range(4)), "\n\n", ""),
    "plain": ("", lambda i, n: i._code(), "|", ""),
}
