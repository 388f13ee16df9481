"""An OpenAI-compatible relay that fits each request to its tenant's budget.

    pip install starlette uvicorn httpx
    echo '{"a-long-secret-key": {"name": "acme", "window": 8000}}' > tenants.json
    OPENAI_MODEL=gpt-4.1 OPENAI_API_KEY=... python examples/gateway.py tenants.json

The file gives each tenant's key a name and the settings of a `ContextBudget`. Clients use that key,
and http://127.0.0.1:8000/v1 as their base URL. Set OPENAI_BASE_URL for another upstream. The relay
has no TLS and no rate limits, so put a proxy in front of any other `--host`.
"""

import argparse
import asyncio
import json
import logging
import os
import re
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import httpx
import uvicorn
from langchain_openai import ChatOpenAI
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from langchain_ctxbudget import BudgetError, ContextBudget, Memory

DEFAULT_UPSTREAM = "https://api.openai.com/v1"
MAX_BODY_BYTES = 8 * 2**20
MAX_REPLY_TOKENS = 10**7
RELAYED_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-request-id")
REPORT_HEADERS = ("tokens_before", "tokens_after", "limit", "folded")
ERROR_BODY = re.compile(rb'\s*\{\s*"error"\s*:\s*[{"]')  # some relays send it with status 200
OPTIONAL_FIELDS = {
    **dict.fromkeys(("tools", "functions"), (list, "a list")),
    "response_format": (dict, "an object"),
    **dict.fromkeys(("max_tokens", "max_completion_tokens"), (int, "a whole number")),
    **dict.fromkeys(("user", "safety_identifier"), (str, "text")),
}

T = TypeVar("T")
log = logging.getLogger("gateway")


class Refusal(HTTPException):
    """An error of the gateway's own."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, message)
        self.code = code


class UpstreamError(Exception):
    """An error of the upstream's. The budget reads its text and status to tell an overflow."""

    def __init__(self, error: object, response: Response) -> None:
        super().__init__(error)
        self.response = response


class Tenant:
    def __init__(self, name: str, budget: ContextBudget) -> None:
        self.name, self.budget = name, budget
        # A budget remembers what refusals taught it, so one is kept for each size of reply.
        self.reserving = lru_cache(64)(lambda tokens: replace(budget, reserve=tokens))

    def budget_for(self, body: dict[str, Any]) -> ContextBudget:
        if body.get("model") != self.budget.model:
            raise Refusal(404, "model_not_found", f"This key may use only {self.budget.model}.")
        tokens = body.get("max_completion_tokens") or body.get("max_tokens")
        if tokens and not 0 < tokens < (most := self.budget.window or MAX_REPLY_TOKENS):
            cause = f"max_tokens must be positive, and leave room for messages in {most:,} tokens."
            raise Refusal(400, "invalid_request", cause)
        return self.reserving(tokens or self.budget.reserve)

    def user_of(self, body: dict[str, Any]) -> str | None:
        """An id that no user of another tenant has, whatever the two are called."""
        user = body.get("safety_identifier") or body.get("user") or ""
        return json.dumps([self.name, user]) if user.strip() else None


def create_app(
    tenants: Mapping[str, ContextBudget],
    upstream: httpx.AsyncClient,
    *,
    names: Mapping[str, str] | None = None,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> Starlette:
    """The relay. `tenants` holds a budget for each key, which names the model that it may use.

    `names` holds each key's name in the log and in memory. By default it is a hash of the key.
    """
    # By hash, so that the time of a look-up says nothing about a key.
    by_hash = {
        hashed(f"Bearer {key}"): Tenant((names or {}).get(key) or hashed(key)[:16], budget)
        for key, budget in tenants.items()
    }

    def tenant_of(request: Request) -> Tenant:
        if not (tenant := by_hash.get(hashed(request.headers.get("authorization", "")))):
            raise Refusal(401, "invalid_api_key", "This key is not known.")
        request.state.tenant = tenant.name
        return tenant

    async def models(request: Request) -> Response:
        name = tenant_of(request).budget.model
        model = {"id": name, "object": "model", "created": 0, "owned_by": "gateway"}
        return JSONResponse({"object": "list", "data": [model]})

    async def complete(request: Request) -> Response:
        tenant, body = tenant_of(request), await read_body(request, max_body_bytes)
        request.state.tries = 0

        async def send(messages: list[Any]) -> Response:
            request.state.tries += 1
            return await relay(upstream, {**body, "messages": messages})

        tools = [*(body.get("tools") or ()), *(body.get("functions") or ())]
        tools += filter(None, [body.get("response_format")])
        try:
            budget, user = tenant.budget_for(body), tenant.user_of(body)
            call = budget.asend(send, body["messages"], tools=tools, user=user)
            response, fitted = await while_connected(request, call)
        except UpstreamError as error:
            return logged(request, error.response, code="upstream_refused")
        except BudgetError as error:
            raise Refusal(400, "context_length_exceeded", str(error)) from error
        except (ValueError, TypeError, RecursionError) as error:
            raise Refusal(400, "invalid_request", str(error)) from error
        report = fitted.report.to_dict()
        figures = {name: report[name] for name in REPORT_HEADERS}
        figures |= {"shortened": len(report["shortened"]), "tries": request.state.tries}
        for name, figure in figures.items():
            response.headers[f"x-ctxbudget-{name.replace('_', '-')}"] = str(figure)
        return logged(request, response, report=report)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with upstream:
            yield

    return Starlette(
        routes=[
            Route("/v1/chat/completions", complete, methods=["POST"]),
            Route("/v1/models", models),
        ],
        exception_handlers={HTTPException: as_openai_error},
        lifespan=lifespan,
    )


def hashed(key: str) -> str:
    return sha256(key.encode()).hexdigest()


async def read_body(request: Request, most: int) -> dict[str, Any]:
    """The body, checked as far as the gateway reads it. The budget names flaws further in."""
    data = bytearray()
    try:
        async for chunk in request.stream():  # Content-Length may be absent
            data += chunk
            if len(data) > most:
                raise Refusal(413, "request_too_large", f"The body is over {most:,} bytes.")
        body = json.loads(data)
    except (ValueError, RecursionError, ClientDisconnect) as error:
        raise Refusal(400, "invalid_json", "The body is not valid JSON.") from error
    if not (isinstance(body, dict) and isinstance(body.get("messages"), list) and body["messages"]):
        raise Refusal(400, "invalid_request", "'messages' must be a list of messages.")
    for number, message in enumerate(body["messages"], 1):
        if not (isinstance(message, dict) and "role" in message):
            raise Refusal(400, "invalid_request", f"Message {number} needs a 'role'.")
    for name, (kind, in_words) in OPTIONAL_FIELDS.items():
        if body.get(name) is not None and type(body[name]) is not kind:
            raise Refusal(400, "invalid_request", f"'{name}' must be {in_words}.")
    return body


async def while_connected(request: Request, call: Awaitable[T]) -> T:
    """Cancels `call` if the client leaves, which is all that it can do once its body is read."""
    work, leaving = asyncio.ensure_future(call), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise Refusal(499, "client_left", "The client closed the connection.")
        return work.result()
    finally:
        work.cancel()
        leaving.cancel()


async def relay(upstream: httpx.AsyncClient, body: dict[str, Any]) -> Response:
    """The upstream's answer, passed on as it arrives. Any error before its content is raised."""
    request = upstream.build_request(
        "POST",
        "chat/completions",
        content=json.dumps(body),
        headers={"content-type": "application/json"},
    )
    try:
        answer = await upstream.send(request, stream=True)
        answer.headers.encoding = "latin-1"  # as Starlette writes them, so any byte passes
        headers = {name: answer.headers[name] for name in RELAYED_HEADERS if name in answer.headers}
        if answer.is_success and "text/event-stream" in headers.get("content-type", ""):
            return await relay_stream(answer, headers)
        response = Response(await answer.aread(), answer.status_code, headers)
    except httpx.RequestError as error:
        raise Refusal(502, "upstream_error", "The upstream did not answer.") from error
    if answer.status_code in (401, 403):  # not the tenant's fault, and it may quote our key
        raise Refusal(502, "upstream_error", "The upstream refused the gateway's key.")
    if answer.is_redirect:
        raise Refusal(502, "upstream_error", "The upstream has moved; check OPENAI_BASE_URL.")
    if not answer.is_success or ERROR_BODY.match(answer.content):
        raise UpstreamError(answer.text, response)
    return response


async def relay_stream(answer: httpx.Response, headers: dict[str, str]) -> Response:
    """A server may open a stream and then refuse, so events are held until one has content."""
    chunks, held = answer.aiter_bytes(), b""
    async for chunk in chunks:
        unread = held.rfind(b"\n") + 1
        held += chunk
        if event := next(telling_events(held[unread:]), None):
            if event.get("error"):
                await answer.aclose()
                whole = held[: held.rfind(b"\n")] + b"\n\n"
                raise UpstreamError(json.dumps(event), Response(whole, headers=headers))
            break

    async def content() -> AsyncIterator[bytes]:
        yield held
        try:
            async for chunk in chunks:
                yield chunk
        except httpx.RequestError:  # the status has gone out, so an event must say it
            error = {"message": "The upstream broke off.", "code": "upstream_error"}
            log.info("%s", json.dumps(error))
            yield f"\n\ndata: {json.dumps({'error': error})}\n\n".encode()

    return StreamingResponse(content(), headers=headers, background=BackgroundTask(answer.aclose))


def telling_events(lines: bytes) -> Iterator[dict[str, Any]]:
    """The events in whole lines that hold an error, or more of a reply than its role."""
    for data in re.findall(rb"^data:(.*)\n", lines, re.MULTILINE):
        with suppress(ValueError, AttributeError, TypeError):  # such as [DONE]
            event = json.loads(data)
            deltas = (choice.get("delta") or {} for choice in event.get("choices") or ())
            if event.get("error") or any(d[key] for d in deltas for key in d if key != "role"):
                yield event


async def as_openai_error(request: Request, error: Any) -> Response:
    kind = "server_error" if error.status_code >= 500 else "invalid_request_error"
    code = getattr(error, "code", None)
    body = {"error": {"message": error.detail, "type": kind, "param": None, "code": code}}
    response = Response(json.dumps(body), error.status_code, error.headers, "application/json")
    return logged(request, response, code=code)


def logged(request: Request, response: Response, **outcome: object) -> Response:
    """A report holds no text of the messages. An error may quote them, so its code is logged."""
    call = {name: getattr(request.state, name, None) for name in ("tenant", "tries")}
    log.info("%s", json.dumps({**call, "status": response.status_code, **outcome}))
    return response


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tenants", type=Path, help="a JSON file of budget settings by key")
    parser.add_argument("--memory", type=Path, help="a SQLite file for facts about each user")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(name)s %(message)s")
    log.setLevel(logging.INFO)

    if unset := [name for name in ("OPENAI_MODEL", "OPENAI_API_KEY") if name not in os.environ]:
        parser.error(f"set {' and '.join(unset)}")
    model, url = os.environ["OPENAI_MODEL"], os.getenv("OPENAI_BASE_URL", DEFAULT_UPSTREAM)
    shared: dict[str, Any] = {"model": model}
    if options.memory:
        extractor = ChatOpenAI(model=model, base_url=url, use_responses_api=False)
        shared["memory"] = Memory(options.memory, extractor=extractor)
    try:
        given = json.loads(options.tenants.read_bytes())
        names = {key: settings.pop("name", "") for key, settings in given.items()}
        tenants = {key: ContextBudget(**shared | settings) for key, settings in given.items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        parser.error(f"{options.tenants} must give each key an object of settings: {error}")
    upstream = httpx.AsyncClient(
        base_url=url,
        headers={"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        timeout=httpx.Timeout(600, connect=10),
        limits=httpx.Limits(max_connections=None),  # each open stream holds one
    )
    uvicorn.run(create_app(tenants, upstream, names=names), host=options.host, port=options.port)


if __name__ == "__main__":
    main()
