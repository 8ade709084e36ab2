"""The routes that start, follow, answer, steer and cancel runs."""

from __future__ import annotations

import inspect
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import get_args

from msgspec import structs
from starlette.requests import Request
from starlette.responses import Response

from ..agui import frames, interrupts
from ..agui.bridge import Bridge
from ..agui.marks import Mark
from ..agui.request import ChatRequest, read_request
from ..core.agent import Agent, RunOptions
from ..core.decisions import Deny, Question, Reply, reply_to
from ..core.run import Run, conceal, remark
from ..core.tools import ClientTool
from ..runs.protocol import RunRefused, Runs, RunState, Ticket
from .access import Caller
from .bodies import parse_json, read_body
from .errors import HttpError, bad_request, json_response
from .granting import granted
from .libraries import private_paths
from .options import Config, StreamProtocol
from .sse import EventStream, Produce, Write
from .streams import encoded, write_agui, write_raw


class Chat:
    def __init__(self, agent: Agent, config: Config, runs: Runs) -> None:
        self._agent, self._config, self._runs = agent, config, runs
        self._hidden = private_paths(agent, config)

    async def start(self, request: Request, caller: Caller) -> Response:
        """Start a run and stream it, or go on with one that waits for this client."""
        protocol = self._protocol(request)
        try:
            asked = await self._decode(request)
            if asked.calls and not asked.resume:
                asked = await self._after_calls(asked, caller)
            if asked.resume:
                return await self._resume(asked, caller)
            options, notices = granted(self._agent, self._config, caller, asked)
            remark(run := self._agent.start(asked.prompt, **options), notices)
            conceal(run, self._hidden)
        except ValueError as fault:
            raise bad_request(fault) from None
        ticket = self._ticket(run, asked, caller, options)
        await self._runs.start(run, ticket)
        if protocol == "raw":
            return self._stream(ticket, partial(write_raw, self._runs, run.id, 0), asked)
        return self._stream(ticket, self._agui(ticket, asked, None), asked)

    async def follow(self, request: Request, caller: Caller) -> Response:
        """Replay and follow a run, from Last-Event-ID if given."""
        ticket = (await self._find(request, caller)).ticket
        try:
            last = request.headers.get("last-event-id", "")
            after = Mark.parse(last) if last else None
        except ValueError as fault:
            raise bad_request(f"Last-Event-ID: {fault}") from None
        if self._protocol(request) == "raw":
            seq = after.seq if after else 0
            return self._stream(ticket, partial(write_raw, self._runs, ticket.run_id, seq), None)
        return self._stream(ticket, self._agui(ticket, None, after if after != Mark() else None), None)

    async def decide(self, request: Request, caller: Caller) -> Response:
        """Answer a decision."""
        payload = parse_json(await read_body(request, self._config.max_body_bytes))
        state = await self._find(request, caller)
        run_id = state.ticket.run_id
        given = request.path_params["decision"]
        # A client may use its run id again, and every run has a "decision-1".
        if request.path_params["run"] != run_id and ":" not in given:
            raise bad_request("Name the run by the runId in the decision, or the decision by its toolCallId.")
        decision_id = given.removeprefix(interrupts.call_id(run_id, ""))
        try:
            reply = _fitting(interrupts.read_reply(payload), state, decision_id)
        except ValueError as fault:
            raise bad_request(fault) from None
        if not await self._runs.decide(run_id, decision_id, reply):
            raise HttpError(409, "not_open", "That decision is not waiting for a reply.")
        return json_response({"runId": run_id, "decisionId": decision_id, "reply": reply})

    async def steer(self, request: Request, caller: Caller) -> Response:
        """Tell the agent something while it works."""
        match parse_json(await read_body(request, self._config.max_body_bytes)):
            case {"text": str(text), **rest} if text.strip() and not rest:
                run_id = (await self._find(request, caller)).ticket.run_id
                if not await self._runs.guide(run_id, text):
                    raise HttpError(409, "not_running", "That run has finished. Start another.")
                return json_response({"runId": run_id}, 202)
        raise bad_request('Send {"text": "..."}, with no other field.')

    async def cancel(self, request: Request, caller: Caller) -> Response:
        """Cancel a run, and answer once it has ended."""
        run_id = (await self._find(request, caller)).ticket.run_id
        await self._runs.cancel(run_id)
        return json_response({"runId": run_id, "done": True})

    async def _find(self, request: Request, caller: Caller) -> RunState:
        if (state := await self._runs.find(caller.id, request.path_params["run"])) is None:
            raise HttpError(404, "unknown_run", "There is no such run, or it ended too long ago.")
        return state

    def _protocol(self, request: Request) -> str:
        protocol = request.query_params.get("protocol", self._config.protocol)
        if protocol not in get_args(StreamProtocol):
            raise bad_request("protocol must be agui or raw.")
        return protocol

    async def _decode(self, request: Request) -> ChatRequest:
        body = await read_body(request, self._config.max_body_bytes)
        if self._config.decode is None:
            return read_request(parse_json(body))
        decoded = self._config.decode(request, body)
        return await decoded if inspect.isawaitable(decoded) else decoded

    def _ticket(self, run: Run, asked: ChatRequest, caller: Caller, options: RunOptions) -> Ticket:
        return Ticket(
            run_id=run.id,
            caller=caller.id,
            session=run.session,
            thread_id=asked.session or run.id,
            client_run_id=asked.run_id,
            decisions=self._config.decisions or ("tool_call" if asked.run_id is None else "interrupt"),
            client_tools=tuple(
                one.name
                for one in options.get("tools") or ()
                if isinstance(one, ClientTool) and one in asked.tools
            ),
        )

    def _agui(
        self, ticket: Ticket, asked: ChatRequest | None, after: Mark | None, answered: Collection[str] = ()
    ) -> Produce:
        """Only the answer to a POST ends at an interrupt. A follower reads on to the end."""
        bridge = Bridge(
            ticket.run_id,
            thread_id=ticket.thread_id,
            client_run_id=asked.run_id if asked else ticket.client_run_id,
            capabilities=self._agent.capabilities,
            decisions=ticket.decisions,
            after=after,
            client_tools=ticket.client_tools,
        )
        pauses = asked is not None and (ticket.decisions == "interrupt" or bool(ticket.client_tools))
        return partial(write_agui, self._runs, ticket.run_id, bridge, interrupts=pauses, answered=answered)

    def _stream(self, ticket: Ticket, produce: Produce, asked: ChatRequest | None) -> Response:
        leave = self._let_go if asked and asked.detach else self._runs.cancel
        abandon = partial(leave, ticket.run_id) if asked else None
        return EventStream(produce, self._config, headers={"X-Run-Id": ticket.run_id}, abandon=abandon)

    async def _let_go(self, run_id: str) -> None:
        """A run is held until a reader has left it, and this client may have gone before it read at all."""
        with suppress(RunRefused):  # it has ended, and is forgotten
            async with self._runs.follow(run_id, 0):
                pass

    async def _after_calls(self, asked: ChatRequest, caller: Caller) -> ChatRequest:
        """A page may keep its tools' results until the next message, which then finds the run waiting."""
        state = await self._runs.find(caller.id, interrupts.parse_id(asked.calls[0].interrupt_id)[0])
        called = {interrupts.parse_id(one.interrupt_id)[1] for one in asked.calls}
        if not (
            state and state.ticket.thread_id == asked.session and called & {one.id for one in state.decisions}
        ):
            return asked
        more = asked.images or asked.files or asked.model or asked.effort or asked.output_schema
        only_words = self._agent.capabilities.guidance and not more
        if only_words and await self._runs.guide(state.ticket.run_id, asked.prompt):
            return structs.replace(asked, resume=asked.calls)
        await self._runs.cancel(state.ticket.run_id)
        return asked

    async def _resume(self, asked: ChatRequest, caller: Caller) -> Response:
        """Safe to repeat: a decision takes only its first reply, and the stream shows which that was."""
        try:
            state, after, replies = await self._read_resume(asked, caller)
        except ValueError as fault:
            return EventStream(partial(_refuse_resume, asked, str(fault)), self._config)
        for decision_id, reply in replies.items():
            await self._runs.decide(state.ticket.run_id, decision_id, reply)
        return self._stream(state.ticket, self._agui(state.ticket, asked, after, replies), asked)

    async def _read_resume(
        self, asked: ChatRequest, caller: Caller
    ) -> tuple[RunState, Mark, dict[str, Reply]]:
        run_id, _, after = interrupts.parse_id(asked.resume[0].interrupt_id)
        state = await self._runs.find(caller.id, run_id)
        if state is None or (state.ticket.run_id, state.ticket.thread_id) != (run_id, asked.session):
            raise ValueError("This thread has no such interrupt, or its run ended too long ago.")
        replies: dict[str, Reply] = {}
        for entry in asked.resume:
            owner, decision_id, mark = interrupts.parse_id(entry.interrupt_id)
            if (owner, mark) != (run_id, after) or decision_id in replies:
                raise ValueError("A resume answers the interrupts of one run, each of them once.")
            if any(one.id == decision_id and one.seq > mark.seq for one in state.decisions):
                raise ValueError("This thread has no such interrupt.")
            reply = Deny() if entry.cancelled else interrupts.read_reply(entry.payload)
            replies[decision_id] = _fitting(reply, state, decision_id)
        return state, after, replies


def _fitting(reply: Reply, state: RunState, decision_id: str) -> Reply:
    for decision in state.decisions:
        if decision.id == decision_id:
            try:
                return reply_to(decision.request, reply)
            except TypeError:
                wanted = (
                    '{"answer": "..."}' if isinstance(decision.request, Question) else '{"approved": true}'
                )
                raise ValueError(f'This decision takes {wanted} or {{"approved": false}}.') from None
    return reply


async def _refuse_resume(asked: ChatRequest, message: str, write: Write) -> None:
    started = frames.run_started(asked.session or "", asked.run_id or "")
    await write(encoded([(started, ""), (frames.run_error("bad_resume", message), "")]))
