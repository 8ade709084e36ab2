"""Were the files that a tool or the answer claims really written, and do they parse?"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.changes import Change
from ...core.result import Check
from ...workspace import Stage
from ..evidence import Call, Evidence
from ..named_files import absent_files, data_files
from .inputs import Tables

_OUTPUT_KEYS = {"output", "outputpath", "outputfile", "path"}
_PATH_LIKE = re.compile(r"[^\n]{1,200}\.[A-Za-z][A-Za-z0-9]{0,7}")


def outputs(
    answer: str, evidence: Evidence, stage: Stage, changes: Sequence[Change], tables: Tables
) -> Check | None:
    from ...tables import check_file

    written = {path for call in evidence.current for path in _written_by(call)}
    for call in evidence.current:
        for path in _claimed(call):
            if os.path.relpath(stage.root / path, stage.root) not in written:
                return _failed(f"{call.name} reports {path} as its output but did not write it.")
    files = [one for one in changes if one.entry == "file" and one.kind in ("created", "changed")]
    for file in files:
        may_be_empty = file.size == 0 and file.kind == "created" and not data_files(file.path.lower())
        if not may_be_empty and (fault := check_file(stage.locate(file.path), name=file.path)):
            return _failed(fault)
    promised = list(_promised(answer, evidence))
    absent = absent_files(answer, stage) if promised else []
    for name in promised:
        in_data = any(name.casefold() in column for column in tables.columns)
        if not in_data and name in absent:
            return _failed(f"The answer names {name}, but no such file was written.")
    return Check("outputs", True, "Each written file was read again in full.") if files else None


def _failed(detail: str) -> Check:
    return Check("outputs", False, detail)


def _promised(answer: str, evidence: Evidence) -> Iterator[str]:
    """Files that the answer names after the request or the code did. One that it only suggests is new."""
    code = [call for call in evidence.current if call.code]
    if not (code or evidence.profiles) or any(call.origin == "host" for call in evidence.calls):
        return
    wanted = "\n".join([*evidence.given, *(f"{call.code} {call.input}" for call in code)])
    # An error, a listing or a removal gives the answer a reason to speak of a file that is not there.
    accounted = "\n".join(
        f"{call.error} {call.remarks} {call.execution.removed if call.execution else call.text}"
        for call in evidence.calls
        if not call.stale
    )
    yield from (name for name in data_files(answer) if name in wanted and name not in accounted)


def _written_by(call: Call) -> Sequence[str]:
    if call.name == "writeFile":
        return [os.path.normpath(call.value["path"])]
    return call.execution.written if call.execution else ()


def _claimed(call: Call) -> Iterator[str]:
    """The files that a tool's result names as its output. A plain "path" may be an input or a find."""
    value: Any = call.value
    if call.execution is None or not isinstance(value, dict):
        return
    for key, path in value.items():
        key = str(key).lower().replace("_", "")
        if key in _OUTPUT_KEYS and isinstance(path, str) and _PATH_LIKE.fullmatch(path):
            is_input = os.path.normpath(path) in call.execution.read or path == call.input.get("path")
            is_found = path not in call.code and path not in call.input.values()
            if not (key == "path" and (is_input or is_found)):
                yield path
