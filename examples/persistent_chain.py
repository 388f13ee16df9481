"""A chain whose history outlives the process. Each line that you type is a turn.

    OPENAI_MODEL=gpt-4.1 OPENAI_API_KEY=... python examples/persistent_chain.py chats.db SESSION

The database keeps every message, and the model is sent a view that fits.
"""

import json
import os
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing

from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables.history import RunnableWithMessageHistory
from langchain_openai import ChatOpenAI

from langchain_ctxbudget import BudgetedChatMessageHistory, ContextBudget


class SqliteHistory(BaseChatMessageHistory):
    """Any other persistent history, such as one on Redis or Postgres, can take its place."""

    def __init__(self, database: sqlite3.Connection, session: str) -> None:
        self.database, self.session = database, session
        database.execute("CREATE TABLE IF NOT EXISTS messages (session TEXT, message TEXT)")

    @property
    def messages(self) -> list[BaseMessage]:
        query = "SELECT message FROM messages WHERE session = ? ORDER BY rowid"
        rows = self.database.execute(query, [self.session])
        return messages_from_dict([json.loads(message) for (message,) in rows])

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        rows = [(self.session, json.dumps(message_to_dict(message))) for message in messages]
        with self.database:
            self.database.executemany("INSERT INTO messages VALUES (?, ?)", rows)

    def clear(self) -> None:
        with self.database:
            self.database.execute("DELETE FROM messages WHERE session = ?", [self.session])


def build_chain(model: ChatOpenAI, database: sqlite3.Connection):
    budget = ContextBudget(window=4_000, model=model)
    prompt = ChatPromptTemplate(
        [("system", "Be brief."), ("placeholder", "{history}"), ("user", "{input}")]
    )
    return RunnableWithMessageHistory(
        prompt | model,
        lambda session_id: BudgetedChatMessageHistory(budget, SqliteHistory(database, session_id)),
        input_messages_key="input",
        history_messages_key="history",
    )


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    _, path, session = sys.argv
    with closing(sqlite3.connect(path, check_same_thread=False)) as database:
        chain = build_chain(ChatOpenAI(model=os.environ["OPENAI_MODEL"]), database)
        for line in filter(None, map(str.strip, sys.stdin)):
            print(chain.invoke({"input": line}, {"configurable": {"session_id": session}}).text)
