"""Run jobs against a stage, each in a fresh confined process."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..workspace import Stage, Workspace, WorkspaceError
from . import runtime, tiers
from .execution import Execution, Job, Limits, Mode, SandboxUnavailable, Tier
from .forkserver import Channel, ForkServer
from .inside import wire
from .outcome import interpret, timed_out

if TYPE_CHECKING:
    from .mirror import Mirror

# Beyond a call's own timeout, which its supervisor enforces unless it is stuck on a dead disk, say.
_GRACE_SECONDS = 30.0
_CALLS_AT_ONCE = 16
_proven: dict[Mode, Tier] = {}  # the self-test runs once in a process


class Sandbox:
    """Open it with `async with`. It starts in the background, and serves any number of calls and stages."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        limits: Limits | None = None,
        network: bool = False,
        mode: Mode = "auto",
    ) -> None:
        if mode not in tiers.MODES:
            raise ValueError(f"The sandbox must be one of {', '.join(tiers.MODES)}, not {mode!r}.")
        self.workspace, self.limits, self.network, self.mode = workspace, limits or Limits(), network, mode
        self._server: ForkServer | None = None
        self._choice: asyncio.Task[Tier] | None = None
        self._channels: set[Channel] = set()
        self._spare: tuple[object, Channel] | None = None
        self._mirrors: list[Mirror] = []
        self._slots = asyncio.Semaphore(_CALLS_AT_ONCE)

    async def __aenter__(self) -> Self:
        with suppress(OSError):  # tried again, and reported, when there is code to run
            self._server = ForkServer(self.workspace.root)
        self._choice = asyncio.create_task(self._choose())
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        choice, server = self._choice, self._server
        self._take_spare(None)  # no purpose matches, so it is closed
        self._choice = self._server = None
        try:
            if choice:
                choice.cancel()
                await asyncio.gather(choice, return_exceptions=True)
        finally:
            for channel in self._channels:
                channel.hang_up()  # each is closed by its call
            if server:
                await server.stop()

    async def tier(self) -> Tier:
        """The confinement in force. Raises SandboxUnavailable if there is none."""
        choice = self._choice
        if choice and not choice.done():
            await asyncio.wait([choice])  # unlike a plain await, cancelling this leaves the self-test running
        if choice is None or choice.cancelled():
            raise SandboxUnavailable("The sandbox is not open.")
        return choice.result()

    async def run(self, stage: Stage, job: Job) -> Execution:
        """A successful call's writes join `stage`; a failed or cancelled call's are dropped."""
        if stage.root != self.workspace.root:
            raise ValueError("The stage belongs to another workspace.")
        tier = await self.tier()
        async with self._slots:
            try:
                if tier.name in wire.BROKERED_TIERS:
                    return await self._run(tier, stage, job, None)
                with self._mirror() as mirror:
                    return await self._run(tier, stage, job, mirror)
            except TimeoutError:
                return Execution(False, stderr=timed_out(self.limits), exit_code=-1, timed_out=True)
            except (OSError, WorkspaceError) as failure:
                return Execution(False, stderr=f"The call failed and changed nothing: {failure}", exit_code=1)

    async def _run(self, tier: Tier, stage: Stage, job: Job, mirror: Mirror | None) -> Execution:
        began_ns = time.time_ns()
        if mirror:
            await asyncio.to_thread(mirror.refresh, stage)
        plan = self._plan(tier, stage.root, stage.files.parent.parent, mirror.folder if mirror else None)
        async with self._call(plan, _order(job, stage.files, stage.removed), again=not mirror) as report:
            if report.began:
                raise OSError(report.failure)
            if report.failure:
                raise SandboxUnavailable(f"The sandbox ({tier.name}) failed: {report.failure}")
            execution = interpret(report, job, self.limits)
            if not execution.ok:
                return execution
            written, removed = report.written, report.removed
            if mirror:
                written, removed = await asyncio.to_thread(mirror.effects)
            if not (written or removed):
                return execution
            try:
                await asyncio.to_thread(stage.absorb, Path(report.upper), written, removed, began_ns)
            except WorkspaceError as failure:
                stderr = f"{execution.stderr}\nNone of the tool's changes were kept: {failure}".lstrip()
                return replace(execution, ok=False, value=None, exit_code=1, stderr=stderr)
            return replace(execution, written=tuple(written), removed=tuple(removed))

    @asynccontextmanager
    async def _call(self, plan: wire.Plan, order: wire.Order, *, again: bool) -> AsyncIterator[wire.Report]:
        """What the call wrote is there until the block ends. With `again`, the next call is then prepared."""
        server = self._running_server()
        # The rules that confine a spare are tied to the folder itself, not to its name.
        purpose = server, vars(plan), os.stat(plan.root).st_ino
        channel = self._take_spare(purpose) or self._open(server, plan)
        try:
            async with asyncio.timeout(plan.timeout + _GRACE_SECONDS):
                report = await channel.exchange(order)
            yield report or wire.Report(failure=server.last_words(), began=True)
        finally:
            self._close(channel)
            if again:
                asyncio.get_running_loop().call_soon(self._prepare_spare, server, plan, purpose)

    def _take_spare(self, purpose: object) -> Channel | None:
        spare, self._spare = self._spare, None
        if spare and spare[0] == purpose and spare[1].waiting:
            return spare[1]
        if spare:
            self._close(spare[1])
        return None

    def _prepare_spare(self, server: ForkServer, plan: wire.Plan, purpose: object) -> None:
        if self._spare is None and self._server is server:
            with suppress(OSError):
                self._spare = purpose, self._open(server, plan)

    def _open(self, server: ForkServer, plan: wire.Plan) -> Channel:
        channel = server.prepare(plan)
        self._channels.add(channel)
        return channel

    def _close(self, channel: Channel) -> None:
        self._channels.discard(channel)
        channel.close()

    def _running_server(self) -> ForkServer:
        if self._choice is None:
            raise SandboxUnavailable("The sandbox is not open.")
        if self._server is None or not self._server.alive:
            dead, self._server, self._mirrors = self._server, ForkServer(self.workspace.root), []
            if dead:
                dead.kill()
        return self._server

    @contextmanager
    def _mirror(self) -> Iterator[Mirror]:
        from .mirror import Mirror

        folder, idle = self._running_server().folder, self._mirrors
        mirror = idle.pop() if idle else Mirror(folder / f"copy-{os.urandom(8).hex()}")
        yield mirror
        idle.append(mirror)  # not after an error or a cancellation: a thread or a tool may still be using it

    def _plan(self, tier: Tier, root: Path, stages: Path, copy: Path | None) -> wire.Plan:
        return wire.Plan(
            tier=tier.name,
            root=str(root),
            copy=str(copy or ""),
            stages=str(stages),
            runtime=runtime.readable(self.network),
            hidden=[str(path.relative_to(self.workspace.root)) for path in self.workspace.hidden],
            sites=runtime.sites(),
            packages=runtime.importable(),
            network=self.network,
            **vars(self.limits),
        )

    async def _choose(self) -> Tier:
        if self.mode in _proven:
            return _proven[self.mode]
        faults = {}
        for tier in tiers.candidates(self.mode):
            try:
                faults[tier.name] = "" if tier is tiers.OFF else await self._fault(tier)
            except OSError as failure:
                faults[tier.name] = str(failure) or "the self-test timed out"
            if not faults[tier.name]:
                return _proven.setdefault(self.mode, tier)
        raise tiers.unavailable(faults)

    async def _fault(self, tier: Tier) -> str:
        trial = tiers.Trial(self._running_server().folder / f"trial-{tier.name}")
        plan = self._plan(
            tier, trial.root, trial.root, None if tier.name in wire.BROKERED_TIERS else trial.root
        )
        vars(plan).update(vars(Limits()), network=False, hidden=[])
        async with self._call(plan, _order(trial.job, trial.root / "none", ()), again=False) as report:
            return report.failure or trial.fault(tier, interpret(report, trial.job, Limits()), report.upper)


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


def probe(mode: Mode = "auto") -> Tier:
    """The tier that `mode` gives on this system, by its self-test. Blocks; raises SandboxUnavailable."""
    from concurrent.futures import ThreadPoolExecutor

    async def choose() -> Tier:
        async with Sandbox(Workspace(Path(os.devnull)), mode=mode) as box:
            return await box.tier()

    if mode in _proven:
        return _proven[mode]
    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
        return thread.submit(lambda: asyncio.run(choose())).result()
