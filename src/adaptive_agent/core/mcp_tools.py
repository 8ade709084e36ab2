"""The tools of configured MCP servers, as host tools. Every call needs approval: hints are not trusted."""

from __future__ import annotations

import asyncio
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO

from .errors import DriverError, MissingExtra
from .mcp import McpServer
from .resources import Resources
from .tools import Tool, ToolError

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult
    from mcp.types import Tool as ServedTool

START_SECONDS = 60.0
CALL_SECONDS = 300.0


@asynccontextmanager
async def connect(servers: Mapping[str, McpServer]) -> AsyncIterator[list[Tool]]:
    """Starts each server. Its tools are named `SERVER_TOOL`.

    Raises DriverError("mcp_unavailable") if one does not start.
    """
    async with AsyncExitStack() as stack:
        tools: dict[str, Tool] = {}
        for name, server in servers.items():
            connection = _Connection(name, server)
            stack.push_async_callback(connection.close)
            for tool in await connection.tools():
                if tools.setdefault(tool.name, tool) is not tool:
                    raise DriverError("mcp_unavailable", f"Two MCP tools are named {tool.name}.")
        yield list(tools.values())


class _Connection:
    """One server, started again if it has died. A call is never repeated, since it may have had an effect."""

    def __init__(self, name: str, server: McpServer) -> None:
        self._name, self._server = name, server
        self._held, self._lock = Resources(), asyncio.Lock()

    async def tools(self) -> list[Tool]:
        return [
            Tool(
                re.sub(r"[^\w-]+", "_", f"{self._name}_{tool.name}"),
                tool.description or tool.name,
                tool.input_schema,
                partial(self._call, tool.name),
            )
            for tool in (await self._started())[1]
        ]

    async def close(self) -> None:
        await self._held.close()

    async def _started(self) -> tuple[Client, list[ServedTool]]:
        return await self._held.keep("server", lambda: _start(self._name, self._server))

    async def _call(self, tool: str, input: dict[str, Any]) -> Any:
        try:
            async with self._lock:
                if await _has_gone((await self._started())[0]):
                    await self.close()
                client, _ = await self._started()
            result = await client.call_tool(tool, input)
        except Exception as error:
            raise ToolError(f"The MCP server {self._name} failed: {_reason(error)}") from error
        return _value(result)


@asynccontextmanager
async def _start(name: str, server: McpServer) -> AsyncIterator[tuple[Client, list[ServedTool]]]:
    try:
        await asyncio.to_thread(__import__, "mcp")  # it takes over a second
        from mcp import Client
    except ImportError:
        raise MissingExtra("mcp", "Calling an MCP server") from None

    stack = AsyncExitStack()
    log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
    try:
        async with asyncio.timeout(START_SECONDS):
            transport = await _transport(server, log, stack)
            client = await stack.enter_async_context(Client(transport, read_timeout_seconds=CALL_SECONDS))
            page = await client.list_tools()
            listed = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                listed += page.tools
    except Exception as error:
        message = f"The MCP server {name} did not start: {_reason(error)}. {_last_line(log)}"
        raise DriverError("mcp_unavailable", message.strip()) from error
    else:
        yield client, listed
    finally:
        await stack.aclose()  # not given the error, which the SDK's task groups would wrap


async def _transport(server: McpServer, log: TextIO, stack: AsyncExitStack) -> Any:
    import httpx2
    from mcp import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    if server.url:
        http = httpx2.AsyncClient(headers=dict(server.headers), timeout=CALL_SECONDS)
        return streamable_http_client(server.url, http_client=await stack.enter_async_context(http))
    command = StdioServerParameters(command=server.command, args=list(server.args), env=dict(server.env))
    return stdio_client(command, log)


async def _has_gone(client: Client) -> bool:
    """The newer protocol has no ping, so this asks for the tools."""
    from mcp import MCPError
    from mcp.types import CONNECTION_CLOSED

    try:
        await client.session.list_tools()
    except MCPError as error:
        return error.code == CONNECTION_CLOSED
    return False


def _value(result: CallToolResult) -> Any:
    text = "\n".join(
        getattr(getattr(block, "resource", block), "text", None) or f"[{block.type}, not shown]"
        for block in result.content
        if getattr(block, "text", None) != ""
    )
    if result.is_error:
        raise ToolError(text or "The tool failed and gave no reason.")
    if result.structured_content is not None:
        return result.structured_content
    try:
        return json.loads(text) if text.startswith(("{", "[")) else text
    except (ValueError, RecursionError):
        return text


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "it did not answer in time" if isinstance(error, TimeoutError) else str(error) or repr(error)


def _last_line(log: TextIO) -> str:
    size = os.fstat(log.fileno()).st_size
    lines = os.pread(log.fileno(), 500, max(size - 500, 0)).decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else ""
