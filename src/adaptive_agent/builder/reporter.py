"""Remarks to the user, requests for their approval, and records for the log."""

from __future__ import annotations

from typing import Any

from ..core.decisions import Allow, Permission, Reply
from ..core.driver import Trace, Turn
from ..core.events import Notice
from ..core.result import Attention


class Reporter:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._warned: set[str] = set()

    def trace(self, kind: str, **fields: Any) -> None:
        self._turn.trace(Trace(kind, fields))

    async def tell(self, text: str) -> None:
        await self._turn.emit(Notice(text))

    async def warn(self, *texts: str) -> None:
        """Each once in a turn."""
        for text in texts:
            if text not in self._warned:
                self._warned.add(text)
                await self._turn.emit(Notice(text, "warning"))

    async def permit(self, request: Permission, tool: str) -> Reply:
        self.trace("policy_decision", policy="ASK_USER", policyReason=request.action, toolName=tool)
        reply = await self._turn.ask(request)
        ruling = "ALLOW" if isinstance(reply, Allow) else "DENY"
        self.trace("policy_decision", policy=ruling, policyReason=request.action, toolName=tool)
        return reply

    def denied(self, reason: str, tool: str, attention: Attention | None = None) -> None:
        """Something was refused with nobody asked."""
        self.trace("policy_decision", policy="DENY", policyReason=reason, toolName=tool)
        self._turn.attention.extend(filter(None, [attention]))
