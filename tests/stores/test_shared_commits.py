"""Writes that wait together for SQLite's one thread."""

import asyncio
import threading
from contextlib import asynccontextmanager
from functools import partial

import pytest

import adaptive_agent as a
from adaptive_agent.stores import sqlite

from .support import sql


def insert(name, db):
    db.execute("INSERT INTO owners (id, seen_at) VALUES (?, 0)", name)
    if name == "bad":
        raise ValueError(name)
    return name


@asynccontextmanager
async def queued(path, *writes):
    """A task for each (mode, name). The thread is busy until the block ends."""
    free = threading.Event()
    async with a.SqliteStore(path) as store:
        transact = store.database.transact
        busy = asyncio.create_task(transact("read", lambda db: free.wait(60)))
        tasks = [asyncio.create_task(transact(mode, partial(insert, name))) for mode, name in writes]
        await asyncio.sleep(0)
        try:
            yield tasks
        finally:
            free.set()
            await asyncio.wait([busy, *tasks])


async def test_they_share_one_commit_which_is_synced_if_any_asks(tmp_path, monkeypatch):
    modes, begin = [], sqlite._Connection.begin
    monkeypatch.setattr(sqlite._Connection, "begin", lambda db, mode: modes.append(mode) or begin(db, mode))
    async with queued(tmp_path / "store.db", ("write", "a"), ("durable", "b"), ("write", "c")) as tasks:
        pass
    assert [task.result() for task in tasks] == ["a", "b", "c"]
    assert modes[-2:] == ["read", "durable"]


async def test_one_that_fails_or_is_cancelled_leaves_nothing_and_spoils_no_other(tmp_path):
    writes = [("write", name) for name in ("a", "bad", "cancelled", "b")]
    async with queued(tmp_path / "store.db", *writes) as (first, bad, cancelled, last):
        cancelled.cancel()
    with pytest.raises(ValueError, match="bad"):
        bad.result()
    assert (first.result(), last.result()) == ("a", "b")
    assert sql(tmp_path / "store.db", "SELECT id FROM owners ORDER BY id") == [("a",), ("b",)]
