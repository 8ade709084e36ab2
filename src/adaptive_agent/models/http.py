"""HTTP to a model server: one request, and the payloads of its response. Every fault is a Failure."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from time import time
from typing import Any

import httpx2

from .. import __version__
from .endpoint import Endpoint
from .failures import Failure, read_failure, read_retry_after

MAX_EVENT_BYTES = 4 * 1024 * 1024
_CONNECT_TIMEOUT = 15.0


@asynccontextmanager
async def open_client(endpoint: Endpoint, headers: Mapping[str, str]) -> AsyncIterator[httpx2.AsyncClient]:
    """Redirects are never followed: the key and the conversation go only where the user said."""
    host = f"[{endpoint.host}]" if ":" in endpoint.host else endpoint.host
    try:
        client = httpx2.AsyncClient(
            headers={"user-agent": f"adaptive-agent/{__version__}", "accept-encoding": "identity", **headers},
            verify=endpoint.is_https,  # certificates are slow to load, and plain http needs none
            trust_env=endpoint.is_https or not endpoint.is_loopback,
            mounts={f"all://{host}": None} if endpoint.is_https and endpoint.is_loopback else None,
            timeout=httpx2.Timeout(None, connect=_CONNECT_TIMEOUT),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
        )
    except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
        what = (
            f"cannot be used with this environment's proxy or certificate settings ({type(error).__name__})"
        )
        raise endpoint.explain(Failure("provider", what)) from None
    async with client:
        yield client


async def send(client: httpx2.AsyncClient, url: str, body: Any = None) -> httpx2.Response:
    """POST `body` as JSON, or GET without one. The caller closes the response."""
    try:
        if body is None:
            request = client.build_request("GET", url)
        else:
            # "replace": a file name that is not UTF-8 reaches us as lone surrogates, which servers refuse.
            content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
            request = client.build_request(
                "POST", url, content=content, headers={"content-type": "application/json"}
            )
        return await client.send(request, stream=True)
    except (httpx2.InvalidURL, UnicodeError):
        raise Failure("unreachable", "is not a valid address") from None
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        cause = _root_cause(error)
        # A bad certificate is as bad on the next try.
        raise Failure("unreachable", "cannot be reached", cause, transient="[SSL" not in cause) from None
    except (httpx2.HTTPError, OSError) as error:
        raise _broken(error) from None


async def fetch_json(client: httpx2.AsyncClient, url: str, body: Any = None, *, timeout: float) -> Any:
    try:
        async with asyncio.timeout(timeout), aclosing(await send(client, url, body)) as response:
            await raise_for_status(response)
            text = await _read_text(response, limit=4 * MAX_EVENT_BYTES)
    except TimeoutError:
        raise Failure("unreachable", f"did not answer within {timeout:g} s") from None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Failure("provider", "did not answer with JSON", text) from None


async def raise_for_status(response: httpx2.Response) -> None:
    status, headers = response.status_code, response.headers
    if status < 300:
        return
    if status < 400:
        target = headers.get("location", "").partition("?")[0]
        raise Failure("unavailable", f"redirects elsewhere (HTTP {status})", target)
    failure = read_failure(await _read_text(response, limit=65536), status)
    if (wait := read_retry_after(headers, time())) is not None:
        failure.retry_after = wait
    if headers.get("x-should-retry") == "false":
        failure.transient = False
    raise failure


async def read_bytes(response: httpx2.Response) -> AsyncGenerator[bytes]:
    try:
        async for data in response.aiter_bytes():
            yield data
    except (httpx2.HTTPError, OSError) as error:
        raise _broken(error) from None


async def read_payloads(body: AsyncIterator[bytes], *, json_lines: bool) -> AsyncGenerator[str]:
    """The data of each server-sent event, or each line. An `error` event's is wrapped as {"error": data}."""

    async def events() -> AsyncIterator[bytes]:
        # Lines are dressed as events: httpx2's line reader also splits at characters that JSON may hold.
        yield b"data:" if json_lines else b""
        async for data in body:
            yield data.replace(b"\n", b"\n\ndata:") if json_lines else data
        yield b"\n\n"  # a last event may lack its blank line

    # A response of our own making, as some servers give their stream another content type.
    stream = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream; charset=utf-8-sig"},
        content=events(),
        request=httpx2.Request("POST", "/"),
    )
    try:
        async for event in httpx2.EventSource(stream, max_event_size=MAX_EVENT_BYTES):
            if data := event.data.strip():
                yield json.dumps({"error": data}) if event.event == "error" else data
    except httpx2.SSEError:
        what = f"sent a single line or event of more than {MAX_EVENT_BYTES >> 20} MiB"
        raise Failure("provider", what) from None


async def _read_text(response: httpx2.Response, *, limit: int) -> str:
    body = bytearray()
    async with aclosing(read_bytes(response)) as parts:
        while len(body) <= limit and (data := await anext(parts, b"")):
            body += data
    return body.decode("utf-8", "replace")


def _broken(error: BaseException) -> Failure:
    return Failure("provider", "broke the connection", _root_cause(error), transient=True)


def _root_cause(error: BaseException) -> str:
    """The outermost words, such as "All connection attempts failed", hide the reason."""
    reason = str(error) or type(error).__name__
    cause: BaseException | None = error
    for _ in range(10):
        if cause is None:
            break
        if isinstance(cause, ConnectionError) and cause.errno:
            reason = os.strerror(cause.errno)
        inner = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else None
        cause = inner or cause.__cause__ or cause.__context__
    return reason
