"""The builder's settings, and all that one turn works with."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from ..core.decisions import Allow, Permission, Reply
from ..core.driver import Trace, Turn
from ..core.events import Notice
from ..core.tools import Tool
from ..models.protocol import Connection, Model
from ..sandbox import Limits, Mode, Sandbox
from ..skills import Library
from ..workspace import Stage, Workspace
from .conversation import Conversation
from .evidence import Evidence
from .narrator import Narrator

Verify = Literal["full", "checks"]


class Options(Struct, frozen=True, kw_only=True):
    model: Model
    skills_dir: Path | None
    docs_dir: Path | None
    verify: Verify
    sandbox: Mode
    limits: Limits
    max_iterations: int
    max_fix_retries: int
    compaction_threshold: int
    hidden: tuple[Path, ...]


async def kept_sandbox(
    turn: Turn, options: Options, workspace: Workspace, *, offline: bool = False
) -> Sandbox:
    network = bool(turn.policy.network) and not offline
    return await turn.keep(
        ("sandbox", workspace.root, network),
        lambda: Sandbox(workspace, limits=options.limits, network=network, mode=options.sandbox),
    )


class Work(Struct, kw_only=True):
    turn: Turn
    options: Options
    connection: Connection
    conversation: Conversation
    narrator: Narrator
    stage: Stage
    stages: ExitStack  # discards every stage at the end of the turn
    library: Library | None
    host_tools: Mapping[str, Tool]
    evidence: Evidence = field(default_factory=Evidence)
    start_afresh: bool = False  # the next code replaces what is staged, so that no edit is made twice
    _told: set[str] = field(default_factory=set)

    @property
    def token_budget(self) -> int:
        """For the history. The rest of the model's window is for the opening and the reply."""
        window = self.options.model.context_window
        threshold = self.options.compaction_threshold
        return min(threshold, window * 3 // 5) if window else threshold

    @property
    def result_chars(self) -> int:
        """How much of one result the model is shown."""
        return max(self.token_budget // 2, 1000)

    async def sandbox(self, *, offline: bool = False) -> Sandbox:
        """`offline` is for running a job again, which must not repeat what it did on the network."""
        return await kept_sandbox(self.turn, self.options, self.stage.workspace, offline=offline)

    def trace(self, kind: str, **fields: Any) -> None:
        self.turn.trace(Trace(kind, fields))

    async def tell(self, text: str) -> None:
        await self.turn.emit(Notice(text))

    async def warn(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            await self.turn.emit(Notice(text, "warning"))

    async def relay_library_warnings(self) -> None:
        for warning in self.library.drain_warnings() if self.library else ():
            await self.warn(warning)

    async def permit(self, request: Permission, tool: str) -> Reply:
        self.trace("policy_decision", policy="ASK_USER", policyReason=request.action, toolName=tool)
        reply = await self.turn.ask(request)
        ruling = "ALLOW" if isinstance(reply, Allow) else "DENY"
        self.trace("policy_decision", policy=ruling, policyReason=request.action, toolName=tool)
        return reply
