"""What SQLite and PostgreSQL have in common: transactions on worker threads, retries and wake-ups.

Nothing here belongs to an event loop, so one store serves `run_sync` calls from any thread. A
transaction is run again if its reply was lost or it shared a failed commit, so each must be safe to repeat.
"""

from __future__ import annotations

import asyncio
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar

from ..core.errors import StoreError
from .workers import Mode, Unreachable, Work, Workers

T = TypeVar("T")
PATIENCE_SECONDS = 10.0


class Connection(Protocol):
    """Statements use `?`, and may end in FOR UPDATE."""

    def begin(self, mode: Mode) -> None: ...

    def execute(self, statement: str, *values: object) -> list[Any]: ...

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None: ...

    def is_alive(self, owner: str) -> bool:
        """Whether the process behind a lease or a run is still there."""

    def ring(self, *topics: str) -> None:
        """On commit, wake those who listen, where the database can. They also look now and then."""

    def close(self) -> None: ...


class Database(ABC):
    poll_seconds: float  # how often to look for what no wake-up announced

    def __init__(self, *, threads: int, writes_per_commit: int) -> None:
        self.owner = os.urandom(12).hex()
        self._workers = Workers(self._run, threads=threads, writes_per_commit=writes_per_commit)
        self._idle: list[Connection] = []
        self._bells: dict[str, set[Callable[[], object]]] = {}
        self._chores: list[Callable[[Connection], object]] = []
        self._lock, self._opening = threading.Lock(), threading.Lock()
        self._opened_by: int | None = None
        self._closed = False

    @abstractmethod
    def _connect(self) -> Connection: ...

    @abstractmethod
    def _enlist(self, connection: Connection) -> None:
        """Once: bring the format up to date, and make this owner alive."""

    @abstractmethod
    def _examine(self) -> str:
        """Refuse what `_enlist` would, with no write. Returns words for where the store is."""

    @abstractmethod
    def _retire(self) -> None:
        """Undo `_enlist`, so that what this owner still holds is free."""

    @abstractmethod
    def _explain(self, error: Exception) -> StoreError | None:
        """None unless the error is the database's."""

    async def transact(
        self, mode: Mode, work: Callable[[Connection], T], *, patience: float = PATIENCE_SECONDS
    ) -> T:
        """Waits out an outage for `patience` seconds, but not a store that never opened."""
        deadline, pause = time.monotonic() + patience, 0.02
        while True:
            self._require_usable()
            try:
                return await self._workers.submit(mode, work)
            except Unreachable:
                if self._opened_by is None or time.monotonic() + pause > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, 0.5)

    async def check(self) -> str:
        """Where the store is, or StoreError if it could not be opened. Creates and migrates nothing."""

        def examine() -> str:
            with self._explaining():
                return self._examine()

        return await asyncio.to_thread(examine)

    async def eventually(self, chore: Callable[[Connection], object]) -> None:
        """A write that must happen, though nobody can wait for it: now, or when the store is back."""
        try:
            await self.transact("write", chore, patience=0)
        except StoreError:
            if self._opened_by is not None:
                with self._lock:
                    self._chores.append(chore)

    @contextmanager
    def listening(self, topic: str, wake: Callable[[], object]) -> Iterator[None]:
        """`wake` is called on the present event loop."""
        loop = asyncio.get_running_loop()

        def bell() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(wake)

        with self._lock:
            self._bells.setdefault(topic, set()).add(bell)
        try:
            yield
        finally:
            with self._lock:
                self._bells[topic].remove(bell)
                if not self._bells[topic]:
                    del self._bells[topic]

    def close(self) -> None:
        if self._closed or self._opened_by not in (None, os.getpid()):
            return
        self._closed = True
        self._workers.close()
        if self._opened_by is not None:
            self._retire()
        self._close_idle()

    def _require_usable(self) -> None:
        if self._closed:
            raise StoreError("store_unavailable", "The store has been closed.")
        if self._opened_by not in (None, os.getpid()):
            raise StoreError("store_unavailable", "The store was opened before a fork. Make one per process.")

    def _wake(self, topic: str) -> None:
        with self._lock:
            bells = tuple(self._bells.get(topic, ()))
        for bell in bells:
            bell()

    def _run(self, mode: Mode, works: list[Work]) -> list[Any]:
        with self._explaining(), self._connection() as connection:
            self._catch_up(connection)
            with transaction(connection, mode):
                return [work(connection) for work in works]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (explained := self._explain(error)) is None:
                raise
            self._close_idle()  # after a restart, the others are broken too
            raise explained from error

    def _catch_up(self, connection: Connection) -> None:
        while chores := self._chores[:100]:
            with transaction(connection, "write"):
                for chore in chores:
                    chore(connection)
            with self._lock:
                self._chores = [chore for chore in self._chores if chore not in chores]

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._open()
        try:
            yield connection
        finally:
            self._idle.append(connection)
            if self._closed:
                self._close_idle()

    def _open(self) -> Connection:
        connection = self._connect()
        try:
            with self._opening:
                if self._opened_by is None:
                    self._enlist(connection)
                    self._opened_by = os.getpid()
        except BaseException:
            connection.close()
            raise
        return connection

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


@contextmanager
def transaction(connection: Connection, mode: Mode) -> Iterator[None]:
    connection.begin(mode)
    try:
        yield
        connection.execute("COMMIT")
    except BaseException:
        with suppress(Exception):  # the first error says more
            connection.execute("ROLLBACK")
        raise
