"""Things that outlive one run, such as a warm child process. They belong to the agent."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from .tasks import stop_task

T = TypeVar("T")
_CLOSE_SECONDS = 15.0


class _Held:
    """Enters and leaves a context in one task of its own, as task groups and cancel scopes demand."""

    def __init__(self, context: AbstractAsyncContextManager[Any]) -> None:
        self.opened: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._released = asyncio.Event()
        self.task = asyncio.create_task(self._hold(context))

    async def _hold(self, context: AbstractAsyncContextManager[Any]) -> None:
        async with context as value:
            self.opened.set_result(value)
            await self._released.wait()

    async def value(self) -> Any:
        if not self.opened.done():
            await asyncio.wait([self.opened, self.task], return_when=asyncio.FIRST_COMPLETED)
        if not self.opened.done():
            self.task.result()
        return self.opened.result()

    async def close(self) -> None:
        self._released.set()
        if self.opened.done():
            await asyncio.wait([self.task], timeout=_CLOSE_SECONDS)
        await stop_task(self.task)


class Resources:
    """Open for as long as any run, or an `async with agent` block, uses them."""

    def __init__(self) -> None:
        self.users = 0
        self._held: dict[Hashable, _Held] = {}

    async def keep(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        held = self._held.get(key)
        if held is None or held.task.done():
            held = self._held[key] = _Held(open())
        value: T = await held.value()
        return value

    async def close(self) -> None:
        held, self._held = self._held, {}
        await asyncio.gather(*(one.close() for one in held.values()))
