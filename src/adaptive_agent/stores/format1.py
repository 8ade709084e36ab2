"""Makes the chats of a store in format 1, from its finished turns and from the run logs that it still has."""

from __future__ import annotations

from contextlib import suppress

from msgspec import structs

from ..core.errors import StoreError
from ..core.events import RunEnded, RunStarted
from ..core.sessions import Exchange, record_of
from ..core.turns import TurnRecord
from . import chats, events, journal
from .codec import load
from .database import Connection


def make_chats(db: Connection) -> None:
    query = "SELECT id FROM sessions UNION SELECT session FROM runs WHERE session IS NOT NULL AND begun = 1"
    for (session,) in db.execute(query):
        with suppress(StoreError):  # a damaged session must not keep the others shut
            _make_chat(session, db)


def _make_chat(session: str, db: Connection) -> None:
    key, logged = _logged(session, db)
    times = [one.ended_at or 0.0 for one in logged]
    for stored_key, updated_at in db.execute("SELECT key, updated_at FROM sessions WHERE id = ?", session):
        key, times = load(stored_key), [*times, updated_at]
    query = "SELECT exchange FROM exchanges WHERE session = ? ORDER BY turn"
    records: list[TurnRecord] = []
    for exchange in (load(text, Exchange) for (text,) in db.execute(query, session)):
        record = record_of(exchange)
        if exchange.run_id in (ids := [one.run_id for one in logged]):
            *unfinished, its_own = logged[: ids.index(exchange.run_id) + 1]
            del logged[: len(unfinished) + 1]
            records += unfinished
            record = structs.replace(record, events=its_own.events, ended_at=its_own.ended_at or 0.0)
        records.append(record)
    if key is not None:
        chats.write(key, [*records, *logged], db, at=max(times))


def _logged(session: str, db: Connection) -> tuple[str | None, list[TurnRecord]]:
    """The session's key, and a record of each run whose log is kept, oldest first."""
    key, records = None, []
    query = "SELECT id, ended_at FROM runs WHERE session = ? AND begun = 1 ORDER BY number"
    for run_id, ended_at in db.execute(query, session):
        log = journal.whole_log(run_id, db)
        if log and isinstance(start := log[0], RunStarted):
            if not isinstance(log[-1], RunEnded):
                log += events.ending(log, None)
            end = log[-1]
            assert isinstance(end, RunEnded)
            key = start.session
            records.append(TurnRecord(run_id=run_id, prompt=start.prompt).ended(end, log, ended_at or 0.0))
    return key, records
