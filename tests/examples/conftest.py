"""Runs an example as a script, against a scripted endpoint on 127.0.0.1."""

import io
import runpy
from pathlib import Path

import pytest

from tests.support.wire import Wire

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def wire(monkeypatch):
    with Wire("gpt-4.1") as wire:
        monkeypatch.delenv("OPENAI_API_BASE", raising=False)
        monkeypatch.setenv("OPENAI_BASE_URL", wire.client().openai_api_base)
        monkeypatch.setenv("OPENAI_API_KEY", "upstream-key")
        monkeypatch.setenv("OPENAI_MODEL", "gpt-4.1")
        yield wire


@pytest.fixture
def run(wire, monkeypatch, capsys):
    """Gives the lines that a script prints."""

    def run(script, *arguments, typed=()):
        monkeypatch.setattr("sys.argv", [script, *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(typed)))
        runpy.run_path(str(EXAMPLES / script), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run
