"""The gateway on a real server, between the real `openai` client and an upstream on 127.0.0.1."""

import asyncio
import json
import logging
import re
import socket
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from threading import Event, Thread

import httpx
import openai
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route

from examples.gateway import MAX_BODY_BYTES
from langchain_ctxbudget.adapters.attempts import MAX_RETRIES
from tests.support.malformed import damaged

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
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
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

        def start(upstream=None, *options, tenants=TENANTS):
            if callable(upstream):
                routes = [Route("/v1/chat/completions", upstream, methods=["POST"])]
                upstream = stack.enter_context(serving(Starlette(routes=routes)))
            if upstream:
                monkeypatch.setenv("OPENAI_BASE_URL", upstream)
            started = {}
            monkeypatch.setattr(uvicorn, "run", lambda app, **at: started.update(at, app=app))
            (tmp_path / "tenants.json").write_text(json.dumps(tenants))
            run("gateway.py", tmp_path / "tenants.json", *options)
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


def completion(text):
    message = {"role": "assistant", "content": text}
    return JSONResponse({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


def events(*data):
    """A stream that starts as a relay's does, and whose events are split across chunks."""
    opening = {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
    text = ": waiting\n\n" + "".join(f"data: {json.dumps(each)}\n\n" for each in (opening, *data))
    chunks = (text[at : at + 20] for at in range(0, len(text), 20))
    return StreamingResponse(chunks, media_type="text/event-stream")


def saying(text):
    return {"choices": [{"delta": {"content": text}}]}


def text_of(stream):
    return "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)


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
    for fields in ({"user": 7}, {"response_format": "json"}, {"max_tokens": 10**400}):
        assert refusal(client, extra_body=fields) == invalid
    with pytest.raises(openai.BadRequestError, match="number 1, cannot be read: toolSpec has no"):
        ask(client, tools=[{"toolSpec": {}}])

    url, key = f"{client.base_url}chat/completions", {"authorization": "Bearer small-key"}
    for body, headers, code in [
        (b"{}", {}, "invalid_api_key"),
        (b"{", key, "invalid_json"),
        (b"[" * 100_000, key, "invalid_json"),
        (iter([b" " * MAX_BODY_BYTES, b"{}"]), key, "request_too_large"),  # with no length
    ]:
        assert httpx.post(url, content=body, headers=headers).json()["error"]["code"] == code
    with pytest.raises(openai.NotFoundError):
        client.embeddings.create(model="gpt-4.1", input="Hello")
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


def test_each_key_lists_its_own_model(start):
    client = start(tenants={"small-key": {}, "other-key": {"model": "gpt-4.1-mini"}})
    assert [model.id for model in client.models.list()] == ["gpt-4.1"]
    other = client.with_options(api_key="other-key")
    assert [model.id for model in other.models.list()] == ["gpt-4.1-mini"]
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="unknown").models.list()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("options", [{}, {"max_completion_tokens": 300}], ids=["", "reserving"])
def test_an_overflow_is_retried_and_its_limit_remembered(start, wire, stream, options):
    wire.window = 2500
    client = start().with_options(api_key="large-key").with_raw_response
    for step, tries in enumerate("21"):
        raw = ask(client, LONG + LONG[-2:] * step, stream=stream, **options)
        text = text_of(raw.parse()) if stream else raw.parse().choices[0].message.content
        assert (text, raw.headers["x-ctxbudget-tries"]) == (f"Answer {step}.", tries)
    assert wire.refusals == ["overflow"]
    assert "RF-48213" in str(wire.accepted[-1].body["messages"])


def test_one_calls_long_reply_does_not_narrow_the_others(start, wire):
    wire.window = 8000
    client = start().with_options(api_key="large-key")
    ask(client, LONG, max_completion_tokens=6000)
    ask(client, LONG)
    assert wire.refusals == ["overflow"]
    assert wire.accepted[-1].body["messages"] == LONG


def test_an_overflow_that_comes_with_status_200_is_retried(start):
    async def upstream(request):
        if (await request.json())["messages"] == LONG:
            return JSONResponse({"error": {"message": "Context size has been exceeded."}})
        return completion("Fits now.")

    client = start(upstream).with_options(api_key="large-key")
    assert ask(client, LONG).choices[0].message.content == "Fits now."


def test_an_overflow_inside_a_stream_is_retried_before_its_content(start):
    async def upstream(request):
        if (await request.json())["messages"] == LONG:
            return events({"error": {"message": "Context size has been exceeded.", "code": 500}})
        return events(saying("Fits"), saying(" now."))

    client = start(upstream).with_options(api_key="large-key")
    assert text_of(ask(client, LONG, stream=True)) == "Fits now."


@pytest.mark.parametrize(
    ("before", "error"), [([], "The model crashed."), ([saying("So")], "The prompt is too long.")]
)
def test_other_errors_inside_a_stream_and_late_ones_pass_through(start, before, error):
    bodies = []

    async def upstream(request):
        bodies.append(await request.body())
        return events(*before, {"error": {"message": error}})

    with pytest.raises(openai.APIError, match=error):
        text_of(ask(start(upstream), LONG, stream=True))
    assert len(bodies) == 1


def test_a_client_that_leaves_ends_the_upstreams_stream(start):
    has_ended = Event()

    async def endless():
        try:
            while True:
                yield f"data: {json.dumps(saying('On'))}\n\n"
                await asyncio.sleep(0.01)
        finally:
            has_ended.set()

    async def upstream(request):
        await request.body()
        return StreamingResponse(endless(), media_type="text/event-stream")

    with ask(start(upstream), stream=True) as stream:
        next(stream)
    assert has_ended.wait(20)


@pytest.mark.parametrize("begun", [None, "application/json", "text/event-stream"])
def test_a_client_that_leaves_before_any_content_cancels_the_call(start, caplog, begun):
    was_asked, was_cancelled = Event(), Event()

    async def upstream(request):
        async def think(scope, receive, send):
            if begun:
                headers = [(b"content-type", begun.encode())]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                await send({"type": "http.response.body", "body": b"\n", "more_body": True})
                await asyncio.sleep(0.2)  # for the gateway to read that much
            was_asked.set()
            await asyncio.wait_for(receive(), 10)
            was_cancelled.set()

        await request.body()
        return think

    url, body = start(upstream).base_url, json.dumps({"model": "gpt-4.1", "messages": HELLO})
    with closing(HTTPConnection(url.host, url.port)) as client:
        client.request("POST", "/v1/chat/completions", body, {"authorization": "Bearer small-key"})
        assert was_asked.wait(20)
    assert was_cancelled.wait(10)
    assert '"status": 499, "code": "client_left"' in caplog.text


@pytest.mark.parametrize(
    ("status", "message", "tries"),
    [(400, "The prompt is too long.", MAX_RETRIES + 1), (400, "No seed.", 1), (503, "Busy.", 1)],
)
def test_the_last_error_reaches_the_client_as_it_was(start, status, message, tries):
    bodies, error = [], {"error": {"message": message, "code": "their_own"}}

    async def upstream(request):
        bodies.append(await request.body())
        return JSONResponse(error, status, {"retry-after": "7"})

    with pytest.raises(openai.APIStatusError) as caught:
        ask(start(upstream).with_options(api_key="large-key"), LONG)
    answer = caught.value.response
    assert (answer.status_code, answer.json(), answer.headers["retry-after"]) == (
        status,
        error,
        "7",
    )
    assert len(bodies) == tries


def test_the_report_goes_to_the_client_and_to_a_log_without_text(start, caplog):
    async def upstream(request):
        body = await request.json()
        return JSONResponse({"error": body}, 422) if "seed" in body else completion("Sunny.")

    client = start(upstream, tenants={"small-key": {"name": "acme", "window": 2000}})
    caplog.set_level(logging.INFO, "langchain_ctxbudget")
    headers = ask(client.with_raw_response, LONG, user="ada@example.com").headers
    refusal(client, LONG, seed=1)
    refusal(client, [{"role": "weather", "content": "Hi"}])

    lines = [json.loads(record.message) for record in caplog.records if record.name == "gateway"]
    outcomes = [(line["tenant"], line["status"], line["tries"]) for line in lines]
    assert outcomes == [("acme", 200, 1), ("acme", 422, 1), ("acme", 400, 0)]
    report = lines[0]["report"]
    assert report["tokens_after"] <= report["limit"] < report["tokens_before"]
    for name in ("tokens-before", "tokens-after", "limit", "folded"):
        assert int(headers[f"x-ctxbudget-{name}"]) == report[name.replace("-", "_")] > 0
    for private in ("RF-48213", "weather", "Sunny", "ada@", "small-key", "upstream-key"):
        assert private not in caplog.text


def test_memory_stays_with_one_user_of_one_tenant(start, tmp_path):
    fact = "I am allergic to peanuts."

    async def upstream(request):
        body = await request.json()
        if "response_format" not in body:
            return completion(json.dumps(body["messages"]))
        claim = {"quote": fact, "text": fact, "kind": "constraint", "importance": 9, "replaces": ""}
        return completion(json.dumps({"facts": [claim] * (fact in str(body["messages"]))}))

    names = {"small-key": "acme", "new-key": "acme", "rival-key": "rival", "nameless-key": ""}
    tenants = {key: {"name": name, "window": 8000} for key, name in names.items()}
    client = start(upstream, "--memory", tmp_path / "memory.db", tenants=tenants)

    def sees(text, key="small-key", **user):
        reply = ask(client.with_options(api_key=key), [{"role": "user", "content": text}], **user)
        return reply.choices[0].message.content

    assert "peanuts" not in sees("Suggest a dinner.", user="ada")
    sees(f"{fact} Remember that.", user="ada")
    assert "peanuts" in sees("Suggest a dinner.", user="ada")
    assert "peanuts" in sees("Suggest a snack.", user="ada")
    assert "peanuts" in sees("Suggest a snack.", "new-key", safety_identifier="ada")
    assert "peanuts" not in sees("Suggest a snack.", user="bob")
    assert "peanuts" not in sees("Suggest a snack.")
    for key in ("rival-key", "nameless-key"):
        for user in ("ada", json.dumps(["acme", "ada"])):
            assert "peanuts" not in sees("Suggest a snack.", key, user=user)


def test_no_damaged_body_is_a_server_error(start):
    async def upstream(request):
        await request.body()
        return completion("Fine.")

    url, statuses = f"{start(upstream).base_url}chat/completions", {}
    fields = {"model": "gpt-4.1", "max_tokens": 99, "user": "ada", "response_format": {"type": "x"}}
    with httpx.Client(headers={"authorization": "Bearer small-key"}) as client:
        for seed in range(150):
            messages, tools, rest = damaged(seed, fields)
            body = json.dumps({"messages": messages, "tools": tools, **rest})
            statuses[client.post(url, content=body).status_code] = seed
    assert statuses.keys() == {200, 400, 404}


def test_a_reply_longer_than_the_models_own_window_is_refused(start, wire):
    client = start(tenants={"small-key": {}})
    assert refusal(client, max_tokens=5_000_000) == (400, "context_length_exceeded")
    assert wire.requests == []


def test_legacy_functions_count_as_tools_do(start, wire):
    functions = [{"name": "track", "description": "Finds an order. " * 900}]
    assert refusal(start(), functions=functions) == (400, "context_length_exceeded")


def test_a_stream_that_breaks_off_ends_with_an_error(start):
    async def broken():
        yield f"data: {json.dumps(saying('So'))}\n\n"
        raise RuntimeError("The model crashed.")

    async def upstream(request):
        await request.body()
        return StreamingResponse(broken(), media_type="text/event-stream")

    with pytest.raises(openai.APIError, match="The upstream broke off"):
        text_of(ask(start(upstream), stream=True))


def test_a_header_of_the_upstreams_passes_in_any_encoding(start):
    async def upstream(request):
        (response := completion("Hi")).raw_headers.append((b"x-request-id", "请求".encode()))
        return response

    assert ask(start(upstream))._request_id == "请求"


def test_a_redirect_is_a_bad_gateway(start):
    async def upstream(request):
        return RedirectResponse("/v2/chat/completions")

    assert refusal(start(upstream)) == (502, "upstream_error")


def test_a_client_that_leaves_halfway_through_its_body_is_no_crash(start, caplog):
    url, head = start().base_url, "host: a\r\nauthorization: Bearer small-key\r\ncontent-length: 9"
    with socket.create_connection((url.host, url.port)) as client:
        client.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{{".encode())
    deadline = time.monotonic() + 20
    while not re.search("invalid_json|Traceback", caplog.text) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert "invalid_json" in caplog.text


@pytest.mark.parametrize(
    ("tenants", "unset", "cause"),
    [
        ({"secret": {"windw": 8000}}, "", "windw"),
        ({"secret": 8000}, "", "an object of settings"),
        (TENANTS, "OPENAI_MODEL", "set OPENAI_MODEL"),
    ],
)
def test_a_mistake_in_starting_it_is_named(start, monkeypatch, capsys, tenants, unset, cause):
    monkeypatch.delenv(unset, raising=False)
    with pytest.raises(SystemExit):
        start(tenants=tenants)
    assert cause in (said := capsys.readouterr().err)
    assert "secret" not in said
