"""The promises on speed and memory. Each measure takes the inputs, and a divisor for its sizes."""

import asyncio
import gc
import subprocess
import sys
import time
from collections.abc import Iterator
from itertools import product
from statistics import mean, median
from typing import Any

import psutil
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware, wrap_model_call
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore

from langchain_ctxbudget import ContextBudgetMiddleware
from timing.inputs import KINDS, Inputs
from timing.tools import Row, budget_of, cpu_ms, in_new_process, instant_model, on_thread, pass_ms

LONG = 10_000
FLAT = 1.5  # the most that a cost may grow and still be called flat


@wrap_model_call
def floor(request: Any, handler: Any) -> Any:
    """The least that a step can cost: only the last message is sent."""
    return handler(request.override(messages=request.messages[-1:]))


def tuned_peer() -> SummarizationMiddleware:
    """It is not charged for writing its summaries."""
    return SummarizationMiddleware(
        instant_model(),
        summarizer=lambda messages: "summary",
        trigger=("fraction", 0.75),
        keep=("fraction", 0.25),
        trim_tokens_to_summarize=None,
    )


def agent_with(middleware: Any, **options: Any) -> Any:
    return create_agent(instant_model(), middleware=[middleware], **options)


def warm_up(inputs: Inputs) -> None:
    """Load the vocabulary, the modules and the patterns, which happens once in a process."""
    history = inputs.history(80)
    budget_of(2000).fit(history)
    pass_ms(history)
    gc.collect()
    gc.freeze()  # or a sweep of everything imported would land on some row by chance


def step(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """Time added to an agent's step, with no checkpointer. The agents take turns.

    The user either says "go on", or asks a question, for which folded messages are searched.
    """
    says = {"go-on": lambda: HumanMessage("Go on."), "question": inputs.question}
    for length, said in product((100, 1000, LONG), says):
        contenders = (floor, ContextBudgetMiddleware(budget_of()), tuned_peer())
        agents = [agent_with(middleware) for middleware in contenders]
        messages, rounds = inputs.history(length // shrink), []
        for _ in range(1 + max(15 // shrink, 1)):
            rounds.append([cpu_ms(agent.invoke, {"messages": messages}) for agent in agents])
            messages = [*messages, AIMessage("ok"), says[said]()]
        base, ours, peer = map(median, zip(*rounds[1:], strict=True))
        detail = f"{ours - base:.1f} ms against {peer - base:.1f}, above a floor of {base:.1f}"
        ratio = (ours - base) / max(peer - base, 0.001)
        yield Row(f"step/{length // shrink}/{said}", ratio, "x peer", 0.5, detail)


def archived_step(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """The mean whole step with a checkpointer, folds included, late in a long thread."""
    contenders = (ContextBudgetMiddleware(budget_of(archive=True)), tuned_peer())
    agents = [
        agent_with(middleware, checkpointer=InMemorySaver(), store=InMemoryStore())
        for middleware in contenders
    ]

    def turn(messages: list[BaseMessage]) -> list[float]:
        return [cpu_ms(agent.invoke, {"messages": messages}, on_thread(1)) for agent in agents]

    for _ in range(LONG // shrink // 100):
        turn(inputs.history(100))
    turns = [turn(inputs.history(4)[1:]) for _ in range(100 // shrink)]  # a step and a question
    ours, peer = map(mean, zip(*turns, strict=True))
    yield Row("archived-step", ours / peer, "x peer", 1, f"{ours:.1f} ms against {peer:.1f}")


def first_step(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """Time added to the first step on a long history, with no state."""
    messages = inputs.history(LONG // shrink)
    agents = agent_with(floor), agent_with(ContextBudgetMiddleware(budget_of()))
    base, ours = (cpu_ms(agent.invoke, {"messages": messages}) for agent in agents)
    yield _in_passes("first-step", ours - base, messages, 2)


def new_worker(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """A process that has the state of a long thread, and has never seen its messages."""
    messages = inputs.history(LONG // shrink)
    state = budget_of().fit(messages).state
    messages += inputs.history(2)
    yield _in_passes("new-worker", in_new_process(_resume, messages, state), messages, 0.25)


def _resume(messages: list[BaseMessage], state: Any) -> float:
    warm_up(Inputs(seed=-1))
    return cpu_ms(budget_of().fit, messages, state=state)


def fold(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """What a fit that folds takes above one that does not, on a long and a short history."""
    short, long = (_fold_ms(inputs, length // shrink, shrink) for length in (LONG // 10, LONG))
    detail = f"{long:.1f} ms after {LONG // shrink:,} messages, {short:.1f} after a tenth of them"
    yield Row("fold", long / short, "x shorter", FLAT, detail)


def _fold_ms(inputs: Inputs, length: int, shrink: int) -> float:
    budget, messages = budget_of(), inputs.history(length)
    state, folding, plain = budget.fit(messages).state, [], []
    while len(folding) < max(7 // shrink, 1) or not plain:
        messages += inputs.history(4)
        start = time.process_time()
        fitted = budget.fit(messages, state=state)
        (folding if fitted.report.new_fold else plain).append(time.process_time() - start)
        state = fitted.state
    return (median(folding) - median(plain)) * 1000


def huge_result(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """A fit whose last message is a tool result of 10 MB."""
    for kind in KINDS:
        characters = 10**7 // shrink // (3 if kind == "chinese" else 1)
        messages = [inputs.question(), *inputs.tool_step(kind, characters)]
        yield _in_passes(f"huge-result/{kind}", cpu_ms(budget_of().fit, messages), messages, 1)


_LIST_MODULES = """
import sys
from langchain_ctxbudget import {name}
print(*(m for m in sys.modules if m.split(".")[0] in ("langchain", "langchain_core", "langgraph")))
"""
_TIME_IMPORTS = """
import importlib, sys, time
start = time.process_time()
for module in sys.argv[1:]:
    importlib.import_module(module)
theirs = time.process_time()
from langchain_ctxbudget import {name}
print(theirs - start, time.process_time() - theirs)
"""


def imports(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """Importing an entry point, against importing only the LangChain modules that it loads."""
    for name in ("ContextBudget", "ContextBudgetMiddleware")[: 2 if shrink == 1 else 1]:
        modules = _python(_LIST_MODULES.format(name=name))
        runs = [_python(_TIME_IMPORTS.format(name=name), *modules) for _ in range(3 // shrink or 1)]
        theirs, ours = (median(map(float, times)) * 1000 for times in zip(*runs, strict=True))
        detail = f"{ours:.0f} ms on top of {theirs:.0f}"
        yield Row(f"import/{name}", 1 + ours / theirs, "x LangChain", 1.1, detail)


def _python(code: str, *arguments: str) -> list[str]:
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()


def memory(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """A new process's resident memory after 10,000 generated threads, against after half."""
    sizes = in_new_process(_serve_threads, LONG // shrink)
    detail = f"{', '.join(f'{size:.0f}' for size in sizes)} MB, at the start and by quarters"
    yield Row("memory", sizes[4] / sizes[2], "x half-way", 1.1, detail)


def _serve_threads(threads: int) -> list[float]:
    inputs, model = Inputs(seed=-1), budget_of(1500).wrap(instant_model())
    warm_up(inputs)
    sizes = [psutil.Process().memory_info().rss / 2**20]
    for quarter in range(4):
        for number in range(threads // 4):
            model.invoke(inputs.history(12), on_thread((quarter, number)))
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    return sizes


def stall(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """The longest wait, by the wall clock, of a task beside `afit`. asyncio calls 100 ms slow."""
    cases = {"history": inputs.history(LONG // shrink)}
    for kind in ("json", "html", "log"):
        cases[kind] = [inputs.question(), *inputs.tool_step(kind, 10**7 // shrink)]
    for name, messages in cases.items():
        waits = asyncio.run(_waits_beside(budget_of().afit(messages)))
        yield Row(f"stall/{name}", max(waits), "ms", 100, f"in a fit of {sum(waits):.0f} ms")


async def _waits_beside(work: Any) -> list[float]:
    task, waits = asyncio.create_task(work), []
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        waits.append((time.perf_counter() - start) * 1000)
    await task
    return waits


def long_thread(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """The hundred turns up to turn 5,000 against those up to turn 200, with the archive."""
    early, late, span = 200 // shrink, 5000 // shrink, 100 // shrink
    middleware, times, sizes = ContextBudgetMiddleware(budget_of(2000, archive=True)), [], []
    with SqliteSaver.from_conn_string(":memory:") as saver:
        agent = agent_with(middleware, checkpointer=saver, store=InMemoryStore())
        for _ in range(late):
            turn = {"messages": [inputs.question()]}
            times.append(cpu_ms(agent.invoke, turn, on_thread(1), durability="exit"))
            newest = "SELECT length(checkpoint) FROM checkpoints ORDER BY rowid DESC LIMIT 1"
            sizes.append(saver.conn.execute(newest).fetchone()[0])
    for name, unit, values in [("time", "ms", times), ("bytes", "bytes", sizes)]:
        before, after = (mean(values[end - span : end]) for end in (early, late))
        detail = f"{after:,.1f} {unit} at turn {late:,}, {before:,.1f} at turn {early}"
        yield Row(f"long-thread/{name}", after / before, "x earlier", FLAT, detail)


def _in_passes(name: str, ms: float, messages: list[BaseMessage], target: float) -> Row:
    one_pass = pass_ms(messages)
    return Row(name, ms / one_pass, "passes", target, f"{ms:.0f} ms; a pass takes {one_pass:.0f}")


MEASURES = {
    "step": step,
    "archived-step": archived_step,
    "first-step": first_step,
    "new-worker": new_worker,
    "fold": fold,
    "huge-result": huge_result,
    "import": imports,
    "memory": memory,
    "stall": stall,
    "long-thread": long_thread,
}
