"""Calls of host tools, which an agent tells of in its stream and makes over a connection of their own."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import structs

from ..core.decisions import Permission, Request
from ..core.events import Event, ToolCalled, ToolEnded, ToolStarted
from ..core.tools import Tool

SERVER = "host"
_ANNOUNCE_SECONDS = 2.0


class HostCalls:
    def __init__(self, tools: Sequence[Tool]) -> None:
        prefixes = (f"mcp__{SERVER}__", f"{SERVER}_")
        self._names = {prefix + tool.name: tool.name for tool in tools for prefix in prefixes}
        self._open: set[str] = set()
        self._unclaimed: dict[str, ToolCalled] = {}
        self._announced = asyncio.Event()

    def noted(self, event: Event) -> Event:
        """The event, with a host tool under the name that the host gave it."""
        if not isinstance(event, ToolStarted | ToolCalled | ToolEnded):
            return event
        if event.name in self._names:
            event = structs.replace(event, name=self._names[event.name])
            self._open.add(event.id)
        if isinstance(event, ToolEnded):
            self._open.discard(event.id)
            self._unclaimed.pop(event.id, None)
        elif isinstance(event, ToolCalled) and event.id in self._open:
            self._unclaimed[event.id] = event
            self._announced.set()
        return event

    def is_about_one(self, request: Request) -> bool:
        """Such a request of the agent's needs no person: the call itself is asked about when it arrives."""
        return isinstance(request, Permission) and request.action == "tool" and request.tool_id in self._open

    async def claim(self, name: str, arguments: dict[str, Any]) -> str | None:
        """The id of this call in the stream. None if the agent does not tell of it in a way that we know."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANNOUNCE_SECONDS):
                while True:
                    for call in self._unclaimed.values():
                        if (call.name, call.arguments) == (name, arguments):
                            return self._unclaimed.pop(call.id).id
                    self._announced.clear()
                    await self._announced.wait()
        return None
