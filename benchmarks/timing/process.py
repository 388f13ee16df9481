"""What the library costs its process: time to import, memory, and waits of the event loop."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median
from typing import Any

import psutil

from timing.inputs import KINDS, Inputs
from timing.tools import LONG, Row, budget_of, in_new_process, instant_model, on_thread, warm_up

CACHE_MEGABYTES = 200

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
    """What a new process grows by over 10,000 generated threads, against the cache's limit."""
    start, *sizes = in_new_process(_serve_threads, LONG // shrink)
    grown = [size - start for size in sizes]
    detail = f"{', '.join(f'{size:.0f}' for size in grown)} MB by tenths, above {start:.0f}"
    yield Row("memory", max(grown) / CACHE_MEGABYTES, "x limit", 1, detail)


def _serve_threads(threads: int) -> list[float]:
    inputs, model = Inputs(seed=-1), budget_of(1500).wrap(instant_model())
    warm_up(inputs.history(80))
    sizes = [psutil.Process().memory_info().rss / 2**20]
    for tenth in range(10):
        for number in range(threads // 10):
            model.invoke(inputs.history(12), on_thread((tenth, number)))
        sizes.append(psutil.Process().memory_info().rss / 2**20)
    return sizes


def stall(inputs: Inputs, shrink: int) -> Iterator[Row]:
    """The longest wait, by the wall clock, of a task beside `afit`."""
    cases = {"history": inputs.history(LONG // shrink)}
    for kind in KINDS:
        cases[kind] = inputs.huge_result(kind, shrink)
    for name, messages in cases.items():
        waits = asyncio.run(_waits_beside(budget_of().afit(messages)))
        yield Row(f"stall/{name}", max(waits), "ms", 30, f"in a fit of {sum(waits):.0f} ms")


async def _waits_beside(work: Any) -> list[float]:
    task, waits = asyncio.create_task(work), []
    while not task.done():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        waits.append((time.perf_counter() - start) * 1000)
    await task
    return waits
