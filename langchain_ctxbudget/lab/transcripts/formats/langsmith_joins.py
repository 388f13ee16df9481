"""The conversations that linked LangSmith runs make, with what the agent cut put back."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import dropwhile, starmap, takewhile
from uuid import uuid4

from langchain_ctxbudget.lab.transcripts import step_ids
from langchain_ctxbudget.lab.transcripts.formats.langsmith_links import Link, Run, Said, links_of
from langchain_ctxbudget.lab.transcripts.transcript import Ids, Item, Transcript, warn_of_gap


def conversations(runs: Sequence[Run]) -> list[Transcript]:
    """One for each run that no other carries on. Branches share the ids of their common steps."""
    names = {run: run.id if step_ids.unique(run.id) else uuid4().hex for run in runs}
    runs = _without_failures(list({name: run for run, name in names.items()}.values()))
    links = links_of(runs)
    carried_on = {link.earlier for link in links.values()}
    paths = [_path(run, links) for run in runs if run not in carried_on]
    makers = {_exchange(run, len(run.said) - 1): run for run in runs if run.said[-1].is_reply}

    def ids_of(run: Run, place: int) -> Ids:
        if place == len(run.said) - 1 or not run.is_model:
            return f"{names[run]}:{place}", *run.said[place].ids
        if makers.get(_exchange(run, place), run).agent != run.agent:
            return (step_ids.ELSEWHERE,)
        start = run.heads[bisect(run.spoken, place)]  # no run made it: an example, or an old step
        return f"after {start}", *run.said[place].ids

    if _overlap(paths, links):
        warn_of_gap("some runs that seem to overlap cannot be joined, so a reply may count twice")
    found = []
    for path in paths:
        messages = _messages(path, links)
        steps = step_ids.of_steps(messages, starmap(ids_of, _replies(path, links)))
        found.append(replace(path[-1].about, messages=messages, step_ids=steps))
    return found


def _exchange(run: Run, place: int) -> tuple[object, ...]:
    """A reply and the message before it, in their thread."""
    return run.thread, *(said.key for said in run.said[max(place - 1, 0) : place + 1])


def _without_failures(runs: Sequence[Run]) -> list[Run]:
    """A run that got no reply adds nothing to one that starts with all its messages."""
    heads = {head for run in runs for head in run.heads[:-1]}
    return [run for run in runs if run.said[-1].is_reply or run.heads[-1] not in heads]


def _path(last: Run, links: Mapping[Run, Link]) -> list[Run]:
    path = [last]
    while link := links.get(path[-1]):
        path.append(link.earlier)
    return path[::-1]


def _messages(path: list[Run], links: Mapping[Run, Link]) -> list[Item]:
    """The last run that has the whole history, and what each later one adds to it."""
    uncut = len(list(takewhile(lambda run: links[run].is_uncut, path[1:])))
    history: list[Said] = list(dropwhile(lambda said: said.is_prompt, path[uncut].said))
    for run in path[uncut + 1 :]:
        history[-1:] = run.said[links[run].place :]  # a reply as it was sent, not as it came
    prompt = takewhile(lambda said: said.is_prompt, path[-1].said)
    return [said.message for said in (*prompt, *history)]


def _replies(path: list[Run], links: Mapping[Run, Link]) -> Iterator[tuple[Run, int]]:
    """Each reply, as the first run that holds it and its place there."""
    for run in path:
        first = links[run].place + 1 if run in links else 0
        yield from ((run, n) for n in range(first, len(run.said)) if run.said[n].is_reply)


def _overlap(paths: list[list[Run]], links: Mapping[Run, Link]) -> bool:
    """Whether the reply that ends one conversation is like one that another has no run for."""
    ended = {(path[-1].thread, path[-1].agent, path[-1].said[-1].key): path for path in paths}
    return any(
        ended.get((run.thread, run.agent, run.said[place].key), path) is not path
        for path in paths
        for run, place in _replies(path, links)
        if place < len(run.said) - 1 and not run.said[place].ids
    )
