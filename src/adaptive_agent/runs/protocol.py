"""Every lookup of a run, behind one interface. A reader of a run's log may come and go."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager
from typing import Literal, Protocol

from msgspec import Struct

from ..agui.bridge import DecisionMode
from ..agui.stream import Reader
from ..core.decisions import Reply
from ..core.errors import AgentError
from ..core.events import DecisionStarted
from ..core.run import Run


class RunRefused(AgentError):
    def __init__(self, code: Literal["unknown_run", "shutting_down", "too_many_runs"], message: str) -> None:
        super().__init__(message)
        self.code = code


class Ticket(Struct, frozen=True, kw_only=True):
    """What the server knew when it started a run. Plain data, so that a store can keep it."""

    run_id: str
    caller: str  # "" when the host does not tell its users apart
    session: str | None  # the key in the store
    thread_id: str  # the key as the client knows it
    client_run_id: str | None
    decisions: DecisionMode
    client_tools: tuple[str, ...] = ()


class RunState(Struct, frozen=True):
    ticket: Ticket
    done: bool
    decisions: tuple[DecisionStarted, ...]  # those that wait for a reply


class Runs(Protocol):
    """`follow`, `decide` and `cancel` take the id in a ticket that `find` or `latest` gave."""

    async def start(self, run: Run, ticket: Ticket) -> None:
        """Enter the run and own it. Raises what entering raises, or RunRefused if there is no room."""

    async def find(self, caller: str, run_id: str) -> RunState | None:
        """This caller's run of that id, or else its newest with that `client_run_id`."""

    async def latest(self, session: str) -> RunState | None:
        """The session's newest run, live or not."""

    def follow(self, run_id: str, after: int) -> AbstractAsyncContextManager[Reader]:
        """Read the log beyond `seq` number `after`."""

    async def decide(self, run_id: str, decision_id: str, reply: Reply) -> bool:
        """Whether this reply was the first. The server has checked that it fits the request."""

    async def guide(self, run_id: str, text: str) -> bool:
        """False if it has finished. Raises Unsupported, or gives False, if its driver takes no guidance."""

    async def cancel(self, run_id: str) -> None:
        """Stop the run and wait until it has ended."""

    async def forget(self, session: str) -> None:
        """Drop this process's copies of the session's ended runs."""

    async def close(self) -> None:
        """Take no more runs, and end those that this process owns."""
