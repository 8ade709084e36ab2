"""What a run writes to its session: a record whatever its end, and an exchange if it ends well."""

from __future__ import annotations

import time
from typing import Any

from .events import Event, RunEnded
from .result import Result
from .sessions import Exchange, Lease, RecordingLease, Session, Store, transcripts
from .turns import TurnRecord


class Keeping:
    """With no lease it writes nothing. A store that keeps no records still gets its exchanges."""

    def __init__(self, run_id: str, prompt: str, driver: str) -> None:
        self.events: list[Event] = []
        self._record = TurnRecord(run_id=run_id, prompt=prompt, started_at=time.time())
        self._driver = driver
        self._lease: Lease | None = None
        self._recorder: RecordingLease | None = None
        self._inherited: tuple[Exchange, ...] = ()
        self._saved = self._closed = False

    async def begin(self, store: Store, lease: Lease | None, forked: Session | None) -> None:
        self._lease, self._inherited = lease, forked.exchanges if forked else ()
        if isinstance(lease, RecordingLease):
            self._recorder = lease
            earlier = await transcripts(store).transcript(forked.key) if forked else None
            await lease.record(*(earlier.turns if earlier else ()), self._record)

    async def save(self, state: Any, result: Result, *, last: bool) -> None:
        """The first call adds the exchange. A second brings the state and the record up to date."""
        exchange = Exchange(self._record.run_id, self._record.prompt, result)
        added = () if self._saved else (*self._inherited, exchange)
        if self._recorder is not None:
            record = self._record.ended(
                RunEnded("completed", result), self.events, time.time() if last else None
            )
            await self._recorder.save(self._driver, state, *added, record=record)
        elif self._lease is not None:
            await self._lease.save(self._driver, state, *added)
        self._saved, self._closed = True, last

    async def end(self, end: RunEnded) -> None:
        if self._recorder is not None and not self._closed:
            await self._recorder.record(self._record.ended(end, self.events, time.time()))
