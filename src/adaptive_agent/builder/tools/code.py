"""Runs code in the sandbox, and words what happened so that the model can act on it."""

from __future__ import annotations

import asyncio

from ...core.errors import DriverError
from ...core.result import Attention
from ...core.wire import scrubbed, well_formed
from ...sandbox import Execution, Job, SandboxUnavailable
from ...skills.spec import result_fault
from ...workspace import Stage
from ..evidence import Call
from ..work import Work

_NAMED_PATHS = 10


async def run_code(work: Work, call: Call, job: Job) -> None:
    """Fill in `call`. If it fails in any way, the stage is left as it was."""
    stage = work.stage
    kept = call.before = work.stages.enter_context(await asyncio.to_thread(stage.fork))
    if work.start_afresh:
        await asyncio.to_thread(stage.clear)
        call.before = work.stages.enter_context(await asyncio.to_thread(stage.fork))
    execution = await execute(work, stage, job)
    record(call, execution, work.options.limits.timeout)
    await _report(work, call, execution)
    if not call.ok and stage.version != kept.version:
        await asyncio.to_thread(stage.restore, kept)
    elif call.ok and work.start_afresh:
        work.start_afresh = False
        work.evidence.outdate()


async def execute(work: Work, stage: Stage, job: Job, *, offline: bool = False) -> Execution:
    try:
        return await (await work.sandbox(offline=offline)).run(stage, job)
    except SandboxUnavailable as error:
        raise DriverError("sandbox_unavailable", str(error)) from error


def record(call: Call, execution: Execution, timeout: float) -> None:
    call.execution = execution
    call.value, call.printed = scrubbed(execution.value), well_formed(execution.stdout)
    call.error = _failure(execution, timeout) or (result_fault(call.spec, call.value) if call.spec else None)
    refusals = [refusal.message for refusal in execution.refusals]
    call.remarks += [text for text in (*execution.notes, *refusals) if text not in (call.error or "")]
    if execution.truncated:
        call.remarks.append("The output was too long and is cut short.")
    if call.ok:
        call.remarks += _listed("Written", execution.written) + _listed("Removed", execution.removed)


def deny_outside(work: Work, call: Call, message: str) -> None:
    call.out_of_workspace = True
    message = message if "out_of_workspace" in message else f"{message} (out_of_workspace)"
    work.trace("policy_decision", policy="DENY", policyReason="out_of_workspace", toolName=call.name)
    work.turn.attention.append(Attention("out_of_workspace", message))


async def _report(work: Work, call: Call, execution: Execution) -> None:
    for note in execution.notes:
        await work.warn(note)
    for refusal in execution.refusals:
        await work.warn(refusal.message)
        if refusal.reason == "out_of_workspace":
            deny_outside(work, call, refusal.message)
        else:
            work.trace("policy_decision", policy="DENY", policyReason=refusal.reason, toolName=call.name)


def _failure(execution: Execution, timeout: float) -> str | None:
    if execution.ok:
        return None
    if execution.missing_module:
        return (
            f"{execution.missing_module} is not available and cannot be installed. Write the code again "
            "without it. read_table(path) gives a list of dicts, and the statistics module has mean, median, "
            "stdev and pstdev."
        )
    if execution.timed_out:
        return f"It was stopped after {timeout:g} seconds. Make it faster."
    return well_formed(execution.stderr).strip() or f"It ended with exit code {execution.exit_code}."


def _listed(label: str, paths: tuple[str, ...]) -> list[str]:
    rest = f" and {len(paths) - _NAMED_PATHS} more" if len(paths) > _NAMED_PATHS else ""
    return [f"{label}: {', '.join(paths[:_NAMED_PATHS])}{rest}"] if paths else []
