"""A saved skill, run with no model: the builder's sandbox, preview and undo, and nothing else."""

from __future__ import annotations

import asyncio
import inspect
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

from msgspec import Struct

from ..core.changes import Change
from ..core.decisions import Permission
from ..core.tasks import uninterrupted
from ..sandbox import Execution, Job, Limits, Mode, Packages, Sandbox, available_packages
from ..workspace import Workspace
from .errors import BadInput, NotApproved, SkillError, SkillFailed
from .library import Library, Skill
from .spec import ToolSpec, input_fault, result_fault, signature

Approve = bool | Callable[[Permission], bool | Awaitable[bool]]


class SkillResult(Struct, frozen=True, kw_only=True):
    value: Any
    version: int
    changes: tuple[Change, ...] = ()  # applied, as one step that can be undone
    notes: tuple[str, ...] = ()  # what the reader should know, such as how a table was read
    printed: str = ""


class SkillRunner:
    """Runs the skills of one library in one workspace. `async with` keeps the sandbox warm between runs."""

    def __init__(
        self,
        skills_dir: str | os.PathLike[str],
        *,
        workspace: str | os.PathLike[str],
        sandbox: Mode = "auto",
        network: bool = False,
        tool_timeout: float = 20.0,
        max_output_bytes: int = 65536,
        hidden: Sequence[str | os.PathLike[str]] = (),
        packages: Packages = None,
    ) -> None:
        if isinstance(hidden, str):
            raise TypeError("hidden takes a list of paths, not one string.")
        self.library = Library(skills_dir)
        self.workspace = Workspace(workspace, hidden=[self.library.root, *hidden])
        self._limits = Limits(timeout=tool_timeout, output_bytes=max_output_bytes)
        available_packages(packages)  # a wrong name is refused now, not at the first run
        self._mode, self._network, self._packages = sandbox, network, packages
        self._warm: Sandbox | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._warm = await self._stack.enter_async_context(self._sandbox())
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._warm = None
        await self._stack.aclose()

    async def run(
        self, name: str, input: dict[str, Any] | None = None, *, approve: Approve = False
    ) -> SkillResult:
        """`approve` answers for the changes to files. Edited code can be approved only by a function.

        Raises SkillNotFound, BadInput, NotApproved or SkillFailed, and then no file has changed.
        """
        skill = await asyncio.to_thread(self.library.load, name)
        input = _checked_input(skill.spec, {} if input is None else input)
        skill = await approved_code(self.library, skill, approve)
        spec = skill.spec  # what was loaded is what runs, whatever is saved meanwhile
        async with self._sandbox() as sandbox:
            with self.workspace.stage() as stage:
                execution = await sandbox.run(stage, Job(spec.code, spec.entrypoint, input))
                error = _error(spec, execution)
                await asyncio.to_thread(self.library.record_use, name, error is None)
                if error:
                    raise error
                if changes := await asyncio.to_thread(stage.changes):
                    title = f"Apply the changes that {name} makes?"
                    if not await _allowed(approve, Permission("write_file", title, changes=changes)):
                        raise NotApproved(f"The changes of {name} were not approved. None was made.", changes)
                    await uninterrupted(asyncio.to_thread(stage.commit))
        refused = (refusal.message for refusal in execution.refusals)
        return SkillResult(
            value=execution.value,
            version=skill.version,
            changes=changes,
            notes=(*execution.notes, *refused, *self.library.drain_warnings()),
            printed=execution.stdout + execution.stderr,
        )

    def run_sync(
        self, name: str, input: dict[str, Any] | None = None, *, approve: Approve = False
    ) -> SkillResult:
        return asyncio.run(self.run(name, input, approve=approve))

    @asynccontextmanager
    async def _sandbox(self) -> AsyncIterator[Sandbox]:
        if self._warm:
            yield self._warm
            return
        if not self.workspace.root.is_dir():
            raise SkillError(f"The workspace {self.workspace.root} is not a folder.")
        async with Sandbox(
            self.workspace,
            limits=self._limits,
            network=self._network,
            mode=self._mode,
            packages=self._packages,
        ) as sandbox:
            yield sandbox


async def approved_code(library: Library, skill: Skill, approve: Approve) -> Skill:
    """The skill, once any edit to it has been approved."""
    if not skill.edited:
        return skill
    from .review import edited_permission

    name = skill.spec.name
    if not await _allowed(approve, await asyncio.to_thread(edited_permission, library, skill)):
        raise NotApproved(
            f"The skill {name} was edited outside the agent, and was not run. A person can approve the edit "
            f"with `adaptive-agent skills test {name}` at a terminal, or drop it with `skills rollback`."
        )
    return await asyncio.to_thread(library.approve, skill)


async def _allowed(approve: Approve, permission: Permission) -> bool:
    if not callable(approve):
        return approve is True and not permission.needs_person
    given = approve(permission)
    return (await given if inspect.isawaitable(given) else given) is True


def _checked_input(spec: ToolSpec, input: object) -> dict[str, Any]:
    try:
        plain: dict[str, Any] = json.loads(json.dumps(input, allow_nan=False, default=os.fspath))
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"The input for {spec.name} is not JSON: {error}.") from None
    if fault := input_fault(spec, plain):
        takes = ", ".join(signature(spec.input_schema)) or "no fields"
        raise BadInput(f"Bad input for {spec.name}: {fault}. It takes {takes}.")
    return plain


def _error(spec: ToolSpec, execution: Execution) -> SkillError | None:
    name = spec.name
    # Even if the code caught this refusal, a write that it meant to make was not made.
    if outside := next((r for r in execution.refusals if r.reason == "out_of_workspace"), None):
        return NotApproved(f"The skill {name} changed no file. {outside.message}")
    if not execution.ok:
        said = execution.stderr.strip()[-4000:] or f"It exited with status {execution.exit_code}."
        return SkillFailed(f"The skill {name} failed. No file was changed.\n{said}")
    if fault := result_fault(spec, execution.value):
        return SkillFailed(f"The skill {name} failed. No file was changed.\n{fault}")
    return None
