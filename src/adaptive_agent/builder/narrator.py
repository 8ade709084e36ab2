"""Turns the builder's doings into events, and a model's pieces into text, reasoning and code as they come."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from itertools import count
from typing import Any

from ..core import events as e
from ..core.wire import to_json
from ..models.protocol import Piece, Progress, ReasoningPiece, Restart, TextPiece
from .peek import Peek


class Narrator:
    """At most one text, one reasoning and one tool call are open at a time."""

    def __init__(self, emit: Callable[[e.Event], Awaitable[None]]) -> None:
        self.emit = emit
        self._numbers = count(1)
        self._peek = Peek()
        self._text: str | None = None
        self._reasoning: str | None = None
        self._tool: str | None = None
        self._tool_name = ""
        self._code: list[str] = []

    def new_id(self, kind: str) -> str:
        return f"{kind}-{next(self._numbers)}"

    async def on_piece(self, piece: Piece) -> None:
        match piece:
            case TextPiece():
                await self._end_reasoning()
                for channel, text in self._peek.feed(piece.text):
                    await (self._grow_text(text) if channel == "text" else self._grow_code(text))
            case ReasoningPiece():
                self._reasoning = self._reasoning or self.new_id("reasoning")
                await self.emit(e.ReasoningDelta(self._reasoning, piece.text))
            case Restart():
                await self._end_reasoning(superseded=True)
                await self.end_reply()
                await self.withdraw("The reply was interrupted.")
                await self.remark(piece)
            case Progress():
                await self.remark(piece)

    async def remark(self, piece: Restart | Progress) -> None:
        if isinstance(piece, Restart):
            await self.emit(e.Retrying(piece.attempt, piece.reason, piece.delay))
        else:
            await self.emit(e.Notice(piece.label, done=piece.done, total=piece.total))

    async def end_reply(self) -> None:
        self._peek = Peek()
        await self._end_reasoning()

    async def withdraw(self, why: str = "Not run.") -> None:
        """Close what was shown of a reply that came to nothing."""
        if self._text is not None:
            await self.emit(e.TextEnded(self._text, superseded=True))
            self._text = None
        if self._tool is not None:
            await self._close_code({})
            await self.end_tool(False, why)

    async def say(self, text: str) -> None:
        """End the open text as `text`. The core supersedes whatever was streamed and does not match."""
        await self.emit(e.TextEnded(self._text or self.new_id("text"), text))
        self._text = None

    async def show(self, text: str) -> None:
        """Put an answer in view but leave it open, as it has yet to be accepted."""
        if self._tool is not None:
            await self.withdraw()
        if self._text is None:
            await self._grow_text(text)

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> str:
        if self._tool is None or self._tool_name != name:
            await self.withdraw()
        return await self.call_aside(name, arguments)

    async def call_aside(self, name: str, arguments: dict[str, Any]) -> str:
        """A call that leaves an answer open, as it is made to check that answer."""
        tool = self._tool = self._tool or self.new_id("call")
        await self._close_code(arguments)
        await self.emit(e.ToolCalled(tool, name, arguments))
        return tool

    async def end_tool(self, ok: bool, output: str) -> None:
        if self._tool is not None:
            await self.emit(e.ToolEnded(self._tool, ok, output))
            self._tool = None

    async def _grow_text(self, text: str) -> None:
        self._text = self._text or self.new_id("text")
        await self.emit(e.TextDelta(self._text, text))

    async def _grow_code(self, code: str) -> None:
        opening = ""
        if self._tool is None:
            self._tool, self._tool_name, opening = self.new_id("call"), self._peek.tool or "", '{"code":"'
            await self.emit(e.ToolStarted(self._tool, self._tool_name))
        self._code.append(code)
        await self.emit(e.ToolArgumentsDelta(self._tool, opening + _escaped(code)))

    async def _close_code(self, arguments: dict[str, Any]) -> None:
        """Finish the JSON that the streamed code began."""
        if self._tool is None or not self._code:
            return
        streamed, whole = "".join(self._code), str(arguments.get("code", ""))
        self._code = []
        missing = whole[len(streamed) :] if whole.startswith(streamed) else ""
        others = to_json({key: value for key, value in arguments.items() if key != "code"}).decode()[1:]
        ending = others if others == "}" else f",{others}"
        await self.emit(e.ToolArgumentsDelta(self._tool, f'{_escaped(missing)}"{ending}'))

    async def _end_reasoning(self, superseded: bool = False) -> None:
        if self._reasoning is not None:
            await self.emit(e.ReasoningEnded(self._reasoning, superseded=superseded))
            self._reasoning = None


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
