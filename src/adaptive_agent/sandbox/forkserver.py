"""The host's end of the fork server: start it, open a channel to a new supervisor, and stop it."""

from __future__ import annotations

import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..workspace.home import Home
from . import runtime
from .inside import strays, wire

if TYPE_CHECKING:
    from .mirror import Mirror

_STOP_SECONDS = 10.0


class Channel:
    """One call. Closing it, at any moment, ends the call's processes and deletes its files."""

    def __init__(self, link: socket.socket, plan: wire.Plan) -> None:
        self._link = link
        link.setblocking(False)
        self._unsent = plan.encode()
        with suppress(OSError):
            self._unsent = self._unsent[link.send(self._unsent) :]

    async def exchange(self, order: wire.Order) -> wire.Report | None:
        """None if the supervisor has gone."""
        loop, data = asyncio.get_running_loop(), bytearray()
        with suppress(ConnectionError):  # a supervisor that gave up has left its report for us
            await loop.sock_sendall(self._link, self._unsent + order.encode())
        while len(data) < wire.HEADER_BYTES + int.from_bytes(data[: wire.HEADER_BYTES]):
            try:
                part = await loop.sock_recv(self._link, 1 << 16)
            except ConnectionError:
                return None
            if not part:
                return None
            data += part
        return wire.Report(**marshal.loads(data[wire.HEADER_BYTES :]))

    @property
    def waiting(self) -> bool:
        """False if the supervisor has ended, or has already reported a failure."""
        try:
            self._link.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def hang_up(self) -> None:
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()  # closing is not enough if the host has forked
        self._link.close()


class ForkServer:
    """Making one returns at once: the interpreter starts up while the host gets on with other work."""

    def __init__(self, workspace_root: Path) -> None:
        self._home = Home(workspace_root)
        self.folder = self._home.path
        self._mirrors: list[Mirror] = []
        self.loaded: frozenset[str] = frozenset()  # or asked for: a later channel waits for it
        # What the server has yet to answer. macOS loses a socket that is closed while in transit.
        self._unanswered: deque[socket.socket | asyncio.Event] = deque()
        self._ended = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._control, theirs = socket.socketpair()
        self._control.settimeout(_STOP_SECONDS)
        command = [sys.executable, "-I", "-S", "-X", "utf8", runtime.BOOT, "server", str(self.folder)]
        try:
            with theirs, open(self.folder / "errors", "wb") as errors:
                self._process = subprocess.Popen(
                    [*command, *runtime.sites()],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    env=runtime.environment(),
                    cwd="/",
                    start_new_session=True,  # Ctrl-C is for the host to handle
                )
        except OSError:
            self._control.close()
            self._home.remove()
            raise
        self._loop.add_reader(self._control, self._hear)

    def _hear(self) -> None:
        try:
            answers = self._control.recv(256)
        except OSError:
            answers = b""
        if not answers:
            self._hang_up()
        for _ in answers:
            self._settle()

    def _settle(self) -> None:
        request = self._unanswered.popleft()
        request.set() if isinstance(request, asyncio.Event) else request.close()

    def _hang_up(self) -> None:
        if not self._ended.is_set():
            self._ended.set()
            self._loop.remove_reader(self._control)
        while self._unanswered:
            self._settle()

    def _expect_answer(self, request: socket.socket | asyncio.Event) -> None:
        self._unanswered.append(request)
        if self._ended.is_set():
            self._settle()

    def load(self, modules: Sequence[str]) -> None:
        """Have the server import these, so that every later worker starts with them."""
        for name in modules:
            if name not in self.loaded:
                self.loaded |= {name}
                with suppress(OSError):
                    self._control.sendall(wire.LOAD + wire.frame(name.encode()))
                self._expect_answer(asyncio.Event())

    async def finish_loading(self) -> None:
        for loading in self._loading():
            await loading.wait()

    def _loading(self) -> list[asyncio.Event]:
        return [request for request in self._unanswered if isinstance(request, asyncio.Event)]

    @property
    def alive(self) -> bool:
        return self._process.poll() is None and self.folder.is_dir()

    def last_words(self) -> str:
        with suppress(OSError, IndexError):
            return (self.folder / "errors").read_text(errors="replace").splitlines()[-1]
        return "the sandbox's process ended"

    def prepare(self, plan: wire.Plan) -> Channel:
        ours, theirs = socket.socketpair()
        with suppress(OSError):  # a dead server shows as a channel with no report
            socket.send_fds(self._control, [wire.CHANNEL], [theirs.fileno()])
        self._expect_answer(theirs)
        return Channel(ours, plan)

    @contextmanager
    def mirror(self) -> Iterator[Mirror]:
        """A copy of the workspace for one call at a time. It lives in this server's folder."""
        from .mirror import Mirror

        mirror = self._mirrors.pop() if self._mirrors else Mirror(self.folder / f"copy-{os.urandom(8).hex()}")
        yield mirror
        self._mirrors.append(mirror)  # not after an error: a thread or a tool may still be using it

    async def stop(self) -> None:
        """Hang up every channel first. Returns when no process or file is left."""
        try:
            # A server that is still starting has no children, so there is nothing to wait for.
            # One that is loading a library would keep us waiting, and its children end with it.
            if (self.folder / wire.STARTED).exists() and not self._loading():
                with suppress(OSError):
                    self._control.shutdown(socket.SHUT_WR)
                    async with asyncio.timeout(_STOP_SECONDS):
                        await self._ended.wait()
        finally:
            self.kill()

    def kill(self) -> None:
        """Supervisors are in the server's process group, and a worker dies with its supervisor."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        for folder in self.folder.glob("*"):
            strays.end(str(folder))
        self._hang_up()
        self._control.close()
        self._home.remove()
