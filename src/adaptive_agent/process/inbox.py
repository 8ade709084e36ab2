"""What a child has said to one run and the run has yet to take.

A shared child cannot be paused for one slow reader, so a backlog goes to a temporary file.
"""

from __future__ import annotations

import asyncio
import time
from collections import deque
from typing import IO, Any

from ..core.errors import DriverError

_MEMORY_BYTES = 8 << 20
_DISK_BYTES = 1 << 30


class Inbox:
    def __init__(self, memory_bytes: int = _MEMORY_BYTES, disk_bytes: int = _DISK_BYTES) -> None:
        self.heard_at = time.monotonic()
        self._items: deque[tuple[Any, int]] = deque()
        self._room, self._disk_bytes = memory_bytes, disk_bytes
        self._spill: IO[bytes] | None = None
        self._read_at = self._write_at = 0
        self._error: BaseException | None = None
        self._filled = asyncio.Event()

    def put(self, item: Any, size: int = 0) -> None:
        if self._error is not None:
            return
        if self._spill is None and (size <= self._room or not self._items):
            self._items.append((item, size))
            self._room -= size
        else:
            try:
                self._write(item)
            except OSError as error:
                self.fail(DriverError("backlog", f"The run's reader fell too far behind: {error}"))
        self._filled.set()

    def fail(self, error: BaseException) -> None:
        """`get` raises this once it has handed over what came before."""
        self._error = self._error or error
        self._filled.set()

    async def get(self) -> Any:
        while not self._items:
            if self._spill is not None:
                return self._read(self._spill)
            if self._error is not None:
                raise self._error
            self._filled.clear()
            await self._filled.wait()
        item, size = self._items.popleft()
        self._room += size
        return item

    def close(self) -> None:
        self.fail(DriverError("cancelled", "The run is over."))
        if self._spill is not None:
            self._spill.close()
            self._spill = None

    def _write(self, item: Any) -> None:
        import pickle  # the file has no name, so only we can write to it
        import tempfile

        if self._write_at > self._disk_bytes:
            raise OSError(f"more than {self._disk_bytes >> 20} MiB of output is waiting.")
        if self._spill is None:
            self._spill = tempfile.TemporaryFile()  # noqa: SIM115 - closed once it has been read
        self._spill.seek(self._write_at)
        self._write_at += self._spill.write(pickle.dumps(item))

    def _read(self, spill: IO[bytes]) -> Any:
        import pickle

        spill.seek(self._read_at)
        item = pickle.load(spill)
        self._read_at = spill.tell()
        if self._read_at >= self._write_at:
            spill.close()
            self._spill, self._read_at, self._write_at = None, 0, 0
        return item
