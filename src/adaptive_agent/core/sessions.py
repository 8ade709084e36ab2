"""Conversations as a store keeps them.

A session is what the agent goes on from: its state and its finished turns. A chat, under the same key, is
what a person looks back on: a title, and a record of every turn whatever its end.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

from msgspec import Struct, structs

from .errors import SessionBusy, Unsupported
from .result import Result
from .turns import TurnRecord, TurnStatus

TITLE_CHARS = 120


class Exchange(Struct, frozen=True):
    """One finished turn."""

    run_id: str
    prompt: str
    result: Result


class Session(Struct, frozen=True, kw_only=True):
    key: str
    driver: str
    state: Any = None  # JSON that only the driver understands
    exchanges: tuple[Exchange, ...] = ()
    updated_at: float = 0.0  # seconds since the epoch


class Summary(Struct, frozen=True, kw_only=True):
    """A session in a list."""

    key: str
    driver: str
    title: str  # how its first prompt begins
    turns: int
    updated_at: float


class Chat(Struct, frozen=True, kw_only=True):
    """A chat in a list. `run_id` and `status` are those of its last turn."""

    key: str
    title: str
    turns: int
    updated_at: float
    run_id: str
    status: TurnStatus
    live: bool  # a run holds it
    driver: str | None  # the only one that can go on with it; None until a turn has finished


class Transcript(Struct, frozen=True):
    chat: Chat
    turns: tuple[TurnRecord, ...]
    earlier: int  # how many turns come before these


def record_of(exchange: Exchange) -> TurnRecord:
    """For a turn of which no more is known."""
    return TurnRecord(
        run_id=exchange.run_id,
        prompt=exchange.prompt,
        ended_at=0.0,
        status="completed",
        result=exchange.result,
    )


def words_of(record: TurnRecord) -> str:
    """What a search looks through."""
    return f"{record.prompt}\n{record.result.text}".casefold()


def window(count: int, last: int | None, before: int | None) -> slice:
    """The `last` turns among the first `before`."""
    stop = count if before is None else min(before, count)
    return slice(0 if last is None else max(0, stop - last), stop)


def title_of(exchanges: tuple[Exchange, ...]) -> str:
    return exchanges[0].prompt[:TITLE_CHARS] if exchanges else ""


class Lease(Protocol):
    """The sole right to write one session."""

    @property
    def session(self) -> Session | None:
        """As it stood when claimed, less its exchanges, so that a long session is no slower to go on."""

    async def save(self, driver: str, state: Any, *added: Exchange) -> None:
        """Replace the state and append the exchanges, all or nothing."""


class Store(Protocol):
    def claim(self, key: str, run_id: str) -> AbstractAsyncContextManager[Lease]:
        """Raises SessionBusy on entry while another run holds the key."""

    async def get(self, key: str) -> Session | None: ...

    async def sessions(self, prefix: str = "") -> list[Summary]:
        """Those whose key starts with `prefix`, the most recently updated first."""

    async def delete(self, key: str) -> bool:
        """Whether there was such a session. Raises SessionBusy while a run holds it."""


class RecordingLease(ABC):
    """The lease of a store that keeps chats."""

    @abstractmethod
    async def save(self, driver: str, state: Any, *added: Exchange, record: TurnRecord | None = None) -> None:
        """As `Lease.save`, with the record in the same step."""

    @abstractmethod
    async def record(self, *records: TurnRecord) -> None:
        """Add each, or replace the one of its run. An outage delays this, and fails no run."""


class Transcripts(ABC):
    """A store that keeps chats. `Store.delete` deletes the chat too."""

    @abstractmethod
    async def chats(self, prefix: str = "", *, search: str = "") -> list[Chat]:
        """The most recently updated first. `search` is looked for in titles, requests and answers."""

    @abstractmethod
    async def transcript(
        self, key: str, *, last: int | None = None, before: int | None = None
    ) -> Transcript | None:
        """Every turn, or only the `last` ones among the first `before`."""

    @abstractmethod
    async def rename(self, key: str, title: str) -> bool:
        """Whether there is such a chat."""


def transcripts(store: Store) -> Transcripts:
    return store if isinstance(store, Transcripts) else _FinishedOnly(store)


class _FinishedOnly(Transcripts):
    """The chats of a store that has only sessions."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def chats(self, prefix: str = "", *, search: str = "") -> list[Chat]:
        found = [await self._chat(one.key) for one in await self._store.sessions(prefix)]
        return [chat.summary(live=False) for chat in found if chat and chat.mentions(search)]

    async def transcript(
        self, key: str, *, last: int | None = None, before: int | None = None
    ) -> Transcript | None:
        chat = await self._chat(key)
        return chat.transcript(last, before, live=False) if chat else None

    async def rename(self, key: str, title: str) -> bool:
        raise Unsupported("This store keeps no titles.")

    async def _chat(self, key: str) -> _WholeChat | None:
        if (session := await self._store.get(key)) is None or not session.exchanges:
            return None
        records = {one.run_id: record_of(one) for one in session.exchanges}
        return _WholeChat(key, title_of(session.exchanges), session.updated_at, records, session.driver)


class _WholeChat(Struct):
    key: str
    title: str
    updated_at: float = 0.0
    records: dict[str, TurnRecord] = {}
    driver: str | None = None

    def summary(self, *, live: bool) -> Chat:
        newest = next(reversed(self.records.values()))
        return Chat(
            key=self.key,
            title=self.title,
            turns=len(self.records),
            updated_at=self.updated_at,
            run_id=newest.run_id,
            status=newest.status,
            live=live,
            driver=self.driver,
        )

    def transcript(self, last: int | None, before: int | None, *, live: bool) -> Transcript:
        part = window(len(self.records), last, before)
        return Transcript(self.summary(live=live), tuple(self.records.values())[part], part.start)

    def mentions(self, search: str) -> bool:
        wanted = search.casefold()
        return wanted in self.title.casefold() or any(
            wanted in words_of(one) for one in self.records.values()
        )


class _MemoryLease(RecordingLease):
    def __init__(self, key: str, sessions: dict[str, Session], chats: dict[str, _WholeChat]) -> None:
        self._key, self._sessions, self._chats = key, sessions, chats
        self.session = structs.replace(sessions[key], exchanges=()) if key in sessions else None

    async def save(self, driver: str, state: Any, *added: Exchange, record: TurnRecord | None = None) -> None:
        earlier = self._sessions.pop(self._key, None)
        exchanges = (*(earlier.exchanges if earlier else ()), *added)
        self._sessions[self._key] = Session(
            key=self._key, driver=driver, state=state, exchanges=exchanges, updated_at=time.time()
        )
        await self.record(*([record] if record else map(record_of, added)))
        if chat := self._chats.get(self._key):
            chat.driver = driver

    async def record(self, *records: TurnRecord) -> None:
        for record in records:
            chat = self._chats.pop(self._key, None) or _WholeChat(self._key, record.prompt[:TITLE_CHARS])
            chat.records[record.run_id], chat.updated_at = record, time.time()
            self._chats[self._key] = chat


class MemoryStore(Transcripts):
    """Sessions that last as long as this object. The default."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._chats: dict[str, _WholeChat] = {}
        self._holders: dict[str, str] = {}

    @asynccontextmanager
    async def claim(self, key: str, run_id: str) -> AsyncIterator[Lease]:
        if self._holders.setdefault(key, run_id) != run_id:
            raise SessionBusy(key)
        try:
            yield _MemoryLease(key, self._sessions, self._chats)
        finally:
            del self._holders[key]

    async def get(self, key: str) -> Session | None:
        return self._sessions.get(key)

    async def sessions(self, prefix: str = "") -> list[Summary]:
        return [
            Summary(
                key=key,
                driver=one.driver,
                title=title_of(one.exchanges),
                turns=len(one.exchanges),
                updated_at=one.updated_at,
            )
            for key, one in reversed(self._sessions.items())
            if key.startswith(prefix)
        ]

    async def delete(self, key: str) -> bool:
        if key in self._holders:
            raise SessionBusy(key)
        return any([self._sessions.pop(key, None), self._chats.pop(key, None)])

    async def chats(self, prefix: str = "", *, search: str = "") -> list[Chat]:
        return [
            chat.summary(live=key in self._holders)
            for key, chat in reversed(self._chats.items())
            if key.startswith(prefix) and chat.mentions(search)
        ]

    async def transcript(
        self, key: str, *, last: int | None = None, before: int | None = None
    ) -> Transcript | None:
        chat = self._chats.get(key)
        return chat.transcript(last, before, live=key in self._holders) if chat else None

    async def rename(self, key: str, title: str) -> bool:
        if key in self._chats:
            self._chats[key].title = title
        return key in self._chats
