"""A run's log, and its readers' cursors.

The newest `Buffer.size` events are all kept. Of older ones, only those that may not be dropped.
"""

from __future__ import annotations

import asyncio
import weakref
from bisect import bisect_right
from collections.abc import Callable
from typing import Literal

from msgspec import Struct, structs

from .events import DROPPABLE, Dropped, Event, RunEnded


class Buffer(Struct, frozen=True):
    """How far a reader may fall behind, and whether the reader or the driver then pays."""

    size: int = 1024
    overflow: Literal["drop", "block"] = "drop"

    def __post_init__(self) -> None:
        if self.size < 1:
            raise ValueError("Buffer.size must be at least 1.")
        if self.overflow not in ("drop", "block"):
            raise ValueError(f"Buffer.overflow must be 'drop' or 'block', not {self.overflow!r}.")


class _Signal:
    """Wakes all who wait now. Unlike asyncio.Event, it has no state to reset."""

    def __init__(self) -> None:
        self._waiters: list[asyncio.Future[None]] = []
        self._loop: asyncio.AbstractEventLoop | None = None  # asking for it costs a system call
        self._prune_at = 8

    def wait(self) -> asyncio.Future[None]:
        if len(self._waiters) >= self._prune_at:  # each timeout leaves a cancelled one
            self._waiters = [waiter for waiter in self._waiters if not waiter.done()]
            self._prune_at = 2 * len(self._waiters) + 8
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
        self._waiters.append(waiter := self._loop.create_future())
        return waiter

    def fire(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)


class EventLog:
    def __init__(self, buffer: Buffer) -> None:
        self.last_seq = 0
        self.ended = False
        self.tap: Callable[[Event], None] | None = None
        self._size = buffer.size
        self._blocking = buffer.overflow == "block"
        self._recent: dict[int, Event] = {}
        self._older: list[Event] = []
        self._evicted = 0  # every seq up to this has left `_recent`
        self._cursors: weakref.WeakSet[Cursor] = weakref.WeakSet()
        self._last_read = 0  # holds the pause while there is no cursor
        self.grown, self._read = _Signal(), _Signal()
        self._burst, self._longest_burst = 0, max(1, min(64, buffer.size // 4))

    def append(self, event: Event) -> Event:
        self.last_seq += 1
        event = self._recent[self.last_seq] = structs.replace(event, seq=self.last_seq)
        self.ended = type(event) is RunEnded
        self.grown.fire()
        if self.tap is not None:
            self.tap(event)
        return event

    async def make_room(self) -> None:
        """Await before appending. Evicting only here lets a waiting reader see a whole batch first."""
        self._burst += 1
        if self._burst >= self._longest_burst:
            self._burst = 0
            await asyncio.sleep(0)  # a driver that never waits would starve even a fast reader
        while self._blocking and self.last_seq - self._slowest() >= self._size:
            await self._read.wait()
        while len(self._recent) > self._size:
            self._evicted += 1
            event = self._recent.pop(self._evicted)
            if type(event) not in DROPPABLE:
                self._older.append(event)

    def stop_blocking(self) -> None:
        self._blocking = False
        self._read.fire()

    def cursor(self, after: int) -> Cursor:
        cursor = Cursor(self, max(after, 0))
        if self._blocking:
            self._cursors.add(cursor)
            # One that is dropped by `break` must not keep the run paused for the other readers.
            weakref.finalize(cursor, self._read.fire).atexit = False
            self.mark_read(cursor.position)
        return cursor

    def release(self, cursor: Cursor) -> None:
        self._cursors.discard(cursor)
        self._read.fire()

    def mark_read(self, position: int) -> None:
        if self._blocking:
            self._last_read = max(self._last_read, position)
            self._read.fire()

    def following(self, position: int) -> Event:
        if position >= self._evicted:
            return self._recent[position + 1]
        index = bisect_right(self._older, position, key=lambda event: event.seq)
        next_seq = self._older[index].seq if index < len(self._older) else self._evicted + 1
        if next_seq == position + 1:
            return self._older[index]
        return Dropped(next_seq - position - 1, seq=next_seq - 1)

    def _slowest(self) -> int:
        return min((cursor.position for cursor in self._cursors), default=self._last_read)


class Cursor:
    """One reader's place in a run. A class, as a timeout or a `break` would spoil a generator."""

    def __init__(self, log: EventLog, position: int) -> None:
        self._log = log
        self.position = position

    def __aiter__(self) -> Cursor:
        return self

    async def __anext__(self) -> Event:
        if not (events := await self.batch(1)):
            raise StopAsyncIteration
        return events[0]

    async def batch(self, limit: int = 512) -> list[Event]:
        """All that is ready, waiting for at least one event. Empty once the run has been read."""
        log = self._log
        events: list[Event] = []
        while self.position >= log.last_seq and not log.ended:
            await log.grown.wait()
        while self.position < log.last_seq and len(events) < limit:
            events.append(event := log.following(self.position))
            self.position = event.seq
        log.mark_read(self.position)
        return events

    def close(self) -> None:
        """Stop holding back a blocking run."""
        self._log.release(self)
