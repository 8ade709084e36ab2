"""The one stream that every agent speaks.

Readers see each item start, then grow, then end, and the end holds the whole value. Drivers may be
sloppier than that: `lifecycle` repairs what they emit. Deltas are many and hold only text, so
the garbage collector is told to pass them by.
"""

from __future__ import annotations

import re
from typing import Any, Literal

from msgspec import Struct

from .decisions import Reply, Request, Step
from .result import Result, Usage

RunStatus = Literal["completed", "failed", "cancelled"]
DecidedBy = Literal["policy", "handler", "host", "unattended", "timeout", "withdrawn", "session"]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


class _Event(Struct, frozen=True, kw_only=True, tag_field="type", tag=_snake_case):
    seq: int = 0  # position in the run's log, from 1; set by the core


class RunStarted(_Event, frozen=True):
    run_id: str
    driver: str
    prompt: str
    session: str | None = None


class RunEnded(_Event, frozen=True):
    """The last event of every run, sent after cleanup."""

    status: RunStatus
    result: Result
    reason: str | None = None
    message: str | None = None


class TextStarted(_Event, frozen=True):
    id: str


class TextDelta(_Event, frozen=True, gc=False):
    id: str
    text: str


class TextEnded(_Event, frozen=True):
    """A driver may leave `text` empty to mean what it streamed."""

    id: str
    text: str = ""
    superseded: bool = False  # replaced by a retry or a failed check: not part of the answer


class ReasoningStarted(_Event, frozen=True):
    id: str


class ReasoningDelta(_Event, frozen=True, gc=False):
    id: str
    text: str


class ReasoningEnded(_Event, frozen=True):
    id: str
    text: str = ""
    superseded: bool = False


class ToolStarted(_Event, frozen=True):
    id: str
    name: str


class ToolArgumentsDelta(_Event, frozen=True, gc=False):
    """A piece of the arguments as JSON text."""

    id: str
    text: str


class ToolCalled(_Event, frozen=True):
    """The arguments are complete. The core sets `text` to all the argument deltas joined."""

    id: str
    name: str
    arguments: dict[str, Any]
    text: str = ""


class ToolOutputDelta(_Event, frozen=True, gc=False):
    id: str
    text: str


class ToolEnded(_Event, frozen=True):
    """The core fills in `name` and `arguments`, and an empty `output` from the output deltas."""

    id: str
    ok: bool = True
    output: str = ""
    name: str = ""
    arguments: dict[str, Any] = {}  # msgspec copies an empty default


class DecisionStarted(_Event, frozen=True):
    id: str
    request: Request


class DecisionEnded(_Event, frozen=True):
    id: str
    request: Request
    reply: Reply
    by: DecidedBy


class PlanStarted(_Event, frozen=True):
    id: str


class PlanUpdated(_Event, frozen=True):
    """The whole plan as it now stands."""

    id: str
    steps: tuple[Step, ...] = ()
    text: str = ""


class PlanEnded(_Event, frozen=True):
    id: str
    steps: tuple[Step, ...] = ()
    text: str = ""


class Guided(_Event, frozen=True):
    """The user told the agent this while it worked."""

    text: str


class UsageUpdated(_Event, frozen=True):
    """All that the run has spent so far."""

    usage: Usage


class Spawned(_Event, frozen=True):
    pid: int
    program: str


class Stderr(_Event, frozen=True):
    text: str


class Retrying(_Event, frozen=True):
    attempt: int
    reason: str
    delay: float | None = None


class Notice(_Event, frozen=True):
    """A remark for the user. With a `total` it reports progress, such as a download."""

    text: str
    level: Literal["info", "warning"] = "info"
    done: int = 0
    total: int | None = None


class Raw(_Event, frozen=True):
    """A provider's message that has no event of its own."""

    source: str
    message: Any


class Dropped(_Event, frozen=True):
    """This reader fell behind and missed `count` events, the last of which had this `seq`."""

    count: int


Event = (
    RunStarted
    | RunEnded
    | TextStarted
    | TextDelta
    | TextEnded
    | ReasoningStarted
    | ReasoningDelta
    | ReasoningEnded
    | ToolStarted
    | ToolArgumentsDelta
    | ToolCalled
    | ToolOutputDelta
    | ToolEnded
    | DecisionStarted
    | DecisionEnded
    | PlanStarted
    | PlanUpdated
    | PlanEnded
    | Guided
    | UsageUpdated
    | Spawned
    | Stderr
    | Retrying
    | Notice
    | Raw
    | Dropped
)

DROPPABLE = frozenset(
    {TextDelta, ReasoningDelta, ToolArgumentsDelta, ToolOutputDelta, UsageUpdated, Stderr, Raw}
)
