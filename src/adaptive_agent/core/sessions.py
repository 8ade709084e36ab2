"""Conversations as a store keeps them."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

from msgspec import Struct, structs

from .errors import SessionBusy
from .result import Result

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


class _MemoryLease:
    def __init__(self, key: str, sessions: dict[str, Session]) -> None:
        self._key, self._sessions = key, sessions
        self.session = structs.replace(sessions[key], exchanges=()) if key in sessions else None

    async def save(self, driver: str, state: Any, *added: Exchange) -> None:
        earlier = self._sessions.pop(self._key, None)
        exchanges = (*(earlier.exchanges if earlier else ()), *added)
        self._sessions[self._key] = Session(
            key=self._key, driver=driver, state=state, exchanges=exchanges, updated_at=time.time()
        )


class MemoryStore:
    """Sessions that last as long as this object. The default."""

    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._holders: dict[str, str] = {}

    @asynccontextmanager
    async def claim(self, key: str, run_id: str) -> AsyncIterator[Lease]:
        if self._holders.setdefault(key, run_id) != run_id:
            raise SessionBusy(key)
        try:
            yield _MemoryLease(key, self._sessions)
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
        return self._sessions.pop(key, None) is not None
