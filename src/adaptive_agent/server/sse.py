"""An SSE response on bare ASGI.

Sending is the hot path, so it sets no timer: one supervisor looks at the clock now and then. It also
watches `receive`, since a server's `send` may go on succeeding after the client has gone.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from time import monotonic

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ..core.tasks import stop_task, uninterrupted
from .options import Config

Write = Callable[[bytes], Awaitable[None]]
Produce = Callable[[Write], Awaitable[None]]

# The app's own `send`, in the scope. The wrappers between there and here care only for a response's start.
BODY_SEND = "adaptive_agent.send"
_HEADERS = {
    "Cache-Control": "no-cache, no-transform",
    "X-Accel-Buffering": "no",
    "X-Content-Type-Options": "nosniff",
}


class EventStream(Response):
    """`produce` writes the frames. `abandon` is awaited if the client leaves or stalls before it is done."""

    media_type = "text/event-stream"

    def __init__(
        self,
        produce: Produce,
        config: Config,
        *,
        headers: Mapping[str, str] | None = None,
        abandon: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self.status_code, self.background = 200, None
        self.init_headers({**_HEADERS, **(headers or {})})
        self._produce, self._abandon, self._config = produce, abandon, config
        self._pinging = asyncio.Lock()
        self._writing = False
        self._last_write = monotonic()  # when it began
        self._produced = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._send, self._send_body = send, scope.get(BODY_SEND, send)
        tasks = [asyncio.create_task(self._pump()), asyncio.create_task(_disconnect(receive))]
        try:
            with suppress(OSError):  # how some servers say that the client has gone
                await self._supervise(tasks)
        finally:
            await self._leave(tasks)

    async def _supervise(self, tasks: list[asyncio.Task[None]]) -> None:
        interval, limit = self._config.keep_alive, self._config.write_timeout or math.inf
        left = min(interval or math.inf, limit)
        while left > 0:
            timeout = None if left == math.inf else left
            done, _ = await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            if done:
                return next(task for task in tasks if task in done).result()
            if interval:  # only now, as many a response is over before it could need one
                tasks.append(asyncio.create_task(self._keep_alive(interval)))
                interval = None
            left = self._last_write + limit - monotonic() if self._writing else limit
        return None

    async def _leave(self, tasks: list[asyncio.Task[None]]) -> None:
        async def clean_up() -> None:
            for task in tasks:
                await stop_task(task)
            if self._abandon and not self._produced:
                await self._abandon()

        # The usual end leaves nothing to wait for, and needs no task to shield it.
        over = self._produced and all(task.done() for task in tasks)
        await (clean_up() if over else uninterrupted(clean_up()))

    async def _pump(self) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await self._produce(self._write)
        self._produced = True
        await self._write(b"", more=False)

    async def _write(self, data: bytes, more: bool = True) -> None:
        if self._writing:  # a keep-alive, which is rare enough to spare every other write the lock
            async with self._pinging:
                pass
        self._writing, self._last_write = True, monotonic()
        await self._send_body({"type": "http.response.body", "body": data, "more_body": more})
        self._writing = False

    async def _keep_alive(self, interval: float) -> None:
        while True:
            if monotonic() - self._last_write >= interval and not (self._writing or self._produced):
                async with self._pinging:
                    await self._write(b": keep-alive\n\n")
            await asyncio.sleep(max(self._last_write + interval - monotonic(), interval / 10))


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        await asyncio.sleep(0)
