"""OpenAI's Codex CLI, through `codex app-server`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...core.driver import Outcome, Turn
from ...core.errors import DriverError
from ...core.policy import Capabilities, Policy
from ...process.child import Launch
from ...process.lines import Message
from ..program import Product, ProgramDriver, restored
from ..relay import Relay
from ..shapes import mapping
from . import settings
from .conversation import Conversation
from .server import CODEX, PATIENCE_SECONDS, Server, Shared, Thread


@dataclass(frozen=True, kw_only=True, eq=False)
class Codex(ProgramDriver):
    """Codex. All of an agent's conversations share one process."""

    executable: str | os.PathLike[str] = "codex"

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
    )

    def check(self, policy: Policy) -> None:
        settings.check(policy)

    @property
    def _product(self) -> Product:
        return CODEX

    def _programs(self) -> Sequence[str | os.PathLike[str]]:
        return [self.executable]

    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        home = host.get("CODEX_HOME") or Path(host.get("HOME") or os.path.expanduser("~"), ".codex")
        return ["CODEX_*", "OPENAI_*", *_named_in(Path(home, "config.toml"))]

    def _server_launch(self) -> Launch:
        overrides = [word for setting in settings.SERVER_OVERRIDES for word in ("-c", setting)]
        return self._launch(["app-server", *overrides, *self.extra_args])

    async def _converse(self, relay: Relay) -> Outcome:
        turn = relay.turn
        shared = await turn.keep(self, lambda: Shared(self.max_warm, self.warm_seconds))
        state, wanted = restored(turn, "thread", "turn"), self._thread_settings(turn, shared.scratch)
        async with shared.server(relay.inbox, self._server_launch) as server:
            relay.reused = server.runs > 1
            thread = None if turn.fork else shared.threads.take((state.get("thread"), state.get("turn")))
            if thread is not None and thread.settings != wanted:
                shared.threads.discard(thread)
                thread = None
            thread = thread or await _open(server, wanted, state, turn)
            try:
                outcome = await Conversation(relay, thread, state, shared.scratch).run()
            except BaseException:
                await thread.stop()
                raise
            if turn.session is None:
                await thread.stop()
            else:
                shared.threads.put((thread.id, outcome.state["turn"]), thread)
            return outcome

    def _thread_settings(self, turn: Turn, scratch: str) -> Message:
        config: Message = {
            f"mcp_servers.{name}": server | {"required": True} for name, server in self._servers(turn).items()
        }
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
