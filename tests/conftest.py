"""What every test shares: no downloads, no traces, repeatable Hypothesis runs, real servers."""

import os

import pytest
import tiktoken.load
from hypothesis import HealthCheck, settings

from tests.support.services import llama_url, postgres_server, postgres_url  # noqa: F401

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")

for prefix in ("LANGSMITH", "LANGCHAIN"):
    os.environ[f"{prefix}_TRACING_V2"] = "false"
    os.environ.pop(f"{prefix}_TRACING", None)


def _refuse_download(address):
    raise OSError(f"Tests do not download {address}; set TIKTOKEN_CACHE_DIR to use a vocabulary.")


tiktoken.load.read_file = _refuse_download  # called only when the cache has no copy


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests count as failures under --no-skips.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
