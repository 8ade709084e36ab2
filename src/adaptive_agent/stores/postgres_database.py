"""PostgreSQL as a `Database`.

One thread listens for wake-ups and renews this owner's row in `owners`, so a busy event loop loses no
lease. Only the database's clock counts, and after a restart everyone gets a full term to come back.
That term runs from the first connection, as recovery alone may outlast it. `uptime` records when that
was, and is unlogged so that a crash or a failover empties it.
"""

from __future__ import annotations

import re
import selectors
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ..core.errors import StoreError
from . import schema
from .database import Connection, Database, transaction
from .workers import Mode, Unreachable

_NAME = "adaptive_agent"  # of the schema and the channel
_MIGRATION_LOCK = 0x41414754
_BEATS_PER_LEASE = 5
_NOW = "CAST(extract(epoch FROM clock_timestamp()) AS DOUBLE PRECISION)"
# A peer that vanishes without a word must fail a call, not hang it.
_DEFAULTS: dict[str, Any] = {
    "application_name": "adaptive-agent",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}


class _Connection:
    def __init__(self, options: dict[str, Any], owner: str, lease_seconds: float) -> None:
        self._owner, self._lease_seconds = owner, lease_seconds
        self.raw = psycopg.connect(**options, autocommit=True)
        try:
            # The last setting takes row locks away from a process that froze inside a transaction.
            self.raw.execute(
                f"""SET search_path = {_NAME}; SET statement_timeout = '30s'; SET synchronous_commit = on;
                SET idle_in_transaction_session_timeout = {max(1000, round(lease_seconds * 500))}"""
            )
        except BaseException:
            self.raw.close()
            raise

    def begin(self, mode: Mode) -> None:
        self.raw.execute(f"BEGIN ISOLATION LEVEL {'REPEATABLE READ' if mode == 'read' else 'READ COMMITTED'}")

    def execute(self, statement: str, *values: object) -> list[Any]:
        cursor = self.raw.execute(statement.replace("?", "%s"), values or None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def execute_many(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) == 1:
            self.execute(statement, *rows[0])
        elif rows:
            self.raw.cursor().executemany(statement.replace("?", "%s"), rows)

    def is_alive(self, owner: str) -> bool:
        up_since = f"coalesce((SELECT since FROM uptime WHERE started = pg_postmaster_start_time()), {_NOW})"
        query = f"SELECT 1 FROM owners WHERE id = ? AND greatest(seen_at, {up_since}) + ? > {_NOW}"
        return owner == self._owner or bool(self.execute(query, owner, self._lease_seconds))

    def ring(self, *topics: str) -> None:
        if topics:
            self.execute(f"SELECT pg_notify('{_NAME}', one) FROM unnest(CAST(? AS TEXT[])) one", list(topics))

    def close(self) -> None:
        self.raw.close()


class Postgres(Database):
    poll_seconds = 1.0

    def __init__(self, url: str, lease_seconds: float) -> None:
        # A shared commit would take row locks in no fixed order, and could deadlock.
        super().__init__(threads=4, writes_per_commit=1)
        self._options = {**_DEFAULTS, **_parsed(url), "client_encoding": "utf8"}
        self._lease_seconds = lease_seconds

    def _connect(self) -> _Connection:
        return _Connection(self._options, self.owner, self._lease_seconds)

    def _examine(self) -> str:
        with closing(self._connect()) as connection:
            info = connection.raw.info
            where = f"PostgreSQL at {info.host}:{info.port}, database {info.dbname}"
            if _version(connection) is not None:
                return where
            [(may_create,)] = connection.execute(
                """SELECT coalesce(
                    (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = ?),
                    has_database_privilege(current_database(), 'CREATE'))""",
                _NAME,
            )
        if not may_create:
            message = f"The PostgreSQL user needs CREATE on the database, or to own a schema named {_NAME}."
            raise StoreError("store_unavailable", message)
        return f"{where} (made on first use)"

    def _enlist(self, connection: Connection) -> None:
        with transaction(connection, "durable"):
            _migrate(connection)
            connection.execute(f"DELETE FROM owners WHERE seen_at < {_NOW} - 86400")
            self._beat(connection)
        self._stop, stopped = socket.socketpair()
        self._keeper = threading.Thread(
            target=self._keep, args=(stopped,), name="adaptive-agent-lease", daemon=True
        )
        self._keeper.start()

    def _retire(self) -> None:
        self._stop.close()
        if self._keeper is not threading.current_thread():
            self._keeper.join(2)

    def _explain(self, error: Exception) -> StoreError | None:
        if not isinstance(error, psycopg.Error):
            return None
        reason = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
        passing = (
            psycopg.OperationalError,
            psycopg.errors.IdleInTransactionSessionTimeout,
            psycopg.errors.ReadOnlySqlTransaction,  # in the middle of a failover
        )
        if isinstance(error, passing):
            return Unreachable(f"The PostgreSQL store cannot be reached: {reason}.")
        return StoreError("store_unavailable", f"The PostgreSQL store cannot be used: {reason}.")

    def _beat(self, connection: Connection) -> None:
        connection.execute(
            f"""INSERT INTO owners (id, seen_at) VALUES (?, {_NOW})
            ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at""",
            self.owner,
        )

    def _keep(self, stopped: socket.socket) -> None:
        with stopped:
            while not self._closed:
                with suppress(psycopg.Error, OSError), closing(self._connect()) as connection:
                    self._listen(connection, stopped)
                    connection.execute("DELETE FROM owners WHERE id = ?", self.owner)
                    return
                time.sleep(min(0.25, self._lease_seconds / _BEATS_PER_LEASE))

    def _listen(self, connection: _Connection, stopped: socket.socket) -> None:
        connection.execute(f"LISTEN {_NAME}")
        connection.execute(
            f"INSERT INTO uptime VALUES (pg_postmaster_start_time(), {_NOW}) ON CONFLICT DO NOTHING"
        )
        due = 0.0
        with selectors.DefaultSelector() as selector:
            selector.register(stopped, selectors.EVENT_READ)
            selector.register(connection.raw.fileno(), selectors.EVENT_READ)
            while not self._closed:
                if time.monotonic() >= due:
                    due = time.monotonic() + self._lease_seconds / _BEATS_PER_LEASE
                    self._beat(connection)
                    self._catch_up(connection)
                for notice in connection.raw.notifies(timeout=0):
                    self._wake(notice.payload)
                selector.select(due - time.monotonic())


def _parsed(url: str) -> dict[str, Any]:
    """libpq's own complaints may quote the password, or a piece of it that it took for the host or port."""
    with suppress(psycopg.Error, UnicodeError):
        given = conninfo_to_dict(url)
        if re.fullmatch("[0-9,]*", str(given.get("port", ""))) and "@" not in str(given.get("host", ""))[1:]:
            return given
    raise ValueError(
        "The PostgreSQL URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any special character percent-encoded."
    )


def _version(db: Connection) -> int | None:
    """None if there is no store yet. Refuses a database that is not ours to change."""
    [(encoding,)] = db.execute("SHOW server_encoding")
    if encoding != "UTF8":
        message = f"The PostgreSQL database's encoding is {encoding}. Create one with ENCODING 'UTF8'."
        raise StoreError("store_format", message)
    if not db.execute("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'format'", _NAME):
        return None
    [(version,)] = db.execute("SELECT version FROM format")
    schema.require_known(version, "The PostgreSQL store")
    return int(version)


def _migrate(db: Connection) -> None:
    db.execute("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)
    version = _version(db)
    # Not IF NOT EXISTS, which wants the right to create even when there is nothing to do.
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", _NAME):
        db.execute(f"CREATE SCHEMA {_NAME}")
    if version is None:
        version = 0
        db.execute("CREATE TABLE format (version INTEGER NOT NULL); INSERT INTO format VALUES (0)")
        db.execute("CREATE UNLOGGED TABLE uptime (started TIMESTAMPTZ PRIMARY KEY, since DOUBLE PRECISION)")
    if version < schema.current_version():
        schema.upgrade(db, version, serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY")
        db.execute("UPDATE format SET version = ?", schema.current_version())
