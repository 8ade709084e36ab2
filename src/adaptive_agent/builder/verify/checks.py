"""The fixed checks. They need no model, and a failure's detail tells the model what to put right."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from ...core.changes import Change
from ...core.result import Check
from ...workspace import Stage, WorkspaceError
from ..conversation import Conversation, excerpt
from ..evidence import Call, Evidence
from .figures import Figure, Known, counts_in, stated_figures, values_in

_OUTPUT_KEYS = {"output", "outputpath", "outputfile", "path"}
_PATH_LIKE = re.compile(r"[^\n]{1,200}\.[A-Za-z][A-Za-z0-9]{0,7}")
_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".md", ".txt")
_SOURCE_CHARS = 100_000
_COUNTED_BYTES = 5 << 20
_COUNTED_FILES = 10


def ran(evidence: Evidence) -> Check | None:
    if (failed := evidence.unmended) and not failed.out_of_workspace:
        last_line = excerpt((failed.error or "").strip().rpartition("\n")[2], 300)
        return Check("ran", False, f"The last code failed, so no answer can rest on it: {last_line}")
    if (name := evidence.unrun) and not failed:
        return Check("ran", False, f"{name} has not run since it was written, so no answer can rest on it.")
    return (
        Check("ran", True, "The code ran without error.") if any(c.code for c in evidence.current) else None
    )


def outputs(evidence: Evidence, stage: Stage, changes: Sequence[Change]) -> Check | None:
    from ...tables import check_file

    files = [one.path for one in changes if one.entry == "file" and one.kind in ("created", "changed")]
    written = {path for call in evidence.current for path in _written_by(call)}
    for call in evidence.current:
        for path in _claimed(call):
            if _relative(stage, path) not in written:
                return Check(
                    "outputs", False, f"{call.name} reports {path} as its output but did not write it."
                )
    for path in files:
        if fault := check_file(stage.locate(path), name=path):
            return Check("outputs", False, fault)
    return Check("outputs", True, "Each written file was read again in full.") if files else None


def figures(answer: str, evidence: Evidence, conversation: Conversation, counts: set[int]) -> Check | None:
    """`counts` are the numbers of rows in the files at hand."""
    calls = evidence.current
    if not (conversation.files or any(call.name != "writeFile" for call in evidence.calls)):
        return None  # no data is in play, so a figure can only be general knowledge
    found = [value for call in calls for value in result_values(call)]
    differences = [abs(a - b) for a, b in combinations(counts, 2)]
    known = Known([*found, *given_values(evidence), *conversation.figures, *counts, *differences])
    stated = stated_figures(answer)
    if any(map(Known(found).holds, stated)):
        # Beside a real result, an answer may name the thresholds that the code used.
        constants = Known(value for call in calls for value in values_in(call.code))
        stated = [figure for figure in stated if not (constants.holds(figure) and _is_round(figure))]
    unknown = [figure.text for figure in [*stated, *_typed_into_files(calls)] if not known.holds(figure)]
    if unknown:
        named = ", ".join(list(dict.fromkeys(unknown))[:8])
        return Check("figures", False, f"No result, file profile or request gives {named}.")
    return Check("figures", True, "Every figure comes from a result, a file profile or the request.")


def given_values(evidence: Evidence) -> list[float]:
    return [value for text in (*evidence.given, *evidence.profiles.values()) for value in values_in(text)]


def result_values(call: Call) -> list[float]:
    """Code that reads nothing and prints its own constants has found nothing."""
    text = excerpt(call.text, _SOURCE_CHARS)
    values = [*values_in("\n".join([text, *call.remarks])), *counts_in(call.value, call.printed)]
    if call.name == "readFile":
        lines = call.value["content"].splitlines()
        values += [len(lines), len(lines) - 1]
    if call.is_new_code and call.execution and not call.execution.read:
        own = set(values_in(call.code))
        return [value for value in values if value not in own]
    return values


def row_counts(evidence: Evidence, stage: Stage, changes: Sequence[Change]) -> set[int]:
    """How many rows the small tables at hand have, before and after."""
    from ...tables import TableError, is_table_name, raw_rows

    counts = {n for one in changes if (t := one.table) for n in (t.added, t.removed, t.changed)}
    read = [path for call in evidence.current if call.execution for path in call.execution.read]
    paths = dict.fromkeys([*(one.path for one in changes), *evidence.profiles, *read])
    for path in list(filter(is_table_name, paths))[:_COUNTED_FILES]:
        try:
            for file in {stage.locate(path), stage.root / path}:
                if file.is_file() and file.stat().st_size <= _COUNTED_BYTES:
                    counts.add(max(sum(1 for _ in raw_rows(file, name=path)) - 1, 0))
        except (TableError, WorkspaceError, OSError):
            continue
    return counts


def _is_round(figure: Figure) -> bool:
    return len(re.sub(r"\D", "", figure.text).strip("0")) <= 2


def _typed_into_files(calls: Sequence[Call]) -> Iterator[Figure]:
    """What the model types into a data file is as much a claim as what it says."""
    typed = {call.value["path"]: call for call in calls if call.name == "writeFile"}
    for path, call in typed.items():
        if path.lower().endswith(_DATA_SUFFIXES):
            yield from stated_figures(str(call.input["content"]))


def _written_by(call: Call) -> Sequence[str]:
    if call.name == "writeFile":
        return [os.path.normpath(call.value["path"])]
    return call.execution.written if call.execution else ()


def _claimed(call: Call) -> Iterator[str]:
    """The files that a tool's result names as its output. A plain "path" may name its input."""
    value: Any = call.value
    if call.execution is None or not isinstance(value, dict):
        return
    for key, path in value.items():
        key = str(key).lower().replace("_", "")
        if key in _OUTPUT_KEYS and isinstance(path, str) and _PATH_LIKE.fullmatch(path):
            is_input = os.path.normpath(path) in call.execution.read or path == call.input.get("path")
            if not (key == "path" and is_input):
                yield path


def _relative(stage: Stage, path: str) -> str:
    return os.path.relpath(stage.root / path, stage.root)
