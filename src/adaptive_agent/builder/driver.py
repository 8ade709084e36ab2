"""The builder as a driver: its settings, and the setting up and clearing away of a turn."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, get_args

from ..core.driver import Outcome, Turn
from ..core.errors import DriverError, Unsupported
from ..core.mcp import McpServer
from ..core.policy import Capabilities, Policy
from ..core.tasks import uninterrupted
from ..core.tools import Tool, from_function
from ..models.protocol import Model
from ..sandbox import Limits, Mode
from ..skills import Library
from ..workspace import Workspace
from ..workspace.paths import StrPath
from .conversation import Conversation
from .loop import Loop
from .narrator import Narrator
from .tools.drafts import keep_drafts
from .tools.registry import built_in
from .work import Options, Verify, Work, kept_sandbox

_MAX_REQUEST_CHARS = 1_000_000


class Builder:
    """The agent that writes a tool for a request, runs it in a sandbox and checks the result.

    With no `model` it picks a local one. With no `skills_dir` it keeps no skills. `hidden` names paths in
    the workspace that tools must not see. `tools` and `mcp_servers` run outside the sandbox, on approval.
    """

    name = "builder"
    stages_changes = True
    capabilities = Capabilities(
        streaming=True,
        token_level=True,
        reasoning=True,
        tool_arguments=True,
        decisions=("permission", "plan_review", "question"),
        resume=True,
        fork=True,
        guidance=True,
        typed_output=True,
        sandboxes=("read_only", "workspace_write"),
        blocks_network=True,
    )

    def __init__(
        self,
        model: Model | None = None,
        *,
        skills_dir: StrPath | None = None,
        docs_dir: StrPath | None = None,
        verify: Verify = "full",
        sandbox: Mode = "auto",
        max_iterations: int = 20,
        max_fix_retries: int = 3,
        tool_timeout: float = 20.0,
        max_output_bytes: int = 65536,
        compaction_threshold: int = 12000,
        hidden: Sequence[StrPath] = (),
        tools: Sequence[Callable[..., Any] | Tool] = (),
        mcp_servers: Mapping[str, McpServer] | None = None,
    ) -> None:
        _require_choice("verify", verify, get_args(Verify))
        _require_choice("sandbox", sandbox, get_args(Mode))
        if min(max_iterations, compaction_threshold) < 1 or max_fix_retries < 0:
            raise ValueError("max_iterations and compaction_threshold start at 1, and max_fix_retries at 0.")
        if isinstance(hidden, str):
            raise TypeError("hidden takes a list of paths, not one string.")
        if model is None:
            from ..models.auto import Auto

            model = Auto()
        self.model = model
        skills = None if skills_dir is None else Path(skills_dir).absolute()
        self._options = Options(
            model=model,
            skills_dir=skills,
            docs_dir=None if docs_dir is None else Path(docs_dir).absolute(),
            verify=verify,
            sandbox=sandbox,
            limits=Limits(timeout=tool_timeout, output_bytes=max_output_bytes),
            max_iterations=max_iterations,
            max_fix_retries=max_fix_retries,
            compaction_threshold=compaction_threshold,
            hidden=(*map(Path, hidden), *filter(None, [skills])),
        )
        self._tools = _by_name([tool if isinstance(tool, Tool) else from_function(tool) for tool in tools])
        self._mcp_servers = dict(mcp_servers or {})

    @property
    def hidden(self) -> tuple[Path, ...]:
        """What tools cannot see, besides well-known secrets. A server keeps these to itself too."""
        return self._options.hidden

    @property
    def skill_options(self) -> dict[str, Any] | None:
        """The arguments with which a `SkillRunner` runs this builder's skills as it would itself."""
        options = self._options
        return options.skills_dir and {
            "skills_dir": options.skills_dir,
            "sandbox": options.sandbox,
            "tool_timeout": options.limits.timeout,
            "max_output_bytes": options.limits.output_bytes,
            "hidden": options.hidden,
        }

    def check(self, policy: Policy) -> None:
        restricted = policy.network is False or policy.sandbox in ("read_only", "workspace_write")
        if restricted and self._options.sandbox == "off":
            raise Unsupported("With the sandbox off, the builder cannot confine code or block the network.")

    async def run(self, turn: Turn) -> Outcome:
        if len(turn.prompt) + len(turn.context) > _MAX_REQUEST_CHARS:
            advice = "Put the data in a file in the workspace, and name that."
            raise DriverError(
                "request_too_long", f"The request is over {_MAX_REQUEST_CHARS:,} characters. {advice}"
            )
        if not turn.workspace.is_dir():
            raise DriverError("workspace_missing", f"The workspace {turn.workspace} is not a folder.")
        workspace = Workspace(turn.workspace, hidden=self._options.hidden)
        conversation = Conversation.restore(turn.state, fork=turn.fork)
        tools_before = dict(conversation.tools)
        stages, narrator = ExitStack(), Narrator(turn.emit)

        def clear_away() -> None:
            stages.close()
            if conversation.tools != tools_before:
                keep_drafts(workspace, conversation)

        try:
            await kept_sandbox(turn, self._options, workspace)  # first, so that it starts up meanwhile
            work = Work(
                turn=turn,
                options=self._options,
                connection=await turn.keep("model", self.model.connect),
                conversation=conversation,
                narrator=narrator,
                stage=stages.enter_context(
                    await asyncio.to_thread(workspace.stage, run_id=turn.run_id, session=turn.session)
                ),
                stages=stages,
                library=Library(skills) if (skills := turn.skills_dir or self._options.skills_dir) else None,
                host_tools=await self._host_tools(turn),
            )
            return await Loop(work).run()
        except BaseException:
            await narrator.withdraw()  # an answer that was never accepted must not stand
            raise
        finally:
            await uninterrupted(asyncio.to_thread(clear_away))

    async def _host_tools(self, turn: Turn) -> Mapping[str, Tool]:
        if not self._mcp_servers:
            return self._tools
        from ..core.mcp_tools import connect

        served = await turn.keep("mcp", lambda: connect(self._mcp_servers))
        return {tool.name: tool for tool in served} | self._tools


def _require_choice(name: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")


def _by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for tool in tools:
        if built_in(tool.name) or named.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"There is a tool named {tool.name} already. Give it another name.")
    return named
