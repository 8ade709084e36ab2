"""Idle things that are costly to start, kept for a while in case they are wanted again."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from typing import Generic, Protocol, Self, TypeVar


class Warm(Protocol):
    @property
    def alive(self) -> bool: ...

    async def stop(self) -> None: ...


T = TypeVar("T", bound=Warm)


class Pool(Generic[T]):
    """Holds at most `size` items, each for at most `seconds`. Leaving the block stops them all."""

    def __init__(self, size: int, seconds: float) -> None:
        self._size, self._seconds = size, seconds
        self._idle: dict[Hashable, tuple[T, asyncio.TimerHandle]] = {}
        self._stopping: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._size = 0
        for key in list(self._idle):
            self._evict(key)
        await asyncio.gather(*self._stopping)

    def take(self, key: Hashable) -> T | None:
        """The caller owns the item until it puts it back."""
        if key not in self._idle:
            return None
        item, expiry = self._idle.pop(key)
        expiry.cancel()
        if item.alive:
            return item
        self.discard(item)
        return None

    def put(self, key: Hashable, item: T) -> None:
        self._evict(key)
        self._idle[key] = item, asyncio.get_running_loop().call_later(self._seconds, self._evict, key)
        while len(self._idle) > self._size:
            self._evict(next(iter(self._idle)))

    async def stop(self, key: Hashable) -> None:
        """Once this returns, the key's item has stopped, as has any that was on its way out."""
        self._evict(key)
        if self._stopping:
            await asyncio.wait(self._stopping)

    def discard(self, item: T) -> None:
        """Stop it in the background. The pool waits for that before it closes."""
        task = asyncio.create_task(item.stop())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)

    def _evict(self, key: Hashable) -> None:
        if (item := self.take(key)) is not None:
            self.discard(item)
