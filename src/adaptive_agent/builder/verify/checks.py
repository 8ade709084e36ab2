"""The fixed checks. They need no model, and a failure's detail tells the model what to put right."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from ... import tables
from ...core.changes import Change
from ...core.result import Check
from ...workspace import Stage
from ..answers.reading import Reading
from ..history import excerpt
from ..ledger import Ledger, Ran
from ..named_files import absent_files, data_files

_OUTPUT_KEYS = {"output", "outputpath", "outputfile", "path"}
_PATH_LIKE = re.compile(r"[^\n]{1,200}\.[A-Za-z][A-Za-z0-9]{0,7}")


def ran(ledger: Ledger, stage: Stage, changes: Sequence[Change]) -> Check | None:
    if (failed := ledger.unmended) and not (failed.out_of_workspace or _had_no_input(failed, ledger, stage)):
        last_line = excerpt((failed.error or "").strip().rpartition("\n")[2], 300)
        return Check("ran", False, f"The last code failed, so no answer can rest on it: {last_line}")
    if (name := ledger.unrun) and not failed:
        return Check("ran", False, f"{name} has not run since it was written, so no answer can rest on it.")
    detail = "The code ran without error." if changes else "The code ran without error, and changed no file."
    return Check("ran", True, detail) if ledger.runs else None


def outputs(answer: str, ledger: Ledger, stage: Stage, changes: Sequence[Change]) -> Check | None:
    """Were the files that a tool or the answer claims really written, and do they parse?"""
    written = {os.path.normpath(path) for call in ledger.current for path in call.written}
    for call in ledger.runs:
        for path in _claimed(call):
            if os.path.relpath(stage.root / path, stage.root) not in written:
                return Check(
                    "outputs", False, f"{call.name} reports {path} as its output but did not write it."
                )
    files = [one for one in changes if one.entry == "file" and one.kind in ("created", "changed")]
    for file in files:
        may_be_empty = file.size == 0 and file.kind == "created" and not data_files(file.path.lower())
        original = stage.root / file.path if file.kind == "changed" else None
        if not may_be_empty and (
            fault := tables.check_file(stage.locate(file.path), name=file.path, original=original)
        ):
            return Check("outputs", False, fault)
    promised = list(_promised(answer, ledger))
    if absent := [name for name in (absent_files(answer, stage) if promised else ()) if name in promised]:
        return Check("outputs", False, f"The answer names {absent[0]}, but no such file was written.")
    return Check("outputs", True, "Each written file was read again, and parses.") if files else None


def figures(readings: Sequence[Reading], seen: Sequence[float]) -> Check:
    """Fails only for a figure that nothing has shown, in a text that gives no value besides."""
    loose = (figure for reading in readings if not reading.stated for figure in reading.loose)
    invented = [
        one.text for one in loose if not any(low <= abs(n) <= high for low, high in one.sizes for n in seen)
    ]
    if invented:
        return Check("figures", False, f"No result gives {', '.join(list(dict.fromkeys(invented))[:8])}.")
    return Check("figures", True, "No invented figure stands in place of the result.")


def _had_no_input(failed: Ran, ledger: Ledger, stage: Stage) -> bool:
    """The request names only files that are not there, which no code can mend."""
    if ledger.profiles or ledger.runs:
        return False
    return any(name in str(failed.error) for name in absent_files("\n".join(ledger.given), stage))


def _promised(answer: str, ledger: Ledger) -> Iterator[str]:
    """Files that the answer names after the request or the code did. One that it only suggests is new."""
    if not (ledger.runs or ledger.profiles) or any(call.origin == "host" for call in ledger.calls):
        return
    wanted = "\n".join([*ledger.given, *(f"{call.code} {call.input}" for call in ledger.runs)])
    # An error, a listing, a removal or the data is a reason to speak of a file that is not there.
    reasons = [
        (call.error, call.remarks, call.execution.tables if call.execution else call.text)
        for call in ledger.calls
        if not call.stale
    ]
    accounted = str(reasons)
    for name in data_files(answer):
        is_found = any(name in call.text and name not in f"{call.code} {call.input}" for call in ledger.runs)
        if name in wanted and name not in accounted and not is_found:
            yield name


def _claimed(call: Ran) -> Iterator[str]:
    """The files that a tool's result names as its output. A plain "path" may be an input or a find."""
    if call.execution is None or not isinstance(call.value, dict):
        return
    for key, path in call.value.items():
        key = str(key).lower().replace("_", "")
        if key in _OUTPUT_KEYS and isinstance(path, str) and _PATH_LIKE.fullmatch(path):
            is_input = os.path.normpath(path) in call.execution.read or path == call.input.get("path")
            is_found = path not in call.code and path not in call.input.values()
            if not (key == "path" and (is_input or is_found)):
                yield path
