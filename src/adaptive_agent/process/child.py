"""One child process under a keeper. Both of its pipes are read for as long as it lives."""

from __future__ import annotations

import asyncio
import codecs
import marshal
import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..core.tasks import uninterrupted
from . import keeper
from .lines import LineSplitter, LineTooLong

_STDERR_TAIL_CHARS = 2000
_SWEEP_SECONDS = 6.0
_KILL_ROUNDS = 50
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")  # some Pythons do not start without them


@dataclass(frozen=True)
class Launch:
    command: Sequence[str]  # the first word is an absolute path
    cwd: str
    env: Mapping[str, str] = field(repr=False)  # it holds the agent's keys


@dataclass(frozen=True)
class Exit:
    status: int | None  # negative for a signal; None if unknown
    stderr: str  # the last of it
    overlong: bool = False  # it was stopped for writing a line past the cap


class Child(asyncio.SubprocessProtocol):
    """`exited` resolves after the last line was delivered and the whole tree is gone."""

    def __init__(self, on_line: Callable[[bytes], None], on_stderr: Callable[[str], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self.pid = 0
        self.exited: asyncio.Future[Exit] = self._loop.create_future()
        self._on_line, self._on_stderr = on_line, on_stderr
        self._lines = LineSplitter()
        self._decode_stderr = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._stderr = ""
        self._overlong = False
        self._reports = b""
        self._answered = asyncio.Event()
        self._transport: asyncio.SubprocessTransport | None = None
        self._control: socket.socket | None = None

    async def start(self, launch: Launch) -> None:
        """Raises OSError if the program cannot be run."""
        try:
            await uninterrupted(self._start_keeper())
            assert self._control is not None
            orders = marshal.dumps((list(launch.command), launch.cwd, dict(launch.env)))
            await self._loop.sock_sendall(self._control, orders)
            await self._answered.wait()
            if not self.pid:
                number = self._reported(b"errno")
                raise OSError(number, os.strerror(number) if number else self._stderr or "It ended at once")
        except BaseException:
            await self.stop()
            raise

    async def _start_keeper(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            ours.setblocking(False)
            self._control = ours
            await self._loop.subprocess_exec(
                lambda: self,
                *(sys.executable, "-I", "-S", keeper.__file__, str(theirs.fileno())),
                env={name: os.environ[name] for name in _LOADER_VARIABLES if name in os.environ},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the host, which then stops its children in order
            )

    def write(self, data: bytes) -> None:
        """Never waits. What a dead child cannot take is dropped: `exited` tells that story."""
        if (stdin := self._stdin()) is not None:
            stdin.write(data)

    def close_input(self) -> None:
        if (stdin := self._stdin()) is not None:
            stdin.close()

    async def stop(self) -> None:
        """Close its input, then SIGTERM and SIGKILL the tree. Safe to repeat."""
        await uninterrupted(self._stop())

    async def _stop(self) -> None:
        if self._transport is not None:
            self.close_input()
            self._hang_up()
            await asyncio.wait([self.exited], timeout=_SWEEP_SECONDS)
            if not self.exited.done():
                keeper.send_signal(keeper.descendants(self._transport.get_pid()), signal.SIGKILL)
                self._abandon()
                await asyncio.wait([self.exited], timeout=1)
        elif self._control is not None:
            self._control.close()

    async def kill_marked(self, variable: str, value: str) -> None:
        """Kill the descendants that have this in their environment, and wait for them. Linux only."""
        mark = f"{variable}={value}".encode()
        doomed: set[int] = set()
        for _ in range(_KILL_ROUNDS):
            if self._transport is None or self.exited.done():
                return
            living = keeper.descendants(self._transport.get_pid())
            for pid in living:
                if pid != self.pid and pid not in doomed and _has_mark(pid, mark):
                    doomed |= {pid, *keeper.descendants(pid)}
            if not (doomed := doomed.intersection(living)):
                return
            keeper.send_signal(list(doomed), signal.SIGKILL)
            await asyncio.sleep(0.01)

    def _stdin(self) -> asyncio.WriteTransport | None:
        pipe = self._transport.get_pipe_transport(0) if self._transport else None
        return None if pipe is None or pipe.is_closing() else pipe  # type: ignore[return-value]

    def _hang_up(self) -> None:
        if self._control is not None:
            with suppress(OSError):
                self._control.shutdown(socket.SHUT_WR)

    def _abandon(self) -> None:
        """Let go of pipes that some survivor still holds."""
        if self._transport is not None and not self.exited.done():
            stdin: asyncio.WriteTransport = self._transport.get_pipe_transport(0)  # type: ignore[assignment]
            if stdin.get_write_buffer_size():
                stdin.abort()
            self._transport.close()

    def _reported(self, word: bytes) -> int | None:
        words = self._reports.split()
        return int(words[words.index(word) + 1]) if word in words[:-1] else None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport  # type: ignore[assignment]
        assert self._control is not None
        self._loop.add_reader(self._control, self._read_reports)

    def _read_reports(self) -> None:
        assert self._control is not None
        data = b""
        with suppress(OSError):
            data = self._control.recv(256)
        if not data:
            self._loop.remove_reader(self._control)
        self._reports += data
        self.pid = self._reported(b"pid") or 0
        self._answered.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            if text := self._decode_stderr(data):
                self._stderr = (self._stderr + text)[-_STDERR_TAIL_CHARS:]
                self._on_stderr(text)
        elif not self._overlong:
            try:
                lines = self._lines.feed(data)
            except LineTooLong:
                self._overlong = True
                self._hang_up()
                return
            for line in lines:
                self._on_line(line)

    def process_exited(self) -> None:
        assert self._transport is not None
        if self.pid and self._transport.get_returncode() == -signal.SIGKILL:
            keeper.send_signal([-self.pid], signal.SIGKILL)  # the keeper had no chance to sweep
        self._loop.call_later(1.0, self._abandon)

    def connection_lost(self, exc: Exception | None) -> None:
        assert self._transport is not None
        assert self._control is not None
        if rest := self._lines.flush():
            self._on_line(rest)
        self._transport.close()
        self._read_reports()
        self._loop.remove_reader(self._control)
        self._control.close()
        self.exited.set_result(Exit(self._reported(b"exit"), self._stderr.strip(), self._overlong))


def _has_mark(pid: int, mark: bytes) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:
        return mark in file.read().split(b"\0")
    return False
