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
from msgspec.structs import replace

from ..core.changes import Change
from ..core.content import Image
from ..core.decisions import Allow, Deny, Permission, Reply
from ..core.gate import policy_reply
from ..core.policy import Policy
from ..sandbox import Limits, Mode, Packages, Sandbox, available_packages, doubts
from ..workspace import Workspace
from ..workspace.approval import settle
from .calling import Ask, ToolRun, approved_code, checked_input, returned, run_tool
from .errors import NotApproved, SkillError
from .library import Library, Skill

_DRIFTED = "This run is not confirmed: the input is not shaped like the data that {} was saved on."

Approve = bool | Callable[[Permission], bool | Reply | Awaitable[bool | Reply]]


class SkillResult(Struct, frozen=True, kw_only=True):
    value: Any  # what the skill returned or, if nothing, its `values`
    version: int
    changes: tuple[Change, ...] = ()  # applied, as one step that can be undone
    notes: tuple[str, ...] = ()  # what the reader should know, such as how a table was read
    printed: str = ""
    values: dict[str, Any] = {}  # what it named with `result`
    assumptions: tuple[str, ...] = ()
    drift: tuple[str, ...] = ()  # how its input differs from what it was saved on; also among the notes
    doubts: tuple[str, ...] = ()  # about how a column that it used was read; also among the notes
    figures: tuple[Image, ...] = ()  # charts that it showed and did not save
    read: tuple[str, ...] = ()  # the files that it opened

    def remarks(self) -> list[str]:
        """All that a reader is told besides `value`, the changes and what was printed."""
        named = {} if self.values == self.value else self.values
        said = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in named.items()]
        return [*self.notes, *said, *(f"Assumed: {text}" for text in self.assumptions)]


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
        self,
        name: str,
        input: dict[str, Any] | None = None,
        *,
        approve: Approve = False,
        applied: Callable[[tuple[Change, ...]], object] = lambda changes: None,
        run_id: str | None = None,
        session: str | None = None,
    ) -> SkillResult:
        """`approve` answers for the changes to files. Edited code can be approved only by a function.

        `applied` hears of a commit even if the caller is cancelled. `run_id` and `session` go in its record.
        Raises SkillNotFound, BadInput, NotApproved or SkillFailed, and then no file has changed.
        """
        skill = await asyncio.to_thread(self.library.load, name)
        input = checked_input(skill.spec, {} if input is None else input)
        ask = _asking(approve)
        # What was loaded is what runs, whatever is saved meanwhile.
        skill = await approved_code(self.library, skill, ask)
        async with self._sandbox() as sandbox:
            with self.workspace.stage(run_id=run_id, session=session) as stage:
                ran = await run_tool(sandbox, stage, skill, input, library=self.library)
                if ran.error:
                    raise ran.error
                warnings = (*_drift_notes(name, ran), *_doubts(ran))

                def warn_and_ask(permission: Permission) -> Awaitable[Reply]:
                    return ask(replace(permission, detail="\n".join([*warnings, permission.detail]).strip()))

                title = f"Apply the changes that {name} makes?"
                settled = await settle(stage, warn_and_ask, title=title, applied=applied)
        if not isinstance(settled.reply, Allow):
            refusal = f"The changes of {name} were not approved. None was made."
            raise NotApproved("\n".join([refusal, *warnings]), settled.changes)
        return _result(skill, ran, settled.changes, self.library.drain_warnings())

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


def _result(skill: Skill, ran: ToolRun, changes: tuple[Change, ...], warnings: list[str]) -> SkillResult:
    execution = ran.execution
    refused = (refusal.message for refusal in execution.refusals)
    return SkillResult(
        value=returned(execution),
        version=skill.version,
        changes=changes,
        notes=(*_drift_notes(skill.spec.name, ran), *execution.notes, *refused, *warnings),
        printed=execution.stdout + execution.stderr,
        values=execution.values,
        assumptions=execution.assumptions,
        drift=ran.drift,
        doubts=_doubts(ran),
        figures=execution.figures,
        read=execution.read,
    )


def _drift_notes(name: str, ran: ToolRun) -> tuple[str, ...]:
    return (_DRIFTED.format(name), *ran.drift) if ran.drift else ()


def _doubts(ran: ToolRun) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{read.path}: {note.text}" for read, note in doubts(ran.execution)))


def _asking(approve: Approve) -> Ask:
    """True stands for a policy that allows everything, and a function for a person."""

    async def ask(permission: Permission) -> Reply:
        if not callable(approve):
            return (
                policy_reply(Policy(approvals="allow" if approve is True else "deny"), permission) or Deny()
            )
        given = approve(permission)
        reply = await given if inspect.isawaitable(given) else given
        return reply if isinstance(reply, Allow | Deny) else Allow() if reply is True else Deny()

    return ask
