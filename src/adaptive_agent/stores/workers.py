"""The threads that run transactions for any event loop.

Writes that wait together share one commit, and so one sync and one wake-up of their loop. None is held
back to wait for company.
"""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from ..core.errors import StoreError

T = TypeVar("T")
Mode = Literal["read", "write", "durable"]  # a plain write may be lost if the machine loses power
Work = Callable[[Any], Any]


class Unreachable(StoreError):
    """A failure that may pass."""

    def __init__(self, message: str) -> None:
        super().__init__("store_unavailable", message)


@dataclass(slots=True)
class _Job:
    mode: Mode
    work: Work
    future: asyncio.Future[Any]
    result: Any = None
    error: BaseException | None = None


class Workers:
    """`transact` runs a list of works as one transaction, and gives their results."""

    def __init__(
        self, transact: Callable[[Mode, list[Work]], list[Any]], *, threads: int, writes_per_commit: int
    ) -> None:
        self._transact, self._writes_per_commit = transact, writes_per_commit
        self._pool, self._free = ThreadPoolExecutor(threads, "adaptive-agent-store"), threads
        self._waiting: deque[_Job] = deque()
        self._lock = threading.Lock()

    def submit(self, mode: Mode, work: Callable[[Any], T]) -> asyncio.Future[T]:
        job = _Job(mode, work, asyncio.get_running_loop().create_future())
        with self._lock:
            if self._free:
                self._pool.submit(self._drain)
                self._free -= 1
            self._waiting.append(job)
        return job.future

    def close(self) -> None:
        """What was submitted still runs."""
        self._pool.shutdown(wait=False)

    def _drain(self) -> None:
        while jobs := self._take():
            self._run(jobs)
            for loop in {job.future.get_loop() for job in jobs}:
                with suppress(RuntimeError):  # the loop has closed
                    loop.call_soon_threadsafe(
                        _deliver, [job for job in jobs if job.future.get_loop() is loop]
                    )

    def _take(self) -> list[_Job]:
        """The next read, or the writes before it. If there is neither, this thread is free again."""
        jobs: list[_Job] = []
        with self._lock:
            while self._waiting and len(jobs) < self._writes_per_commit:
                if jobs and "read" in (jobs[0].mode, self._waiting[0].mode):
                    break
                if not (job := self._waiting.popleft()).future.cancelled():
                    jobs.append(job)
            if not jobs:
                self._free += 1
        return jobs

    def _run(self, jobs: list[_Job]) -> None:
        mode = "durable" if any(job.mode == "durable" for job in jobs) else jobs[0].mode
        try:
            for job, result in zip(jobs, self._transact(mode, [job.work for job in jobs]), strict=True):
                job.result = result
            return
        except BaseException as error:
            if len(jobs) == 1 or isinstance(error, Unreachable):
                for job in jobs:
                    job.error = error
                return
        for job in jobs:  # all were rolled back, and one's failure must not be another's
            self._run([job])


def _deliver(jobs: list[_Job]) -> None:
    for job in jobs:
        if job.future.cancelled():
            continue
        if job.error is None:
            job.future.set_result(job.result)
        else:
            job.future.set_exception(job.error)
