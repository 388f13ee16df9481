"""Stateless workers on a real Postgres server."""

import asyncio
import multiprocessing
import random
import re
import time
from concurrent.futures import ProcessPoolExecutor

from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.store.postgres.aio import AsyncPostgresStore

from langchain_ctxbudget import Memory, aread_transcript, read_transcript
from tests.support import workers
from tests.support.shop import postgres_shop, say, shop, texts, thread, turns_of

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["tests.support.workers"])


def test_two_processes_taking_turns_send_what_one_sends(postgres_url):
    turns = [f"Track A{n}" if n % 7 else f"Which parcel was order A{n // 3} in?" for n in range(50)]
    turns += ["Recall m7", "Thanks"]
    alone = [workers.take_turn(postgres_url, "alone", turn) for turn in turns]
    with ProcessPoolExecutor(1, PROCESSES) as one, ProcessPoolExecutor(1, PROCESSES) as other:
        shared = [
            (one, other)[index % 2].submit(workers.take_turn, postgres_url, "shared", turn).result()
            for index, turn in enumerate(turns)
        ]
    assert shared == alone
    assert "<earlier_conversation>" in alone[-1][0][0]
    assert any("<recalled>" in requests[0][-1] for requests in alone)


def test_fifty_kills_lose_and_repeat_nothing(postgres_url):
    moments = random.Random(0)
    with postgres_shop(postgres_url, window=workers.SMALL) as (agent, _):
        for _ in range(50):
            worker = PROCESSES.Process(
                target=workers.work, args=(postgres_url, ready := PROCESSES.Event())
            )
            worker.start()
            assert ready.wait(60)
            time.sleep(moments.uniform(0, 0.15))
            assert worker.is_alive()
            worker.kill()
            worker.join()
        turns = workers.resume(agent)
        assert agent.get_state(thread()).values["context_archive"]["count"] > 100
        assert texts(read_transcript(agent, thread())) == turns_of(range(turns))


def test_text_that_postgres_refuses_is_archived_whole(postgres_url):
    with postgres_shop(postgres_url) as (agent, _):
        said = [f"第{n}行\0 <|endoftext|> \\u0000 " + "word " * 80 for n in range(30)]
        for text in said:
            say(agent, text)
        assert len(agent.get_state(thread()).values["messages"]) < 40
        assert texts(read_transcript(agent, thread()))[::2] == said


async def test_two_hundred_threads_of_twenty_users_never_meet(postgres_url):
    async with (
        AsyncPostgresSaver.from_conn_string(postgres_url) as saver,
        AsyncPostgresStore.from_conn_string(postgres_url) as store,
    ):
        await saver.setup()
        await store.setup()
        memory = Memory(store)
        for user in range(20):
            await memory.aremember(f"u{user}", f"My locker code is L{user}x.", importance=9)
        seen = []

        @wrap_model_call
        async def record(request, handler):
            seen.append((request.runtime.execution_info.thread_id, texts(request.messages)))
            return await handler(request)

        agent, _ = shop(saver, store, window=900, memory=memory, after=[record])

        async def converse(number):
            config = {"configurable": {"thread_id": str(number), "user_id": f"u{number % 20}"}}
            # Every thread opens with the same words, which must not make them one.
            turns = ["Hello", *(f"Track T{number}x{n}" for n in range(8))]
            for turn in [*turns, "Recall parcel", "What is my locker code?"]:
                await agent.ainvoke({"messages": [HumanMessage(turn)]}, config, durability="exit")
            assert "context_archive" in (await agent.aget_state(config)).values
            return texts(await aread_transcript(agent, config))

        transcripts = await asyncio.gather(*map(converse, range(200)))

    for number, transcript in enumerate(transcripts):
        assert transcript[2:34] == turns_of(range(8), f"T{number}x")
    for name, request in seen:
        assert set(re.findall(r"T(\d+)x", "".join(request))) <= {name}
        assert set(re.findall(r"L(\d+)x", "".join(request))) <= {str(int(name) % 20)}
    assert len({name for name, request in seen if "locker code is" in "".join(request)}) == 200
