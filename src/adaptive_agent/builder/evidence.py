"""What a turn has established so far: the calls that it made, and the texts that it was given."""

from __future__ import annotations

import json
from typing import Any, Literal

from msgspec import Struct

from ..sandbox import Execution
from ..skills.spec import ToolSpec
from ..workspace import Stage

# "script" and "generated" are code that this conversation wrote; a "skill" is saved and unchanged.
Origin = Literal["builtin", "script", "generated", "skill", "host"]


class Call(Struct, kw_only=True, eq=False):
    name: str
    input: dict[str, Any]
    origin: Origin
    value: Any = None
    printed: str = ""
    error: str | None = None
    remarks: list[str] = []  # for the model, beside the result
    code: str = ""
    spec: ToolSpec | None = None
    execution: Execution | None = None
    before: Stage | None = None  # the files as a generated tool found them
    stage_version: int = 0  # once it had run
    out_of_workspace: bool = False
    stale: bool = False  # its code was replaced, or its writes were dropped

    @property
    def ok(self) -> bool:
        return self.error is None

    @property
    def is_new_code(self) -> bool:
        return self.origin in ("script", "generated")

    @property
    def result(self) -> Any:
        return self.printed.strip() if self.value is None else self.value

    @property
    def text(self) -> str:
        """The whole result, as the model reads it."""
        value = self.value
        returned = value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
        return "\n".join(filter(None, [self.printed.strip(), returned]))


class Evidence(Struct):
    calls: list[Call] = []
    given: list[str] = []  # the request, the user's replies and the host's context
    profiles: dict[str, str] = {}  # of the files shown beside the request
    made: dict[str, int] = {}  # tools created or changed, and after how many calls

    @property
    def current(self) -> list[Call]:
        """The successful calls that still stand."""
        return [call for call in self.calls if call.ok and not call.stale]

    @property
    def files_read(self) -> list[str]:
        return [path for call in self.current if call.execution for path in call.execution.read]

    @property
    def unmended(self) -> Call | None:
        """The latest run of code, if it failed."""
        last = next((call for call in reversed(self.calls) if call.code), None)
        return last if last and not last.ok else None

    @property
    def unrun(self) -> str | None:
        """A tool that was created or changed, if no code has run successfully since."""
        for name, position in reversed(self.made.items()):
            if not any(call.ok and call.code for call in self.calls[position:]):
                return name
        return None

    @property
    def lacks_import(self) -> bool:
        """The latest code failed on an import that is not available, and none was written since."""
        failed = self.unmended
        if not (failed and failed.execution and failed.execution.missing_module):
            return False
        return all(position <= self.calls.index(failed) for position in self.made.values())

    def same_call(self, code: str, input: dict[str, Any]) -> Call | None:
        return next((one for one in reversed(self.calls) if (one.code, one.input) == (code, input)), None)

    def renew(self, call: Call) -> None:
        """Going back to code that worked makes its result the latest, and mends what failed since."""
        if self.calls[-1] is not call:
            self.calls.append(call)

    def outdate(self, name: str | None = None) -> None:
        """Set aside the results of one tool, or of all code and writes."""
        for call in self.calls:
            if call.name == name or (name is None and (call.code or call.name == "writeFile")):
                call.stale = True
