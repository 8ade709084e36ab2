"""Plain HTTP to this machine, one connection for each request."""

import asyncio
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote, urlsplit

import h11

from ..failures import Failure
from .protocol import CONNECT_TIMEOUT, JSON_BODY, bad_address, broken, unreachable

_LEGAL_IN_TARGET = "%/?:@!$&'()*+,;=[]"
_READ_BYTES = 65536


class LoopbackClient:
    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = headers

    async def send(self, url: str, body: bytes | None = None) -> "LoopbackResponse":
        parts = urlsplit(url)
        headers = {"host": parts.netloc, "connection": "close", **self._headers}
        if body is not None:
            headers |= {**JSON_BODY, "content-length": str(len(body))}
        try:
            target = quote(parts.path + (f"?{parts.query}" if parts.query else ""), _LEGAL_IN_TARGET)
            method = "GET" if body is None else "POST"
            request = h11.Request(method=method, target=target, headers=list(headers.items()))
            async with asyncio.timeout(CONNECT_TIMEOUT):
                response = LoopbackResponse(await _connect(parts.hostname or "", parts.port or 80))
        except (UnicodeError, h11.LocalProtocolError):
            raise bad_address() from None
        except OSError as error:
            raise unreachable(error) from None
        try:
            await response.exchange(request, body or b"")
        except BaseException:
            await response.aclose()
            raise
        return response


class LoopbackResponse:
    def __init__(self, connection: socket.socket) -> None:
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self._socket = connection
        self._http = h11.Connection(h11.CLIENT)

    async def exchange(self, request: h11.Request, body: bytes) -> None:
        message = b"".join(self._http.send(event) or b"" for event in (request, h11.Data(body)))
        with suppress(OSError):  # a server may refuse a request, and say why, before it has read it all
            await asyncio.get_running_loop().sock_sendall(self._socket, message)
        while not isinstance(head := await self._next_event(), h11.Response):
            pass
        self.status = head.status_code
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in head.headers}

    async def read(self) -> bytes:
        if self._http.their_state is not h11.SEND_BODY:
            return b""
        event = await self._next_event()
        return bytes(event.data) if isinstance(event, h11.Data) else b""

    async def drain(self) -> None:
        """The connection is not reused."""

    async def aclose(self) -> None:
        self._socket.close()

    async def _next_event(self) -> object:
        data = b"?"
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                await asyncio.sleep(0)  # a read that finds data waiting lets no other task run
                data = await asyncio.get_running_loop().sock_recv(self._socket, _READ_BYTES)
                self._http.receive_data(data)
        except OSError as error:
            raise broken(error) from None
        except h11.RemoteProtocolError as error:
            if self.status:
                raise broken(error) from None
            if data:
                raise Failure("provider", "does not speak plain HTTP", str(error)) from None
            raise Failure("provider", "closed the connection without answering", transient=True) from None
        return event


async def _connect(host: str, port: int) -> socket.socket:
    """`localhost` may have two addresses, of which the server listens on one."""
    loop = asyncio.get_running_loop()
    failure = OSError("It has no address")
    # As bytes, the name does not load the IDNA codec.
    for family, kind, _, _, address in await loop.getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM):
        connection = None
        try:
            connection = socket.socket(family, kind)
            connection.setblocking(False)
            await loop.sock_connect(connection, address)
            return connection
        except BaseException as error:
            if connection:
                connection.close()
            if not isinstance(error, OSError):
                raise
            if not isinstance(failure, ConnectionError):  # a refusal says more than "no IPv6 here"
                failure = error
    raise failure
