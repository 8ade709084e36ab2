"""One run on a Codex thread. It takes several of Codex's turns when a plan is reviewed."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial

from ...core.decisions import Allow, PlanReview
from ...core.driver import Outcome
from ...core.errors import DriverError
from ...core.schemas import json_in
from ...core.strict import strict_schema, without_added_nulls
from ...process.channel import Refused
from ...process.lines import Message
from ..program import saved
from ..relay import Relay
from ..shapes import encoded, fingerprint, mapping, new_instructions, prompt_of, refusal_reason
from .asks import read_request
from .server import CODEX, PATIENCE_SECONDS, Thread
from .settings import turn_settings
from .translate import Translator, error_text, reason_of

_LAST_WORDS_SECONDS = 0.5


class Conversation:
    def __init__(self, relay: Relay, thread: Thread, state: Message, scratch: str) -> None:
        self._relay, self._turn = relay, relay.turn
        self._thread, self._server = thread, thread.server
        self._translator = Translator(relay.turn.workspace, state.get("tokens"))
        self._scratch = scratch
        self._in_plan_mode = bool(state.get("planning"))
        # A thread keeps the model and effort of its last turn, so the next one has to be told the usual ones.
        self._usual = mapping(state.get("usual"))
        self._instructions = new_instructions(relay.turn, state)
        self._images = relay.turn.images
        schema = relay.turn.output_schema
        self._strict = None if schema is None else strict_schema(schema)
        self._starting: asyncio.Task[Message] | None = None  # set while a turn may be running
        self._unsaid: list[str] = []  # guidance that no turn has taken yet
        self._steering = asyncio.Lock()

    async def run(self) -> Outcome:
        self._server.routes[self._thread.id] = self._relay.inbox
        turn, translator = self._turn, self._translator
        try:
            await self._instruct()
            prompt = prompt_of(turn, schema=self._strict is None)
            words = await self._plan(prompt) if turn.policy.plan_review else prompt
            if words is not None:
                await self._say(words, planning=False)
        finally:
            turn.changes = translator.changes
            await self._interrupt()
            self._thread.ran_commands |= translator.ran_commands
            del self._server.routes[self._thread.id]
        place = {"thread": self._thread.id, "turn": translator.turn_id}
        chosen = {
            "usual": self._usual,
            "told": fingerprint(turn.instructions),
            "isolated": turn.policy.isolated,
        }
        state = saved(**place, **chosen, tokens=translator.tokens, planning=self._in_plan_mode)
        output = None
        if self._strict is not None and turn.output_schema is not None:
            output = without_added_nulls(json_in(translator.answer), turn.output_schema)
        return Outcome(text=translator.answer, state=state, output=output)

    async def _instruct(self) -> None:
        """A thread's own instructions are fixed when it starts."""
        if self._instructions:
            content = [{"type": "input_text", "text": self._instructions}]
            item = {"type": "message", "role": "developer", "content": content}
            await self._server.request("thread/inject_items", {"threadId": self._thread.id, "items": [item]})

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
                translator.answer, self._relay.planning = "", False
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
        pictures = [
            {"type": "image", "url": f"data:{i.media_type};base64,{encoded(i)}"} for i in self._images
        ]
        self._images = ()
        params: Message = {"threadId": thread.id, "input": [*_input(words), *pictures]}
        params |= turn_settings(turn.policy, self._scratch, planning=planning)
        if turn.model or turn.effort:
            self._usual = self._usual or {"model": thread.model, "effort": thread.effort}
        if planning or self._in_plan_mode or self._usual:
            settings = {
                "model": turn.model or thread.settings.get("model") or self._usual.get("model", thread.model),
                "reasoning_effort": turn.effort or self._usual.get("effort", thread.effort),
            }
            params["collaborationMode"] = {"mode": "plan" if planning else "default", "settings": settings}
        if self._strict is not None and not planning:
            params["outputSchema"] = self._strict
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
        known = self._translator
        read = partial(
            read_request, proposed=known.proposed, mcp_calls=known.mcp_calls, planning=self._in_plan_mode
        )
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
        await self._count_the_rest()

    async def _count_the_rest(self) -> None:
        """Codex tells of a model call's tokens only once the tools that it called have ended."""
        relay = self._relay
        message: Message = {}
        with suppress(DriverError, TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_SECONDS):
                while not self._our_end(message):
                    message = mapping(await relay.inbox.get())
                    relay.translate(self._translator.feed, message)
        with suppress(DriverError):  # over its budget, but stopped already
            await relay.spend_up_to(self._translator.usage)


def _input(words: str) -> list[Message]:
    return [{"type": "text", "text": words}]


def _require_success(turn: Message) -> None:
    if turn.get("status") != "completed":
        error = mapping(turn.get("error")) or {"message": f"Codex ended the turn as {turn.get('status')}."}
        if (reason := reason_of(error)) == "not_logged_in":
            raise CODEX.logged_out(error_text(error))
        raise DriverError(reason, error_text(error))
