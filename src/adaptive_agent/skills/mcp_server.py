"""The library as an MCP server. A write is previewed to the client, which accepts or declines it."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal, cast

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from .. import __version__
from ..core.changes import Change
from ..core.decisions import Allow, Permission
from ..core.errors import AgentError
from ..core.gate import DECISION_SECONDS, policy_reply
from ..core.policy import Policy
from ..core.tasks import stop_task
from ..core.wire import to_json, well_formed
from ..process.lines import MAX_LINE_BYTES, LineSplitter, LineTooLong
from ..workspace.display import describe
from . import offer
from .errors import BadInput, NotApproved
from .runner import SkillRunner

Writes = Literal["ask", "allow", "deny"]

_MAX_WAITING = 32
_KEY = "approval"
_NO_FIELDS = {"type": "object", "properties": {}}
_INSTRUCTIONS = (
    "Each tool is a saved, approved Python skill that runs in a sandbox. Paths are relative to {workspace}."
)


@dataclass
class _Call:
    """A run that may pause for approval. A newer client answers in a second request."""

    name: str
    arguments: dict[str, Any]
    asked: asyncio.Future[str] = field(default_factory=asyncio.Future)
    answer: asyncio.Future[bool] = field(default_factory=asyncio.Future)
    wants_person: bool = False
    task: asyncio.Task[types.CallToolResult] = field(init=False)


async def serve(runner: SkillRunner, writes: Writes) -> None:
    """On standard input and output, until the client goes."""
    lines = cast(Any, _input_lines())
    try:
        async with stdio_server(lines) as (incoming, outgoing), open_server(runner, writes) as server:
            await server.run(incoming, outgoing, server.create_initialization_options())
    except* LineTooLong:
        raise AgentError(f"The client sent a line of more than {MAX_LINE_BYTES >> 20} MiB.") from None


async def _input_lines() -> AsyncIterator[str]:
    """The SDK reads in a thread that cannot be cancelled, so a signal would not stop the server."""
    loop, splitter = asyncio.get_running_loop(), LineSplitter()
    while True:
        with suppress(PermissionError):  # a plain file cannot be watched, and never blocks
            loop.add_reader(0, (ready := asyncio.Event()).set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(0)
        if not (chunk := os.read(0, 65536)):
            return
        for line in splitter.feed(chunk):
            yield line.decode(errors="replace")


@asynccontextmanager
async def open_server(runner: SkillRunner, writes: Writes) -> AsyncIterator[Server[Any]]:
    service = _Service(runner, writes)
    server: Server[Any] = Server(
        "adaptive-agent",
        version=__version__,
        instructions=well_formed(_INSTRUCTIONS.format(workspace=runner.workspace.root)),
        on_list_tools=service.list_tools,
        on_call_tool=service.call_tool,
    )
    async with runner:
        try:
            yield server
        finally:
            await service.close()


class _Service:
    def __init__(self, runner: SkillRunner, writes: Writes) -> None:
        self._runner, self._writes = runner, writes
        self._waiting: dict[str, _Call] = {}

    async def close(self) -> None:
        while self._waiting:
            await stop_task(self._waiting.popitem()[1].task)

    async def list_tools(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        listed = await asyncio.to_thread(lambda: offer.tools(self._runner.library.manifests()))
        if self._writes == "deny":
            listed = [tool | {"annotations": {"readOnlyHint": True}} for tool in listed]
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in listed])

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.request_state is not None:
            return await self._resume(params, params.request_state)
        skills = dict(await asyncio.to_thread(self._runner.library.manifests))
        if params.name not in (*skills, offer.FIND["name"], offer.RUN["name"]):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name[:80]!r}.")
        form = types.ElicitationCapability(form=types.FormElicitationCapability())
        can_ask = context.session.check_client_capability(types.ClientCapabilities(elicitation=form))
        call = _Call(params.name, params.arguments or {})
        call.task = asyncio.create_task(self._run(call, can_ask))
        try:
            either: list[asyncio.Future[Any]] = [call.task, call.asked]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not call.task.done():
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    return await self._park(call)
                call.answer.set_result(await _elicit(context, call.asked.result()))
            return await call.task
        except BaseException:
            await stop_task(call.task)
            raise

    async def _park(self, call: _Call) -> types.InputRequiredResult:
        if len(self._waiting) >= _MAX_WAITING:
            await stop_task(self._waiting.pop(next(iter(self._waiting))).task)
        token = secrets.token_urlsafe()
        self._waiting[token] = call
        question = types.ElicitRequestFormParams(message=call.asked.result(), requested_schema=_NO_FIELDS)
        return types.InputRequiredResult(
            input_requests={_KEY: types.ElicitRequest(params=question)}, request_state=token
        )

    async def _resume(self, params: types.CallToolRequestParams, token: str) -> types.CallToolResult:
        call = self._waiting.get(token)
        if call is None or (call.name, call.arguments) != (params.name, params.arguments or {}):
            return _reply("That approval has expired or is for another call. Call the tool again.", ok=False)
        del self._waiting[token]
        given = (params.input_responses or {}).get(_KEY)
        call.answer.set_result(isinstance(given, types.ElicitResult) and given.action == "accept")
        return await call.task

    async def _run(self, call: _Call, can_ask: bool) -> types.CallToolResult:
        async def approve(permission: Permission) -> bool:
            if ruled := policy_reply(Policy(approvals=self._writes), permission):
                return isinstance(ruled, Allow)
            # A client may answer without showing anyone, so it does not count as a person.
            if permission.needs_person or not can_ask:
                call.wants_person = permission.needs_person
                return False
            asked = permission.title, permission.detail, _preview(permission.changes)
            call.asked.set_result("\n".join(filter(None, asked)))
            await asyncio.wait([call.answer], timeout=DECISION_SECONDS)
            return call.answer.done() and call.answer.result()

        try:
            if call.name == offer.FIND["name"]:
                query = _text(call.arguments, "query")
                return _reply(
                    to_json(await asyncio.to_thread(self._runner.library.search, query, 10)).decode()
                )
            name, input = call.name, call.arguments
            if name == offer.RUN["name"]:
                name, input = _text(input, "name"), input.get("input", {})
            result = await self._runner.run(name, input, approve=approve)
        except NotApproved as error:
            why = self._why_not(call, can_ask) if error.changes else ""
            return _reply(str(error), why, _preview(error.changes), ok=False)
        except AgentError as error:
            return _reply(str(error), ok=False)
        applied = result.changes and f"These changes were made:\n{_preview(result.changes)}"
        printed = result.printed and f"It printed:\n{result.printed}"
        return _reply(to_json(result.value).decode(), applied or "", printed, *result.remarks())

    def _why_not(self, call: _Call, can_ask: bool) -> str:
        if self._writes == "deny":
            return "This server is read-only."
        if call.wants_person:
            return "Only a person can approve this, with `adaptive-agent skills run` at a terminal."
        return "" if can_ask else "This client cannot be asked. The user may start the server with --yes."


async def _elicit(context: ServerRequestContext[Any], message: str) -> bool:
    try:
        async with asyncio.timeout(DECISION_SECONDS):
            reply = await context.session.elicit_form(message, _NO_FIELDS, context.request_id)
    except (MCPError, TimeoutError, ValueError):
        return False
    return reply.action == "accept"


def _text(arguments: dict[str, Any], key: str) -> str:
    if not isinstance(value := arguments.get(key), str):
        raise BadInput(f"Bad input: {key} must be a string.")
    return value


def _preview(changes: tuple[Change, ...]) -> str:
    return "\n".join(line for _, line in describe(changes))


def _reply(*texts: str, ok: bool = True) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=well_formed(text)) for text in texts if text], is_error=not ok
    )
