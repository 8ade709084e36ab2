"""Anthropic's Claude Code, through its stream-json mode."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...core.driver import Outcome, Turn
from ...core.errors import DriverError
from ...core.policy import Capabilities, Policy
from ...process.lines import Message, parse
from ..program import Product, ProgramDriver, restored
from ..relay import Relay
from ..shapes import as_text
from . import settings
from .conversation import CLAUDE, Conversation, Process

_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ["AWS_*"],
    "CLAUDE_CODE_USE_VERTEX": ["GOOGLE_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_REGION_*"],
    "CLAUDE_CODE_USE_FOUNDRY": ["AZURE_*"],
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Claude(ProgramDriver):
    """Claude Code. Each session has a process, which stays warm between its turns."""

    executable: str | os.PathLike[str] = "claude"

    name = "claude"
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
        sandboxes=("read_only", "workspace_write", "full_access"),
        blocks_network=True,
    )

    def check(self, policy: Policy) -> None:
        settings.check(policy)

    @property
    def _product(self) -> Product:
        return CLAUDE

    def _programs(self) -> Sequence[str | os.PathLike[str]]:
        return [self.executable]

    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        clouds = [name for switch, names in _CLOUDS.items() if host.get(switch) for name in names]
        own = "ANTHROPIC_* CLAUDE_* DISABLE_* BASH_*_MS MCP_*TIMEOUT MAX_*_TOKENS API_TIMEOUT_MS"
        return [*own.split(), *clouds]

    async def _converse(self, relay: Relay) -> Outcome:
        turn, pool = relay.turn, await self._pool(relay.turn)
        state, servers = restored(turn, "session"), self._servers(turn)
        wanted = (turn.workspace, settings.arguments(turn.policy), servers, turn.output_schema)
        warm: Process | None = None if turn.fork else pool.take((state.get("session"), state.get("entry")))
        if warm is not None and warm.settings != wanted:
            await warm.stop()
            warm = None
        relay.reused = warm is not None
        process, outcome = warm or Process(wanted), None
        try:
            with process.attached(relay.inbox):
                if warm is None:
                    await self._start(process, turn, state, servers)
                else:  # the last turn may have gone into plan mode, or out of it
                    await process.control("set_permission_mode", mode=settings.mode(turn.policy))
                outcome = await Conversation(relay, process, state).run()
            return outcome
        finally:
            if outcome is not None and turn.session is not None:
                pool.put((outcome.state["session"], outcome.state["entry"]), process)
            else:
                await process.stop()

    async def _start(self, process: Process, turn: Turn, state: Message, servers: Message) -> None:
        words = settings.arguments(turn.policy) + ([f"--model={self.model}"] if self.model else [])
        if state:
            words += [f"--resume={state['session']}", *(["--fork-session"] if turn.fork else [])]
            # Failed runs are in its transcript too, after this entry.
            words += [f"--resume-session-at={state['entry']}"] if state.get("entry") else []
        elif turn.session is None:
            words.append("--no-session-persistence")
        await process.start(self._launch([*words, *self.extra_args], turn.workspace))
        # These go on stdin, as any user of the machine can read a command line.
        hello: Message = {"appendSystemPrompt": self.instructions} if self.instructions else {}
        if turn.output_schema is not None:
            hello["jsonSchema"] = dict(turn.output_schema)
        if hello:
            await _while_alive(process, "initialize", **hello)
        if servers and (
            errors := (await _while_alive(process, "mcp_set_servers", servers=servers)).get("errors")
        ):
            raise DriverError("provider_error", f"An MCP server did not start: {as_text(errors)}")

    async def _examine(self) -> str:
        version = await self._version()
        status = parse((await self._probe("auth", "status"))[1].encode()) or {}
        if status.get("loggedIn") is False:
            raise CLAUDE.logged_out()
        return f"{version} starts. Its login is {'present' if status.get('loggedIn') else 'unchecked'}."


async def _while_alive(process: Process, subtype: str, **fields: object) -> Message:
    """If the process dies instead of answering, the messages that it left say best why."""
    try:
        return await process.control(subtype, **fields)
    except DriverError:
        if process.alive:
            raise
    return {}
