"""Chats in SQL. Each function is the body of a transaction, or part of one, and is safe to repeat."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import structs

from ..core.events import Event, RunEnded
from ..core.sessions import TITLE_CHARS, Chat, Transcript, window, words_of
from ..core.turns import TurnRecord
from . import events
from .codec import digest, dump, load
from .database import Connection

_CHATS = """SELECT key, title, turns, updated_at, chats.run_id, status, owner,
    (SELECT driver FROM sessions WHERE sessions.id = chats.id) FROM chats
    LEFT JOIN leases ON leases.session = chats.id AND leases.run_id = chats.run_id"""


def write(key: str, records: Iterable[TurnRecord], db: Connection, *, at: float | None = None) -> None:
    chat, now = digest(key), time.time() if at is None else at
    for record in records:
        if not _replace(chat, record, now, db):
            title = record.prompt[:TITLE_CHARS]
            [(turn,)] = db.execute(
                """INSERT INTO chats (id, key, title, words, turns, updated_at, run_id, status)
                VALUES (?, ?, ?, ?, 1, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET turns = chats.turns + 1,
                    updated_at = excluded.updated_at, run_id = excluded.run_id, status = excluded.status
                RETURNING turns""",
                *(chat, dump(key), dump(title), dump(title.casefold()), now, record.run_id, record.status),
            )
            db.execute(
                "INSERT INTO turns (chat, turn, run_id, words, record) VALUES (?, ?, ?, ?, ?)",
                *(chat, turn, record.run_id, dump(words_of(record)), _encoded(record)),
            )


def close(chat: str, run_id: str, log: Sequence[Event], db: Connection) -> None:
    """End the record of a run whose owner is dead, from its log."""
    for (text,) in db.execute("SELECT record FROM turns WHERE chat = ? AND run_id = ?", chat, run_id):
        if (record := _decoded(text)).ended_at is None and isinstance(end := log[-1], RunEnded):
            closed = record.ended(end, log, now := time.time())
            # The log may lag behind a record that was saved before an offer.
            fullest = max(closed.events, record.events, key=len)
            _replace(chat, structs.replace(closed, events=fullest), now, db)


def listed(prefix: str, search: str, db: Connection) -> list[Chat]:
    start = dump(prefix).removesuffix('"')
    where, values = "substr(key, 1, ?) = ?", [len(start), start]
    if search:
        pattern = "%" + re.sub("[!%_]", r"!\g<0>", dump(search.casefold())[1:-1]) + "%"
        where += """ AND (chats.words LIKE ? ESCAPE '!'
            OR EXISTS (SELECT 1 FROM turns WHERE chat = chats.id AND turns.words LIKE ? ESCAPE '!'))"""
        values += [pattern, pattern]
    return [_chat(row, db) for row in db.execute(f"{_CHATS} WHERE {where} ORDER BY updated_at DESC", *values)]


def read(key: str, last: int | None, before: int | None, db: Connection) -> Transcript | None:
    if not (found := db.execute(f"{_CHATS} WHERE id = ?", digest(key))):
        return None
    chat = _chat(found[0], db)
    part = window(chat.turns, last, before)
    query = "SELECT record FROM turns WHERE chat = ? AND turn > ? AND turn <= ? ORDER BY turn"
    records = (_decoded(text) for (text,) in db.execute(query, digest(key), part.start, part.stop))
    going_on = chat.run_id if chat.live else None
    turns = tuple(one.lost() if one.ended_at is None and one.run_id != going_on else one for one in records)
    return Transcript(chat, turns, part.start)


def rename(key: str, title: str, db: Connection) -> bool:
    query = "UPDATE chats SET title = ?, words = ? WHERE id = ? RETURNING 1"
    return bool(db.execute(query, dump(title), dump(title.casefold()), digest(key)))


def _replace(chat: str, record: TurnRecord, now: float, db: Connection) -> bool:
    query = "UPDATE turns SET words = ?, record = ? WHERE chat = ? AND run_id = ? RETURNING 1"
    if found := db.execute(query, dump(words_of(record)), _encoded(record), chat, record.run_id):
        query = "UPDATE chats SET status = ?, updated_at = ? WHERE id = ? AND run_id = ?"
        db.execute(query, record.status, now, chat, record.run_id)
    return bool(found)


def _chat(row: Sequence[Any], db: Connection) -> Chat:
    key, title, turns, updated_at, run_id, status, owner, driver = row
    live = owner is not None and db.is_alive(owner)
    return Chat(
        key=load(key),
        title=load(title),
        turns=turns,
        updated_at=updated_at,
        run_id=run_id,
        status="failed" if status == "running" and not live else status,
        live=live,
        driver=driver and load(driver),
    )


def _encoded(record: TurnRecord) -> str:
    """The events apart, so that one that cannot be written or read back costs only itself."""
    return f"[{dump(structs.replace(record, events=()))},{events.encoded(list(record.events))}]"


def _decoded(text: str) -> TurnRecord:
    record, items = load(text, tuple[TurnRecord, msgspec.Raw])
    whole: TurnRecord = structs.replace(record, events=tuple(events.decoded(bytes(items).decode())))
    return whole
