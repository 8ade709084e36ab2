"""A run as any process sees it through the store: find it, read it, answer it, cancel it."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Container, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from time import monotonic

from ..core.decisions import Reply
from ..core.errors import StoreError
from ..core.events import DecisionEnded, DecisionStarted, Event
from . import journal
from .database import Database
from .journal import Command, Lookup, StoredRun

_READ_PATIENCE_SECONDS = 30.0
_OWNER_SECONDS = 45.0  # more than a driver is given to stop


class RemoteRuns:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def look_up(self, by: Lookup, value: str) -> StoredRun | None:
        run = await self._database.transact("read", partial(journal.look_up, by, value))
        if run is not None and run.orphaned:
            await self._database.transact("write", partial(journal.bury, run.id))
            return await self._database.transact("read", partial(journal.look_up, "id", run.id))
        return run

    async def logs(self, session: str, *, skip: Container[str] = ()) -> dict[str, list[Event]]:
        """Those still kept, by run id and oldest first. A live run's is as far as it has got."""
        logs = {}
        for run_id in await self._database.transact("read", partial(journal.run_ids, session)):
            if run_id not in skip and await self.look_up("id", run_id):  # which ends a dead owner's log
                logs[run_id] = await self._database.transact("read", partial(journal.whole_log, run_id))
        return {run_id: log for run_id, log in logs.items() if log}

    @asynccontextmanager
    async def follow(self, run_id: str, after: int) -> AsyncIterator[Follower]:
        with _watching(self._database, run_id) as watch:
            yield Follower(self._database, run_id, after, watch)

    async def decide(self, run_id: str, decision_id: str, reply: Reply) -> bool:
        return await self._ask_owner(run_id, Command("decide", decision_id, reply))

    async def guide(self, run_id: str, text: str) -> bool:
        return await self._ask_owner(run_id, Command("guide", text=text))

    async def _ask_owner(self, run_id: str, command: Command) -> bool:
        command_id = os.urandom(12).hex()
        with _watching(self._database, run_id, _OWNER_SECONDS) as watch:
            await self._send(run_id, command_id, command)
            try:
                while True:
                    ask = partial(journal.answer, run_id, command_id)
                    accepted, run = await self._database.transact("read", ask)
                    if run is None or run.done:
                        return accepted
                    await watch.news_of(run)
            except StoreError:  # the caller is told that it failed, so it must not take effect later
                await self._database.eventually(partial(journal.withdraw, run_id, command_id))
                raise

    async def cancel(self, run_id: str) -> None:
        with _watching(self._database, run_id, _OWNER_SECONDS) as watch:
            await self._send(run_id, "cancel", Command("cancel"))
            while (run := await self.look_up("id", run_id)) and not run.done:
                await watch.news_of(run)

    async def _send(self, run_id: str, command_id: str, command: Command) -> None:
        await self._database.transact("write", partial(journal.send, run_id, command_id, command))


class _Watch:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database, self._deadline = database, monotonic() + seconds
        self.rung = asyncio.Event()

    async def news_of(self, run: StoredRun) -> None:
        """Return when the run is worth another look."""
        if run.orphaned:
            return await self._database.transact("write", partial(journal.bury, run.id))
        if monotonic() > self._deadline:
            raise StoreError("store_unavailable", "The server that owns this run does not answer.")
        with suppress(TimeoutError):
            async with asyncio.timeout(self._database.poll_seconds):
                await self.rung.wait()
        return self.rung.clear()


@contextmanager
def _watching(database: Database, run_id: str, seconds: float = float("inf")) -> Iterator[_Watch]:
    watch = _Watch(database, seconds)
    with database.listening(run_id, watch.rung.set):
        yield watch


class Follower:
    """One reader's place in a stored log."""

    def __init__(self, database: Database, run_id: str, after: int, watch: _Watch) -> None:
        self._database, self._run_id, self._position, self._watch = database, run_id, after, watch
        self._ready: list[Event] = []
        self._waiting: set[str] = set()
        self._announced = False

    async def batch(self) -> list[Event]:
        """Safe to cancel. Empty at the end, and if the log has expired or the store stays away."""
        try:
            while not await self._read():
                pass
        except StoreError:
            pass  # the response has begun, so all that is left is to end it short
        ready, self._ready = self._ready, []
        return ready

    async def _read(self) -> bool:
        """Whether `_ready` is what to hand out."""
        read = partial(journal.read, self._run_id, self._position)
        page = await self._database.transact("read", read, patience=_READ_PATIENCE_SECONDS)
        for event in page.events:
            self._ready.append(event)
            self._position = event.seq
            if isinstance(event, DecisionStarted):
                self._waiting.add(event.id)
            elif isinstance(event, DecisionEnded):
                self._waiting.discard(event.id)
        if self._ready:
            # A pause after a decision reads as the run waiting for it, so look for its end first.
            return not (page.more and self._waiting)
        if page.run is None or page.run.done:
            return True
        if not self._announced:
            announce = partial(journal.send, self._run_id, "watch", Command("watch"))
            await self._database.transact("write", announce, patience=_READ_PATIENCE_SECONDS)
            self._announced = True
        await self._watch.news_of(page.run)
        return False
