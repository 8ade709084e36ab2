"""Anthropic's Claude Code, through its stream-json mode."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.driver import Outcome, Turn
from ...core.errors import DriverError
from ...core.mcp import McpServer
from ...core.policy import Capabilities, Policy
from ...core.result import Usage
from ...process.channel import Refused
from ...process.lines import Message, parse
from ..program import Product, ProgramDriver, restored, started_as, usual_places
from ..relay import Relay
from ..shapes import as_text, mapping
from . import settings
from .conversation import CLAUDE, Conversation, Process
from .translate import session_totals

_USAGE_SECONDS = 2.0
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
        isolates=True,
        caps=("tokens", "cost", "steps"),
        host_tools=True,
        images=True,
        model_choice=True,
        effort=True,
        instructions=True,
        environment=True,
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

    def _state_paths(self, home: Path, env: Mapping[str, str]) -> Sequence[Path]:
        if folder := env.get("CLAUDE_CONFIG_DIR"):
            return [Path(folder)]
        return [home / ".claude.json", home / ".cache/claude-cli-nodejs", *usual_places("claude", home, env)]

    async def _attempt(self, turn: Turn, *, again: bool) -> Outcome:
        try:
            return await super()._attempt(turn, again=again)
        except DriverError as error:
            if not (
                again and error.reason == "session_lost" and (state := restored(turn, "session")).get("entry")
            ):
                raise
            from .transcript import mark_end

            env = self._launch([], env=turn.env).env
            if not await asyncio.to_thread(mark_end, env, state["session"], state["entry"]):
                raise
        return await super()._attempt(turn, again=False)

    async def _converse(self, relay: Relay) -> Outcome:
        turn, pool = relay.turn, await self._pool(relay.turn)
        state = restored(turn, "session")
        servers = {name: _server(server) for name, server in self._servers(relay).items()}
        words = settings.arguments(turn.policy) + settings.call_arguments(turn)
        words += [f"--model={model}"] if (model := turn.model or self.model) else []
        wanted = (turn.workspace, words, servers, turn.output_schema, turn.instructions, turn.env)
        warm: Process | None = None if turn.fork else pool.take(state.get("session"))
        # Of two processes on one transcript, the one that exits last decides where it ends.
        if warm is not None and (warm.settings, warm.entry) != (wanted, state.get("entry")):
            await warm.stop()
            warm = None
        if warm is None and state and not turn.fork:
            await pool.stop(state["session"])
        relay.reused = warm is not None
        process, outcome = warm or Process(wanted), None
        try:
            with process.attached(relay.inbox):
                if warm is None:
                    await self._start(process, turn, [*words, *_resuming(turn, state)], servers)
                    if state:
                        await self._take_up(process, turn, state)
                else:  # the last turn may have gone into plan mode, or out of it
                    await process.control("set_permission_mode", mode=settings.mode(turn.policy))
                outcome = await Conversation(relay, process, state, commands=self.commands).run()
            return outcome
        finally:
            # A cap on cost is for the life of the process.
            if outcome is not None and turn.session is not None and settings.cost_cap(turn) is None:
                session, process.entry = outcome.state["session"], outcome.state["entry"]
                pool.put(session, process)
                turn.if_unsaved.append(lambda: pool.stop(session))
            else:
                await process.stop()

    async def _take_up(self, process: Process, turn: Turn, state: Message) -> None:
        """A resumed session brings its cost along, and the model of its last turn."""
        process.spent = await _spent_so_far(process, state.get("cost"))
        if state.get("chose_model") and not (turn.model or self.model):
            own = mapping((await _while_alive(process, "get_settings")).get("effective")).get("model")
            usual = self._launch([], env=turn.env).env.get("ANTHROPIC_MODEL") or own or "default"
            await _while_alive(process, "set_model", model=usual)

    async def _start(self, process: Process, turn: Turn, words: list[str], servers: Message) -> None:
        launch = self._launch([*words, *self.extra_args], turn.workspace, turn.env)
        await process.start(replace(launch, env={**settings.variables(turn.policy), **launch.env}))
        # These go on stdin, as any user of the machine can read a command line.
        told = "\n\n".join(filter(None, (self.instructions, turn.instructions)))
        hello: Message = {"appendSystemPrompt": told} if told else {}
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


def _resuming(turn: Turn, state: Message) -> list[str]:
    if not state:
        return ["--no-session-persistence"] if turn.session is None else []
    words = [f"--resume={state['session']}", *(["--fork-session"] if turn.fork else [])]
    # Failed runs are in its transcript too, after this entry.
    return words + ([f"--resume-session-at={state['entry']}"] if state.get("entry") else [])


def _server(server: McpServer) -> Message:
    if server.url:
        return {"type": "http", "url": server.url, "headers": dict(server.headers)}
    return started_as(server)


async def _spent_so_far(process: Process, known: object) -> Usage:
    """Its total also holds what failed and cancelled runs cost, of which our state knows nothing."""
    with suppress(Refused, TimeoutError):
        usage = await asyncio.wait_for(
            _while_alive(process, "get_usage", skip_behaviors=True), _USAGE_SECONDS
        )
        session = mapping(usage.get("session"))
        return session_totals(session.get("total_cost_usd", known), session.get("model_usage"))
    return session_totals(known, None)


async def _while_alive(process: Process, subtype: str, **fields: object) -> Message:
    """If the process dies instead of answering, the messages that it left say best why."""
    try:
        return await process.control(subtype, **fields)
    except DriverError:
        if process.alive:
            raise
    return {}
