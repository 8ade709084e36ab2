"""The stored format, the same in both databases. Its version is the number of migrations applied.

A released migration never changes: add another. Outside text is kept as JSON and found by its digest,
since PostgreSQL can neither hold a NUL nor index a long value.
"""

from __future__ import annotations

from ..core.errors import StoreError
from .database import Connection

MIGRATIONS = (
    """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, key TEXT NOT NULL, driver TEXT NOT NULL, title TEXT NOT NULL,
        turns INTEGER NOT NULL, updated_at DOUBLE PRECISION NOT NULL, state TEXT NOT NULL);
    CREATE TABLE exchanges (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, turn INTEGER NOT NULL,
        run_id TEXT NOT NULL, exchange TEXT NOT NULL, PRIMARY KEY (session, turn));
    CREATE TABLE leases (
        session TEXT PRIMARY KEY, run_id TEXT NOT NULL, owner TEXT NOT NULL, saves INTEGER NOT NULL);
    CREATE TABLE owners (id TEXT PRIMARY KEY, seen_at DOUBLE PRECISION NOT NULL);
    CREATE TABLE runs (
        number {serial}, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, session TEXT, alias TEXT,
        begun INTEGER NOT NULL, ended_at DOUBLE PRECISION, ticket TEXT NOT NULL, decisions TEXT NOT NULL);
    CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;
    CREATE INDEX runs_by_alias ON runs (alias) WHERE alias IS NOT NULL;
    CREATE INDEX runs_by_end ON runs (ended_at);
    CREATE TABLE batches (
        run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, last_seq BIGINT NOT NULL,
        events TEXT NOT NULL, PRIMARY KEY (run_id, last_seq));
    CREATE TABLE commands (
        number {serial}, run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, id TEXT NOT NULL,
        command TEXT NOT NULL, accepted INTEGER, UNIQUE (run_id, id));
    CREATE INDEX commands_waiting ON commands (run_id) WHERE accepted IS NULL
    """,
    """
    CREATE TABLE chats (
        id TEXT PRIMARY KEY, key TEXT NOT NULL, title TEXT NOT NULL, words TEXT NOT NULL,
        turns INTEGER NOT NULL, updated_at DOUBLE PRECISION NOT NULL, run_id TEXT NOT NULL,
        status TEXT NOT NULL);
    CREATE TABLE turns (
        chat TEXT NOT NULL REFERENCES chats ON DELETE CASCADE, turn INTEGER NOT NULL, run_id TEXT NOT NULL,
        words TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (chat, turn), UNIQUE (chat, run_id))
    """,
)


def current_version() -> int:
    return len(MIGRATIONS)


def require_known(version: int, name: str) -> None:
    if version > current_version():
        raise StoreError(
            "store_format",
            f"{name} is from a newer release: its format is {version}, and this release reads up to "
            f"{current_version()}. It was left as it is. Upgrade adaptive-agent, or use another store.",
        )


def upgrade(db: Connection, version: int, *, serial: str) -> None:
    """From `version` to now. `serial` is the database's words for a counting key."""
    for migration in MIGRATIONS[version:]:
        for statement in migration.replace("{serial}", serial).split(";"):
            db.execute(statement)
    if version == 1:
        from .format1 import make_chats

        make_chats(db)
