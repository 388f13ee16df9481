"""The gateway on a real server, between the real `openai` client and an upstream on 127.0.0.1."""

import asyncio
import json
import socket
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

import httpx
import openai
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from examples.gateway import MAX_BODY_BYTES

TENANTS = {"small-key": {"window": 2000}, "large-key": {"window": 32_000}}
HELLO = [{"role": "user", "content": "Hello"}]
LONG = [
    {"role": "user", "content": "My refund number is RF-48213."},
    *(
        {"role": role, "content": f"Turn {n}. " + "We talked about the weather. " * 20}
        for n in range(20)
        for role in ("assistant", "user")
    ),
]


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def start(run, tmp_path, monkeypatch):
    """Runs the script on a free port, before `wire` or another upstream, and gives a client."""
    with ExitStack() as stack:

        def start(upstream=None):
            if callable(upstream):
                routes = [Route("/v1/chat/completions", upstream, methods=["POST"])]
                upstream = stack.enter_context(serving(Starlette(routes=routes)))
            if upstream:
                monkeypatch.setenv("OPENAI_BASE_URL", upstream)
            started = {}
            monkeypatch.setattr(uvicorn, "run", lambda app, **at: started.update(at, app=app))
            (tmp_path / "tenants.json").write_text(json.dumps(TENANTS))
            run("gateway.py", tmp_path / "tenants.json")
            assert started["host"] == "127.0.0.1"
            url = stack.enter_context(serving(started["app"]))
            client = openai.OpenAI(base_url=url, api_key="small-key", max_retries=0, timeout=30)
            return stack.enter_context(client)

        yield start


def ask(client, messages=HELLO, **options):
    return client.chat.completions.create(**{"model": "gpt-4.1", "messages": messages, **options})


def refusal(client, messages=HELLO, **options):
    with pytest.raises(openai.APIStatusError) as caught:
        ask(client, messages, **options)
    return caught.value.status_code, caught.value.code


def test_each_tenant_gets_its_own_budget(start, wire):
    client = start()
    assert ask(client, LONG, temperature=0.5).choices[0].message.content == "Answer 0."
    ask(client.with_options(api_key="large-key"), LONG)
    ask(client, LONG, max_tokens=1400)

    small, large, reserving = wire.requests
    assert large.body["messages"] == LONG
    assert reserving.tokens < 700 < small.tokens <= 2000 < large.tokens
    assert "RF-48213" in str(small.body["messages"])
    assert small.body["temperature"] == 0.5


def test_a_chunk_arrives_before_the_upstream_has_finished(start):
    first_was_read, keys = Event(), []

    async def events():
        yield 'data: {"choices": [{"delta": {"content": "你"}}]}\n\n'
        if await asyncio.to_thread(first_was_read.wait, 20):
            yield 'data: {"choices": [{"delta": {"content": "好"}}]}\n\n'
        yield "data: [DONE]\n\n"

    async def upstream(request):
        keys.append(request.headers["authorization"])
        await request.body()
        return StreamingResponse(events(), media_type="text/event-stream")

    text = ""
    for chunk in ask(start(upstream), stream=True):
        text += chunk.choices[0].delta.content
        first_was_read.set()
    assert (text, keys) == ("你好", ["Bearer upstream-key"])


def test_bad_requests_are_refused_before_the_upstream(start, wire):
    client, invalid = start(), (400, "invalid_request")
    assert refusal(client.with_options(api_key="other")) == (401, "invalid_api_key")
    assert refusal(client, model="gpt-5") == (404, "model_not_found")
    huge = [{"role": "user", "content": "x" * MAX_BODY_BYTES}]
    assert refusal(client, huge) == (413, "request_too_large")
    prompt = [{"role": "system", "content": "Be kind. " * 2000}, *HELLO]
    assert refusal(client, prompt) == (400, "context_length_exceeded")
    for messages in ([], ["Hello"], [{"content": "Hello"}], [{"role": "wizard", "content": "Hi"}]):
        assert refusal(client, messages) == invalid
    for fields in ({"tools": 5}, {"max_tokens": 5000}, {"max_tokens": "many"}):
        assert refusal(client, extra_body=fields) == invalid

    url, key = f"{client.base_url}chat/completions", {"authorization": "Bearer small-key"}
    for body, headers, code in [
        (b"{}", {}, "invalid_api_key"),
        (b"{", key, "invalid_json"),
        (b"[" * 100_000, key, "invalid_json"),
        (iter([b" " * MAX_BODY_BYTES, b"{}"]), key, "request_too_large"),  # with no length
    ]:
        assert httpx.post(url, content=body, headers=headers).json()["error"]["code"] == code
    with pytest.raises(openai.NotFoundError):
        client.models.list()
    assert wire.requests == []


def test_the_upstreams_own_errors_pass_through(start, wire):
    wire.throttled = True
    with pytest.raises(openai.RateLimitError):
        ask(start())


def test_an_error_about_the_gateways_key_does_not(start):
    async def upstream(request):
        return JSONResponse({"error": {"message": "Incorrect key: upstream-key"}}, 401)

    with pytest.raises(openai.InternalServerError, match="refused the gateway's key") as caught:
        ask(start(upstream))
    assert "upstream-key" not in caught.value.response.text


def test_an_upstream_that_is_down_is_a_bad_gateway(start):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        client = start(f"http://127.0.0.1:{not_listening.getsockname()[1]}/v1")
        assert refusal(client) == (502, "upstream_error")
