"""Serves a turn's host tools over MCP, which every agent can call and can change between turns.

The agent starts `tool_pipe`, which connects here with a pass. A pass stands for one session with one list
of tools, so a warm agent keeps its connection, and a call goes to whichever run then holds the session.
"""

from __future__ import annotations

import asyncio
import hmac
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from .. import __version__
from ..core.mcp import McpServer
from ..core.tasks import stop_task
from ..core.tools import Tool, ToolError
from ..core.wire import to_json
from ..process.lines import MAX_LINE_BYTES, Message, parse
from ..process.rpc import METHOD_NOT_FOUND
from .host_calls import SERVER
from .relay import Relay
from .shapes import as_text, mapping

_PASS_CHARS = 64
_PASS_SECONDS = 30.0
_PROGRESS_SECONDS = 10.0  # a client gives up on a silent call, and a person may take longer than that


class ToolServer:
    def __init__(self) -> None:
        self._secret = os.urandom(32)
        self._runs: dict[str, Relay] = {}
        self._connections: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._listener = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=MAX_LINE_BYTES)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._listener.close()
        await asyncio.gather(*map(stop_task, self._connections))

    @contextmanager
    def serving(self, relay: Relay) -> Iterator[McpServer]:
        turn = relay.turn
        what = to_json([turn.session or turn.run_id, [_described(tool) for tool in turn.tools]])
        key = hmac.new(self._secret, what, "sha256").hexdigest()
        program, port = Path(__file__).with_name("tool_pipe.py"), self._listener.sockets[0].getsockname()[1]
        self._runs[key] = relay
        try:
            yield McpServer(sys.executable, ["-IS", str(program), str(port)], {"HOST_TOOLS_PASS": key})
        finally:
            del self._runs[key]

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._connections.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError, EOFError):
            given = await asyncio.wait_for(reader.readexactly(_PASS_CHARS + 1), _PASS_SECONDS)
            if (key := given.decode().strip()) not in self._runs:
                return
            client = _Client(writer, [_described(tool) for tool in self._runs[key].turn.tools])
            try:
                while line := await reader.readline():
                    client.receive(parse(line) or {}, self._runs.get(key))
            finally:
                client.give_up()


class _Client:
    def __init__(self, writer: asyncio.StreamWriter, tools: list[Message]) -> None:
        self._writer, self._tools = writer, tools
        self._calls: dict[str, asyncio.Task[None]] = {}

    def receive(self, message: Message, relay: Relay | None) -> None:
        method, params, key = message.get("method"), mapping(message.get("params")), message.get("id")
        if method == "notifications/cancelled" and (call := self._calls.get(repr(params.get("requestId")))):
            call.cancel()
        if key is None or method is None:
            return
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": SERVER, "version": __version__}}
            self._send(id=key, result=about | {"protocolVersion": params.get("protocolVersion")})
        elif method in ("tools/list", "ping"):
            self._send(id=key, result={} if method == "ping" else {"tools": self._tools})
        elif method != "tools/call":
            self._send(id=key, error={"code": METHOD_NOT_FOUND, "message": "This server has only tools."})
        elif relay is None:
            self._send(id=key, result=_result("The run is over.", ok=False))
        else:
            call = self._calls[repr(key)] = relay.spawn((self, key), self._call(key, params, relay))
            call.add_done_callback(lambda _: self._calls.pop(repr(key), None))

    def give_up(self) -> None:
        for call in self._calls.values():
            call.cancel()

    async def _call(self, key: object, params: Message, relay: Relay) -> None:
        result = _result("The call was stopped.", ok=False)
        progress = asyncio.create_task(self._report(mapping(params.get("_meta")).get("progressToken")))
        try:
            value = await relay.call_tool(as_text(params.get("name")), mapping(params.get("arguments")))
            result = _result(value if isinstance(value, str) else to_json(value).decode(), ok=True)
        except ToolError as error:
            result = _result(str(error), ok=False)
        finally:
            self._send(id=key, result=result)
            await stop_task(progress)

    async def _report(self, token: object) -> None:
        seconds = 0.0
        while token is not None:
            await asyncio.sleep(_PROGRESS_SECONDS)
            seconds += _PROGRESS_SECONDS
            self._send(method="notifications/progress", params={"progressToken": token, "progress": seconds})

    def _send(self, **message: Any) -> None:
        if not self._writer.is_closing():
            self._writer.write(to_json({"jsonrpc": "2.0", **message}) + b"\n")


def _described(tool: Tool) -> Message:
    return {
        "name": tool.name,
        "description": tool.description,
        "inputSchema": {"type": "object", "properties": {}} | tool.input_schema,
        "_meta": {"anthropic/alwaysLoad": True},  # or Claude Code shows it only to a model that searches
    }


def _result(text: str, *, ok: bool) -> Message:
    return {"content": [{"type": "text", "text": text}], "isError": not ok}
