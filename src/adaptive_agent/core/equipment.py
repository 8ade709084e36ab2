"""What a run is given besides its prompt, and how that gets to the driver."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from . import attachments
from .content import File, Image
from .decisions import Answer, Deny, Question
from .driver import Turn
from .errors import DriverError
from .mcp import McpServer
from .options import RunOptions
from .tools import ClientTool, Tool, ToolError, as_tools
from .wire import to_json, well_formed


@dataclass(frozen=True, kw_only=True, slots=True)
class Equipment:
    tools: Sequence[Tool | ClientTool]
    kept_servers: Mapping[str, McpServer]  # the agent's, which stay connected between its runs
    servers: Mapping[str, McpServer]
    images: tuple[Image, ...]
    files: Sequence[File | Path]
    model: str | None
    effort: str | None
    instructions: str
    env: Mapping[str, str]
    skills_dir: Path | None

    @classmethod
    def read(cls, options: RunOptions, kept_servers: Mapping[str, McpServer], workspace: Path) -> Equipment:
        servers = options.get("mcp_servers") or {}
        kept = {name: one for name, one in kept_servers.items() if servers[name] is one}
        return cls(
            tools=as_tools(options.get("tools") or ()),
            kept_servers=kept,
            servers={name: one for name, one in servers.items() if name not in kept},
            images=tuple(attachments.image_of(one, workspace) for one in options.get("images") or ()),
            files=[attachments.checked_file(one, workspace) for one in options.get("files") or ()],
            model=options.get("model"),
            effort=options.get("effort"),
            instructions=well_formed(options.get("instructions") or ""),
            env=dict(options.get("env") or {}),
            skills_dir=Path(folder).absolute() if (folder := options.get("skills_dir")) else None,
        )

    async def hand_to(self, turn: Turn) -> None:
        """All but the MCP servers, which may be slow to answer."""
        turn.images, turn.model, turn.effort = self.images, self.model, self.effort
        turn.instructions, turn.env, turn.skills_dir = self.instructions, self.env, self.skills_dir
        turn.tools = tuple(one if isinstance(one, Tool) else _asking(one, turn) for one in self.tools)
        if self.files:
            turn.files = await asyncio.to_thread(attachments.place, self.files, turn.workspace)
            attached = f"The user attached these files, now in the workspace: {to_json(turn.files).decode()}"
            turn.context = f"{turn.context}\n\n{attached}".strip()

    @asynccontextmanager
    async def connected(self, turn: Turn) -> AsyncIterator[None]:
        """Inside, the turn's tools include those of the MCP servers."""
        async with AsyncExitStack() as stack:
            if self.kept_servers or self.servers:
                from .mcp_tools import connect

                for name, server in self.kept_servers.items():
                    turn.tools += tuple(await turn.keep(("mcp", name), partial(connect, {name: server})))
                turn.tools += tuple(await stack.enter_async_context(connect(self.servers)))
                names = [tool.name for tool in turn.tools]
                if twice := sorted({name for name in names if names.count(name) > 1}):
                    raise DriverError("mcp_unavailable", f"Two tools are named {twice[0]}. Rename one.")
            yield


def _asking(tool: ClientTool, turn: Turn) -> Tool:
    async def call(input: dict[str, Any]) -> str:
        asked = Question(f"Call {tool.name}", tool=tool.name, arguments=to_json(input).decode())
        if isinstance(reply := await turn.ask(asked), Answer):
            return reply.text
        raise ToolError((reply.reason if isinstance(reply, Deny) else "") or "The client gave no result.")

    schema = {"type": "object", "properties": {}} | tool.input_schema
    return Tool(tool.name, tool.description, schema, call, needs_approval=False)
