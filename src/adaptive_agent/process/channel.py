"""A child that speaks JSON lines to the runs attached to it."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core.errors import DriverError
from ..core.events import Raw, Spawned, Stderr
from ..core.wire import to_json
from .child import Child, Exit, Launch
from .inbox import Inbox
from .lines import MAX_LINE_BYTES, Message, parse

_GARBLED_CHARS = 10_000


class Refused(DriverError):
    """The child answered a request with an error."""

    def __init__(self, message: str, code: object = None) -> None:
        super().__init__("provider_error", message)
        self.code = code


class Channel:
    """An inbox gets messages as dicts, and Spawned, Stderr and Raw as ready events."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.inboxes: list[Inbox] = []
        self.child = Child(self._on_line, self._on_stderr)
        self.child.exited.add_done_callback(self._on_exit)
        self._stopping = False
        self._ids = itertools.count(1)
        self._replies: dict[Hashable, asyncio.Future[Any]] = {}

    @property
    def alive(self) -> bool:
        return not (self._stopping or self.child.exited.done())

    async def start(self, launch: Launch) -> None:
        try:
            await self.child.start(launch)
        except OSError as error:
            problem = f"Could not run {launch.command[0]} in {launch.cwd}: {error.strerror}."
            raise DriverError("cli_missing", problem) from error
        self._tell_all(Spawned(self.child.pid, launch.command[0]))

    async def stop(self) -> None:
        self._stopping = True
        await self.child.stop()

    @contextmanager
    def attached(self, inbox: Inbox) -> Iterator[None]:
        self.inboxes.append(inbox)
        try:
            yield
        finally:
            self.inboxes.remove(inbox)

    def send(self, message: Message) -> None:
        self.child.write(to_json(message) + b"\n")

    def receive(self, message: Message, size: int) -> None:
        """Subclasses take replies out, and route the rest."""
        for inbox in self.inboxes:
            inbox.heard_at = time.monotonic()
            inbox.put(message, size)

    async def exchange(self, key: Hashable, request: Message) -> Any:
        """Send a request, and wait until `settle` is called with its key."""
        if self.child.exited.done():
            raise self.failure(self.child.exited.result())
        reply = self._replies[key] = asyncio.get_running_loop().create_future()
        try:
            self.send(request)
            return await reply
        finally:
            del self._replies[key]
            if reply.done() and not reply.cancelled():
                reply.exception()  # seen, even if the caller was cancelled first

    def settle(self, key: object, result: Any, error: Exception | None = None) -> None:
        reply = self._replies.get(key) if isinstance(key, int | str) else None
        if reply is not None and not reply.done():
            if error is None:
                reply.set_result(result)
            else:
                reply.set_exception(error)

    def failure(self, end: Exit) -> DriverError:
        if end.overlong:
            problem = f"{self.name} wrote a line of more than {MAX_LINE_BYTES >> 20} MiB and was stopped."
            return DriverError("line_too_long", problem)
        how = "ended"
        if end.status is not None:
            how = f"was ended by signal {-end.status}" if end.status < 0 else f"exited with {end.status}"
        said = f" It said: {end.stderr}" if end.stderr else ""
        return DriverError("agent_crashed", f"{self.name} {how} before it finished.{said}")

    def _on_line(self, line: bytes) -> None:
        if (message := parse(line)) is not None:
            self.receive(message, len(line))
        elif line.strip():
            text = line[:_GARBLED_CHARS].decode(errors="replace")
            self._tell_all(Raw(self.name, text), len(text))

    def _on_stderr(self, text: str) -> None:
        self._tell_all(Stderr(text), len(text))

    def _tell_all(self, event: Raw | Spawned | Stderr, size: int = 0) -> None:
        for inbox in self.inboxes:
            inbox.put(event, size)

    def _on_exit(self, exited: asyncio.Future[Exit]) -> None:
        for key in self._replies:
            self.settle(key, None, self.failure(exited.result()))
        for inbox in self.inboxes:
            inbox.fail(self.failure(exited.result()))
