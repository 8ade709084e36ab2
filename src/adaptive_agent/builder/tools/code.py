"""Runs code in the sandbox, and words what happened so that the model can act on it."""

from __future__ import annotations

import asyncio

from ...core.errors import DriverError
from ...core.result import Attention
from ...core.wire import scrubbed, well_formed
from ...sandbox import Execution, Job, SandboxUnavailable
from ...skills.spec import result_fault
from ...workspace import Stage
from ...workspace.display import listed
from ..evidence import Call
from ..hints import loading_advice
from ..work import Work
from .imports import unavailable_import

# What code that parses a table by itself tends to end with.
_MISREADINGS = ("KeyError", "NameError: name 'rows'", "TypeError", "UnicodeDecodeError", "ValueError")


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
    if module := unavailable_import(job.code):
        error = f"ModuleNotFoundError: No module named {module!r}\n"
        return Execution(ok=False, stderr=error, exit_code=1, missing_module=module)
    try:
        return await (await work.sandbox(offline=offline)).run(stage, job)
    except SandboxUnavailable as error:
        raise DriverError("sandbox_unavailable", str(error)) from error


def record(work: Work, call: Call, execution: Execution) -> None:
    call.execution = execution
    call.value, call.printed = scrubbed(execution.value), well_formed(execution.stdout)
    call.error = _failure(work, call, execution) or (
        result_fault(call.spec, call.value) if call.spec else None
    )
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


def _failure(work: Work, call: Call, execution: Execution) -> str | None:
    if execution.ok:
        return None
    # A tool should take its paths as input, so only a script is told the files' names.
    loading = loading_advice(list(work.evidence.profiles) if call.origin == "script" else [])
    if execution.missing_module:
        return (
            f"{execution.missing_module} is not available and cannot be installed. Use plain Python, and "
            f"statistics if need be. {loading or 'read_table(path) is in scope.'}"
        )
    if execution.timed_out:
        return f"It was stopped after {work.options.limits.timeout:g} seconds. Make it faster."
    error = well_formed(execution.stderr).strip() or f"It ended with exit code {execution.exit_code}."
    if loading and "read_table(" not in call.code and error.rpartition("\n")[2].startswith(_MISREADINGS):
        return f"{error}\nDo not open the file yourself. {loading}"
    if error.endswith("list indices must be integers or slices, not str"):
        return f'{error}. Get a column with [r["name"] for r in rows]'
    return error


def _listed(label: str, paths: tuple[str, ...]) -> list[str]:
    return [f"{label}: {listed(paths)}"] if paths else []
