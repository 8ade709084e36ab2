"""Keep a fork server and one prepared call ready while they are wanted, and let them go when they are not."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from .execution import SandboxUnavailable
from .forkserver import Channel, ForkServer
from .inside import wire

IDLE_SECONDS = 180.0
# Beyond a call's own timeout, which its supervisor enforces unless it is stuck on a dead disk, say.
_GRACE_SECONDS = 30.0
_LOADING_SECONDS = 300.0  # the first import after an install also compiles the library


class Launcher:
    def __init__(self, workspace_root: Path) -> None:
        self._root = workspace_root
        self._server: ForkServer | None = None
        self._channels: set[Channel] = set()
        self._spare: tuple[object, Channel] | None = None  # with what it was prepared for
        self._users = 0
        self._idle: asyncio.TimerHandle | None = None
        self._stopping: set[asyncio.Task[None]] = set()
        self._closed = False

    @contextmanager
    def server(self) -> Iterator[ForkServer]:
        """A running server, which is not retired before the block ends."""
        if self._closed:
            raise SandboxUnavailable("The sandbox is not open.")
        if self._server is None or not self._server.alive:
            self._retire()
            self._server = ForkServer(self._root)
        if self._idle:
            self._idle.cancel()
        self._users += 1
        try:
            yield self._server
        finally:
            self._users -= 1
            if not self._users and not self._closed:
                self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire)

    @asynccontextmanager
    async def call(
        self, server: ForkServer, plan: wire.Plan, order: wire.Order, *, again: bool
    ) -> AsyncIterator[wire.Report]:
        """What the call wrote is there until the block ends. With `again`, the next one is then prepared."""
        async with asyncio.timeout(_LOADING_SECONDS):
            await server.finish_loading()
        purpose = _purpose(server, plan)
        channel = self._take_spare(purpose) or self._open(server, plan)
        try:
            async with asyncio.timeout(plan.timeout + _GRACE_SECONDS):
                report = await channel.exchange(order)
            yield report or wire.Report(failure=server.last_words(), began=True)
        finally:
            self._drop(channel)
            if again:  # but not before the caller has its answer
                asyncio.get_running_loop().call_soon(self._prepare_spare, server, plan, purpose)

    def warm(self, modules: Sequence[str], plan: wire.Plan | None) -> None:
        """Start loading these modules, and have a worker for `plan` waiting once they are loaded."""
        with self.server() as server:
            server.load(modules)
            if plan and not (self._spare and self._spare[0] == _purpose(server, plan)):
                self._take_spare(None)
                self._prepare_spare(server, plan, _purpose(server, plan))

    async def close(self) -> None:
        self._closed = True
        if self._idle:
            self._idle.cancel()
        for channel in self._channels:
            channel.hang_up()  # each is closed by its own call
        self._retire()
        await asyncio.gather(*self._stopping)

    def _retire(self) -> None:
        self._take_spare(None)  # no purpose matches, so it is dropped
        if server := self._server:
            self._server = None
            stopping = asyncio.create_task(server.stop())
            self._stopping.add(stopping)
            stopping.add_done_callback(self._stopping.discard)
            stopping.add_done_callback(lambda _: server.kill())  # also if the task is cancelled unstarted

    def _take_spare(self, purpose: object) -> Channel | None:
        spare, self._spare = self._spare, None
        if spare and spare[0] == purpose and spare[1].waiting:
            return spare[1]
        if spare:
            self._drop(spare[1])
        return None

    def _prepare_spare(self, server: ForkServer, plan: wire.Plan, purpose: object) -> None:
        if self._spare is None and self._server is server:
            with suppress(OSError):
                self._spare = purpose, self._open(server, plan)

    def _open(self, server: ForkServer, plan: wire.Plan) -> Channel:
        channel = server.prepare(plan)
        self._channels.add(channel)
        return channel

    def _drop(self, channel: Channel) -> None:
        self._channels.discard(channel)
        channel.close()


def _purpose(server: ForkServer, plan: wire.Plan) -> object:
    """The rules that confine a spare are tied to the folder itself, not to its name."""
    return server, server.loaded, vars(plan), os.stat(plan.root).st_ino
