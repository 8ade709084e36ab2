"""One run on a Claude Code process."""

from __future__ import annotations

import uuid
from typing import Any

from ...core.driver import Outcome
from ...core.errors import DriverError
from ...process.channel import Channel, Refused
from ...process.lines import Message
from ..program import Product, saved, session_lost
from ..relay import Relay
from ..shapes import as_text, mapping, prompt_of
from .asks import Asks
from .translate import Translator

CLAUDE = Product(
    "Claude Code",
    install="Install or update it with: npm install -g @anthropic-ai/claude-code",
    login="Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    oldest=(2, 1, 0),
)


class Process(Channel):
    """Holds one conversation, and serves one run at a time."""

    def __init__(self, settings: object) -> None:
        super().__init__("Claude Code")
        self.settings = settings  # all that is fixed once it has started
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
    def __init__(self, relay: Relay, process: Process, state: Message) -> None:
        self._relay, self._turn, self._process = relay, relay.turn, process
        self._translator = Translator(relay.turn.workspace, state.get("cost"))
        self._asks = Asks(relay.turn.workspace, planning=bool(relay.turn.policy.plan_review))
        self._unread: set[str] = set()  # our messages that Claude has not echoed yet
        self._resuming = bool(state)
        self._began = False

    async def run(self) -> Outcome:
        translator = self._translator
        self._say(prompt_of(self._turn))
        self._relay.spawn("guidance", self._guide())
        try:
            result = await self._follow()
            # Late guidance gets a turn of its own, and so may a background task, ahead of ours.
            while self._unread and self._process.echoes:
                result = await self._follow()
        finally:
            self._relay.withdraw("guidance")
            self._turn.usage, self._turn.changes = translator.usage, translator.changes
        state = saved(
            session=as_text(result.get("session_id")), entry=translator.last_entry, cost=translator.cost
        )
        answer = as_text(result.get("result")) or translator.answer
        return Outcome(text=answer, state=state, output=result.get("structured_output"))

    def _say(self, words: str) -> None:
        self._unread.add(key := str(uuid.uuid4()))
        self._process.send({"type": "user", "uuid": key, "message": {"role": "user", "content": words}})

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
                    self._note(message)
                await relay.emit(relay.translate(feed, message))
                if kind == "result":
                    self._require_success(message)
                    return message

    def _note(self, message: Message) -> None:
        if message.get("subtype") == "init":
            self._began = True
            CLAUDE.require_version(message.get("claude_code_version"))
        elif message.get("isReplay") or message.get("state") in ("started", "completed"):
            self._process.echoes = True
            self._unread.discard(as_text(message.get("command_uuid") or message.get("uuid")))

    async def _answer(self, request: Message) -> None:
        response, _ = await self._relay.decide(self._asks.read, request)
        self._process.respond(request, response)

    def _require_success(self, result: Message) -> None:
        """A provider's error comes with the subtype "success"."""
        ending = result.get("terminal_reason") or "completed"
        if result.get("subtype") == "success" and not result.get("is_error") and ending == "completed":
            return
        said = as_text(result.get("errors") or result.get("result")) or f"Claude Code stopped: {ending}."
        if result.get("api_error_status") == 401 or self._translator.error == "authentication_failed":
            raise CLAUDE.logged_out(said)
        if self._resuming and not self._began:
            raise session_lost(f"Claude Code said: {said}")
        raise DriverError("provider_error", said)
