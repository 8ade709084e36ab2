"""The runs that this process owns."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from ..agui.stream import Reader
from ..core.decisions import Reply
from ..core.errors import RunFailed
from ..core.run import Run
from .protocol import RunRefused, RunState, Ticket

_KEPT_RUNS = 256
_KEPT_SECONDS = 900.0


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
            raise RunRefused("unknown_run", "That run is no longer kept.")
        cursor = owned.run.events(after=after)
        try:
            yield cursor
        finally:
            cursor.close()
            owned.unread.set()

    async def decide(self, run_id: str, decision_id: str, reply: Reply) -> bool:
        return run_id in self._owned and self._owned[run_id].run.decide(decision_id, reply)

    async def guide(self, run_id: str, text: str) -> bool:
        return run_id in self._owned and self._owned[run_id].run.guide(text)

    async def cancel(self, run_id: str) -> None:
        if owned := self._owned.get(run_id):
            owned.unread.set()
            await owned.run.cancel()

    async def forget(self, session: str) -> None:
        ended = [one for one in self._owned.values() if one.ticket.session == session and one.run.done]
        for owned in ended:
            owned.unread.set()
            self._drop(owned.run.id)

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
        if owned.run.id in self._owned:
            self._ended[owned.run.id] = time.monotonic()
        self._expire()

    def _require_open(self) -> None:
        if self._closed:
            raise RunRefused("shutting_down", "The server is shutting down.")

    def require_room(self) -> None:
        self._require_open()
        room = self._limit - self._starting
        if len(self._owners) >= room and sum(not one.run.done for one in self._owners.values()) >= room:
            message = f"The server is at its limit of {self._limit} runs at once. Try again shortly."
            raise RunRefused("too_many_runs", message)

    def _expire(self) -> None:
        while self._ended:
            run_id, ended = next(iter(self._ended.items()))
            if len(self._ended) <= _KEPT_RUNS and time.monotonic() - ended < _KEPT_SECONDS:
                return
            self._drop(run_id)

    def _drop(self, run_id: str) -> None:
        self._ended.pop(run_id, None)
        owned = self._owned.pop(run_id)
        client = (owned.ticket.caller, owned.ticket.client_run_id)
        if self._by_client.get(client) is owned:
            del self._by_client[client]
        if self._by_session.get(owned.ticket.session) is owned:
            del self._by_session[owned.ticket.session]


def _state(owned: _Owned) -> RunState:
    return RunState(owned.ticket, owned.run.done, owned.run.decisions)
