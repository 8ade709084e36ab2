"""HTTP through httpx2: TLS, proxies and pooled connections."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2

from ..endpoint import Endpoint
from ..failures import Failure
from .protocol import CONNECT_TIMEOUT, JSON_BODY, bad_address, broken, unreachable

_DRAIN_SECONDS = 0.1


@asynccontextmanager
async def open_network_client(
    endpoint: Endpoint, headers: Mapping[str, str]
) -> AsyncIterator["NetworkClient"]:
    try:
        client = httpx2.AsyncClient(
            headers=headers,
            verify=endpoint.is_https,  # certificates are slow to load, and plain http needs none
            trust_env=endpoint.is_https or not endpoint.is_loopback,
            mounts={f"all://{endpoint.host}": None} if endpoint.is_https and endpoint.is_loopback else None,
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20),
        )
    except (ValueError, ImportError, OSError, httpx2.InvalidURL) as error:
        what = (
            f"cannot be used with this environment's proxy or certificate settings ({type(error).__name__})"
        )
        raise endpoint.explain(Failure("provider", what)) from None
    async with client:
        yield NetworkClient(client)


class NetworkClient:
    def __init__(self, client: httpx2.AsyncClient) -> None:
        self._client = client

    async def send(self, url: str, body: bytes | None = None) -> "NetworkResponse":
        method, headers = ("GET", {}) if body is None else ("POST", JSON_BODY)
        try:
            request = self._client.build_request(method, url, content=body, headers=headers)
            return NetworkResponse(await self._client.send(request, stream=True))
        except (httpx2.InvalidURL, UnicodeError):
            raise bad_address() from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            failure = unreachable(error)
            failure.transient = "[SSL" not in failure.said  # a bad certificate is as bad on the next try
            raise failure from None
        except (httpx2.HTTPError, OSError) as error:
            raise broken(error) from None


class NetworkResponse:
    def __init__(self, response: httpx2.Response) -> None:
        self.status = response.status_code
        self.headers: Mapping[str, str] = response.headers
        self._response = response
        self._chunks: Any = response.aiter_bytes()

    async def read(self) -> bytes:
        try:
            data: bytes = await anext(self._chunks, b"")
        except (httpx2.HTTPError, OSError) as error:
            raise broken(error) from None
        return data

    async def drain(self) -> None:
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                while await self.read():
                    pass

    async def aclose(self) -> None:
        try:
            await self._chunks.aclose()
        finally:
            await self._response.aclose()
