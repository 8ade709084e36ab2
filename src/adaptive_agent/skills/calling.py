"""The one way to run a tool or a skill on an input. The builder, `SkillRunner` and the cases all use it."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

from msgspec import Struct

from ..core.decisions import Allow, Permission, Reply
from ..sandbox import Execution, Job, Sandbox
from ..workspace import Stage
from .drift import drift
from .errors import BadInput, NotApproved, SkillFailed
from .library import Library, Skill
from .spec import ToolSpec, input_fault, result_fault, signature

Ask = Callable[[Permission], Awaitable[Reply]]


class ToolRun(Struct, frozen=True):
    """With an `error`, nothing that the tool wrote is on the stage."""

    execution: Execution
    error: NotApproved | SkillFailed | None = None
    drift: tuple[str, ...] = ()  # how the tables differ from those that the skill was saved on


async def run_tool(
    sandbox: Sandbox, stage: Stage, tool: ToolSpec | Skill, input: object, *, library: Library | None = None
) -> ToolRun:
    """With a `library`, a skill's use is counted there.

    Nothing runs if this raises: BadInput, or NotApproved for edited code (see `approved_code`).
    """
    spec, skill = (tool.spec, tool) if isinstance(tool, Skill) else (tool, None)
    input = checked_input(spec, input)
    if skill and skill.edited:
        raise _edit_refused(spec.name)
    job = Job(spec.code, spec.entrypoint, input)
    execution = await sandbox.run(stage, job, keep=lambda ran: _error(spec, ran, ()) is None)
    drifted = drift(skill.tables, execution.tables, spec.code, input) if skill else ()
    error = _error(spec, execution, drifted)
    if skill and library:
        await asyncio.to_thread(library.record_use, spec.name, error is None)
    return ToolRun(execution, error, drifted)


async def approved_code(library: Library, skill: Skill, ask: Ask) -> Skill:
    """The skill, once any edit to it has been approved. Raises NotApproved."""
    if not skill.edited:
        return skill
    from .review import edited_permission

    if not isinstance(await ask(await asyncio.to_thread(edited_permission, library, skill)), Allow):
        raise _edit_refused(skill.spec.name)
    return await asyncio.to_thread(library.approve, skill)


def checked_input(spec: ToolSpec, input: object) -> dict[str, Any]:
    try:
        plain: dict[str, Any] = json.loads(json.dumps(input, allow_nan=False, default=os.fspath))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"The input for {spec.name} is not JSON: {error}.") from None
    if fault := input_fault(spec, plain):
        takes = ", ".join(signature(spec.input_schema)) or "no fields"
        raise BadInput(f"Bad input for {spec.name}: {fault}. It takes {takes}.")
    return plain


def _edit_refused(name: str) -> NotApproved:
    return NotApproved(
        f"The skill {name} was edited outside the agent, and was not run. A person can approve the edit "
        f"with `adaptive-agent skills test {name}` at a terminal, or drop it with `skills rollback`."
    )


def _error(
    spec: ToolSpec, execution: Execution, drifted: tuple[str, ...]
) -> NotApproved | SkillFailed | None:
    # Even if the code caught this refusal, a write that it meant to make was not made.
    if outside := next((r for r in execution.refusals if r.reason == "out_of_workspace"), None):
        return NotApproved(f"The skill {spec.name} changed no file. {outside.message}")
    if execution.ok:
        said = result_fault(spec, returned(execution))
    else:
        said = execution.stderr.strip()[-4000:] or f"It exited with status {execution.exit_code}."
    if said is None:
        return None
    failure = SkillFailed("\n".join([f"The skill {spec.name} failed. No file was changed.", *drifted, said]))
    failure.drift = drifted
    return failure


def returned(execution: Execution) -> Any:
    """What a tool gave: its return value or, with none, what it named with `result`."""
    return execution.values if execution.value is None and execution.values else execution.value
