"""One call from start to end: prepare a confined worker, serve it, enforce the limits and report.

All that can be done before the code is known is done then, so a waiting supervisor answers at once.
"""

from __future__ import annotations

import marshal
import os
import select
import time

from . import confine, strays, wire, worker
from .descriptors import close_all_but, receive_descriptor, socket_pair
from .staging import Brokered, Copied

_TICK_SECONDS = 0.02
_KILL = 9


def supervise(channel: int, folder: str) -> None:
    """`folder` stays until the host, having taken what the call wrote, closes `channel`."""
    try:
        call = _Call(wire.Plan(**marshal.loads(wire.receive(channel))), folder, channel)
    except Exception as failure:
        wire.send(channel, wire.Report(failure=str(failure) or repr(failure)).encode())
        return
    try:
        try:
            report = call.run(wire.receive(channel))
        except OSError as failure:
            report = wire.Report(failure=str(failure), began=True)
        call.kill()
        wire.send(channel, report.encode())
        os.read(channel, 1)
    finally:
        call.reap()


class _Capture:
    """The first `limit` bytes from a pipe. The rest is read and dropped, so that the writer never blocks."""

    def __init__(self, fd: int, limit: int) -> None:
        self.fd, self._limit = fd, limit
        self.data = bytearray()
        self.truncated = False
        os.set_blocking(fd, False)

    def read(self) -> bool:
        """False once there is nothing to read."""
        try:
            part = os.read(self.fd, 1 << 16)
        except BlockingIOError:
            return False
        room = self._limit - len(self.data)
        self.data += part[:room]
        self.truncated |= len(part) > room
        return bool(part)

    def drain(self) -> bytes:
        while not self.truncated and self.read():
            pass
        return bytes(self.data)


class _Call:
    def __init__(self, plan: wire.Plan, folder: str, channel: int) -> None:
        self._plan, self._channel, self._folder = plan, channel, folder
        self._status: int | None = None
        for path in folder, f"{folder}/upper", f"{folder}/scratch":
            os.mkdir(path, 0o700)
        confine.supervisor(plan, folder)
        self._stdout, self._stderr = (self._capture_stream(fd) for fd in (1, 2))
        link = self._fork(f"{folder}/scratch")
        if plan.tier not in wire.LINUX_TIERS:
            strays.record(folder, self._pid)
        brokered = plan.tier in wire.BROKERED_TIERS
        try:
            listener = receive_descriptor(link) if brokered else -1
            wire.receive(link)
        except EOFError:
            self.reap()
            reason = self._stderr.drain().decode(errors="replace").strip()
            raise OSError(reason or "the worker did not start") from None
        os.close(link)
        self._files = Brokered(plan, folder, self._pid, listener) if brokered else Copied(plan, folder)

    def _capture_stream(self, fd: int) -> _Capture:
        ours, theirs = os.pipe()
        os.dup2(theirs, fd)
        os.close(theirs)
        return _Capture(ours, self._plan.output_bytes)

    def _fork(self, scratch: str) -> int:
        (orders, self._orders), (results, result), (link, their_link) = os.pipe(), os.pipe(), socket_pair()
        self._pid = os.fork()
        if self._pid == 0:
            close_all_but(orders, result, their_link)
            worker.begin(self._plan, scratch, orders, result, their_link)
        for fd in orders, result, their_link:
            os.close(fd)
        self._result = _Capture(results, wire.RESULT_BYTES)
        return link

    def run(self, message: bytes) -> wire.Report:
        wire.send(self._orders, wire.frame(message))
        self._files.begin(wire.Order(**marshal.loads(message)))
        stopped = self._serve()
        self.kill()
        if self._files.may_have_written() or not self._has_result():
            self.reap()  # nothing may change a file once we have looked at it
            stopped = stopped or ("disk" if self._files.over_quota() else "")
        stdout, stderr = self._stdout.drain(), self._stderr.drain()
        return wire.Report(
            stopped=stopped,
            exit_code=os.waitstatus_to_exitcode(self._status or 0),
            result=self._result.drain()[wire.HEADER_BYTES :],
            stdout=stdout,
            stderr=stderr,
            truncated=self._stdout.truncated or self._stderr.truncated,
            **self._files.findings(),
        )

    def _serve(self) -> str:
        """Until the worker is done. Returns the limit that stopped it, if one did."""
        readers = {capture.fd: capture.read for capture in (self._stdout, self._stderr, self._result)}
        readers.update(self._files.readers())
        poller = select.poll()
        for fd in *readers, self._channel:
            poller.register(fd, select.POLLIN)
        now = time.monotonic()
        deadline, next_check = now + self._plan.timeout, now + _TICK_SECONDS
        while not self._has_result():
            for fd, events in poller.poll(_TICK_SECONDS * 1000):
                if fd == self._channel:
                    raise EOFError  # the host cancelled the call, or died
                if not (events & select.POLLIN and readers[fd]()):
                    poller.unregister(fd)
            if self._result.truncated:
                return "result"
            if (now := time.monotonic()) >= next_check:
                if self._exited():
                    break
                if now >= deadline or self._files.over_quota():
                    return "time" if now >= deadline else "disk"
                # A slow check is made less often, to leave the tool most of the time.
                next_check = min(deadline, now + max(_TICK_SECONDS, 5 * (time.monotonic() - now)))
        return ""

    def _has_result(self) -> bool:
        data = self._result.data
        return len(data) >= wire.HEADER_BYTES + int.from_bytes(data[: wire.HEADER_BYTES])

    def _exited(self) -> bool:
        pid, status = os.waitpid(self._pid, os.WNOHANG)
        if pid:
            self.kill()
            self._status = status
        return bool(pid)

    def kill(self) -> None:
        """The worker leads a process group. Only with the sandbox off can that have other members."""
        if self._status is None:
            try:
                os.killpg(self._pid, _KILL)
            except (ProcessLookupError, PermissionError):  # macOS refuses a group that has already ended
                return
            finally:
                strays.forget(self._folder)

    def reap(self) -> None:
        if self._status is None:
            self.kill()
            self._status = os.waitpid(self._pid, 0)[1]
