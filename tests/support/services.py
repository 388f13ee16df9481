"""Real servers for the tests, started from `.services/`, which `.ci/run` fills."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

SERVICES = Path(__file__).resolve().parents[2] / ".services"
PROGRAMS = SERVICES / "env" / "bin"
MODEL = SERVICES / "smollm2.gguf"
HOST = "127.0.0.1"


@pytest.fixture(scope="session")
def postgres_server():
    """The address of a Postgres server with pgvector, with no database name."""
    _require(PROGRAMS / "postgres")
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        programs, data, port = PROGRAMS, f"{folder}/data", _free_port()
        if user:
            shutil.chown(folder, user)
            if not all(parent.stat().st_mode & 0o001 for parent in PROGRAMS.parents):
                programs = _copy_postgres(Path(folder, "env"))
        create = [programs / "initdb", data, "-U", "postgres", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*create, "--no-locale", "--no-sync"], check=True, user=user, cwd=folder)
        command = [programs / "postgres", "-D", data, "-h", HOST, "-p", port, "-k", "", "-F"]
        probe = [programs / "pg_isready", "-q", "-h", HOST, "-p", port, "-U", "postgres"]
        with _serving(command, lambda: subprocess.call(probe) == 0, user=user, cwd=folder):
            yield f"postgresql://postgres@{HOST}:{port}"


@pytest.fixture
def postgres_url(postgres_server):
    """The address of an empty database."""
    name = f"test_{uuid.uuid4().hex}"
    create = [PROGRAMS / "createdb", f"--maintenance-db={postgres_server}/postgres", name]
    subprocess.run(create, check=True)
    return f"{postgres_server}/{name}"


@pytest.fixture(scope="session")
def llama_url():
    """The base address, without `/v1`, of llama.cpp serving SmolLM2 in a 2,048-token window."""
    _require(PROGRAMS / "llama-server", MODEL)
    port = _free_port()
    url = f"http://{HOST}:{port}"
    command = [PROGRAMS / "llama-server", "-m", MODEL, "--host", HOST, "--port", port]
    command += ["-c", "2048", "-np", "1", "--jinja", "--offline", "--no-webui"]
    command += ["--threads", "1"]  # more threads spin and stall when the cores are shared

    def healthy():
        try:
            return httpx.get(f"{url}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with _serving(command, healthy):
        yield url


def _require(*paths):
    for path in paths:
        if not path.exists():
            pytest.skip(f"{path.name} is not in .services/; .ci/run installs it")


def _copy_postgres(target):
    """For a checkout that only root can read."""
    unused = shutil.ignore_patterns("*mkl*", "*ggml*", "*llama*", "*.a", "include", "doc", "man")
    return shutil.copytree(PROGRAMS.parent, target, symlinks=True, ignore=unused) / "bin"


def _free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return str(probe.getsockname()[1])


@contextmanager
def _serving(command, ready, **options):
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, **options)
        try:
            deadline = time.monotonic() + 120
            while not ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{command[0].name} did not start:\n{log.read().decode()}")
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(signal.SIGINT)  # both servers then drop their clients and stop
            try:
                server.wait(20)
            finally:
                server.kill()
