"""The ways to run a graph, so that one test covers them all."""

import asyncio

import pytest


def _stream(graph, *arguments):
    return list(graph.stream(*arguments, stream_mode=["messages", "values"]))[-1][1]


async def _astream(graph, *arguments):
    parts = graph.astream(*arguments, stream_mode=["messages", "values"])
    return [part async for part in parts][-1][1]


_WAYS = {
    "invoke": lambda graph, *arguments: graph.invoke(*arguments),
    "ainvoke": lambda graph, *arguments: asyncio.run(graph.ainvoke(*arguments)),
    "stream": _stream,
    "astream": lambda graph, *arguments: asyncio.run(_astream(graph, *arguments)),
}


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": "1"}}


@pytest.fixture(params=_WAYS)
def run(request, thread):
    """Runs a graph on new messages, and returns its final state."""
    return lambda graph, messages: _WAYS[request.param](graph, {"messages": messages}, thread)
