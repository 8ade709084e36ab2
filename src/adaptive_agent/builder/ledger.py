"""What a turn has established so far: the calls that it made, and the texts that it was given."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from ..core.content import Image
from ..sandbox import Execution, Job
from ..skills.spec import ToolSpec
from ..workspace import Stage
from .history import excerpt

if TYPE_CHECKING:
    from ..tables import Profile
    from .tools.table import Action

# "script" and "generated" are code that this conversation wrote; a "skill" is saved and unchanged.
Origin = Literal["builtin", "script", "generated", "skill", "host"]


class Ran(Struct, kw_only=True, eq=False):
    """One call of a tool, and what came of it."""

    name: str
    input: dict[str, Any]
    origin: Origin = "builtin"
    action: Action | None = None  # to run it again
    value: Any = None
    error: str | None = None
    remarks: list[str] = []  # for the model, beside the result
    document: str = ""  # what it gave to read, which a second program is shown too
    job: Job | None = None
    spec: ToolSpec | None = None
    execution: Execution | None = None
    images: tuple[Image, ...] = ()
    drift: tuple[str, ...] = ()
    before: Stage | None = None  # the files as its code found them
    stage_version: int = 0  # once it had run
    repeats: int = 0  # how often the same code was sent again, and not run
    out_of_workspace: bool = False
    stale: bool = False  # its code was replaced, or its writes were dropped

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def code(self) -> str:
        return self.job.code if self.job else ""

    @property
    def is_new_code(self) -> bool:
        return self.origin in ("script", "generated")

    @property
    def written(self) -> tuple[str, ...]:
        """The paths that it changed on the stage."""
        if self.execution:
            return (*self.execution.written, *self.execution.removed)
        return (self.value["path"],) if self.name == "writeFile" and self.ok else ()

    @property
    def text(self) -> str:
        """The whole result, as the model reads it."""
        ran = self.execution or Execution(True)
        named = (f"{name}: {_spelled(value)}" for name, value in ran.values.items())
        is_script = self.job is not None and not self.job.entrypoint
        is_shown = self.value is None or (is_script and not ran.shown.startswith(("{", "[")))
        returned = ran.shown if is_shown else _spelled(self.value)
        return "\n".join(filter(None, [ran.stdout.rstrip().lstrip("\n"), *named, returned]))

    def observation(self, limit: int) -> str:
        text, stderr = self.text, self.execution.stderr.strip() if self.execution else ""
        if self.error is not None:
            printed = [f"Printed before it failed:\n{excerpt(text, limit // 2)}"] if text else []
            parts = [*printed, f"Error:\n{excerpt(self.error, max(limit // 4, 1000))}"]
        else:
            parts = [f"Result:\n{excerpt(text, limit)}" if text else "It ran and printed nothing."]
            parts += [f"Warnings:\n{excerpt(stderr, limit // 8)}"] if stderr else []
        return "\n".join([*parts, *(excerpt(remark, 600) for remark in self.remarks[:10])])


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Ledger(Struct):
    calls: list[Ran] = []
    given: list[str] = []  # the request, the user's replies and the host's context
    profiles: dict[str, Profile] = {}  # of the files described to the model
    made: dict[str, int] = {}  # tools created or changed, and after how many calls

    @property
    def current(self) -> list[Ran]:
        """The successful calls that still stand. Going back to code that worked makes it the latest."""
        return [call for call in dict.fromkeys(reversed(self.calls)) if call.ok and not call.stale][::-1]

    @property
    def runs(self) -> list[Ran]:
        return [call for call in self.current if call.job]

    @property
    def files_read(self) -> list[str]:
        return list(dict.fromkeys(path for one in self.runs if one.execution for path in one.execution.read))

    @property
    def documents(self) -> list[str]:
        return list(dict.fromkeys(call.document for call in self.current if call.document))

    @property
    def unmended(self) -> Ran | None:
        """The latest run of code, if it failed."""
        last = next((call for call in reversed(self.calls) if call.job), None)
        return last if last and not last.ok else None

    @property
    def unrun(self) -> str | None:
        """A tool that was created or changed, if no code has run successfully since."""
        for name, position in reversed(self.made.items()):
            if not any(call.ok and call.job for call in self.calls[position:]):
                return name
        return None

    @property
    def lacks_import(self) -> bool:
        """The latest code failed on an import that is not available, and none was written since."""
        failed = self.unmended
        if not (failed and failed.execution and failed.execution.missing_module):
            return False
        return all(position <= self.calls.index(failed) for position in self.made.values())

    def same_run(self, job: Job, stage_version: int) -> Ran | None:
        """An earlier run of this very job, if no file has changed since."""
        earlier = next((one for one in reversed(self.calls) if one.job == job), None)
        return earlier if earlier and not earlier.stale and earlier.stage_version == stage_version else None

    def outdate_tool(self, name: str) -> None:
        for call in self.calls:
            call.stale |= call.name == name

    def outdate_writes(self) -> None:
        """The stage was cleared: set aside the first call that wrote, and all code that ran after it."""
        dropped = False
        for call in self.current:
            dropped |= bool(call.written)
            call.stale = dropped and bool(call.job or call.written)
