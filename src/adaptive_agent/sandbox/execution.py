"""What goes into a sandboxed call, and what comes out."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, structs

from ..core.content import Image
from ..core.errors import AgentError
from ..tables.readings import TableRead

Mode = Literal["auto", "namespaces", "landlock", "off"]
Reason = Literal["out_of_workspace", "read_outside", "hidden", "network", "process", "memory", "disk"]


class SandboxUnavailable(AgentError):
    """Code cannot be confined on this system, so none was run."""


class Limits(Struct, frozen=True):
    """Caps on one call. A tool is always one process; `processes` caps its threads."""

    timeout: float = 20.0
    output_bytes: int = 65536
    memory_bytes: int = 4 << 30
    disk_bytes: int = 2 << 30
    processes: int = 256

    def __post_init__(self) -> None:
        for name, value in structs.asdict(self).items():
            if not 0 < value < 1 << 62:
                raise ValueError(f"The limit {name} must be a finite number above zero, not {value!r}.")


class Job(Struct, frozen=True):
    """With `entrypoint`, that function is called with `input`; without, the code runs as a script."""

    code: str
    entrypoint: str | None = None
    input: Any = None
    args: Sequence[str] = ()
    stdin: str = ""


class Refusal(Struct, frozen=True):
    """Something that the tool tried and was denied. `message` suits both the model and the user."""

    reason: Reason
    message: str


class Execution(Struct, frozen=True):
    """One finished call. `written` and `removed` are what joined the stage, so a failed call has none."""

    ok: bool
    value: Any = None
    stdout: str = ""
    stderr: str = ""
    exit_code: int = 0
    timed_out: bool = False
    truncated: bool = False
    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    read: tuple[str, ...] = ()  # workspace files that were opened for reading
    missing_module: str | None = None
    notes: tuple[str, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    values: dict[str, Any] = {}  # what the code gave to `result(...)`, as JSON
    assumptions: tuple[str, ...] = ()  # what it gave to `assume(...)`
    shown: str = ""  # a script's last expression, as a notebook would print it
    figures: tuple[Image, ...] = ()  # charts that it showed, or left open and never saved
    tables: tuple[TableRead, ...] = ()  # each table that it read, with whatever library


class Tier(Struct, frozen=True):
    """The confinement in force. `name` is namespaces or landlock (each also with -copy), seatbelt or off."""

    name: str
    description: str
