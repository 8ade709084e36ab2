"""Runs code in the sandbox, and words what happened so that the model can act on it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack

from msgspec import structs

from ...core.errors import DriverError
from ...core.wire import scrubbed, well_formed
from ...sandbox import Execution, Sandbox, SandboxUnavailable, available_packages
from ...skills import Library, Skill
from ...skills.calling import run_tool
from ...skills.spec import result_fault
from ...workspace import Stage
from ...workspace.display import listed
from ..ledger import Ran
from .files import picture

_MOST_PICTURES = 4


class Runner:
    """`open_sandbox(offline)` gives the agent's sandbox. A job that is run again must not use the network."""

    def __init__(self, open_sandbox: Callable[[bool], Awaitable[Sandbox]], stages: ExitStack) -> None:
        self.open_sandbox = open_sandbox
        self._stages = stages  # discards every stage at the end of the turn

    async def keep(self, make: Callable[[], Stage]) -> Stage:
        return self._stages.enter_context(await asyncio.to_thread(make))

    async def run(
        self, ran: Ran, stage: Stage, *, saved: tuple[Skill, Library] | None = None, offline: bool = False
    ) -> None:
        """Run `ran.job` and fill in the rest. If it fails in any way, the stage is left as it was."""
        assert ran.job is not None
        sandbox = await self.open_sandbox(offline)
        try:
            if ran.spec:
                ran.before = await self.keep(stage.fork)
                tool, library = saved or (ran.spec, None)
                done = await run_tool(sandbox, stage, tool, ran.job.input, library=library)
                execution, ran.drift = done.execution, done.drift
                failure = done.error and (result_fault(ran.spec, execution.value) or str(done.error))
            else:
                execution, failure = await sandbox.run(stage, ran.job), None
        except SandboxUnavailable as error:
            raise DriverError("sandbox_unavailable", str(error)) from error
        ran.execution = execution = structs.replace(
            execution, stdout=well_formed(execution.stdout), values=scrubbed(execution.values)
        )
        ran.value = scrubbed(execution.value)
        ran.error = failure or None if execution.ok else _failure(execution, sandbox)
        ran.remarks += _remarks(ran, execution)
        written = (picture(stage, path) for path in execution.written)
        pictures = await asyncio.to_thread(lambda: list(filter(None, written))) if execution.written else []
        ran.images = (*execution.figures, *pictures)[:_MOST_PICTURES]


def _failure(execution: Execution, sandbox: Sandbox) -> str:
    if execution.missing_module:
        usable = ", ".join(["the standard library", *available_packages(sandbox.packages)])
        return f"{execution.missing_module} is not available and cannot be installed. Use {usable}."
    if execution.timed_out:
        return f"It was stopped after {sandbox.limits.timeout:g} seconds. Make it faster."
    error = well_formed(execution.stderr).strip() or f"It ended with exit code {execution.exit_code}."
    if error.rpartition("\n")[2].startswith("NameError"):
        return f"{error}\nEach block starts afresh: it must do its own imports and load its own data."
    return error


def _remarks(ran: Ran, execution: Execution) -> list[str]:
    refusals = (refusal.message for refusal in execution.refusals)
    aside = [
        note.text for table in execution.tables for note in table.notes if not table.may_use(note.columns)
    ]
    notes = (text for text in execution.notes if not any(one in text for one in aside))
    remarks = [text for text in (*notes, *ran.drift, *refusals) if text not in (ran.error or "")]
    if execution.truncated:
        remarks.append("The output was too long and is cut short.")
    if execution.figures:
        remarks.append("The user is shown the chart.")
    changed = {"Written": execution.written, "Removed": execution.removed} if ran.ok else {}
    return remarks + [f"{label}: {listed(paths)}" for label, paths in changed.items() if paths]
