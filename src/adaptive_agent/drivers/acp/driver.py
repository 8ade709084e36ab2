"""Any agent that speaks the Agent Client Protocol on its standard input and output."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...core.driver import Outcome, Turn
from ...core.errors import DriverError
from ...core.policy import Capabilities
from ...process.channel import Refused
from ...process.lines import Message
from ..program import Product, ProgramDriver, restored, saved
from ..relay import Relay
from ..shapes import prompt_of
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

    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        # A program's settings mostly begin with its name: OPENCODE_CONFIG, GOOSE_MODEL.
        stem = re.split(r"[^A-Za-z0-9]", self._product.title)[0].upper()
        own = [f"{stem}_*"] if stem and not _LAUNCHER.fullmatch(stem) else []
        return [*own, *_PROVIDERS.split()]

    async def _converse(self, relay: Relay) -> Outcome:
        turn, pool = relay.turn, await self._pool(relay.turn)
        state, wanted = restored(turn, "session", "run"), self._session_settings(turn)
        # An agent may be slow to start, so one whose session was closed is kept as a spare.
        key, spare = (state.get("session"), state.get("run")), (None, turn.workspace)
        warm: Connection | None = (None if turn.fork else pool.take(key)) or pool.take(spare)
        if warm is not None and warm.settings != wanted:
            await warm.stop()
            warm = None
        relay.reused = warm is not None
        agent = warm or Connection(self._product.title, wanted)
        keep_as: Hashable = None
        try:
            with agent.attached(relay.inbox):
                if warm is None:
                    await agent.open(self._launch([*self.command[1:], *self.extra_args], turn.workspace))
                if agent.session is None:
                    await agent.open_session(state.get("session"), fork=turn.fork, model=self.model)
                outcome = await self._prompt(relay, agent, state)
            if turn.session is not None:
                keep_as = (agent.session, turn.run_id)
            elif await _closed(agent):
                keep_as = spare
            return outcome
        except Refused as error:
            raise self._explained(error, agent) from None
        finally:
            if keep_as is None:
                await agent.stop()
            else:
                pool.put(keep_as, agent)

    def _session_settings(self, turn: Turn) -> Message:
        servers = [
            {**server, "name": name, "env": [{"name": k, "value": v} for k, v in server["env"].items()]}
            for name, server in self._servers(turn).items()
        ]
        return {"cwd": str(turn.workspace), "mcpServers": servers}

    def _explained(self, error: Refused, agent: Connection) -> DriverError:
        if error.code != AUTH_REQUIRED:
            return error
        return replace(self._product, login=agent.login_advice()).logged_out(str(error))

    async def _prompt(self, relay: Relay, agent: Connection, state: Message) -> Outcome:
        turn = relay.turn
        expect_asking = turn.policy.approvals in ("ask", "deny")
        translator = Translator(turn.workspace, state.get("cost"), expect_asking=expect_asking)
        turn.changes = translator.changes
        words = prompt_of(turn, instructions=None if state else self.instructions, schema=True)
        params = {"sessionId": agent.session, "prompt": [{"type": "text", "text": words}]}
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
        turn.usage = translator.usage(result)
        if (why := result.get("stopReason")) != "end_turn":
            raise DriverError("provider_error", f"{agent.name} stopped before it finished: {why}.")
        return Outcome(state=saved(session=agent.session, run=turn.run_id, cost=translator.cost))

    async def _examine(self) -> str:
        import tempfile

        with tempfile.TemporaryDirectory() as folder:
            agent = Connection(self._product.title, {"cwd": folder, "mcpServers": []})
            try:
                await agent.open(self._launch([*self.command[1:], *self.extra_args], folder))
                await agent.open_session(None, fork=False, model=self.model)
            except Refused as error:
                raise self._explained(error, agent) from None
            finally:
                await agent.stop()
        return f"{agent.name} speaks ACP and opens a session. Its model's key is unchecked."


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
