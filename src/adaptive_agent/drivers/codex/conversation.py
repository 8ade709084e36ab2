"""One run on a Codex thread. It takes several of Codex's turns when a plan is reviewed."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial

from ...core.decisions import Allow, PlanReview
from ...core.driver import Outcome
from ...core.errors import DriverError
from ...process.channel import Refused
from ...process.lines import Message
from ..program import saved
from ..relay import Relay
from ..shapes import mapping, prompt_of, refusal_reason
from .asks import read_request
from .server import CODEX, PATIENCE_SECONDS, Thread
from .settings import turn_settings
from .translate import Translator, error_text, is_unauthorized


class Conversation:
    def __init__(self, relay: Relay, thread: Thread, state: Message, scratch: str) -> None:
        self._relay, self._turn = relay, relay.turn
        self._thread, self._server = thread, thread.server
        self._translator = Translator(relay.turn.workspace, state.get("tokens"))
        self._scratch = scratch
        self._in_plan_mode = bool(state.get("planning"))
        self._starting: asyncio.Task[Message] | None = None  # set while a turn may be running
        self._unsaid: list[str] = []  # guidance that no turn has taken yet
        self._steering = asyncio.Lock()

    async def run(self) -> Outcome:
        self._server.routes[self._thread.id] = self._relay.inbox
        translator = self._translator
        try:
            words: str | None = prompt_of(self._turn)
            if self._turn.policy.plan_review:
                words = await self._plan(prompt_of(self._turn))
            if words is not None:
                await self._say(words, planning=False)
        finally:
            self._turn.usage, self._turn.changes = translator.usage, translator.changes
            await self._interrupt()
            self._thread.ran_commands |= translator.ran_commands
            del self._server.routes[self._thread.id]
        place = {"thread": self._thread.id, "turn": translator.turn_id}
        state = saved(**place, tokens=translator.tokens, planning=self._in_plan_mode)
        return Outcome(text=translator.answer, state=state)

    async def _plan(self, words: str) -> str | None:
        """What to say once a plan is approved; None if the run ends without one."""
        translator = self._translator
        while True:
            translator.plan = ""
            await self._say(words, planning=True)
            if not translator.plan:
                return None
            reply = await self._relay.ask(PlanReview(translator.plan))
            if isinstance(reply, Allow):
                translator.answer = ""
                return "The plan is approved. Carry it out."
            if not refusal_reason(reply):
                translator.answer = translator.plan
                return None
            words = f"The plan was not approved: {refusal_reason(reply)}"

    async def _say(self, words: str, *, planning: bool) -> None:
        while words:
            self._starting = asyncio.create_task(self._start_turn(words, planning))
            await asyncio.shield(self._starting)  # without its id, a turn could not be interrupted
            self._relay.spawn("guidance", self._guide())
            ended = await self._follow()
            self._starting = None
            async with self._steering:
                self._relay.withdraw("guidance")
            _require_success(ended)
            while not self._turn.guidance.empty():
                self._unsaid.append(self._turn.guidance.get_nowait())
            words, self._unsaid = "\n\n".join(self._unsaid), []

    async def _start_turn(self, words: str, planning: bool) -> Message:
        thread, turn = self._thread, self._turn
        params = {"threadId": thread.id, "input": _input(words)} | turn_settings(
            turn.policy, self._scratch, planning=planning
        )
        if planning or self._in_plan_mode:
            settings = {"model": thread.model, "reasoning_effort": thread.effort}
            params["collaborationMode"] = {"mode": "plan" if planning else "default", "settings": settings}
        if turn.output_schema is not None and not planning:
            params["outputSchema"] = dict(turn.output_schema)
        self._in_plan_mode = planning
        reply = await self._server.request("turn/start", params)
        self._translator.turn_id = mapping(reply.get("turn")).get("id")
        if not isinstance(self._translator.turn_id, str):
            raise DriverError("protocol_error", "Codex started a turn but did not give its id.")
        return reply

    async def _follow(self) -> Message:
        relay, feed = self._relay, self._translator.feed
        while True:
            message = await relay.next()
            method = message.get("method")
            if "id" in message:
                relay.spawn(message["id"], self._answer(message))
            elif method == "serverRequest/resolved":
                relay.withdraw(mapping(message.get("params")).get("requestId"))
            elif method == "turn/completed" and (ended := self._our_end(message)):
                return ended
            else:
                await relay.emit(relay.translate(feed, message))

    def _our_end(self, message: Message) -> Message | None:
        turn = mapping(mapping(message.get("params")).get("turn"))
        ours = message.get("method") == "turn/completed" and turn.get("id") == self._translator.turn_id
        return turn if ours else None

    async def _answer(self, request: Message) -> None:
        read = partial(read_request, proposed=self._translator.proposed, planning=self._in_plan_mode)
        response, replies = await self._relay.decide(read, request)
        self._server.respond(request, response)
        # A refusal has no field for its reason.
        if "answers" not in mapping(response):
            for reason in filter(None, map(refusal_reason, replies)):
                self._turn.guidance.put_nowait(f"That was not approved: {reason}")

    async def _guide(self) -> None:
        while True:
            self._unsaid.append(words := await self._turn.guidance.get())
            place = {"threadId": self._thread.id, "expectedTurnId": self._translator.turn_id}
            async with self._steering:
                with suppress(Refused):  # the turn has just ended, so the words open another
                    await self._server.request("turn/steer", place | {"input": _input(words)})
                    self._unsaid.pop()

    async def _interrupt(self) -> None:
        if self._starting is None:
            return
        self._thread.ran_commands = True  # one may have begun that we have not read of yet
        try:
            with suppress(DriverError):  # the turn never began, has ended, or went with the process
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self._starting
                    place = {"threadId": self._thread.id, "turnId": self._translator.turn_id}
                    await self._server.request("turn/interrupt", place)
        except TimeoutError:
            await self._server.stop()  # nothing else would stop this turn


def _input(words: str) -> list[Message]:
    return [{"type": "text", "text": words}]


def _require_success(turn: Message) -> None:
    if turn.get("status") != "completed":
        error = mapping(turn.get("error")) or {"message": f"Codex ended the turn as {turn.get('status')}."}
        if is_unauthorized(error):
            raise CODEX.logged_out(error_text(error))
        raise DriverError("provider_error", error_text(error))
