"""Sessions in SQL.

A row in `leases` is the right to write one session. It lapses with its owner, and every save checks it
in the saving transaction, so a process that was given up for dead cannot overwrite its successor.
"""

from __future__ import annotations

import math
import os
import time
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self

from ..core.errors import SessionBusy, StoreError
from ..core.sessions import (
    Chat,
    Exchange,
    Lease,
    RecordingLease,
    Session,
    Summary,
    Transcript,
    Transcripts,
    record_of,
    title_of,
)
from ..core.tasks import uninterrupted
from ..core.turns import TurnRecord
from . import chats
from .codec import digest, dump, load
from .database import Connection, Database
from .workers import Unreachable

KEEP_RUNS = 10_000
KEEP_SECONDS = 86_400.0
_SAVE_PATIENCE_SECONDS = 30.0


class SqlStore(Transcripts):
    """Opens on first use. Closes with `close`, at the end of `async with`, or else when the process ends."""

    def __init__(self, database: Database, *, keep_runs: int, keep_seconds: float) -> None:
        if keep_runs < 1 or not 0 < keep_seconds <= math.inf:
            raise ValueError("keep_runs and keep_seconds must be above 0.")
        self.database, self.keep_runs, self.keep_seconds = database, keep_runs, keep_seconds
        weakref.finalize(self, database.close)

    async def open(self) -> None:
        """Raises StoreError now, rather than in the first run."""
        await self.database.transact("read", lambda db: None)

    def close(self) -> None:
        self.database.close()

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.close()

    @asynccontextmanager
    async def claim(self, key: str, run_id: str) -> AsyncIterator[Lease]:
        def take(db: Connection) -> Session | None:
            _take(db, key, run_id, self.database.owner)
            return _session(db, key, with_exchanges=False)

        held = True  # even a claim that seemed to fail may have been committed
        try:
            try:
                session = await uninterrupted(self.database.transact("write", take))
            except SessionBusy:
                held = False
                raise
            yield _Lease(self.database, key, run_id, session)
        finally:
            if held:
                await uninterrupted(self.database.eventually(partial(release, digest(key), run_id)))

    async def get(self, key: str) -> Session | None:
        return await self.database.transact("read", lambda db: _session(db, key, with_exchanges=True))

    async def sessions(self, prefix: str = "") -> list[Summary]:
        start = dump(prefix).removesuffix('"')
        query = """SELECT key, driver, title, turns, updated_at FROM sessions
            WHERE substr(key, 1, ?) = ? ORDER BY updated_at DESC"""
        rows = await self.database.transact("read", lambda db: db.execute(query, len(start), start))
        return [
            Summary(key=load(key), driver=load(driver), title=load(title), turns=turns, updated_at=updated_at)
            for key, driver, title, turns, updated_at in rows
        ]

    async def delete(self, key: str) -> bool:
        """Whether anything was kept under the key. The logs of its runs go too."""
        session, holder = digest(key), f"delete-{os.urandom(8).hex()}"

        def remove(db: Connection) -> bool:
            _take(db, key, holder, self.database.owner)
            found = db.execute("DELETE FROM sessions WHERE id = ? RETURNING 1", session)
            found += db.execute("DELETE FROM chats WHERE id = ? RETURNING 1", session)
            found += db.execute("DELETE FROM runs WHERE session = ? AND begun = 1 RETURNING 1", session)
            release(session, holder, db)
            return bool(found)

        return await self.database.transact("durable", remove)

    async def chats(self, prefix: str = "", *, search: str = "") -> list[Chat]:
        return await self.database.transact("read", partial(chats.listed, prefix, search))

    async def transcript(
        self, key: str, *, last: int | None = None, before: int | None = None
    ) -> Transcript | None:
        return await self.database.transact("read", partial(chats.read, key, last, before))

    async def rename(self, key: str, title: str) -> bool:
        return await self.database.transact("durable", partial(chats.rename, key, title))


class _Lease(RecordingLease):
    def __init__(self, database: Database, key: str, run_id: str, session: Session | None) -> None:
        self._database, self._key, self._run_id, self.session = database, key, run_id, session
        self._saves = 0

    async def save(self, driver: str, state: Any, *added: Exchange, record: TurnRecord | None = None) -> None:
        self._saves += 1
        records = [record] if record else [record_of(one) for one in added]
        write = partial(self._write, self._saves, dump(driver), dump(state), added, records)
        try:
            await self._database.transact("durable", write, patience=_SAVE_PATIENCE_SECONDS)
        except StoreError as error:
            raise StoreError(error.reason, f"The turn could not be saved. {error}") from error

    async def record(self, *records: TurnRecord) -> None:
        def write(db: Connection) -> None:
            if self._saves_so_far(db) is not None:
                chats.write(self._key, records, db)

        try:
            await uninterrupted(self._database.transact("write", write, patience=0))
        except Unreachable:
            await uninterrupted(self._database.eventually(write))
        except StoreError:
            pass  # such as a full disk, where a write that waits would stand in the way of every other

    def _saves_so_far(self, db: Connection) -> int | None:
        """None if the lease is lost."""
        query = "SELECT saves FROM leases WHERE session = ? AND run_id = ? FOR UPDATE"
        return next((saves for (saves,) in db.execute(query, digest(self._key), self._run_id)), None)

    def _write(
        self,
        save: int,
        driver: str,
        state: str,
        added: tuple[Exchange, ...],
        records: list[TurnRecord],
        db: Connection,
    ) -> None:
        session = digest(self._key)
        if (saves := self._saves_so_far(db)) is None:
            raise StoreError("lease_lost", "This process was silent for so long that it lost the session.")
        if saves >= save:
            return
        chats.write(self._key, records, db)
        db.execute("UPDATE leases SET saves = ? WHERE session = ?", save, session)
        turns = db.execute(
            """INSERT INTO sessions (id, key, driver, title, turns, updated_at, state)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
                driver = excluded.driver, state = excluded.state, updated_at = excluded.updated_at,
                title = CASE sessions.turns WHEN 0 THEN excluded.title ELSE sessions.title END,
                turns = sessions.turns + excluded.turns
            RETURNING turns""",
            *(session, dump(self._key), driver, dump(title_of(added)), len(added), time.time(), state),
        )[0][0]
        db.execute_many(
            "INSERT INTO exchanges (session, turn, run_id, exchange) VALUES (?, ?, ?, ?)",
            [
                (session, turn, one.run_id, dump(one))
                for turn, one in enumerate(added, turns - len(added) + 1)
            ],
        )


def release(session: str, run_id: str, db: Connection) -> None:
    db.execute("DELETE FROM leases WHERE session = ? AND run_id = ?", session, run_id)


def _take(db: Connection, key: str, run_id: str, owner: str) -> None:
    session = digest(key)
    # The idle update locks a row that is there already, and gives it back.
    [(holder, its_owner)] = db.execute(
        """INSERT INTO leases (session, run_id, owner, saves) VALUES (?, ?, ?, 0)
        ON CONFLICT (session) DO UPDATE SET saves = leases.saves RETURNING run_id, owner""",
        *(session, run_id, owner),
    )
    if holder != run_id:
        if db.is_alive(its_owner):
            raise SessionBusy(key)
        db.execute(
            "UPDATE leases SET run_id = ?, owner = ?, saves = 0 WHERE session = ?", run_id, owner, session
        )


def _session(db: Connection, key: str, *, with_exchanges: bool) -> Session | None:
    session = digest(key)
    if not (found := db.execute("SELECT driver, state, updated_at FROM sessions WHERE id = ?", session)):
        return None
    [(driver, state, updated_at)] = found
    query = "SELECT exchange FROM exchanges WHERE session = ? ORDER BY turn"
    exchanges = (
        tuple(load(text, Exchange) for (text,) in db.execute(query, session)) if with_exchanges else ()
    )
    return Session(
        key=key, driver=load(driver), state=load(state), exchanges=exchanges, updated_at=updated_at
    )
