"""Every lookup of a run, behind one interface, and the implementation for a single process.

The server owns each run. A response is only a reader of its log, so it may come and go.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct

from ..agui.bridge import DecisionMode
from ..agui.stream import Reader
from ..core.decisions import Reply
from ..core.errors import RunFailed
from ..core.events import DecisionStarted
from ..core.run import Run
from .errors import HttpError

_KEPT_RUNS = 256
_KEPT_SECONDS = 900.0


class Ticket(Struct, frozen=True, kw_only=True):
    """What the server knew when it started a run. Plain data, so that a store can keep it."""

    run_id: str
    caller: str  # "" when the host does not tell its users apart
    session: str | None  # the key in the store
    thread_id: str  # the key as the client knows it
    client_run_id: str | None
    decisions: DecisionMode


class RunState(Struct, frozen=True):
    ticket: Ticket
    done: bool
    decisions: tuple[DecisionStarted, ...]  # those that wait for a reply


class Runs(Protocol):
    """`follow`, `decide` and `cancel` take the id in a ticket that `find` or `latest` gave."""

    async def start(self, run: Run, ticket: Ticket) -> None:
        """Enter the run and own it. Raises what entering raises, or HttpError if there is no room."""

    async def find(self, caller: str, run_id: str) -> RunState | None:
        """This caller's run of that id, or else its newest with that `client_run_id`."""

    async def latest(self, session: str) -> RunState | None:
        """The session's newest run, live or not."""

    def follow(self, run_id: str, after: int) -> AbstractAsyncContextManager[Reader]:
        """Read the log beyond `seq` number `after`."""

    async def decide(self, run_id: str, decision_id: str, reply: Reply) -> bool:
        """Whether this reply was the first. The server has checked that it fits the request."""

    async def cancel(self, run_id: str) -> None:
        """Stop the run and wait until it has ended."""

    async def close(self) -> None:
        """Take no more runs, and end those that this process owns."""


@dataclass(slots=True)
class _Owned:
    run: Run
    ticket: Ticket
    unread: asyncio.Event = field(default_factory=asyncio.Event)


class LocalRuns:
    """Runs of this process. Those that have ended stay a while, for replay."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._starting = 0
        self._closed = False
        self._owned: dict[str, _Owned] = {}
        self._by_client: dict[tuple[str, str | None], _Owned] = {}
        self._by_session: dict[str | None, _Owned] = {}
        self._owners: dict[asyncio.Task[None], _Owned] = {}
        self._ended: dict[str, float] = {}  # oldest first

    async def start(self, run: Run, ticket: Ticket) -> None:
        self.require_room()
        self._starting += 1
        try:
            async with AsyncExitStack() as stack:
                await stack.enter_async_context(run)
                self._require_open()
                owned = self._owned[run.id] = _Owned(run, ticket)
                self._by_client[ticket.caller, ticket.client_run_id] = owned
                self._by_session[ticket.session] = owned
                owner = asyncio.create_task(self._own(owned, stack.pop_all()))
                self._owners[owner] = owned
                owner.add_done_callback(self._owners.pop)
        finally:
            self._starting -= 1

    def get(self, run_id: str) -> Run | None:
        return self._owned[run_id].run if run_id in self._owned else None

    async def find(self, caller: str, run_id: str) -> RunState | None:
        self._expire()
        owned = self._owned.get(run_id) or self._by_client.get((caller, run_id))
        return _state(owned) if owned and owned.ticket.caller == caller else None

    async def latest(self, session: str) -> RunState | None:
        self._expire()
        return _state(owned) if (owned := self._by_session.get(session)) else None

    @asynccontextmanager
    async def follow(self, run_id: str, after: int) -> AsyncIterator[Reader]:
        if (owned := self._owned.get(run_id)) is None:
            raise HttpError(404, "unknown_run", "That run is no longer kept.")
        cursor = owned.run.events(after=after)
        try:
            yield cursor
        finally:
            cursor.close()
            owned.unread.set()

    async def decide(self, run_id: str, decision_id: str, reply: Reply) -> bool:
        return run_id in self._owned and self._owned[run_id].run.decide(decision_id, reply)

    async def cancel(self, run_id: str) -> None:
        if owned := self._owned.get(run_id):
            owned.unread.set()
            await owned.run.cancel()

    async def close(self) -> None:
        self._closed = True
        owners = dict(self._owners)
        await asyncio.gather(*(self.cancel(owned.run.id) for owned in owners.values()), *owners)

    async def _own(self, owned: _Owned, held: AsyncExitStack) -> None:
        async with held:
            # `result` lifts a blocking buffer's pause, which is right only once a reader has left.
            await owned.unread.wait()
            with suppress(RunFailed):
                await owned.run.result()
        self._ended[owned.run.id] = time.monotonic()
        self._expire()

    def _require_open(self) -> None:
        if self._closed:
            raise HttpError(503, "shutting_down", "The server is shutting down.")

    def require_room(self) -> None:
        self._require_open()
        room = self._limit - self._starting
        if len(self._owners) >= room and sum(not one.run.done for one in self._owners.values()) >= room:
            message = f"The server is at its limit of {self._limit} runs at once. Try again shortly."
            raise HttpError(429, "too_many_runs", message, headers={"Retry-After": "1"})

    def _expire(self) -> None:
        while self._ended:
            run_id, ended = next(iter(self._ended.items()))
            if len(self._ended) <= _KEPT_RUNS and time.monotonic() - ended < _KEPT_SECONDS:
                return
            del self._ended[run_id]
            owned = self._owned.pop(run_id)
            client = (owned.ticket.caller, owned.ticket.client_run_id)
            if self._by_client.get(client) is owned:
                del self._by_client[client]
            if self._by_session.get(owned.ticket.session) is owned:
                del self._by_session[owned.ticket.session]


def _state(owned: _Owned) -> RunState:
    return RunState(owned.ticket, owned.run.done, owned.run.decisions)
