"""One run on a Claude Code process."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ...core.budget import stopped_at
from ...core.content import Image
from ...core.driver import Outcome
from ...core.errors import DriverError
from ...core.events import Notice
from ...core.result import Usage
from ...process.channel import Channel, Refused
from ...process.lines import Message
from ..program import Product, older_than, saved, session_lost
from ..relay import Relay
from ..shapes import as_data, as_text, encoded, mapping, prompt_of
from .asks import Asks
from .translate import Translator

CLAUDE = Product(
    "Claude Code",
    install="Install or update it with: npm install -g @anthropic-ai/claude-code",
    login="Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    oldest=(2, 1, 0),
)
_VERBATIM_SINCE = (2, 1, 248)
_INTERRUPT_SECONDS = 2.0


class Process(Channel):
    """Holds one conversation, and serves one run at a time."""

    def __init__(self, settings: object) -> None:
        super().__init__("Claude Code")
        self.settings = settings  # all that is fixed once it has started
        self.entry: str | None = None  # where its last run ended in the transcript
        self.spent = Usage()  # the session's totals, as it counts them
        self.echoes = False  # whether it tells when it takes up a message

    async def control(self, subtype: str, **fields: Any) -> Message:
        key = f"host-{next(self._ids)}"
        request = {"type": "control_request", "request_id": key, "request": {"subtype": subtype, **fields}}
        return mapping(await self.exchange(key, request))

    def respond(self, request: Message, response: Message | None) -> None:
        body: Message = {"subtype": "success", "response": response}
        if response is None:
            body = {"subtype": "error", "error": "This host cannot answer that request."}
        self.send({"type": "control_response", "response": body | {"request_id": request.get("request_id")}})

    def receive(self, message: Message, size: int) -> None:
        if message.get("type") == "control_response":
            body = mapping(message.get("response"))
            error = Refused(as_text(body.get("error"))) if body.get("subtype") == "error" else None
            self.settle(body.get("request_id"), body.get("response"), error)
        elif self.inboxes:
            super().receive(message, size)
        elif message.get("type") == "control_request":
            self.respond(message, None)


class Conversation:
    def __init__(self, relay: Relay, process: Process, state: Message, *, commands: bool) -> None:
        self._relay, self._turn, self._process = relay, relay.turn, process
        self._translator = Translator(relay.turn.workspace, process.spent, state.get("tasks"))
        self._commands = commands
        self._asks = Asks(relay.turn.workspace, planning=bool(relay.turn.policy.plan_review))
        self._unread: set[str] = set()  # our messages that Claude has not echoed yet
        self._resuming = bool(state)
        self._began = False
        self._working = False  # its model has been called, and no result has come since

    async def run(self) -> Outcome:
        translator = self._translator
        self._say(prompt_of(self._turn), self._turn.images)
        self._relay.spawn("guidance", self._guide())
        try:
            result = await self._follow()
            # Late guidance gets a turn of its own, and so may a background task, ahead of ours.
            while self._unread and self._process.echoes:
                result = await self._follow()
        except (asyncio.CancelledError, DriverError):
            self._relay.withdraw("guidance")
            await self._interrupt()
            raise
        finally:
            self._relay.withdraw("guidance")
            self._turn.changes = translator.changes
        self._process.spent = translator.spent
        place = {"session": as_text(result.get("session_id")), "entry": translator.last_entry}
        state = saved(
            **place,
            cost=translator.spent.cost_usd,
            tasks=translator.tasks,
            chose_model=bool(self._turn.model),
        )
        answer = as_text(result.get("result")) or translator.answer
        return Outcome(text=answer, state=state, output=result.get("structured_output"))

    async def _interrupt(self) -> None:
        """Only its result says what the run cost."""
        if not (self._working and self._process.alive):
            return
        with suppress(DriverError, TimeoutError):
            async with asyncio.timeout(_INTERRUPT_SECONDS):
                await self._process.control("interrupt")
                message: object = None
                while mapping(message).get("type") != "result":
                    if isinstance(message := await self._relay.inbox.get(), dict):
                        self._relay.translate(self._translator.feed, message)
        with suppress(DriverError):  # over its budget, but stopped already
            await self._relay.spend_up_to(self._translator.usage)

    def _say(self, words: str, images: Sequence[Image] = ()) -> None:
        self._unread.add(key := str(uuid.uuid4()))
        content: Any = words if self._commands else as_data(words)
        if images:
            sources = [{"type": "base64", "media_type": i.media_type, "data": encoded(i)} for i in images]
            content = [*({"type": "image", "source": s} for s in sources), {"type": "text", "text": content}]
        # With this mark, "@path" attaches no file and "/model" is no command.
        mark = {} if self._commands else {"client_composed": True}
        self._process.send(
            {"type": "user", "uuid": key, "message": {"role": "user", "content": content}} | mark
        )

    async def _guide(self) -> None:
        while True:
            self._say(await self._turn.guidance.get())

    async def _follow(self) -> Message:
        relay, feed = self._relay, self._translator.feed
        while True:
            message = await relay.next()
            kind = message.get("type")
            if kind == "control_request":
                relay.spawn(message.get("request_id"), self._answer(message))
            elif kind == "control_cancel_request":
                relay.withdraw(message.get("request_id"))
            else:
                if kind != "stream_event":
                    await self._note(message)
                self._working = kind != "result" and (self._working or kind == "stream_event")
                await relay.emit(relay.translate(feed, message))
                if kind == "result":
                    self._require_success(message)
                    return message

    async def _note(self, message: Message) -> None:
        if message.get("subtype") == "init":
            self._began = True
            CLAUDE.require_version(version := message.get("claude_code_version"))
            if not self._commands and older_than(version, _VERBATIM_SINCE):
                warning = (
                    f"Claude Code {version} reads any file that a message names with @. {CLAUDE.install}"
                )
                if self._turn.policy.isolated:
                    raise DriverError("cli_too_old", warning)
                await self._relay.emit([Notice(warning, "warning")])
        elif message.get("isReplay") or message.get("state") in ("started", "completed"):
            self._process.echoes = True
            self._unread.discard(as_text(message.get("command_uuid") or message.get("uuid")))

    async def _answer(self, request: Message) -> None:
        response, _ = await self._relay.decide(self._asks.read, request)
        self._relay.planning = self._asks.planning
        self._process.respond(request, response)

    def _require_success(self, result: Message) -> None:
        """A provider's error comes with the subtype "success"."""
        ending = result.get("terminal_reason") or "completed"
        if result.get("subtype") == "success" and not result.get("is_error") and ending == "completed":
            return
        said = as_text(result.get("errors") or result.get("result")) or f"Claude Code stopped: {ending}."
        if result.get("api_error_status") == 401 or self._translator.error == "authentication_failed":
            raise CLAUDE.logged_out(said)
        if result.get("api_error_status") == 429 or self._translator.error == "rate_limit":
            raise DriverError("rate_limited", said)
        if result.get("subtype") in ("error_max_budget_usd", "error_max_turns"):
            cap = self._turn.budget.cost_usd if result["subtype"] == "error_max_budget_usd" else None
            raise DriverError("budget", stopped_at(f"${cap:g}") if cap else said)
        if self._resuming and not self._began:
            raise session_lost(f"Claude Code said: {said}")
        raise DriverError("provider_error", said)
