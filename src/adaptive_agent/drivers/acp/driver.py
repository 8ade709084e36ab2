"""Any agent that speaks the Agent Client Protocol on its standard input and output."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path

from ...core.driver import Outcome, Turn
from ...core.errors import DriverError, Unsupported
from ...core.mcp import McpServer
from ...core.policy import Capabilities
from ...process.channel import Refused
from ...process.lines import Message
from ..program import Product, ProgramDriver, restored, saved, started_as, usual_places
from ..relay import Relay
from ..shapes import encoded, fingerprint, mapping
from .connection import AUTH_REQUIRED, Connection
from .translate import Translator

_PROVIDERS = "ANTHROPIC_* OPENAI_* OPENROUTER_* GEMINI_* GOOGLE_API_KEY"
# These only start the agent, and their variables hold registry logins, such as NODE_AUTH_TOKEN.
_LAUNCHER = re.compile(r"NODE|NP[MX]|PNP[MX]|YARN|BUNX?|DENO|UVX?|PIPX|POETRY|CARGO|DOCKER|PODMAN")
_CANCEL_SECONDS = 2.0
_ENDED = "prompt ended"  # a key that marks the prompt's response among the updates


@dataclass(frozen=True, eq=False)
class Acp(ProgramDriver):
    """An ACP agent, such as `Acp(["opencode", "acp"])`. A string is split into words as a shell would."""

    command: Sequence[str] = field()
    _: KW_ONLY
    mode: str | None = None
    auth_method: str | None = None

    name = "acp"
    capabilities = Capabilities(
        streaming=True,
        token_level=True,
        reasoning=True,
        decisions=("permission",),
        resume=True,
        fork=True,
        typed_output=True,
        sandboxes=("full_access",),
        host_tools=True,
        images=True,
        model_choice=True,
        effort=True,
        instructions=True,
        environment=True,
    )

    def __post_init__(self) -> None:
        import shlex

        super().__post_init__()
        words = shlex.split(self.command) if isinstance(self.command, str) else self.command
        if not (words and words[0]):
            raise ValueError('Acp needs the command that starts the agent, such as ["opencode", "acp"].')
        object.__setattr__(self, "command", tuple(map(os.fspath, words)))

    @property
    def _product(self) -> Product:
        install = "Install the agent, or give its whole path."
        return Product(os.path.basename(self.command[0]), install, "Log in with its own command.")

    def _programs(self) -> Sequence[str]:
        return self.command[:1]

    @property
    def _stem(self) -> str:
        """A program's settings mostly begin with its name: OPENCODE_CONFIG, GOOSE_MODEL."""
        stem = re.split(r"[^A-Za-z0-9]", self._product.title)[0].upper()
        return "" if _LAUNCHER.fullmatch(stem) else stem

    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        return [*([f"{self._stem}_*"] if self._stem else []), *_PROVIDERS.split()]

    def _state_paths(self, home: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return usual_places(self._stem.lower(), home, env) if self._stem else []

    async def _converse(self, relay: Relay) -> Outcome:
        turn, pool = relay.turn, await self._pool(relay.turn)
        state = restored(turn, "session", "run")
        servers = [_server(name, server) for name, server in self._servers(relay).items()]
        wanted = {"cwd": str(turn.workspace), "mcpServers": servers}
        # An agent may be slow to start, so one whose session was closed is kept as a spare.
        key, spare = (state.get("session"), state.get("run")), (None, turn.workspace)
        warm: Connection | None = (None if turn.fork else pool.take(key)) or pool.take(spare)
        if warm is not None and (warm.settings, warm.env) != (wanted, turn.env):
            await warm.stop()
            warm = None
        relay.reused = warm is not None
        agent = warm or Connection(self._product.title, wanted, turn.env)
        keep_as: Hashable = None
        try:
            with agent.attached(relay.inbox):
                if warm is None:
                    words = [*self.command[1:], *self.extra_args]
                    await agent.open(self._launch(words, turn.workspace, turn.env))
                if agent.session is None:
                    await agent.open_session(
                        state.get("session"), fork=turn.fork, auth_method=self.auth_method
                    )
                outcome = await self._prompt(relay, agent, state)
            if turn.session is not None:
                keep_as = (agent.session, turn.run_id)
                turn.if_unsaved.append(lambda: pool.stop(keep_as))
            # What a run chose or was served may outlast its session in the process.
            elif not (turn.tools or turn.model or turn.effort) and await _closed(agent):
                keep_as = spare
            return outcome
        except Refused as error:
            raise self._explained(error, agent) from None
        finally:
            if keep_as is None:
                await agent.stop()
            else:
                pool.put(keep_as, agent)

    def _explained(self, error: Refused, agent: Connection) -> DriverError:
        if error.code != AUTH_REQUIRED:
            return error
        return replace(self._product, login=agent.login_advice()).logged_out(str(error))

    async def _prompt(self, relay: Relay, agent: Connection, state: Message) -> Outcome:
        turn = relay.turn
        if turn.images and not agent.offers("image"):
            raise Unsupported(f"{agent.name} cannot take images.")
        usual = await self._choose(agent, turn, mapping(state.get("usual")))
        expect_asking = turn.policy.approvals in ("ask", "deny")
        translator = Translator(turn.workspace, state.get("cost"), expect_asking=expect_asking)
        turn.changes = translator.changes
        blocks = [{"type": "text", "text": self._whole_prompt(turn, state)}]
        blocks += [{"type": "image", "mimeType": one.media_type, "data": encoded(one)} for one in turn.images]
        params = {"sessionId": agent.session, "prompt": blocks}
        prompt = asyncio.create_task(agent.request("session/prompt", params))
        prompt.add_done_callback(lambda _: relay.inbox.put({_ENDED: True}))
        try:
            await _follow(relay, agent, translator)
            result = await prompt
        finally:
            if not prompt.done():  # a chance to save its history before it is stopped
                agent.notify("session/cancel", {"sessionId": agent.session})
                await asyncio.wait([prompt], timeout=_CANCEL_SECONDS)
            prompt.cancel()
            await asyncio.gather(prompt, return_exceptions=True)
            if not prompt.cancelled() and prompt.exception() is None:  # also the answer to a cancel
                await relay.spend_up_to(translator.usage(prompt.result()))
        if (why := result.get("stopReason")) != "end_turn":
            raise DriverError("provider_error", f"{agent.name} stopped before it finished: {why}.")
        place = {"session": agent.session, "run": turn.run_id, "cost": translator.cost}
        return Outcome(state=saved(**place, told=fingerprint(turn.instructions), usual=usual))

    async def _choose(self, agent: Connection, turn: Turn, usual: Message) -> Message:
        """A session keeps what was chosen, so this returns the values that the next turn goes back to."""
        chooses = turn.model or turn.effort
        if chooses and not usual:
            usual = {what: agent.current(what) for what in ("model", "effort")}
        # Each model has efforts of its own.
        model = turn.model or self.model or usual.get("model")
        effort = turn.effort or (usual.get("effort") if model == usual.get("model") else None)
        for what, value in (("model", model), ("effort", effort), ("mode", self.mode)):
            if value:
                await agent.choose(what, value)
        return usual if chooses else {}

    async def _examine(self) -> str:
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            agent = Connection(self._product.title, {"cwd": folder, "mcpServers": []})
            try:
                await agent.open(self._launch([*self.command[1:], *self.extra_args], folder))
                await agent.open_session(None, fork=False, auth_method=self.auth_method)
                if self.model:
                    await agent.choose("model", self.model)
            except Refused as error:
                raise self._explained(error, agent) from None
            finally:
                await agent.stop()
        return f"{agent.name} speaks ACP and opens a session. Its model's key is unchecked."


def _server(name: str, server: McpServer) -> Message:
    pairs = [{"name": key, "value": value} for key, value in (server.headers or server.env).items()]
    if server.url:
        return {"name": name, "type": "http", "url": server.url, "headers": pairs}
    return started_as(server) | {"name": name, "env": pairs}


async def _follow(relay: Relay, agent: Connection, translator: Translator) -> None:
    async def answer(request: Message) -> None:
        agent.respond(request, (await relay.decide(translator.read_request, request))[0])

    while _ENDED not in (message := await relay.next()):
        if "id" not in message:
            await relay.emit(relay.translate(translator.feed, message))
            continue
        if message.get("method") == "session/request_permission":  # it may be the first word of the call
            await relay.emit(relay.translate(translator.call_in, message))
        relay.spawn(message["id"], answer(message))


async def _closed(agent: Connection) -> bool:
    session, agent.session = agent.session, None
    if agent.offers("close"):
        with suppress(DriverError, TimeoutError):
            await asyncio.wait_for(agent.request("session/close", {"sessionId": session}), _CANCEL_SECONDS)
            return True
    return False
