"""Run jobs against a stage, each in a fresh confined process."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from msgspec.structs import asdict, replace

from ..workspace import Stage, Workspace, WorkspaceError
from ..workspace.mending import mend
from . import kit, runtime, tiers
from .execution import Execution, Job, Limits, Mode, SandboxUnavailable, Tier
from .inside import wire
from .launcher import Launcher
from .outcome import interpret, timed_out
from .packages import Packages, importable
from .sources import Sources, named_files

Keep = Callable[[Execution], bool]
_CALLS_AT_ONCE = 16
_GUESS_AFTER_SECONDS = 0.25  # a reply that comes sooner leaves no time to use
# The self-test runs once in a process: for each mode, and for each disk that holds a workspace.
_proven: dict[Mode, Tier] = {}
_reached: set[tuple[Tier, int]] = set()


class _Done(NamedTuple):
    execution: Execution
    upper: Path  # holds what was written
    written: list[str]
    removed: list[str]


class Sandbox:
    """Open it with `async with`. It starts in the background, and serves any number of calls and stages."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        limits: Limits | None = None,
        network: bool = False,
        mode: Mode = "auto",
        packages: Packages = None,
    ) -> None:
        if mode not in tiers.MODES:
            raise ValueError(f"The sandbox must be one of {', '.join(tiers.MODES)}, not {mode!r}.")
        self.workspace, self.limits, self.network, self.mode = workspace, limits or Limits(), network, mode
        self.packages, self._importable = packages, importable(packages)
        self._slots = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._choice: asyncio.Task[Tier] | None = None
        self._tier: Tier | None = None
        self._guess: asyncio.TimerHandle | None = None
        self._stages: Path | None = None  # the folder that holds the stages, once a call has shown it
        self._sources = Sources()

    async def __aenter__(self) -> Self:
        if self._choice:
            raise RuntimeError("This sandbox is already open.")
        # Code that needs no slow library has a server of its own, so it never waits for one to load.
        self._launcher, self._heavy = Launcher(self.workspace.root), Launcher(self.workspace.root)
        with suppress(OSError), self._launcher.server():  # a failure is reported when there is code to run
            pass
        self._choice = asyncio.create_task(self._choose())
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        choice, self._choice = self._choice, None
        self._stop_guessing()
        try:
            if choice:
                choice.cancel()
                await asyncio.gather(choice, return_exceptions=True)
        finally:
            await asyncio.gather(self._launcher.close(), self._heavy.close())

    async def tier(self) -> Tier:
        """The confinement in force. Raises SandboxUnavailable if there is none."""
        choice = self._choice
        if choice and not choice.done():
            await asyncio.wait([choice])  # unlike a plain await, cancelling this leaves the self-test running
        if choice is None or choice.cancelled():
            raise SandboxUnavailable("The sandbox is not open.")
        return choice.result()

    def warm(self, code: str = "") -> None:
        """Say that code is being written, so that the time can go into loading the heavy libraries.

        Returns at once. `code` is as much of it as is known.
        """
        if modules := self._modules_for(code):
            self._load(modules)
        elif self._choice and not self._guess and (modules := self._modules_for(kit.LIKELY)):
            self._guess = asyncio.get_running_loop().call_later(_GUESS_AFTER_SECONDS, self._load, modules)

    def _stop_guessing(self) -> None:
        if self._guess:
            self._guess.cancel()
        self._guess = None

    def _modules_for(self, code: str) -> list[str]:
        return kit.modules_for(code, self._importable)

    def _load(self, modules: list[str]) -> None:
        tier, plan = self._tier, None
        if not self._choice or tier is tiers.SEATBELT:  # there each worker is a new interpreter
            return
        if tier and tier.name in wire.BROKERED_TIERS and self._stages:
            plan = self._plan(tier, self.workspace.root, self._stages, None)
        with suppress(OSError):  # a failure is reported when there is code to run
            self._heavy.warm(modules, plan)

    async def run(self, stage: Stage, job: Job, *, keep: Keep = lambda execution: True) -> Execution:
        """A successful call's writes join `stage`, if `keep` agrees. Otherwise they are dropped."""
        if stage.root != self.workspace.root:
            raise ValueError("The stage belongs to another workspace.")
        self._stop_guessing()
        tier = await self.tier()
        async with self._slots:
            try:
                return await self._run(tier, stage, job, keep)
            except TimeoutError:
                return Execution(False, stderr=timed_out(self.limits), exit_code=-1, timed_out=True)
            except (OSError, WorkspaceError) as failure:
                return Execution(False, stderr=f"The call failed and changed nothing: {failure}", exit_code=1)

    async def _run(self, tier: Tier, stage: Stage, job: Job, keep: Keep) -> Execution:
        began_ns = time.time_ns()
        async with self._call(tier, stage, job) as (execution, upper, written, removed):
            execution = await self._sources.traced(
                execution, job, stage, lambda survey: self._look(tier, stage, survey)
            )
            if execution.read:
                await asyncio.to_thread(stage.note_reads, execution.read, began_ns)
            if not (written or removed) or not keep(execution):
                return execution
            lost = await mend(stage, upper, written, execution.read, began_ns)
            execution = replace(execution, notes=(*execution.notes, *lost))
            try:
                await asyncio.to_thread(stage.absorb, upper, written, removed, began_ns)
            except WorkspaceError as failure:
                stderr = f"{execution.stderr}\nNone of the tool's changes were kept: {failure}".lstrip()
                return replace(execution, ok=False, value=None, values={}, exit_code=1, stderr=stderr)
            return replace(execution, written=tuple(written), removed=tuple(removed))

    async def _look(self, tier: Tier, stage: Stage, job: Job) -> Execution:
        async with self._call(tier, stage, job) as done:
            return done.execution

    @asynccontextmanager
    async def _call(self, tier: Tier, stage: Stage, job: Job) -> AsyncIterator[_Done]:
        """What the job wrote is there until the block ends."""
        modules = [] if tier is tiers.SEATBELT else self._modules_for(job.code)
        launcher, mirror = self._heavy if modules else self._launcher, None
        self._stages = stage.files.parent.parent
        with ExitStack() as held:
            server = held.enter_context(launcher.server())
            server.load(modules)
            if tier.name not in wire.BROKERED_TIERS:
                mirror = held.enter_context(held.enter_context(self._launcher.server()).mirror())
                await asyncio.to_thread(mirror.refresh, stage)
            plan = self._plan(tier, stage.root, self._stages, mirror.folder if mirror else None)
            named = named_files(job, plan.copy) if mirror and "duckdb" in job.code else []
            order = _order(job, stage.files, stage.removed)
            async with launcher.call(server, plan, order, again=not mirror) as report:
                if report.began:
                    raise OSError(report.failure)
                if report.failure:
                    raise SandboxUnavailable(f"The sandbox ({tier.name}) failed: {report.failure}")
                report.read += named
                execution = interpret(report, job, self.limits, plan.root)
                written, removed = (report.written, report.removed) if execution.ok else ([], [])
                if mirror and execution.ok:
                    written, removed = await asyncio.to_thread(mirror.effects)
                upper = Path(report.upper)
                yield _Done(execution, upper, _drop_idle_logs(written, upper, stage), removed)

    def _plan(self, tier: Tier, root: Path, stages: Path, copy: Path | None) -> wire.Plan:
        return wire.Plan(
            tier=tier.name,
            root=str(root),
            copy=str(copy or ""),
            stages=str(stages),
            runtime=runtime.readable(self.network),
            hidden=list(self.workspace.rules),
            sites=runtime.sites(),
            packages=self._importable,
            network=self.network,
            **asdict(self.limits),
        )

    async def _choose(self) -> Tier:
        faults, proven = {}, _proven.get(self.mode)
        for tier in dict.fromkeys([*filter(None, [proven]), *tiers.candidates(self.mode)]):
            tests = [self._reach] if tier in (proven, tiers.OFF) else [self._confine, self._reach]
            found = await asyncio.gather(*(_fault_of(test(tier)) for test in tests))
            faults[tier.name] = next(filter(None, found), "")
            if not faults[tier.name]:
                _proven.setdefault(self.mode, tier)
                self._tier = tier
                return tier
        raise tiers.unavailable(faults)

    async def _confine(self, tier: Tier) -> str:
        with self._launcher.server() as server:
            trial = tiers.Trial(server.folder / f"trial-{tier.name}")
            return await self._try(tier, trial.root, trial.job, partial(trial.fault, tier))

    async def _reach(self, tier: Tier) -> str:
        root = self.workspace.root
        if tier.name not in wire.BROKERED_TIERS or not root.is_dir():
            return ""  # a copy is made by the host, on a disk that the trial has tried
        if (key := (tier, root.stat().st_dev)) not in _reached and (job := tiers.reaching(root)):
            if fault := await self._try(tier, root, job, lambda ran, _: tiers.error_of(ran)):
                return f"the workspace cannot be read: {fault}"
            _reached.add(key)
        return ""

    async def _try(self, tier: Tier, root: Path, job: Job, judge: Callable[[Execution, str], str]) -> str:
        with self._launcher.server() as server:
            staged = server.folder / "nothing-staged"
            staged.mkdir(exist_ok=True)
            plan = self._plan(tier, root, staged, None if tier.name in wire.BROKERED_TIERS else root)
            vars(plan).update(asdict(Limits()), network=False, hidden=[])  # the verdict serves every sandbox
            order = _order(job, staged, ())
            async with self._launcher.call(server, plan, order, again=False) as report:
                return report.failure or judge(interpret(report, job, Limits(), plan.root), report.upper)


async def _fault_of(test: Awaitable[str]) -> str:
    try:
        return await test
    except OSError as failure:
        return str(failure) or "the self-test timed out"


def _drop_idle_logs(written: list[str], upper: Path, stage: Stage) -> list[str]:
    """SQLite leaves empty logs and their index behind, even after a question. Returns what remains."""
    idle = set()
    for path in written:
        database, _, kind = path.rpartition("-")
        if kind in ("wal", "journal") and any(
            (top / database).is_file() for top in (upper, stage.files, stage.root)
        ):
            idle.update([f"{database}-shm"] if (upper / path).lstat().st_size else [f"{database}-shm", path])
    for path in idle.intersection(written):
        (upper / path).unlink()
    return [path for path in written if path not in idle]


def _order(job: Job, staged: Path, removed: Iterable[str]) -> wire.Order:
    return wire.Order(
        code=str(job.code),
        entrypoint=job.entrypoint,
        input=json.dumps(job.input),
        args=[str(argument) for argument in job.args],
        stdin=job.stdin,
        staged=str(staged),
        removed=list(removed),
    )


def probe(mode: Mode = "auto", workspace: str | os.PathLike[str] = os.devnull) -> Tier:
    """The tier that `mode` gives in this workspace, by its self-test. Blocks; raises SandboxUnavailable."""
    from concurrent.futures import ThreadPoolExecutor

    async def choose() -> Tier:
        async with Sandbox(Workspace(Path(workspace)), mode=mode) as box:
            return await box.tier()

    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
        return thread.submit(lambda: asyncio.run(choose())).result()
