"""OpenAI's Codex CLI, through `codex app-server`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...core.driver import Outcome, Turn
from ...core.errors import DriverError
from ...core.mcp import McpServer
from ...core.policy import Capabilities, Policy
from ...process.child import Launch
from ...process.lines import Message
from ..host_calls import SERVER
from ..program import Product, ProgramDriver, restored, started_as
from ..relay import Relay
from ..shapes import mapping
from . import settings
from .conversation import Conversation
from .server import CODEX, PATIENCE_SECONDS, Server, Shared, Thread

_CALL_SECONDS = 7 * 86400  # a host tool may wait for a person, and the run has deadlines of its own


@dataclass(frozen=True, kw_only=True, eq=False)
class Codex(ProgramDriver):
    """Codex. All of an agent's conversations share one process."""

    executable: str | os.PathLike[str] = "codex"
    readable: Sequence[str | os.PathLike[str]] = ()

    name = "codex"
    capabilities = Capabilities(
        streaming=True,
        token_level=True,
        reasoning=True,
        decisions=("permission", "plan_review", "question"),
        resume=True,
        fork=True,
        guidance=True,
        typed_output=True,
        sandboxes=("read_only", "workspace_write", "full_access"),
        blocks_network=True,
        isolates=True,
        caps=("tokens", "steps"),
        host_tools=True,
        images=True,
        model_choice=True,
        effort=True,
        instructions=True,
        environment=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.readable, str):
            raise TypeError("readable takes a list of folders, not one string.")

    def check(self, policy: Policy) -> None:
        settings.check(policy)

    @property
    def _product(self) -> Product:
        return CODEX

    def _programs(self) -> Sequence[str | os.PathLike[str]]:
        return [self.executable]

    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        return ["CODEX_*", "OPENAI_*", *_named_in(_home(host) / "config.toml")]

    def _state_paths(self, home: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return [_home(env)]

    def _server_launch(self, env: Mapping[str, str] = {}) -> Launch:
        overrides = [word for setting in settings.SERVER_OVERRIDES for word in ("-c", setting)]
        return self._launch(["app-server", *overrides, *self.extra_args], env=env)

    async def _converse(self, relay: Relay) -> Outcome:
        turn = relay.turn
        key = (self, frozenset(turn.env.items()))  # a process has one environment
        shared = await turn.keep(key, lambda: Shared(self.max_warm, self.warm_seconds))
        scratch = shared.scratch(turn.workspace)
        state, wanted = restored(turn, "thread", "turn"), self._thread_settings(relay, scratch)
        async with shared.server(relay.inbox, partial(self._server_launch, turn.env)) as server:
            relay.reused = server.runs > 1
            thread = None if turn.fork else shared.threads.take((state.get("thread"), state.get("turn")))
            if thread is not None and thread.settings != wanted:
                shared.threads.discard(thread)
                thread = None
            thread = thread or await _open(server, wanted, state, turn)
            try:
                outcome = await Conversation(relay, thread, state, scratch).run()
            except BaseException:
                await thread.stop()
                raise
            if turn.session is None:
                await thread.stop()
            else:
                shared.threads.put((thread.id, outcome.state["turn"]), thread)
            return outcome

    def _thread_settings(self, relay: Relay, scratch: str) -> Message:
        turn = relay.turn
        config: Message = {f"mcp_servers.{name}": _server(one) for name, one in self._servers(relay).items()}
        if turn.tools:  # each call is asked about when it arrives
            ours = {"default_tools_approval_mode": "approve", "tool_timeout_sec": _CALL_SECONDS}
            # Newer models would otherwise see these tools only if they thought of searching for them.
            config[f"mcp_servers.{SERVER}"] |= ours | {"omit_tools_from": ["deferred"]}
        if turn.policy.isolated:
            launch = self._server_launch(turn.env)
            readable = [_installation(launch.command[0]), *map(os.path.realpath, self.readable)]
            settings.require_unreadable([turn.workspace, Path(scratch), _home(launch.env)], readable)
            secret = self._own_variables(launch.env)
            config |= settings.isolation(turn.policy, turn.workspace, scratch, readable, secret)
        elif mapping(turn.state).get(
            "isolated"
        ):  # the thread would ask for a profile that is no longer there
            config["default_permissions"] = ":read-only"
        config["shell_environment_policy.set.TMPDIR"] = scratch
        if turn.policy.network is False:
            config["web_search"] = "disabled"
        chosen = {"model": self.model, "developerInstructions": self.instructions, "config": config}
        return {"cwd": str(turn.workspace)} | {name: value for name, value in chosen.items() if value}

    async def _examine(self) -> str:
        version, server = await self._version(), Server()
        try:
            await server.ready(self._server_launch)
            account = await server.request("account/read", {})
        finally:
            await server.stop()
        if not account.get("requiresOpenaiAuth"):
            return f"{version} starts. It uses a provider of its own, whose key is unchecked."
        if not account.get("account"):
            raise CODEX.logged_out()
        return f"{version} starts and is logged in."


def _home(env: Mapping[str, str]) -> Path:
    return Path(env.get("CODEX_HOME") or Path(env.get("HOME") or os.path.expanduser("~"), ".codex")).resolve()


def _server(server: McpServer) -> Message:
    where = {"url": server.url, "http_headers": dict(server.headers)} if server.url else started_as(server)
    return where | {"required": True}


def _installation(program: str) -> str:
    """Codex starts itself again inside its sandbox. Under npm, the real program is in another package."""
    path = Path(program).resolve()
    if path.suffix == ".js":
        return str(path.parents[2])
    return str(path.parents[1] if (path.parents[1] / "codex-resources").is_dir() else path)


async def _open(server: Server, wanted: Message, state: Message, turn: Turn) -> Thread:
    keep = turn.session is not None
    opening = asyncio.create_task(server.open_thread(wanted, state, fork=turn.fork, keep=keep))
    try:
        return await asyncio.shield(opening)
    except asyncio.CancelledError:  # the thread would stay loaded, with its MCP servers
        with suppress(DriverError, TimeoutError):
            await (await asyncio.wait_for(opening, PATIENCE_SECONDS)).stop()
        if opening.cancelled() and len(server.inboxes) == 1:
            await server.stop()
        raise


def _named_in(config: Path) -> list[str]:
    """The variables from which the user's Codex settings take keys and headers."""
    import tomllib

    try:
        tables = tomllib.loads(config.read_text("utf-8"))
    except (OSError, ValueError):
        return []
    names: list[object] = []
    for table in ("model_providers", "mcp_servers"):
        for entry in map(mapping, mapping(tables.get(table)).values()):
            names += [entry.get("env_key"), entry.get("bearer_token_env_var")]
            names += mapping(entry.get("env_http_headers")).values()
            names += entry["env_vars"] if isinstance(entry.get("env_vars"), list) else []
    return [name for name in names if isinstance(name, str)]
