"""One attempt at a request: send it, and read the streamed reply with a limit on silence."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing, suppress
from time import monotonic
from typing import Any, TypeVar

import httpx2

from . import http
from .endpoint import Endpoint
from .failures import Failure
from .protocol import Completion, OnPiece
from .reply import Reply

T = TypeVar("T")

_KEEP_ALIVE_TIMEOUTS = 10  # keep-alives are not silence, but cannot hold a request open for ever
_DRAIN_SECONDS = 0.1


class Exchange:
    """Only the waits for the server are timed, so a slow reader is never taken for a silent model."""

    def __init__(self, endpoint: Endpoint, reply: Reply, on_piece: OnPiece) -> None:
        self._endpoint = endpoint
        self._reply = reply
        self._on_piece = on_piece
        self._advance = 0
        self._waited = 0.0  # since the model last advanced
        self._unframed: bytearray | None = bytearray()  # the whole body, until it proves to be a stream
        self._body_ended = False

    async def run(self, client: httpx2.AsyncClient, url: str, body: dict[str, Any]) -> Completion:
        async with aclosing(await self._wait(http.send(client, url, body))) as response:
            await self._wait(http.raise_for_status(response))
            async with aclosing(http.read_bytes(response)) as parts:
                await self._read(parts)
        completion = self._reply.finish()
        await self._deliver()
        return completion

    async def _read(self, parts: AsyncIterator[bytes]) -> None:
        reply = self._reply
        async with aclosing(http.read_payloads(self._watch(parts), json_lines=reply.json_lines)) as payloads:
            async for payload in payloads:
                self._unframed = None
                if not (self._body_ended and _is_cut_short(payload)):
                    reply.read(payload)
                    await self._deliver()
        text = (self._unframed or b"").decode("utf-8-sig", "replace").strip()
        if text and not text.startswith((":", "event:")) and not "data:".startswith(text):
            reply.read(text)  # a whole reply from a server that does not stream, an error, or some web page
            if not reply.is_whole():
                raise Failure("provider", "sent something that is not a model's reply", text)
        if not reply.is_whole():
            raise Failure("provider", "stopped in the middle of its reply", transient=True)

    async def _watch(self, parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        while not self._reply.ended and (data := await self._wait(anext(parts, b""))):
            if self._unframed is not None and len(self._unframed) < http.MAX_EVENT_BYTES:
                self._unframed += data
            yield data
        self._body_ended = True
        with suppress(Failure, TimeoutError):  # a body read to its end leaves the connection fit for reuse
            async with asyncio.timeout(_DRAIN_SECONDS):
                async for _ in parts:
                    pass

    async def _deliver(self) -> None:
        for piece in self._reply.take_pieces():
            await self._on_piece(piece)

    async def _wait(self, step: Awaitable[T]) -> T:
        if (advance := self._reply.size + self._reply.prompt_read) != self._advance:
            self._advance, self._waited = advance, 0.0
        limit = self._endpoint.timeout if self._reply.is_writing else self._endpoint.first_token_timeout
        started = monotonic()
        try:
            async with asyncio.timeout(limit):
                result = await step
        except TimeoutError:
            raise Failure("timeout", f"timed out: it sent nothing for {limit:g} s") from None
        self._waited += monotonic() - started
        if self._waited > max(limit, self._endpoint.timeout * _KEEP_ALIVE_TIMEOUTS) + limit:
            raise Failure("timeout", f"timed out: it sent only keep-alives for {self._waited:.0f} s")
        return result


def _is_cut_short(payload: str) -> bool:
    try:
        json.loads(payload)
    except (ValueError, RecursionError):
        return payload.startswith("{") or "[DONE".startswith(payload)
    return False
