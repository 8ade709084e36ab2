"""Make the workbooks that a call wrote whole and current before they are staged, whatever wrote them."""

from __future__ import annotations

import asyncio
import filecmp
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..core.tasks import uninterrupted
from .errors import WorkspaceError
from .offload import offload
from .stage import Stage
from .tree import Tree, is_folder, kind_of, permissions

SECONDS = 120.0
_ENDINGS = (".xlsx", ".xlsm")
_ORIGINALS = 3
_ADVICE = "write_table(path, rows, sheet=...) and openpyxl.load_workbook edit a workbook without such losses."


class _Job(NamedTuple):
    path: str
    previous: Path | None
    originals: list[Path]  # from which it may have been made


async def mend(
    stage: Stage, source: Path, written: Sequence[str], read: Sequence[str], since_ns: int
) -> list[str]:
    """Rewrites workbooks in `source`, as for `Stage.absorb`. Returns notes on what they lose."""
    tree = Tree(source)
    if not written or not (jobs := await offload(lambda: list(_jobs(stage, tree, written, read, since_ns)))):
        return []
    with TemporaryDirectory(prefix="adaptive-agent-mend-") as folder:
        results = [Path(folder, str(number)) for number in range(len(jobs))]
        orders = [
            [source / job.path, result, *job.originals] for job, result in zip(jobs, results, strict=True)
        ]
        await _run(json.dumps(orders, default=str), folder)
        await uninterrupted(asyncio.to_thread(_take, tree, jobs, results))
        notes = [
            f"{job.path} could not be recalculated, so the results of its formulas may be missing or stale."
            for job, result in zip(jobs, results, strict=True)
            if not result.exists()
        ]
    return notes + await offload(lambda: [note for job in jobs for note in _losses(job, tree)])


def _jobs(
    stage: Stage, tree: Tree, written: Iterable[str], read: Sequence[str], since_ns: int
) -> Iterator[_Job]:
    for path in dict.fromkeys(_workbooks(tree, written, since_ns)):
        import zipfile

        from ..tables.workbook.package import is_sealed

        alike = [other for other in read if other != path and other.lower().endswith(path[-5:].lower())]
        previous = _located(stage, path)
        originals = [found for found in (previous, *(_located(stage, other) for other in alike)) if found]
        with suppress(OSError, zipfile.BadZipFile), tree.open(path) as file, zipfile.ZipFile(file) as archive:
            # A copy has to stay a copy.
            if not is_sealed(archive) and not any(
                filecmp.cmp(one, tree.root / path, False) for one in originals
            ):
                yield _Job(path, previous, originals[:_ORIGINALS])


def _workbooks(tree: Tree, written: Iterable[str], since_ns: int) -> Iterator[str]:
    """Not those that were only moved, and so kept their time."""
    for top in written:
        with suppress(OSError):
            info = tree.stat(top)
            for path, own in tree.walk(top) if is_folder(info) else [(top, info)] if info else ():
                fresh = own.st_mtime_ns > since_ns - 2 * 10**9
                if fresh and kind_of(own) == "file" and path.lower().endswith(_ENDINGS):
                    yield path


def _located(stage: Stage, path: str) -> Path | None:
    with suppress(WorkspaceError):
        if (found := stage.locate(f"./{path}")).is_file():
            return found
    return None


async def _run(orders: str, folder: str) -> None:
    quiet = asyncio.subprocess.DEVNULL
    command = sys.executable, "-P", "-m", "adaptive_agent.tables.workbook.mend"
    child = await asyncio.create_subprocess_exec(
        *command, cwd=folder, stdin=asyncio.subprocess.PIPE, stdout=quiet, stderr=quiet
    )
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(child.communicate(orders.encode()), SECONDS)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await uninterrupted(child.wait())


def _take(tree: Tree, jobs: list[_Job], results: list[Path]) -> None:
    """An empty result says that the workbook was fine as it is."""
    for job, result in zip(jobs, results, strict=True):
        if result.exists() and result.stat().st_size and (info := tree.stat(job.path)):
            tree.erase(job.path)
            with result.open("rb") as mended, tree.create(job.path) as file:
                shutil.copyfileobj(mended, file)
                os.fchmod(file.fileno(), permissions(info))


def _losses(job: _Job, tree: Tree) -> Iterator[str]:
    from .table_preview import compare
    from .text import Versions

    if job.previous and job.previous.as_posix().endswith(f"/{job.path}"):
        old = Tree(job.previous.parents[job.path.count("/")])
        if losses := compare(Versions(job.path, old, tree)).losses:
            yield f"{job.path}: {' '.join(losses)} Only a person can approve that. {_ADVICE}"
