"""Turns Ctrl-C and termination into orderly cancellation, so that cleanup always runs."""

from __future__ import annotations

import asyncio
import signal
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..core.run import Run

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Signals:
    """A signal cancels the whole command, unless `diverted` has put something gentler in its way."""

    def __init__(self) -> None:
        self.last: int | None = None
        self._stop: Callable[[], object] = lambda: None

    @property
    def exit_code(self) -> int:
        return 128 + (self.last or signal.SIGINT)

    @property
    def terminated(self) -> bool:
        return self.last not in (None, signal.SIGINT)

    def run(self, command: Coroutine[Any, Any, int]) -> int:
        try:
            return asyncio.run(self._guarded(command))
        except asyncio.CancelledError:
            return self.exit_code

    @contextmanager
    def diverted(self, stop: Callable[[], object]) -> Iterator[None]:
        earlier, self._stop = self._stop, stop
        try:
            yield
        finally:
            self._stop = earlier

    @asynccontextmanager
    async def cancelling(self, run: Run) -> AsyncIterator[None]:
        """Meanwhile a signal cancels only this run, so its reader still gets to the end."""
        stopping: list[asyncio.Task[None]] = []
        try:
            with self.diverted(lambda: stopping.append(asyncio.create_task(run.cancel()))):
                yield
        finally:
            await asyncio.gather(*stopping)

    async def _guarded(self, command: Coroutine[Any, Any, int]) -> int:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        self._stop = task.cancel
        for number in _STOPPING:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(number, self._received, number)
        return await command

    def _received(self, number: int) -> None:
        if not self.terminated:
            self.last = number
        self._stop()
