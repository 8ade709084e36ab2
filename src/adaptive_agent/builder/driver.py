"""The builder as a driver: its settings, and the setting up and clearing away of a turn."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import Any, get_args

from msgspec import structs

from ..core.driver import Outcome, Turn
from ..core.errors import DriverError, Unsupported
from ..core.mcp import McpServer
from ..core.policy import Capabilities, Policy
from ..core.tasks import uninterrupted
from ..core.tools import Tool, from_function
from ..models.protocol import Model
from ..sandbox import Limits, Mode, Packages, Sandbox, available_packages
from ..workspace import Workspace
from ..workspace.paths import StrPath
from .assembly import assemble
from .caller import Caller
from .history import History
from .narrator import Narrator
from .options import DialectName, Options, Verify
from .reporter import Reporter
from .tools.code import Runner
from .tools.drafts import keep_drafts
from .tools.table import is_reserved

_MAX_REQUEST_CHARS = 1_000_000


class Builder:
    """The agent that writes a tool for a request, runs it in a sandbox and checks the result.

    With no `model` it picks a local one. With no `skills_dir` it keeps no skills. `hidden` names paths in
    the workspace that tools must not see. `tools` and `mcp_servers` run outside the sandbox, on approval.
    `second_model` writes the second program. `packages` are further ones for tools to import, or "none".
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
        isolates=True,
        caps=("tokens", "steps"),
        host_tools=True,
        images=True,
        model_choice=True,
        effort=True,
        instructions=True,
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
        compaction_threshold: int | None = None,
        hidden: Sequence[StrPath] = (),
        tools: Sequence[Callable[..., Any] | Tool] = (),
        mcp_servers: Mapping[str, McpServer] | None = None,
        dialect: DialectName = "auto",
        second_model: Model | None = None,
        packages: Packages = None,
    ) -> None:
        _require_choice("verify", verify, get_args(Verify))
        _require_choice("sandbox", sandbox, get_args(Mode))
        _require_choice("dialect", dialect, get_args(DialectName))
        if (
            max_iterations < 1
            or max_fix_retries < 0
            or (compaction_threshold is not None and compaction_threshold < 1)
        ):
            raise ValueError("max_iterations and compaction_threshold start at 1, and max_fix_retries at 0.")
        if isinstance(hidden, str):
            raise TypeError("hidden takes a list of paths, not one string.")
        if packages is not None:
            available_packages(packages)  # refuses one that is not installed
        if model is None:
            from ..models.auto import Auto

            model = Auto()
        self.model, self.second_model = model, second_model
        if not hasattr(model, "variant"):
            self.capabilities = structs.replace(self.capabilities, model_choice=False, effort=False)
        skills = None if skills_dir is None else Path(skills_dir).absolute()
        self._options = Options(
            dialect=dialect,
            skills_dir=skills,
            docs_dir=None if docs_dir is None else Path(docs_dir).absolute(),
            verify=verify,
            sandbox=sandbox,
            limits=Limits(timeout=tool_timeout, output_bytes=max_output_bytes),
            packages=packages,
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
        if options.skills_dir is None:
            return None
        return {
            "skills_dir": options.skills_dir,
            "sandbox": options.sandbox,
            "tool_timeout": options.limits.timeout,
            "max_output_bytes": options.limits.output_bytes,
            "hidden": options.hidden,
            "packages": options.packages,
        }

    def check(self, policy: Policy) -> None:
        restricted = (
            policy.network is False or policy.isolated or policy.sandbox in ("read_only", "workspace_write")
        )
        if restricted and self._options.sandbox == "off":
            raise Unsupported("With the sandbox off, the builder cannot confine code or block the network.")

    async def run(self, turn: Turn) -> Outcome:
        _require_workable(turn)
        options = self._options
        workspace = Workspace(turn.workspace, hidden=[*options.hidden, *filter(None, [turn.skills_dir])])
        history = History.restore(turn.state, fork=turn.fork)
        tools_before = dict(history.tools)
        stages, narrator, reporter = ExitStack(), Narrator(turn.emit), Reporter(turn)

        async def open_sandbox(offline: bool) -> Sandbox:
            network = bool(turn.policy.network) and not offline
            return await turn.keep(
                ("sandbox", workspace.root, workspace.hidden, network),
                lambda: Sandbox(
                    workspace,
                    limits=options.limits,
                    network=network,
                    mode=options.sandbox,
                    packages=options.packages,
                ),
            )

        def clear_away() -> None:
            stages.close()
            if history.tools != tools_before:
                keep_drafts(workspace, history)

        try:
            async with AsyncExitStack() as tasks:
                await open_sandbox(False)  # first, so that it starts up meanwhile
                runner = Runner(open_sandbox, stages)
                stage = await runner.keep(lambda: workspace.stage(run_id=turn.run_id, session=turn.session))
                callers, hosts = await self._callers(turn, reporter), await self._host_tools(turn)
                loop = assemble(turn, options, callers, hosts, history, stage, runner, narrator, reporter)
                tasks.push_async_callback(loop.review.forget)
                return await loop.run()
        except BaseException:
            await narrator.withdraw()  # an answer that was never accepted must not stand
            raise
        finally:
            await uninterrupted(asyncio.to_thread(clear_away))

    async def _callers(self, turn: Turn, reporter: Reporter) -> tuple[Caller, Caller]:
        """For the first program and for the second."""
        model: Any = self.model
        if turn.model or turn.effort:
            model = model.variant(name=turn.model, effort=turn.effort)
        first = await Caller.open(model, (turn.model, turn.effort), self._options, turn, reporter)
        if turn.images and not first.traits.images:
            raise DriverError("unsupported", f"{model.name} takes no images.")
        if self.second_model is None:
            return first, first
        return first, await Caller.open(self.second_model, "second", self._options, turn, reporter)

    def owns_tool_name(self, name: str) -> bool:
        served = any(name.startswith(f"{server}_") for server in self._mcp_servers or ())
        return is_reserved(name) or name in self._tools or served

    async def _host_tools(self, turn: Turn) -> Mapping[str, Tool]:
        if taken := [tool.name for tool in turn.tools if is_reserved(tool.name)]:
            raise DriverError(
                "unsupported", f"There is a tool named {taken[0]} already. Give it another name."
            )
        served: Sequence[Tool] = ()
        if self._mcp_servers:
            from ..core.mcp_tools import connect

            served = await turn.keep("mcp", lambda: connect(self._mcp_servers))
        return {tool.name: tool for tool in (*served, *self._tools.values(), *turn.tools)}


def _require_workable(turn: Turn) -> None:
    if len(turn.prompt) + len(turn.context) > _MAX_REQUEST_CHARS:
        advice = "Put the data in a file in the workspace, and name that."
        raise DriverError(
            "request_too_long", f"The request is over {_MAX_REQUEST_CHARS:,} characters. {advice}"
        )
    if not turn.workspace.is_dir():
        raise DriverError("workspace_missing", f"The workspace {turn.workspace} is not a folder.")


def _require_choice(name: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")


def _by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for tool in tools:
        if is_reserved(tool.name) or named.setdefault(tool.name, tool) is not tool:
            raise ValueError(f"There is a tool named {tool.name} already. Give it another name.")
    return named
