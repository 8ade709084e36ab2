"""Talk to the embedded engine, starting it when it is first needed and again if it has died."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from typing import Any

import httpx2
from msgspec.structs import replace

from ..chat import ChatDialect
from ..dialect import Options
from ..endpoint import Endpoint
from ..http import fetch_json, open_client
from ..protocol import Completion, Message, ModelError, OnPiece, Piece, Progress, ToolSchema, Traits
from ..remote import RemoteConnection
from .engine import Engine
from .job import Job, Ready
from .prefixes import Prefixes


class LocalConnection:
    def __init__(self, job: Job, options: Options, timeout: float, first_token_timeout: float) -> None:
        self._job = job
        self._options = options
        self._timeout = timeout
        self._first_token_timeout = first_token_timeout
        self._traits = Traits(local=True, tools=False, concurrent=False, context_window=job.context_window)
        self._turn = asyncio.Lock()  # requests queue here, so that waiting does not count as silence
        self._resources = AsyncExitStack()
        self._running: tuple[Engine, _Server] | None = None

    async def traits(self) -> Traits:
        return self._traits

    async def complete(
        self, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema] = ()
    ) -> Completion:
        if tools:
            raise ModelError("no_tools", "The embedded model does not take tools.")
        async with self._turn:
            if self._running is None or not self._running[0].is_running:
                await self.aclose()
                self._running = await self._start(on_piece)
            engine, server = self._running
            try:
                return await server.complete(messages, on_piece)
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

    async def _start(self, on_piece: OnPiece) -> tuple[Engine, "_Server"]:
        job = replace(self._job, api_key=secrets.token_urlsafe(32))
        try:
            engine = await self._resources.enter_async_context(aclosing(await Engine.spawn()))
            ready = await engine.load(job, on_piece)
            endpoint = Endpoint(
                ready.address,
                api_key=job.api_key,
                timeout=self._timeout,
                first_token_timeout=self._first_token_timeout,
                retries=0,
            )
            endpoint.subject = "The embedded model"
            # The engine may close a connection just as it is used again.
            headers = {**endpoint.bearer(), "connection": "close"}
            client = await self._resources.enter_async_context(open_client(endpoint, headers))
        except BaseException:
            await self.aclose()
            raise
        return engine, _Server(client, endpoint, ready, self._options, self._traits)


class _Server:
    """One run of the engine."""

    def __init__(
        self, client: httpx2.AsyncClient, endpoint: Endpoint, ready: Ready, options: Options, traits: Traits
    ) -> None:
        def connect(options: Options) -> RemoteConnection:
            dialect = ChatDialect(endpoint.url("/v1/chat/completions"), "", "local", options)
            # Progress reports break the silence of a long prompt, and let the engine notice if we leave.
            dialect.fields |= {"cache_prompt": True, "return_progress": True}
            return RemoteConnection(client, endpoint, dialect, traits)

        async def post(path: str, body: dict[str, Any]) -> Any:
            return await fetch_json(client, ready.address + path, body, timeout=endpoint.first_token_timeout)

        self._writer = connect(options)
        self._reader = connect(replace(options, max_tokens=1))
        self._prefixes = Prefixes(post, Path(ready.prefixes) if ready.prefixes else None, ready.fingerprint)

    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        async def on_progress(piece: Piece) -> None:
            if isinstance(piece, Progress) and piece.total:
                await on_piece(replace(piece, label="The model is reading its instructions, this once"))

        await self._prefixes.switch_to(messages, lambda prefix: self._reader.complete(prefix, on_progress))
        return await self._writer.complete(messages, on_piece)
