"""Sets the first program's result and files beside the second's."""

from __future__ import annotations

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.changes import Change
from ...workspace import Stage
from ..conversation import excerpt
from ..evidence import Call, Evidence
from ..tools.files import decoded
from .checks import given_values, result_values
from .compare import Finding, compare_documents, compare_results, compare_tables, worst
from .facts import facts_in, numbers_in, stated, structured
from .figures import Known, stated_figures, values_in
from .inputs import Tables
from .names import compare_names
from .second import Opinion

_COMPARED_BYTES = 50 << 20
_DOCUMENT_CHARS = 1 << 20
_SHOWN_CHARS = 600


def agreement(
    answer: str, evidence: Evidence, stage: Stage, opinion: Opinion, tables: Tables
) -> tuple[Finding, str, str]:
    """The finding, and each side in brief."""
    if _is_a_guess(opinion.call, evidence):
        return "unclear", "", ""
    ours, theirs = _files(stage.changes()), _files(opinion.stage.changes())
    asked = "\n".join(evidence.given)
    theirs = {path: one for path, one in theirs.items() if ours or path in asked}
    findings: list[Finding] = []
    for mine, other in _pairs(ours, theirs):
        finding = _compare_changes(stage, mine, opinion.stage, other, asked, tables) if theirs else "unclear"
        if finding == "different":
            return finding, _file_side(stage, mine), _file_side(opinion.stage, other)
        findings.append(finding)
    calls, second = _behind(answer, evidence), opinion.call
    first_side = "\n".join(call.text for call in calls)
    given = {*values_in(asked), *tables.counts}
    # An answer that only reports on a written file has nothing else to confirm.
    if not ours or not all(map(Known([*given_values(evidence), *given]).holds, stated_figures(answer))):
        first = calls[0].result if len(calls) == 1 else [_used(call, calls, answer) for call in calls]
        only_reports = ours and given.issuperset(numbers_in(structured(second.result)))
        finding = compare_results(first, second.result, answer, given)
        if finding == "different" and (only_reports or _quotes_files(answer, stage, ours, given)):
            finding = "unclear"
        findings.append(finding)
        findings.append(compare_names(first_side, second.text, answer, asked, tables.columns))
    return worst(findings), excerpt(first_side, _SHOWN_CHARS), excerpt(second.text, _SHOWN_CHARS)


def _quotes_files(answer: str, stage: Stage, files: dict[str, Change], given: set[float]) -> bool:
    """The answer's figures are those at the start of what was written, which has been compared."""
    paths = [path for path, one in files.items() if one.entry == "file" and one.kind != "deleted"][:10]
    text = "\n".join(decoded(stage.read(path, _SHOWN_CHARS)) or "" for path in paths)
    return bool(text) and all(map(Known([*values_in(text), *given]).holds, stated_figures(answer)))


def _is_a_guess(second: Call, evidence: Evidence) -> bool:
    """The first program needed a file, and the second has no use for any."""
    read = evidence.files_read
    inputs = [path for path in read if path in evidence.profiles]
    reads = second.execution and second.execution.read
    return bool(inputs) and not reads and not any(path in second.code for path in inputs)


def _behind(answer: str, evidence: Evidence) -> list[Call]:
    """The last result, and any earlier one that a figure of the answer can only have come from."""
    calls: list[Call] = []
    values, said = given_values(evidence), stated_figures(answer)
    for call in reversed([call for call in evidence.current if call.code and call.text]):
        known, own = Known(values), Known(result_values(call))
        unused = calls and not any(stated(facts_in(structured(one.result)), answer) for one in calls)
        if not calls or any(own.holds(figure) and (unused or not known.holds(figure)) for figure in said):
            calls.insert(0, call)
            values += result_values(call)
    return calls


def _used(call: Call, calls: Sequence[Call], answer: str) -> Any:
    """Of an early look at the data, only what the answer quotes is a result."""
    result = structured(call.result)
    facts = facts_in(result)
    said = stated(facts, answer)
    return result if call is calls[-1] or len(said) == len(facts) else [(fact,) for fact in said]


def _files(changes: Sequence[Change]) -> dict[str, Change]:
    return {change.path: change for change in changes if change.entry != "folder"}


def _pairs(ours: dict[str, Change], theirs: dict[str, Change]) -> list[tuple[Change | None, Change | None]]:
    if len(ours) == len(theirs) == 1:
        (mine,), (other,) = ours.values(), theirs.values()
        if mine.kind == other.kind == "created":
            return [(mine, other)]  # the request may have left the name open
    return [(ours.get(path), theirs.get(path)) for path in sorted(ours.keys() | theirs.keys())]


def _compare_changes(
    stage: Stage, mine: Change | None, other_stage: Stage, other: Change | None, asked: str, tables: Tables
) -> Finding:
    if mine is None or other is None:
        only = mine or other
        assert only is not None
        return "unclear" if only.kind == "created" and only.path not in asked else "different"
    if "deleted" in (mine.kind, other.kind):
        return "same" if mine.kind == other.kind else "different"
    if mine.path != other.path and other.path in asked and mine.path not in asked:
        return "different"
    if "symlink" in (mine.entry, other.entry) or Path(mine.path).suffix != Path(other.path).suffix:
        return "unclear"
    return _compare_files(stage.locate(mine.path), other_stage.locate(other.path), mine.path, tables)


def _compare_files(first: Path, second: Path, name: str, tables: Tables) -> Finding:
    from ...tables import TableError, is_table_name, raw_rows

    if filecmp.cmp(first, second, shallow=False):
        return "same"
    if max(first.stat().st_size, second.stat().st_size) > _COMPARED_BYTES:
        return "unclear"
    if is_table_name(name):
        try:
            return compare_tables(list(raw_rows(first, name=name)), list(raw_rows(second, name=name)))
        except TableError:
            return "unclear"
    ours, theirs = decoded(first.read_bytes()), decoded(second.read_bytes())
    if ours is None or theirs is None or max(len(ours), len(theirs)) > _DOCUMENT_CHARS:
        return "unclear"
    return worst([compare_documents(ours, theirs), compare_names(ours, theirs, ours, "", tables.columns)])


def _file_side(stage: Stage, change: Change | None) -> str:
    if change is None:
        return "leaves that file alone"
    if change.kind == "deleted" or change.entry != "file":
        return f"{change.path} is {change.kind}"
    start = decoded(stage.read(change.path, _SHOWN_CHARS)) or ""
    return f"{change.path} is {change.kind}, {change.size} bytes, beginning:\n{start}"
