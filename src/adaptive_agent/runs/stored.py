"""Runs that every process on the same store can reach. Those of this process are still read from memory."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ..agui.stream import Reader
from ..core.decisions import Reply
from ..core.events import DecisionStarted, Event, RunEnded
from ..core.run import Run
from ..stores.codec import dump, load
from ..stores.events import ENDING_SEQ
from ..stores.journal import StoredRun
from ..stores.remote import RemoteRuns
from ..stores.scribe import Scribe
from ..stores.store import SqlStore
from .local import LocalRuns
from .protocol import RunState, Ticket

_HELD_BACK = frozenset({DecisionStarted, RunEnded})


class StoredRuns:
    def __init__(self, store: SqlStore, limit: int) -> None:
        self._local, self._remote = LocalRuns(limit), RemoteRuns(store.database)
        self._scribe = Scribe(store, self._local.cancel)

    async def start(self, run: Run, ticket: Ticket) -> None:
        self._local.require_room()
        alias = None if ticket.client_run_id is None else dump([ticket.caller, ticket.client_run_id])
        async with self._scribe.starting(run, ticket, alias):
            await self._local.start(run, ticket)

    async def find(self, caller: str, run_id: str) -> RunState | None:
        here = await self._local.find(caller, run_id)
        if here is not None and (here.ticket.run_id == run_id or not here.done):
            return here
        state = self._state(await self._remote.look_up("id", run_id))
        state = state or self._state(await self._remote.look_up("alias", dump([caller, run_id])))
        return state if state and state.ticket.caller == caller else None

    async def latest(self, session: str) -> RunState | None:
        if (here := await self._local.latest(session)) and not here.done:
            return here
        return self._state(await self._remote.look_up("session", session))

    @asynccontextmanager
    async def follow(self, run_id: str, after: int) -> AsyncIterator[Reader]:
        if (run := self._local.get(run_id)) is None:
            async with self._remote.follow(run_id, after) as follower:
                yield follower
        else:
            async with self._local.follow(run_id, after) as reader:
                yield _AfterTheStore(reader, run, self._scribe)

    async def decide(self, run_id: str, decision_id: str, reply: Reply) -> bool:
        return await (self._local if self._local.get(run_id) else self._remote).decide(
            run_id, decision_id, reply
        )

    async def guide(self, run_id: str, text: str) -> bool:
        return await (self._local if self._local.get(run_id) else self._remote).guide(run_id, text)

    async def cancel(self, run_id: str) -> None:
        if self._local.get(run_id) is None:
            await self._remote.cancel(run_id)
        else:
            await self._local.cancel(run_id)
            await self._scribe.written(run_id, ENDING_SEQ)

    async def forget(self, session: str) -> None:
        await self._local.forget(session)

    async def close(self) -> None:
        await self._local.close()
        await self._scribe.close()

    def _state(self, run: StoredRun | None) -> RunState | None:
        if run is None:
            return None
        ticket = _ticket(run)
        if (here := self._local.get(run.id)) is not None:
            return RunState(ticket, here.done, here.decisions)
        return RunState(ticket, run.done, run.decisions)


def _ticket(run: StoredRun) -> Ticket:
    stored: Ticket | str = load(run.ticket, Ticket | str)
    if isinstance(stored, Ticket):
        return stored
    return Ticket(  # the command line's run, which leaves only its session's key
        run_id=run.id, caller="", session=stored, thread_id=stored, client_run_id=None, decisions="tool_call"
    )


class _AfterTheStore:
    """Holds back an open decision, and the end, until stored: the client's next call may go anywhere."""

    def __init__(self, reader: Reader, run: Run, scribe: Scribe) -> None:
        self._reader, self._run, self._scribe = reader, run, scribe
        self._held: list[Event] = []

    async def batch(self) -> list[Event]:
        events = self._held = self._held or await self._reader.batch()
        for event in reversed(events):
            if type(event) in _HELD_BACK:
                if self._run.done or self._run.decisions:
                    await self._scribe.written(self._run.id, event.seq)
                break
        self._held = []
        return events
