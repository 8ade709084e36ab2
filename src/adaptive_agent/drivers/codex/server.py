"""The `codex app-server` process that an agent's conversations share, and the threads loaded in it."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ... import __version__
from ...core.errors import DriverError
from ...core.events import Raw, Spawned, Stderr
from ...core.tasks import uninterrupted
from ...process.channel import Refused
from ...process.child import Exit, Launch
from ...process.inbox import Inbox
from ...process.lines import Message
from ...process.pool import Pool
from ...process.rpc import Rpc
from ..program import Product, session_lost
from ..shapes import mapping

CODEX = Product(
    "Codex",
    install="Install or update it with: npm install -g @openai/codex",
    login="Run: codex login",
    oldest=(0, 167, 0),
)
PATIENCE_SECONDS = 6.0


class Server(Rpc):
    def __init__(self) -> None:
        super().__init__("Codex")
        self.routes: dict[str, Inbox] = {}
        self.runs = 0
        self.loaded: dict[str, asyncio.Event] = {}  # each is set when its thread has closed
        self.greeted = False
        self._opening: asyncio.Task[None] | None = None

    async def ready(self, launch: Callable[[], Launch]) -> None:
        """The first caller starts the process, and its being cancelled does not fail the others."""
        self.runs += 1
        self._opening = self._opening or asyncio.create_task(self._open(launch))
        await asyncio.shield(self._opening)

    async def _open(self, launch: Callable[[], Launch]) -> None:
        try:
            await self.start(launch())
            client = {"name": "adaptive-agent", "version": __version__}
            hello = {"clientInfo": client, "capabilities": {"experimentalApi": True}}
            user_agent = str((await self.request("initialize", hello)).get("userAgent"))
            CODEX.require_version(user_agent.partition(" ")[0])  # the system's version follows
            self.notify("initialized", {})
            self.greeted = True
        except DriverError:
            await super().stop()
            raise

    async def stop(self) -> None:
        self._stopping = True
        if self._opening is not None:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
        await super().stop()

    def dispatch(self, message: Message, size: int) -> None:
        params = mapping(message.get("params"))
        thread = params.get("threadId") or mapping(params.get("thread")).get("id")
        if not isinstance(thread, str):
            if "id" in message:
                self.respond(message, None)
            elif message.get("method") != "account/rateLimits/updated":  # one a model call, of any thread
                for each in self.inboxes:
                    each.put(message, size)
        elif message.get("method") == "thread/closed":
            self.loaded.pop(thread, asyncio.Event()).set()
        elif (inbox := self.routes.get(thread)) is not None:
            inbox.heard_at = time.monotonic()
            inbox.put(message, size)
        elif "id" in message:
            self.respond(message, None)

    def _tell_all(self, event: Raw | Spawned | Stderr, size: int = 0) -> None:
        # Stderr or a garbled line may quote any conversation, and does not say which.
        if isinstance(event, Spawned) or len(self.inboxes) == 1:
            super()._tell_all(event, size)

    def failure(self, end: Exit) -> DriverError:
        private = self.runs == 1 or not self.greeted
        return super().failure(end if private else replace(end, stderr=""))

    async def open_thread(self, settings: Message, state: Message, *, fork: bool, keep: bool) -> Thread:
        """A thread whose history ends where `state` does, whatever has happened to it since."""
        if not state:
            reply = await self.request("thread/start", settings | {"ephemeral": not keep})
        else:
            earlier = settings | {"threadId": state["thread"], "excludeTurns": True}
            reply = {} if fork else await self._resume(earlier, state["turn"])
            try:
                reply = reply or await self.request("thread/fork", earlier | {"lastTurnId": state["turn"]})
            except Refused as error:
                raise session_lost(f"Codex said: {error}") from error
        if not isinstance(key := mapping(reply.get("thread")).get("id"), str):
            raise DriverError("protocol_error", "Codex opened a thread but did not give its id.")
        self.loaded[key] = asyncio.Event()
        return Thread(self, key, settings, reply.get("model"), reply.get("reasoningEffort"))

    async def _resume(self, params: Message, last_turn: str) -> Message:
        """Empty if the thread has gone on without us, or is loaded, here or elsewhere."""
        if params["threadId"] not in self.loaded:
            with suppress(Refused):
                latest = {"threadId": params["threadId"], "limit": 1, "itemsView": "notLoaded"}
                turns = (await self.request("thread/turns/list", latest)).get("data") or [{}]
                if mapping(turns[0]).get("id") == last_turn:
                    return await self.request("thread/resume", params)
        return {}


@dataclass
class Thread:
    server: Server
    id: str
    settings: Message
    model: str | None
    effort: str | None
    ran_commands: bool = False

    @property
    def alive(self) -> bool:
        return self.server.alive

    async def stop(self) -> None:
        """End its commands, which outlive an interrupt, and let Codex unload it and its MCP servers."""
        await uninterrupted(self._stop())

    async def _stop(self) -> None:
        await self._kill_commands()
        with suppress(DriverError, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS / 2):
                if self.alive:
                    await self._unload()
        await self._kill_commands()  # one that was being started as the turn was interrupted

    async def _unload(self) -> None:
        server, closed = self.server, self.server.loaded.get(self.id)
        if self.ran_commands:
            with suppress(Refused):
                await server.request("thread/backgroundTerminals/clean", {"threadId": self.id})
        await server.request("thread/unsubscribe", {"threadId": self.id})
        if self.ran_commands and closed is not None:
            await closed.wait()

    async def _kill_commands(self) -> None:
        """Codex's own cleaning misses daemons, and does not wait."""
        if self.ran_commands:
            await self.server.child.kill_marked("CODEX_THREAD_ID", self.id)


class Shared:
    """One server for all runs. It is replaced if it dies, and expires once no run uses it."""

    def __init__(self, max_warm: int, warm_seconds: float) -> None:
        self.threads: Pool[Thread] = Pool(max_warm, warm_seconds)
        self._idle: Pool[Server] = Pool(min(max_warm, 1), warm_seconds)
        self._busy: Server | None = None
        self._folder = tempfile.mkdtemp(prefix="adaptive-agent-codex-")
        self._scratches: dict[Path, str] = {}

    def scratch(self, workspace: Path) -> str:
        """The TMPDIR of the commands that run in this workspace."""
        if workspace not in self._scratches:
            self._scratches[workspace] = tempfile.mkdtemp(dir=self._folder)
        return self._scratches[workspace]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        try:
            await self._idle.__aexit__()
            await self.threads.__aexit__()
        finally:
            shutil.rmtree(self._folder, ignore_errors=True)

    @asynccontextmanager
    async def server(self, inbox: Inbox, launch: Callable[[], Launch]) -> AsyncIterator[Server]:
        if self._busy is None or not self._busy.alive:
            self._busy = self._idle.take(None) or Server()
        server = self._busy
        try:
            with server.attached(inbox):
                await server.ready(launch)
                yield server
        finally:
            if not server.inboxes:
                self._busy = None if self._busy is server else self._busy
                if server.greeted and server.alive:
                    self._idle.put(None, server)
                else:
                    await server.stop()
