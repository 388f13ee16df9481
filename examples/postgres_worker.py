"""A stateless worker on Postgres. Any number of them can take turns on a thread.

    pip install langgraph-checkpoint-postgres 'psycopg[binary]'
    export OPENAI_MODEL=gpt-4.1 OPENAI_API_KEY=... DATABASE_URL=postgresql://...
    python examples/postgres_worker.py setup              once, to create the tables
    python examples/postgres_worker.py chat THREAD        each line that you type is a turn
    python examples/postgres_worker.py transcript THREAD  every message, archived or not

With `archive=True`, folded messages move to the store, so checkpoints stay small. LangGraph does
not lock a thread: have your queue give it to one worker at a time.
"""

import os
import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore

from langchain_ctxbudget import ContextBudgetMiddleware, read_transcript


def main(saver: PostgresSaver, store: PostgresStore) -> None:
    agent = create_agent(
        ChatOpenAI(model=os.environ["OPENAI_MODEL"]),
        middleware=[ContextBudgetMiddleware(window=4_000, archive=True)],
        checkpointer=saver,
        store=store,
    )
    match sys.argv[1:]:
        case ["setup"]:
            saver.setup()
            store.setup()
        case ["chat", thread]:
            config = {"configurable": {"thread_id": thread}}
            for line in filter(None, map(str.strip, sys.stdin)):
                print(agent.invoke({"messages": [("user", line)]}, config)["messages"][-1].text)
        case ["transcript", thread]:
            for message in read_transcript(agent, {"configurable": {"thread_id": thread}}):
                print(f"{message.type}: {message.text}")
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    url = os.environ["DATABASE_URL"]
    with PostgresSaver.from_conn_string(url) as saver, PostgresStore.from_conn_string(url) as store:
        main(saver, store)
