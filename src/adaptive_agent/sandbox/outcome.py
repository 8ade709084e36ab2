"""Read a supervisor's report as an `Execution`, with each refusal put into words. No I/O."""

from __future__ import annotations

import json
import re
import signal
from collections.abc import Iterator
from typing import Any

import msgspec

from ..core.content import Image
from ..tables.readings import TableRead
from ..workspace.display import visible
from .execution import Execution, Job, Limits, Reason, Refusal
from .inside import wire
from .runtime import without_places

_SHOWN_PER_KIND = 3
_SPAWNING = re.compile(r"subprocess|multiprocessing|ProcessPool|\b(system|popen|fork|exec[lv]|\w*spawn)\w*\(")
_WORDS: dict[str, tuple[Reason, str]] = {
    "write_outside": (
        "out_of_workspace",
        "Refused to write {path}: it is outside the workspace (out_of_workspace). Use a relative path, "
        "or the tempfile module for scratch files.",
    ),
    "runtime": (
        "out_of_workspace",
        "Refused to change {path}: it is part of the Python installation (out_of_workspace).",
    ),
    "read_outside": (
        "read_outside",
        "Refused to read {path}: tools can read only the workspace. The path or a link leads out of it.",
    ),
    "absolute": (
        "read_outside",
        "Refused {path}: tools run on a copy of the workspace here, so the path must be relative.",
    ),
    "hidden": ("hidden", "Refused {path}: secrets and the agent's own files are off limits to tools."),
    "holds_hidden": ("hidden", "Refused to move or delete {path}: it holds files that are off limits."),
    "network": (
        "network",
        "Refused to use the network: tools have none unless the user sets AGENT_NETWORK_DEFAULT=allow.",
    ),
    "process": ("process", "Refused to start a process: do the work in Python, with threads if need be."),
    "threads": ("process", "Refused to start more than {limits.processes} threads."),
    "memory": ("memory", "The tool ran out of its {memory} of memory. Work through the data in pieces."),
    "disk": ("disk", "The tool tried to write more than its {disk} of disk space."),
}
# These do not fail the tool's call, since copying a file or a folder makes them in passing.
_UNKEPT = {
    "time": "{path} keeps its old time: a change of time alone is not saved.",
    "access": "{path} keeps its owner's access: a tool cannot make a file unreadable or a folder read-only.",
}


class _Result(msgspec.Struct):
    """What the worker says of itself. A tool can forge it, so nothing that guards the user rests on it."""

    value: Any = None
    exit_code: int = 0
    error: str = ""
    missing_module: str | None = None
    limit: str = ""
    notes: tuple[str, ...] = ()
    denials: list[tuple[str, str]] = []
    read: tuple[str, ...] = ()
    values: dict[str, Any] = {}
    assumptions: tuple[str, ...] = ()
    shown: str = ""
    figures: tuple[bytes, ...] = ()
    tables: tuple[TableRead, ...] = ()


def interpret(report: wire.Report, job: Job, limits: Limits, root: str) -> Execution:
    result = _result_of(report, job, limits)
    stdout, stderr = (data.decode(errors="replace") for data in (report.stdout, report.stderr))
    stderr = without_places(_joined(stderr, result.error))
    denials = [*report.denials, *result.denials, (result.limit, "")]
    refusals: tuple[Refusal, ...] = ()
    if len(denials) > 1 or result.limit:
        shown = f"{job.code}{job.input}{job.args}{stdout}{stderr}{result.value}"
        refusals = tuple(dict.fromkeys(_refusals(denials, job, shown, limits, root)))
    ok = result.exit_code == 0
    return Execution(
        ok=ok,
        value=result.value if ok else None,
        stdout=stdout,
        stderr=_joined(stderr, *(refusal.message for refusal in refusals)),
        exit_code=result.exit_code,
        timed_out=report.stopped == "time",
        truncated=report.truncated,
        read=tuple(dict.fromkeys((*report.read, *result.read))),
        missing_module=result.missing_module,
        notes=(*result.notes, *_unkept(report.denials)),
        refusals=refusals,
        values=result.values if ok else {},
        assumptions=result.assumptions if ok else (),
        shown=result.shown if ok else "",
        figures=tuple(map(Image, result.figures)) if ok else (),
        tables=tuple(read for read in result.tables if not read.path.startswith(("/", "../"))),
    )


def timed_out(limits: Limits) -> str:
    return f"The tool timed out after {limits.timeout:g} seconds and was stopped."


def _result_of(report: wire.Report, job: Job, limits: Limits) -> _Result:
    if report.stopped == "time":
        return _Result(exit_code=-1, error=timed_out(limits))
    if report.stopped == "disk":
        return _Result(exit_code=1, limit="disk")
    if report.stopped == "result":
        error = f"The result is over {_size(wire.RESULT_BYTES)}. Write it to a file and return a summary."
        return _Result(exit_code=1, error=error)
    if report.result:
        try:
            return msgspec.convert(json.loads(report.result), _Result)
        except (ValueError, RecursionError, msgspec.ValidationError):
            return _Result(exit_code=1, error="The tool's result could not be read.")
    if report.exit_code < 0:
        name = signal.strsignal(-report.exit_code) or f"signal {-report.exit_code}"
        return _Result(exit_code=128 - report.exit_code, error=f"The tool crashed ({name}).")
    # Its files may be half written, so even a status of zero is not a success.
    return _Result(exit_code=report.exit_code or 1, error="The tool's process ended before it gave a result.")


def _refusals(
    denials: list[tuple[str, str]], job: Job, shown: str, limits: Limits, root: str
) -> Iterator[Refusal]:
    counts: dict[str, int] = {}
    for kind, subject in denials:
        if subject.startswith("/dev/shm/sem."):  # the first thing that `multiprocessing` makes
            kind = "process"
        if kind not in _WORDS or not _was_meant(kind, subject, job, shown, root):
            continue
        if kind == "read_outside" and ("write_outside", subject) in denials:
            continue
        counts[kind] = counts.get(kind, 0) + 1
        if counts[kind] <= _SHOWN_PER_KIND:
            reason, words = _WORDS[kind]
            sizes = {"memory": _size(limits.memory_bytes), "disk": _size(limits.disk_bytes)}
            yield Refusal(reason, words.format(path=visible(subject[:300]), limits=limits, **sizes))


def _unkept(denials: list[tuple[str, str]]) -> Iterator[str]:
    for wanted, words in _UNKEPT.items():
        paths = [path for kind, path in denials if kind == wanted]
        if paths:
            others = f" (like {len(paths) - 1} more)" if len(paths) > 1 else ""
            yield words.format(path=visible(paths[0][:300]) + others)


def _was_meant(kind: str, subject: str, job: Job, shown: str, root: str) -> bool:
    """Libraries look for optional files and programs and do without. Reporting those would mislead."""
    if kind == "read_outside":
        return _is_users_place(subject, root) or _is_named(subject[:300], shown)
    return kind != "process" or _SPAWNING.search(job.code) is not None


def _is_users_place(path: str, root: str) -> bool:
    """Libraries look by absolute path, in system folders and in the dot folders of a home."""
    folder, root = f"{path.rstrip('/')}/", f"{root.rstrip('/')}/"
    at_home = folder.startswith(f"{wire.HOME}/") and not folder.startswith(f"{wire.HOME}/.")
    return not path.startswith("/") or at_home or folder.startswith(root) or root.startswith(folder)


def _is_named(path: str, shown: str) -> bool:
    """Whether the text has this path or a folder above it, whole or as the start of a pattern."""
    for above in path, *(path[:index] for index in range(1, len(path)) if path[index] == "/"):
        ending = r"""(/?(?![\w./])|/[^/\s'"]{0,255}[*?[{])"""
        if above in shown and re.search(rf"(?<![\w./]){re.escape(above)}{ending}", shown):
            return True
    return False


def _joined(text: str, *lines: str) -> str:
    for line in filter(None, lines):
        text += ("\n" if text and not text.endswith("\n") else "") + line
    return text


def _size(count: int) -> str:
    for unit, name in (1 << 30, "GB"), (1 << 20, "MB"), (1 << 10, "kB"):
        if count >= unit:
            return f"{count / unit:.4g} {name}"
    return f"{count} bytes"
