"""Talk to the embedded engine, starting it when it is first needed and again if it has died."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Any

from msgspec.structs import replace

from ..endpoint import Endpoint
from ..openai import OpenAIDialect
from ..protocol import Completion, Message, ModelError, OnPiece
from ..remote import RemoteConnection
from ..transport import open_client
from .engine import Engine
from .job import Job


class LocalConnection:
    def __init__(self, job: Job, options: dict[str, Any], timeout: float, first_token_timeout: float) -> None:
        self._job = job
        # Progress reports break the silence of a long prompt, and let the engine notice that we have left.
        self._options = {**options, "cache_prompt": True, "return_progress": True}
        self._timeout = timeout
        self._first_token_timeout = first_token_timeout
        self._turn = asyncio.Lock()  # requests queue here, so that waiting does not count as silence
        self._resources = AsyncExitStack()
        self._running: tuple[Engine, RemoteConnection] | None = None

    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        async with self._turn:
            if self._running is None or not self._running[0].is_running:
                await self.aclose()
                self._running = await self._start(on_piece)
            engine, remote = self._running
            try:
                return await remote.complete(messages, on_piece)
            except ModelError as error:
                if error.kind == "timeout":
                    await self.aclose()
                elif error.kind in ("provider", "unreachable"):
                    await engine.wait(timeout=1)
                    if not engine.is_running:
                        raise engine.explain_exit() from None
                raise

    async def aclose(self) -> None:
        self._running = None
        await self._resources.aclose()

    async def _start(self, on_piece: OnPiece) -> tuple[Engine, RemoteConnection]:
        job = replace(self._job, api_key=secrets.token_urlsafe(32))
        try:
            engine = await self._resources.enter_async_context(aclosing(await Engine.spawn()))
            endpoint = Endpoint(
                await engine.load(job, on_piece),
                api_key=job.api_key,
                timeout=self._timeout,
                first_token_timeout=self._first_token_timeout,
                retries=0,
            )
            endpoint.subject = "The embedded model"
            client = await self._resources.enter_async_context(open_client(endpoint, endpoint.bearer()))
        except BaseException:
            await self.aclose()
            raise
        dialect = OpenAIDialect(endpoint.url("/chat/completions"), "local", self._options)
        return engine, RemoteConnection(client, endpoint, dialect)
