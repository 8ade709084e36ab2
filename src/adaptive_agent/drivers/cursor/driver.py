"""Cursor's agent CLI, in print mode. Unverified: it cannot be run without an account."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.driver import Outcome
from ...core.errors import DriverError, Unsupported
from ...core.policy import Capabilities, Policy
from ...process.channel import Channel
from ...process.lines import Message
from ..program import Product, ProgramDriver, restored, saved, usual_places
from ..relay import Relay
from ..shapes import as_text, fingerprint
from .translate import Translator

CURSOR = Product(
    "Cursor",
    install="Install its command line from https://cursor.com/cli",
    login="Run `agent login`, or set CURSOR_API_KEY.",
)
_LOGGED_OUT = re.compile(r"not logged in|not authenticated|authentication required", re.IGNORECASE)
_EXIT_SECONDS = 5.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Cursor(ProgramDriver):
    """Cursor. Each run is a process, which cannot ask: it acts only under `Policy(approvals="allow")`."""

    executable: str | os.PathLike[str] | None = None

    name = "cursor"
    capabilities = Capabilities(
        streaming=True,
        token_level=True,
        reasoning=True,
        resume=True,
        typed_output=True,
        sandboxes=("read_only", "full_access"),
        model_choice=True,
        instructions=True,
        environment=True,
    )

    def __post_init__(self) -> None:
        if self.mcp_servers or self.skills is not None:
            raise Unsupported("Cursor takes MCP servers only from its own mcp.json. Add them there.")
        super().__post_init__()

    @property
    def _product(self) -> Product:
        return CURSOR

    def _programs(self) -> Sequence[str | os.PathLike[str]]:
        return [self.executable] if self.executable else ["cursor-agent", "agent"]

    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        return ["CURSOR_*"]

    def _state_paths(self, home: Path, env: Mapping[str, str]) -> Sequence[Path]:
        return usual_places("cursor", home, env)

    async def _converse(self, relay: Relay) -> Outcome:
        turn, state = relay.turn, restored(relay.turn, "session")
        words = ["-p", "--output-format", "stream-json", "--stream-partial-output", "--trust"]
        words += ["--workspace", str(turn.workspace), *_permissions(turn.policy)]
        words += ["--model", model] if (model := turn.model or self.model) else []
        words += ["--resume", state["session"]] if state else []
        process, translator = Channel("Cursor"), Translator(turn.workspace)
        turn.changes = translator.changes
        try:
            with process.attached(relay.inbox):
                await process.start(self._launch([*words, *self.extra_args], turn.workspace, turn.env))
                process.child.write(self._whole_prompt(turn, state).encode(errors="replace"))
                process.child.close_input()
                await _follow(relay, translator)
            await asyncio.wait([process.child.exited], timeout=_EXIT_SECONDS)  # it may be saving the chat
        except DriverError as error:
            if _LOGGED_OUT.search(str(error)):  # it has no field or exit status for this
                raise CURSOR.logged_out(str(error).rpartition("It said: ")[2]) from None
            raise
        finally:
            await process.stop()
        return Outcome(state=saved(session=translator.session, told=fingerprint(turn.instructions)))

    async def _examine(self) -> str:
        version, (_, said) = await self._version(), await self._probe("status")
        if _LOGGED_OUT.search(said) and not self._launch([]).env.get("CURSOR_API_KEY"):
            raise CURSOR.logged_out()
        return f"{version} starts. This driver is unverified against the real program."


def _permissions(policy: Policy) -> list[str]:
    if policy.sandbox == "read_only":
        return ["--mode", "ask", "--sandbox", "enabled"]
    sandbox = ["--sandbox", "disabled"] if policy.sandbox == "full_access" else []
    # In a trusted workspace its default mode edits files even without --force.
    return [*sandbox, *(["--force"] if policy.approvals == "allow" else ["--mode", "ask"])]


async def _follow(relay: Relay, translator: Translator) -> None:
    message: Message = {}
    while message.get("type") != "result":
        message = await relay.next()
        await relay.emit(relay.translate(translator.feed, message))
    if message.get("is_error") or message.get("subtype") != "success":
        said = as_text(message.get("error") or message.get("result"))
        raise DriverError("provider_error", said or "Cursor failed and gave no reason.")
