"""The tools of configured MCP servers, as host tools. Every call needs approval: hints are not trusted."""

from __future__ import annotations

import asyncio
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING, Any, TextIO

from ..core.errors import DriverError, MissingExtra
from ..core.mcp import McpServer
from .host_tools import HostTool, HostToolError

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

START_SECONDS = 60.0
CALL_SECONDS = 300.0


@asynccontextmanager
async def connect(servers: Mapping[str, McpServer]) -> AsyncIterator[list[HostTool]]:
    """Starts each server. Its tools are named `SERVER_TOOL`. Enter and leave it in one task.

    Raises DriverError("mcp_unavailable") if one does not start.
    """
    stack = AsyncExitStack()
    try:
        tools: dict[str, HostTool] = {}
        for name, server in servers.items():
            for tool in await _start(stack, name, server):
                if tools.setdefault(tool.name, tool) is not tool:
                    raise DriverError("mcp_unavailable", f"Two MCP tools are named {tool.name}.")
        yield list(tools.values())
    finally:
        await stack.aclose()  # not given the error, which the SDK's task groups would wrap


async def _start(stack: AsyncExitStack, name: str, server: McpServer) -> list[HostTool]:
    try:
        await asyncio.to_thread(__import__, "mcp")  # it takes over a second
        from mcp import Client, StdioServerParameters, stdio_client
    except ImportError:
        raise MissingExtra("mcp", "Calling an MCP server") from None

    log = stack.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
    command = StdioServerParameters(command=server.command, args=list(server.args), env=dict(server.env))
    try:
        async with asyncio.timeout(START_SECONDS):
            client = await stack.enter_async_context(
                Client(stdio_client(command, log), read_timeout_seconds=CALL_SECONDS)
            )
            page = await client.list_tools()
            listed = list(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                listed += page.tools
    except Exception as error:
        message = f"The MCP server {name} did not start: {_reason(error)}. {_last_line(log)}"
        raise DriverError("mcp_unavailable", message.strip()) from error
    return [_host_tool(client, name, tool) for tool in listed]


def _host_tool(client: Client, server: str, tool: Tool) -> HostTool:
    async def call(input: dict[str, Any]) -> Any:
        try:
            result = await client.call_tool(tool.name, input)
        except Exception as error:
            raise HostToolError(f"The MCP server {server} failed: {_reason(error)}") from error
        return _value(result)

    name = re.sub(r"[^\w-]+", "_", f"{server}_{tool.name}")
    return HostTool(name, tool.description or tool.name, tool.input_schema, True, call)


def _value(result: CallToolResult) -> Any:
    text = "\n".join(
        getattr(getattr(block, "resource", block), "text", None) or f"[{block.type}, not shown]"
        for block in result.content
        if getattr(block, "text", None) != ""
    )
    if result.is_error:
        raise HostToolError(text or "The tool failed and gave no reason.")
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
