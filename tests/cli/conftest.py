import json

import pytest
from click.testing import CliRunner
from langchain_core.messages import convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_ctxbudget.cli import main
from langchain_ctxbudget.lab import sample


@pytest.fixture(scope="session")
def saved():
    return sample.talk()


@pytest.fixture
def record(saved):
    tools = [convert_to_openai_tool(tool) for tool in saved.tools]
    return {"id": 7, "messages": convert_to_openai_messages(saved.messages[:-1]), "tools": tools}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in an empty folder. `data` becomes JSON on standard input."""
    monkeypatch.chdir(tmp_path)

    def run(line, data=None, charset="utf-8", env=None):
        given = data if isinstance(data, bytes) else json.dumps(data).encode()
        runner = CliRunner(charset, {"FORCE_COLOR": None, "COLUMNS": "80", **(env or {})})
        return runner.invoke(main, line, input=given, catch_exceptions=False, prog_name="ctxbudget")

    return run
