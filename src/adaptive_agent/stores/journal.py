"""Runs in SQL: their logs, their open decisions, and what others ask of their owners.

Each function is the body of one transaction. Only a run's owner adds to its log, until the log has ended.
Whoever finds that owner dead ends the log instead, and from then on the owner's writes are refused.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from ..core.decisions import Reply
from ..core.events import DecisionStarted, Event
from ..core.result import Result
from ..core.sessions import Exchange
from . import chats, events
from .codec import digest, dump, load
from .database import Connection
from .store import release

Lookup = Literal["id", "alias", "session"]
_BATCHES_PER_READ = 32
_IDS_PER_QUERY = 500
_EXPIRED_AT_ONCE = 500
_ADD_BATCH = "INSERT INTO batches (run_id, last_seq, events) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"


class StoredRun(Struct, frozen=True):
    id: str
    ticket: str  # JSON that only a server reads
    done: bool
    orphaned: bool  # its owner died before it ended
    decisions: tuple[DecisionStarted, ...]


class Batch(Struct, frozen=True, kw_only=True):
    run_id: str
    last_seq: int
    events: str
    decisions: str | None  # None: only deltas, so the run's own row stays as it is
    ended: bool
    watched: bool


class Command(Struct, frozen=True):
    kind: Literal["watch", "cancel", "decide", "guide"]
    decision_id: str = ""
    reply: Reply | None = None
    text: str = ""


class Page(Struct, frozen=True):
    events: list[Event]
    more: bool  # the store holds more already
    run: StoredRun | None


def register(
    run_id: str, owner: str, session: str | None, alias: str | None, ticket: str, db: Connection
) -> None:
    db.execute(
        """INSERT INTO runs (id, owner, session, alias, ticket, begun, decisions)
        VALUES (?, ?, ?, ?, ?, 0, '[]') ON CONFLICT DO NOTHING""",
        *(run_id, owner, session and digest(session), alias and digest(alias), ticket),
    )


def forget(run_id: str, db: Connection) -> None:
    db.execute("DELETE FROM runs WHERE id = ?", run_id)


def look_up(by: Lookup, value: str, db: Connection) -> StoredRun | None:
    """The newest. One that has not begun may yet be refused, so only its own id finds it."""
    if by == "id" and not (value.isascii() and value.isprintable()):
        return None
    where = "id = ?" if by == "id" else f"{by} = ? AND begun = 1"
    query = (
        f"SELECT id, ticket, ended_at, owner, decisions FROM runs WHERE {where} ORDER BY number DESC LIMIT 1"
    )
    for run_id, ticket, ended_at, owner, decisions in db.execute(
        query, value if by == "id" else digest(value)
    ):
        done = ended_at is not None
        orphaned = not (done or db.is_alive(owner))
        waiting = tuple(one for one in events.decoded(decisions) if isinstance(one, DecisionStarted))
        return StoredRun(run_id, ticket, done, orphaned, waiting)
    return None


def append(batches: Sequence[Batch], answers: Iterable[tuple[str, str, bool]], db: Connection) -> set[str]:
    """Also gives each (run, command) its answer. Returns the runs whose batch was refused."""
    ids = sorted(batch.run_id for batch in batches)
    live: set[str] = set()
    for start in range(0, len(ids), _IDS_PER_QUERY):
        some = ids[start : start + _IDS_PER_QUERY]
        marks = ",".join("?" * len(some))
        # The "+" keeps SQLite from scanning every live run through the index on ended_at.
        query = f"SELECT id FROM runs WHERE id IN ({marks}) AND +ended_at IS NULL ORDER BY id FOR UPDATE"
        live.update(run_id for (run_id,) in db.execute(query, *some))
    taken, now = [batch for batch in batches if batch.run_id in live], time.time()
    db.execute_many(_ADD_BATCH, [(one.run_id, one.last_seq, one.events) for one in taken])
    db.execute_many(
        "UPDATE runs SET begun = 1, decisions = ?, ended_at = ? WHERE id = ?",
        [(one.decisions, now if one.ended else None, one.run_id) for one in taken if one.decisions],
    )
    rows = [(int(accepted), run_id, command_id) for run_id, command_id, accepted in answers]
    db.execute_many("UPDATE commands SET accepted = ? WHERE run_id = ? AND id = ?", rows)
    db.ring(*{*(one.run_id for one in taken if one.watched), *(run_id for _, run_id, _ in rows)})
    return set(ids) - live


def read(run_id: str, after: int, db: Connection) -> Page:
    query = "SELECT events FROM batches WHERE run_id = ? AND last_seq > ? ORDER BY last_seq LIMIT ?"
    rows = db.execute(query, run_id, after, _BATCHES_PER_READ)
    found = events.beyond(after, (event for (text,) in rows for event in events.decoded(text)))
    return Page(found, len(rows) == _BATCHES_PER_READ, look_up("id", run_id, db))


def whole_log(run_id: str, db: Connection) -> list[Event]:
    rows = db.execute("SELECT events FROM batches WHERE run_id = ? ORDER BY last_seq", run_id)
    return events.beyond(0, (event for (text,) in rows for event in events.decoded(text)))


def run_ids(session: str, db: Connection) -> list[str]:
    """Oldest first."""
    query = "SELECT id FROM runs WHERE session = ? AND begun = 1 ORDER BY number"
    return [run_id for (run_id,) in db.execute(query, digest(session))]


def send(run_id: str, command_id: str, command: Command, db: Connection) -> None:
    for (owner,) in db.execute("SELECT owner FROM runs WHERE id = ? AND ended_at IS NULL FOR UPDATE", run_id):
        db.execute(
            "INSERT INTO commands (run_id, id, command) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            *(run_id, command_id, dump(command)),
        )
        db.ring(owner)


def withdraw(run_id: str, command_id: str, db: Connection) -> None:
    db.execute("DELETE FROM commands WHERE run_id = ? AND id = ? AND accepted IS NULL", run_id, command_id)


def answer(run_id: str, command_id: str, db: Connection) -> tuple[bool, StoredRun | None]:
    """Whether the owner has accepted the command, and the run unless there is no more to wait for."""
    rows = db.execute("SELECT accepted FROM commands WHERE run_id = ? AND id = ?", run_id, command_id)
    if rows and rows[0][0] is not None:
        return bool(rows[0][0]), None
    return False, look_up("id", run_id, db)


def commands(owner: str, db: Connection) -> list[tuple[str, str, Command]]:
    """The (run, id, command) that wait for this owner, oldest first."""
    query = """SELECT number, run_id, id, command FROM commands WHERE accepted IS NULL
        AND (SELECT owner FROM runs WHERE runs.id = commands.run_id) = ?"""
    return [(run, name, load(text, Command)) for _, run, name, text in sorted(db.execute(query, owner))]


def bury(run_id: str, db: Connection) -> None:
    """End a run whose owner is dead."""
    query = "SELECT owner, session FROM runs WHERE id = ? AND ended_at IS NULL FOR UPDATE"
    for owner, session in db.execute(query, run_id):
        if db.is_alive(owner):
            return
        log = whole_log(run_id, db)
        ending = events.ending(log, _fence(session, run_id, db) if session else None)
        if session:
            chats.close(session, run_id, [*log, *ending], db)
        db.execute(_ADD_BATCH, run_id, ending[-1].seq, dump(ending))
        # An owner that was only frozen must stop the run when it wakes, and obey no earlier approval.
        db.execute("DELETE FROM commands WHERE run_id = ? AND (accepted IS NULL OR id = 'cancel')", run_id)
        send(run_id, "cancel", Command("cancel"), db)
        db.execute("UPDATE runs SET decisions = '[]', ended_at = ? WHERE id = ?", time.time(), run_id)
        db.ring(run_id)


def _fence(session: str, run_id: str, db: Connection) -> Result | None:
    """Keep the run from saving its turn, and give its result if it has done so already."""
    release(session, run_id, db)
    rows = db.execute("SELECT exchange FROM exchanges WHERE session = ? AND run_id = ?", session, run_id)
    return load(rows[0][0], Exchange).result if rows else None


def tidy(keep_runs: int, keep_seconds: float, db: Connection) -> bool:
    """Bury the runs of dead owners, and delete old logs. True if more are left to delete."""
    query = "SELECT owner FROM runs WHERE ended_at IS NULL UNION SELECT owner FROM leases ORDER BY 1"
    for (owner,) in db.execute(query):
        if not db.is_alive(owner):
            for (run_id,) in db.execute("SELECT id FROM runs WHERE ended_at IS NULL AND owner = ?", owner):
                bury(run_id, db)
            db.execute("DELETE FROM leases WHERE owner = ?", owner)
    [(ended,)] = db.execute("SELECT count(*) FROM runs WHERE ended_at IS NOT NULL")
    [(old,)] = db.execute("SELECT count(*) FROM runs WHERE ended_at < ?", time.time() - keep_seconds)
    if (due := max(old, ended - keep_runs)) > 0:
        db.execute(
            """DELETE FROM runs WHERE id IN
            (SELECT id FROM runs WHERE ended_at IS NOT NULL ORDER BY ended_at LIMIT ?)""",
            min(due, _EXPIRED_AT_ONCE),
        )
    return bool(due > _EXPIRED_AT_ONCE)
