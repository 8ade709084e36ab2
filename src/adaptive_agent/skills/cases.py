"""Running a tool on a case: in a scratch workspace, with no network, and so with no effect outside."""

import asyncio
import hashlib
import json
import tempfile
import time
import zipfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec import structs

from ..analysis.values import plain
from ..sandbox import Execution, Limits, Mode, Packages, Sandbox
from ..workspace import Stage, Workspace, WorkspaceError
from ..workspace.paths import checked
from .calling import returned, run_tool
from .errors import BadInput, SkillFailed
from .records import Case, Output
from .spec import ToolSpec

_TEXT_BYTES = 4096
_UNPACKED_BYTES = 64 << 20


class Bench:
    def __init__(self, workspace: Workspace, sandbox: Sandbox) -> None:
        self._workspace, self._sandbox = workspace, sandbox

    async def observe(self, spec: ToolSpec, case: Case) -> Case:
        """The case, with what the tool gives now as its outcome. Raises SkillFailed if the tool fails."""
        with self._workspace.stage() as stage:
            try:
                await asyncio.to_thread(_lay_out, stage, case)
                ran = await run_tool(self._sandbox, stage, spec, case.input)
            except WorkspaceError as error:
                raise SkillFailed(f"the case cannot be set up: {error}") from None
            except BadInput as error:
                raise SkillFailed(str(error)) from None
            if ran.error:
                raise SkillFailed(str(ran.error).rpartition("\n")[2][:300])
            return await asyncio.to_thread(_outcome, stage, case, ran.execution)

    async def record(self, spec: ToolSpec, case: Case) -> Case:
        """Like `observe`, but what differs between two runs, or holds today's date, is left open."""
        first, second = await self.observe(spec, case), await self.observe(spec, case)
        given = b"".join([spec.code.encode(), _canonical(case.input).encode(), *case.files.values()])
        days = {time.strftime("%Y-%m-%d", now) for now in (time.gmtime(), time.localtime())}
        days = {day for day in days if day.encode() not in given}
        value = _canonical(first.value)
        varies = value != _canonical(second.value) or any(day in value for day in days)
        written = {
            path: Output()
            if output != second.written.get(path) or any(day in (output.text or "") for day in days)
            else output
            for path, output in first.written.items()
        }
        return structs.replace(
            first, value=None if varies else first.value, value_varies=varies, written=written
        )


@asynccontextmanager
async def open_bench(limits: Limits, mode: Mode, packages: Packages = None) -> AsyncIterator[Bench]:
    with tempfile.TemporaryDirectory(prefix="adaptive-agent-case-") as folder:
        workspace = Workspace(Path(folder))
        async with Sandbox(workspace, limits=limits, network=False, mode=mode, packages=packages) as sandbox:
            yield Bench(workspace, sandbox)


def differences(expected: Case, found: Case) -> list[str]:
    """How the outcome of `found` departs from that of `expected`, a clause each."""
    clauses = []
    was, now = _canonical(expected.value), _canonical(found.value)
    if was != now and not expected.value_varies:
        clauses.append(f"the result {_contrast(was, now)}")
    for path in sorted(expected.written.keys() | found.written.keys()):
        old, new = expected.written.get(path), found.written.get(path)
        if old is None or new is None:
            clauses.append(f"{path} is {'now' if old is None else 'no longer'} written")
        elif old.sha256 and old.sha256 != new.sha256:
            shown = old.text is not None and new.text is not None
            clauses.append(f"{path} {_contrast(repr(old.text), repr(new.text)) if shown else 'differs'}")
    for path in sorted(set(expected.removed) ^ set(found.removed)):
        clauses.append(f"{path} is {'now' if path in found.removed else 'no longer'} deleted")
    return clauses


def given_by(execution: Execution) -> object:
    """What a case records as its value."""
    both = execution.values and execution.value is not None
    return {"returned": execution.value, "values": execution.values} if both else returned(execution)


def _canonical(value: object) -> str:
    # Earlier releases recorded NaN as itself, and a date-time at midnight with its time.
    text = json.dumps(plain(value), ensure_ascii=False, sort_keys=True).replace('T00:00:00"', '"')
    return text.encode(errors="backslashreplace").decode()


def _contrast(was: str, now: str) -> str:
    """Both texts, around the first place where they part."""
    parting = next((i for i, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), len(was))
    start = max(min(parting, len(now)) - 60, 0)
    old, new = (
        ("..." if start else "") + text[start : start + 160] + ("..." if len(text) > start + 160 else "")
        for text in (was, now)
    )
    return f"was {old} and is now {new}"


def _lay_out(stage: Stage, case: Case) -> None:
    # A case may come from somebody else's library, so its paths go through the stage's rules.
    with tempfile.TemporaryDirectory() as source:
        for folder in case.folders:
            Path(source, checked(folder)).mkdir(parents=True, exist_ok=True)
        stage.absorb(Path(source), {folder.split("/")[0] for folder in case.folders}, (), time.time_ns())
    for path, data in case.files.items():
        stage.write(path, data)


def _outcome(stage: Stage, case: Case, execution: Execution) -> Case:
    sizes = {entry.path: entry.size for entry in stage.list(recursive=True) if entry.type == "file"}
    written = {
        path: _output(stage.locate(path), size)
        for path, size in sizes.items()
        if path not in case.files or size != len(case.files[path]) or stage.read(path) != case.files[path]
    }
    removed = tuple(sorted(case.files.keys() - sizes.keys()))
    return structs.replace(
        case, value=given_by(execution), value_varies=False, written=written, removed=removed
    )


def _output(path: Path, size: int) -> Output:
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # anything unreadable is plain bytes
        # An archive, such as a workbook, records when it was made. Only its content counts.
        members = [member for member in archive.infolist() if member.filename != "docProps/core.xml"]
        if sum(member.file_size for member in members) <= _UNPACKED_BYTES:
            parts = sorted((m.filename, hashlib.sha256(archive.read(m)).hexdigest()) for m in members)
            return Output(hashlib.sha256(json.dumps(parts).encode()).hexdigest())
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    with suppress(UnicodeDecodeError):
        return Output(digest, path.read_bytes().decode() if size <= _TEXT_BYTES else None)
    return Output(digest)
