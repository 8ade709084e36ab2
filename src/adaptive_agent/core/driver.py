"""What it takes to be an agent here: a driver is given a turn, emits events, and returns an outcome."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec import Struct

from .budget import Budget
from .changes import Change
from .content import Image
from .decisions import Reply, Request
from .events import Event
from .policy import Capabilities, Policy
from .result import Attention, Check, Program, Source, Usage, Value, Verdict
from .tools import Tool

T = TypeVar("T")


class Trace(Struct, frozen=True):
    """A driver's record for logs and tracing. Observers get it; readers of the run do not."""

    kind: str
    fields: Mapping[str, Any]


class Keep(Protocol):
    def __call__(self, key: Hashable, open: Callable[[], AbstractAsyncContextManager[T]]) -> Awaitable[T]: ...


@dataclass(kw_only=True, slots=True)
class Turn:
    """One run, as its driver sees it."""

    run_id: str
    prompt: str
    workspace: Path  # absolute
    policy: Policy
    stream: bool  # a hint only: the core joins deltas when it is off
    session: str | None
    state: Any  # the last good `Outcome.state` of this session
    fork: bool  # `state` is another session's, which must stay as it is
    output_schema: Mapping[str, Any] | None
    context: str  # background from the host, not typed by the user
    guidance: asyncio.Queue[str]  # what the user adds while the run goes on

    emit: Callable[[Event], Awaitable[None]]
    ask: Callable[[Request], Awaitable[Reply]]  # cancel the call to withdraw the request
    trace: Callable[[Trace], None]
    keep: Keep  # the agent's one open resource under this key; it is closed with the agent
    # Adds to `usage` and tells the readers. Past a cap, it raises DriverError("budget") and stops the run.
    spend: Callable[[Usage], Awaitable[None]]
    # Store the finished turn before an optional offer, so that a stop or a failure there loses only the
    # offer. The outcome that `run` then returns brings the state up to date.
    conclude: Callable[[Outcome], Awaitable[None]]

    # For this run alone. The core refuses whatever the driver's capabilities do not list.
    tools: tuple[Tool, ...] = ()
    images: tuple[Image, ...] = ()
    model: str | None = None
    effort: str | None = None
    instructions: str = ""
    files: tuple[str, ...] = ()  # attached, as paths in the workspace; `context` names them
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    budget: Budget = field(default_factory=Budget)
    skills_dir: Path | None = None  # in place of the library in which the driver saves skills, if it does

    # Kept up to date by the driver, so that a failed or cancelled run reports them too.
    usage: Usage = field(default_factory=Usage)
    changes: list[Change] = field(default_factory=list)
    attention: list[Attention] = field(default_factory=list)
    # Awaited, while the session is still held, if the outcome that the driver returned is not stored.
    if_unsaved: list[Callable[[], Awaitable[None]]] = field(default_factory=list)


class Outcome(Struct, frozen=True, kw_only=True):
    text: str | None = None  # None: the last text that was not superseded
    state: Any = None  # JSON to resume the session from
    output: Any = None  # for `output_schema`; None: the text, read as JSON
    verdict: Verdict = "unchecked"
    checks: tuple[Check, ...] = ()
    values: tuple[Value, ...] = ()
    sources: tuple[Source, ...] = ()
    assumptions: tuple[str, ...] = ()
    programs: tuple[Program, ...] = ()
    images: tuple[Image, ...] = ()


class Driver(Protocol):
    """Settings only, so one driver can serve many agents and runs at once.

    One that writes only by committing a stage sets `stages_changes = True`, and is spared checkpoints.
    """

    @property
    def name(self) -> str: ...

    @property
    def capabilities(self) -> Capabilities: ...

    def check(self, policy: Policy) -> None:
        """Raise Unsupported for a mix of settings that `capabilities` alone does not rule out."""

    async def run(self, turn: Turn) -> Outcome:
        """Raise DriverError to fail. On cancellation, stop all that the turn started, then re-raise."""
