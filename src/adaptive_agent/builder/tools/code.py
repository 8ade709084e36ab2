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
# Python's own words for these slips do not tell a small model what to write instead.
_ADVICE = {
    "list indices must be integers or slices, not str": 'Get a column with [r["name"] for r in rows]',
    "name 'rows' is not defined": "Begin with rows = read_table(path)",
}


async def run_code(work: Work, call: Call, job: Job) -> None:
    """Fill in `call`. If it fails in any way, the stage is left as it was."""
    stage = work.stage
    kept = call.before = work.stages.enter_context(await asyncio.to_thread(stage.fork))
    if work.start_afresh:
        await asyncio.to_thread(stage.clear)
        call.before = work.stages.enter_context(await asyncio.to_thread(stage.fork))
    execution = await execute(work, stage, job)
    record(work, call, execution)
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


def record(work: Work, call: Call, execution: Execution) -> None:
    timeout = work.options.limits.timeout
    call.execution = execution
    call.value, call.printed = scrubbed(execution.value), well_formed(execution.stdout)
    call.error = _failure(execution, timeout) or (result_fault(call.spec, call.value) if call.spec else None)
    refusals = [refusal.message for refusal in execution.refusals]
    # A note that the model has read in a profile would only draw it away from the result.
    profiles = "\n".join(work.evidence.profiles.values())
    notes = [note for note in execution.notes if note.split(": ", 1)[-1] not in profiles]
    call.remarks += [text for text in (*notes, *refusals) if text not in (call.error or "")]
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
            "stdev (sample) and pstdev (population)."
        )
    if execution.timed_out:
        return f"It was stopped after {timeout:g} seconds. Make it faster."
    error = well_formed(execution.stderr).strip() or f"It ended with exit code {execution.exit_code}."
    return ". ".join([error, *(advice for ending, advice in _ADVICE.items() if error.endswith(ending))])


def _listed(label: str, paths: tuple[str, ...]) -> list[str]:
    rest = f" and {len(paths) - _NAMED_PATHS} more" if len(paths) > _NAMED_PATHS else ""
    return [f"{label}: {', '.join(paths[:_NAMED_PATHS])}{rest}"] if paths else []
