"""An OpenAI-compatible relay that fits each request to its tenant's budget.

    pip install starlette uvicorn httpx
    echo '{"a-long-secret-key": {"window": 8000}}' > tenants.json
    OPENAI_MODEL=gpt-4.1 OPENAI_API_KEY=... python examples/gateway.py tenants.json

The file gives each tenant's key the settings of a `ContextBudget`. Clients use that key, and
http://127.0.0.1:8000/v1 as their base URL. Set OPENAI_BASE_URL for another upstream. The relay
keeps no state. It has no TLS and no rate limits, so put a proxy in front of any other `--host`.
"""

import argparse
import json
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import httpx
import uvicorn
from starlette.applications import Starlette
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from langchain_ctxbudget import BudgetError, ContextBudget

MAX_BODY_BYTES = 8 * 2**20
RELAYED_HEADERS = ("content-type", "retry-after", "x-request-id")


class Refusal(HTTPException):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(status, message)
        self.code = code


def create_app(
    tenants: Mapping[str, ContextBudget],
    upstream: httpx.AsyncClient,
    *,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> Starlette:
    """The relay. `tenants` holds a budget for each key, which names the model that it may use."""
    # By hash, so that the time of a look-up says nothing about a key.
    budgets = {sha256(f"Bearer {key}".encode()).digest(): budget for key, budget in tenants.items()}

    async def complete(request: Request) -> Response:
        budget = budgets.get(sha256(request.headers.get("authorization", "").encode()).digest())
        if budget is None:
            raise Refusal(401, "invalid_api_key", "This key is not known.")
        body = await read_body(request, max_body_bytes)
        if body.get("model") != budget.model:
            raise Refusal(404, "model_not_found", f"This key may use only {budget.model}.")
        return await relay(upstream, {**body, "messages": await fit(budget, body)})

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with upstream:
            yield

    return Starlette(
        routes=[Route("/v1/chat/completions", complete, methods=["POST"])],
        exception_handlers={HTTPException: as_openai_error},
        lifespan=lifespan,
    )


async def read_body(request: Request, most: int) -> dict[str, Any]:
    data = bytearray()
    async for chunk in request.stream():  # Content-Length may be absent
        data += chunk
        if len(data) > most:
            raise Refusal(413, "request_too_large", f"The body is over {most:,} bytes.")
    try:
        body = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, "invalid_json", "The body is not valid JSON.") from error
    if not (isinstance(body, dict) and body.get("messages") and is_objects(body["messages"])):
        raise Refusal(400, "invalid_request", "'messages' must be a list of messages.")
    if not all("role" in message for message in body["messages"]):
        raise Refusal(400, "invalid_request", "Every message needs a 'role'.")
    if not is_objects(body.get("tools") or []):
        raise Refusal(400, "invalid_request", "'tools' must be a list of tools.")
    return body


def is_objects(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


async def fit(budget: ContextBudget, body: dict[str, Any]) -> list[dict[str, Any]]:
    """The messages to send, with room left for the tools, the output schema and the reply."""
    tools = [*(body.get("tools") or ()), *filter(None, [body.get("response_format")])]
    try:
        if reply_tokens := body.get("max_completion_tokens") or body.get("max_tokens"):
            budget = replace(budget, reserve=reply_tokens)
    except ValueError as error:
        raise Refusal(400, "invalid_request", f"max_tokens cannot be reserved: {error}") from error
    try:
        return (await budget.afit(body["messages"], tools=tools)).messages
    except BudgetError as error:
        raise Refusal(400, "context_length_exceeded", str(error)) from error
    except (ValueError, TypeError) as error:
        raise Refusal(400, "invalid_request", str(error)) from error


async def relay(upstream: httpx.AsyncClient, body: dict[str, Any]) -> Response:
    """The upstream's answer, passed on as it arrives."""
    request = upstream.build_request(
        "POST",
        "chat/completions",
        content=json.dumps(body),
        headers={"content-type": "application/json"},
    )
    try:
        answer = await upstream.send(request, stream=True)
    except httpx.TransportError as error:
        raise Refusal(502, "upstream_error", "The upstream did not answer.") from error
    if answer.status_code in (401, 403):  # not the tenant's fault, and it may quote our key
        await answer.aclose()
        raise Refusal(502, "upstream_error", "The upstream refused the gateway's key.")
    headers = {name: answer.headers[name] for name in RELAYED_HEADERS if name in answer.headers}
    return StreamingResponse(
        answer.aiter_bytes(), answer.status_code, headers, background=BackgroundTask(answer.aclose)
    )


async def as_openai_error(request: Request, error: Any) -> Response:
    kind = "server_error" if error.status_code >= 500 else "invalid_request_error"
    code = getattr(error, "code", None)
    body = {"error": {"message": error.detail, "type": kind, "param": None, "code": code}}
    return Response(json.dumps(body), error.status_code, error.headers, "application/json")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tenants", type=Path, help="a JSON file of budget settings by key")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()

    model = os.environ["OPENAI_MODEL"]
    tenants = {
        key: ContextBudget(**{"model": model, **settings})
        for key, settings in json.loads(options.tenants.read_bytes()).items()
    }
    upstream = httpx.AsyncClient(
        base_url=os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1"),
        headers={"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        timeout=httpx.Timeout(600, connect=10),
    )
    uvicorn.run(create_app(tenants, upstream), host=options.host, port=options.port)


if __name__ == "__main__":
    main()
