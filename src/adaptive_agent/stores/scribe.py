"""Copies this process's runs into the store, and carries out what other processes ask of them.

One task serves every run, with one transaction for all that is due. A delta costs its run only a list
append: deltas wait up to a second unless someone follows the run from elsewhere.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from time import monotonic

from ..core.errors import StoreError
from ..core.events import DROPPABLE, Event
from ..core.run import Run, tap
from ..core.tasks import stop_task, uninterrupted
from . import events, journal
from .codec import dump
from .journal import Batch, Command
from .store import SqlStore

_UNWATCHED_SECONDS = 1.0
_WATCHED_SECONDS = 0.03
_RETRY_SECONDS = 0.25
_TIDY_SECONDS = 10.0
_WRITTEN_SECONDS = 2.0
_CLOSE_SECONDS = 5.0
_EVENTS_PER_BATCH = 1024
_MOST_HELD = 16 * _EVENTS_PER_BATCH  # while the store is away
_MOST_CHARS = 16 << 20  # of one run's log, after which its deltas are left out
_log = logging.getLogger("adaptive_agent")


class _Recording:
    def __init__(self, run: Run, due: set[_Recording], wake: asyncio.Event) -> None:
        self.run, self.watched = run, False
        self.events: list[Event] = []
        self.waiters: list[asyncio.Future[None]] = []
        self.written_seq = self._milestone = self._chars = 0
        self._due, self._wake, self._limit = due, wake, _EVENTS_PER_BATCH

    def add(self, event: Event) -> None:
        self.events.append(event)
        if type(event) not in DROPPABLE:
            self._milestone = event.seq
        elif len(self.events) < self._limit:
            return
        else:
            if len(self.events) >= _MOST_HELD:
                self.events = events.thinned(self.events)
            self._limit = len(self.events) + _EVENTS_PER_BATCH
        self._due.add(self)
        self._wake.set()

    def batch(self) -> Batch:
        text = events.encoded(events.thinned(self.events) if self._chars > _MOST_CHARS else self.events)
        return Batch(
            run_id=self.run.id,
            last_seq=self.events[-1].seq,
            events=text,
            decisions=events.encoded([*self.run.decisions]) if self._milestone > self.written_seq else None,
            ended=self.run.done,
            watched=self.watched,
        )

    def wrote(self, batch: Batch) -> None:
        self.written_seq, self._limit = batch.last_seq, _EVENTS_PER_BATCH
        self._chars += len(batch.events)
        self.events = (
            events.beyond(batch.last_seq, self.events) if self.events[-1].seq > batch.last_seq else []
        )
        self.stop_waiting()

    def stop_waiting(self) -> None:
        while self.waiters:
            if not (waiter := self.waiters.pop()).done():
                waiter.set_result(None)


class Scribe:
    """Its task lives only while there is something to record, so an app that is never closed leaks none."""

    def __init__(self, store: SqlStore, cancel: Callable[[str], Awaitable[None]]) -> None:
        self._store, self._database, self._cancel = store, store.database, cancel
        self._recordings: dict[str, _Recording] = {}
        self._due: set[_Recording] = set()
        self._watched: set[_Recording] = set()
        self._answers: dict[tuple[str, str], bool] = {}
        self._cancelling: set[asyncio.Future[None]] = set()
        self._wake = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._next_sweep = self._next_poll = self._next_tidy = 0.0
        self._failing = False

    @asynccontextmanager
    async def starting(self, run: Run, ticket: object, alias: str | None = None) -> AsyncIterator[None]:
        """Enter the run inside this. It is listed first, so nobody can hold an id that the store lacks."""
        database = self._database
        try:
            register = partial(journal.register, run.id, database.owner, run.session, alias, dump(ticket))
            await database.transact("write", register)
            self._record(run)
            yield
        except BaseException:
            self._drop(run.id)
            await uninterrupted(database.eventually(partial(journal.forget, run.id)))
            raise

    def _record(self, run: Run) -> None:
        if self._task is None or self._task.done():
            self._wake = asyncio.Event()
            self._task = asyncio.create_task(self._work())
        recording = self._recordings[run.id] = _Recording(run, self._due, self._wake)
        tap(run, recording.add)

    def _drop(self, run_id: str) -> None:
        if recording := self._recordings.pop(run_id, None):
            recording.events = []
            self._due.discard(recording)
            self._watched.discard(recording)
            recording.stop_waiting()
            self._wake.set()

    async def written(self, run_id: str, seq: int) -> None:
        """Wait until the store has that event. A store that is away holds no stream back for long."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WRITTEN_SECONDS):
                while (one := self._recordings.get(run_id)) and one.written_seq < seq and not self._failing:
                    one.waiters.append(waiter := asyncio.get_running_loop().create_future())
                    await waiter

    async def close(self) -> None:
        """Call once the runs have ended."""
        if self._task is not None:
            await asyncio.wait([self._task, *self._cancelling], timeout=_CLOSE_SECONDS)
            await stop_task(self._task)

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        with self._database.listening(self._database.owner, self._called):
            while self._recordings:
                self._wake.clear()
                try:
                    await self._step()
                except StoreError as error:
                    self._fail(error)
                    await asyncio.sleep(_RETRY_SECONDS)
                    continue
                self._failing = False
                pause = _WATCHED_SECONDS if self._watched else self._database.poll_seconds
                timer = loop.call_later(pause, self._wake.set)
                await self._wake.wait()
                timer.cancel()

    def _called(self) -> None:
        self._next_poll = 0.0
        self._wake.set()

    def _fail(self, error: StoreError) -> None:
        if not self._failing:
            _log.warning("%s Runs go on, and their logs are written when it is back.", error)
        self._failing, self._next_poll = True, 0.0
        for recording in self._recordings.values():
            recording.stop_waiting()

    async def _step(self) -> None:
        transact, store = partial(self._database.transact, patience=0), self._store
        if monotonic() >= self._next_poll:
            self._next_poll = monotonic() + self._database.poll_seconds
            for asked in await transact("read", partial(journal.commands, self._database.owner)):
                self._obey(*asked)
        await self._flush()
        if monotonic() >= self._next_tidy:
            self._next_tidy = monotonic() + min(_TIDY_SECONDS, store.keep_seconds)
            if await transact("write", partial(journal.tidy, store.keep_runs, store.keep_seconds)):
                self._next_tidy = 0.0

    def _obey(self, run_id: str, command_id: str, command: Command) -> None:
        if (recording := self._recordings.get(run_id)) is None or (run_id, command_id) in self._answers:
            return
        accepted = recording.watched = True
        self._watched.add(recording)
        if command.kind == "cancel":
            self._stop(run_id)
        elif command.kind == "guide":
            accepted = recording.run.capabilities.guidance and recording.run.guide(command.text)
        elif command.reply is not None:
            try:
                accepted = recording.run.decide(command.decision_id, command.reply)
            except TypeError:  # sent before the decision was asked, so nobody could check that it fits
                accepted = False
        self._answers[run_id, command_id] = accepted

    def _stop(self, run_id: str) -> None:
        self._cancelling.add(task := asyncio.ensure_future(self._cancel(run_id)))
        task.add_done_callback(self._cancelling.discard)

    async def _flush(self) -> None:
        chosen = self._due | self._watched
        if monotonic() >= self._next_sweep:
            self._next_sweep = monotonic() + _UNWATCHED_SECONDS
            chosen.update(self._recordings.values())
        self._due.clear()
        batches = {one: one.batch() for one in chosen if one.events}
        if not (batches or self._answers):
            return
        answers = [(*asked, accepted) for asked, accepted in self._answers.items()]
        try:
            write = partial(journal.append, list(batches.values()), answers)
            refused = await self._database.transact("write", write, patience=0)
        except StoreError:
            self._due.update(batches)
            raise
        self._answers.clear()
        for recording, batch in batches.items():
            if recording.events:
                recording.wrote(batch)
            if batch.ended:
                self._drop(batch.run_id)
            elif batch.run_id in refused:
                self._stop(batch.run_id)


@asynccontextmanager
async def recorded(run: Run, store: SqlStore) -> AsyncIterator[Run]:
    """`async with run`, for a process that is no server. Its ticket is only its session's key."""
    scribe = Scribe(store, lambda _: run.cancel())
    async with AsyncExitStack() as stack:
        stack.push_async_callback(lambda: uninterrupted(scribe.close()))
        async with scribe.starting(run, run.session):
            await stack.enter_async_context(run)
        yield run
