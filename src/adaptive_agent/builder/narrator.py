"""Turns a model's pieces into events as they come: its text, its reasoning and the arguments of its calls."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import Any

from msgspec import Struct

from ..core import events as e
from ..core.wire import to_json
from ..models.protocol import CallPiece, Piece, Progress, ReasoningPiece, Restart, TextPiece
from .answers.citations import fill, unfinished
from .dialects.text.peek import Splitter


class _Draft(Struct):
    """A call that is still being written."""

    id: str
    name: str
    code: str | None = None  # so far, if it comes as plain text and the JSON around it is ours


class Narrator:
    """At most one text and one reasoning are open at a time."""

    def __init__(self, emit: Callable[[e.Event], Awaitable[None]]) -> None:
        self._emit = emit
        self._numbers = count(1)
        self._new_splitter: Callable[[], Splitter] = Splitter
        self._splitter = Splitter()
        self._values: Mapping[str, Any] = {}
        self._text: str | None = None
        self._shown: list[str] = []
        self._held = ""  # what may be the start of a citation
        self._reasoning: str | None = None
        self._drafts: dict[int, _Draft] = {}  # by their place in the reply

    def listen(self, new_splitter: Callable[[], Splitter], values: Mapping[str, Any]) -> None:
        """Get ready for a reply, which may cite these values."""
        self._new_splitter, self._splitter, self._values = new_splitter, new_splitter(), values

    async def on_piece(self, piece: Piece) -> None:
        if isinstance(piece, TextPiece | CallPiece):
            await self.end_reasoning()
        match piece:
            case TextPiece():
                for channel, text in self._splitter.feed(piece.text):
                    await (self._cite(text) if channel == "text" else self._grow_code(text))
            case CallPiece():
                draft = self._drafts.get(piece.index) or await self._begin(piece.index, piece.name)
                await self._emit(e.ToolArgumentsDelta(draft.id, piece.text))
            case ReasoningPiece():
                self._reasoning = self._reasoning or self._new_id("reasoning")
                await self._emit(e.ReasoningDelta(self._reasoning, piece.text))
            case Restart():
                await self.end_reasoning(superseded=True)
                self._splitter = self._new_splitter()
                await self.withdraw("The reply was interrupted.")
        await self.remark(piece)

    async def remark(self, piece: Piece) -> None:
        """Pass on a retry or a report of progress, and nothing of the reply itself."""
        if isinstance(piece, Restart):
            await self._emit(e.Retrying(piece.attempt, piece.reason, piece.delay))
        elif isinstance(piece, Progress):
            await self._emit(e.Notice(piece.label, done=piece.done, total=piece.total))

    async def end_reasoning(self, superseded: bool = False) -> None:
        if self._reasoning is not None:
            await self._emit(e.ReasoningEnded(self._reasoning, superseded=superseded))
            self._reasoning = None

    async def withdraw(self, why: str = "Not run.") -> None:
        """Close what was shown of a reply that came to nothing."""
        await self.withdraw_text()
        await self._drop_drafts(why)

    async def withdraw_text(self) -> None:
        if self._text is not None:
            await self._emit(e.TextEnded(self._text, superseded=True))
        self._text, self._shown, self._held = None, [], ""

    async def show(self, text: str) -> None:
        """Put a whole answer in view but leave it open, as it has yet to be accepted."""
        await self._drop_drafts("Not run.")
        if not text.startswith("".join(self._shown)):
            await self.withdraw_text()
        self._held = ""
        await self._grow_text(text.removeprefix("".join(self._shown)))

    async def say(self, text: str) -> None:
        """End the open text as `text`. The core supersedes whatever was streamed and does not match."""
        await self._emit(e.TextEnded(self._text or self._new_id("text"), text))
        self._text, self._shown, self._held = None, [], ""

    async def call(self, name: str, arguments: dict[str, Any], place: int | None = None) -> str:
        """Announce a call, which may have been streamed at this place of the reply. Returns its id."""
        draft = self._drafts.pop(place, None) if place is not None else None
        if draft and draft.name != name and draft.code is not None:
            await self._drop(draft, "Not run.")
            draft = None
        if draft:
            await self._close_code(draft, arguments)
        draft = draft or _Draft(self._new_id("call"), name)
        await self._emit(e.ToolCalled(draft.id, draft.name, arguments))
        return draft.id

    async def end_call(self, id: str, ok: bool, output: str) -> None:
        await self._emit(e.ToolEnded(id, ok, output))

    def is_drafted(self, place: int) -> bool:
        return place in self._drafts

    def _new_id(self, kind: str) -> str:
        return f"{kind}-{next(self._numbers)}"

    async def _cite(self, more: str) -> None:
        text = self._held + more if self._text else (self._held + more).lstrip()
        # Space at the end waits too, as an answer's is cut off.
        ready = len(text[: unfinished(text) if self._values else None].rstrip())
        self._held = text[ready:]
        await self._grow_text(fill(text[:ready], self._values).text)

    async def _grow_text(self, text: str) -> None:
        if text:
            self._text = self._text or self._new_id("text")
            self._shown.append(text)
            await self._emit(e.TextDelta(self._text, text))

    async def _begin(self, place: int, name: str) -> _Draft:
        draft = self._drafts[place] = _Draft(self._new_id("call"), name)
        await self._emit(e.ToolStarted(draft.id, name))
        return draft

    async def _grow_code(self, code: str) -> None:
        draft = self._drafts.get(0) or await self._begin(0, self._splitter.tool or "")
        opening, draft.code = '{"code":"' * (draft.code is None), (draft.code or "") + code
        await self._emit(e.ToolArgumentsDelta(draft.id, opening + _escaped(code)))

    async def _close_code(self, draft: _Draft, arguments: dict[str, Any]) -> None:
        """Finish the JSON that the streamed code began."""
        if draft.code is not None:
            whole = str(arguments.get("code", ""))
            missing = whole[len(draft.code) :] if whole.startswith(draft.code) else ""
            others = to_json({key: value for key, value in arguments.items() if key != "code"}).decode()[1:]
            ending = others if others == "}" else f",{others}"
            await self._emit(e.ToolArgumentsDelta(draft.id, f'{_escaped(missing)}"{ending}'))

    async def _drop_drafts(self, why: str) -> None:
        while self._drafts:
            await self._drop(self._drafts.pop(min(self._drafts)), why)

    async def _drop(self, draft: _Draft, why: str) -> None:
        await self._close_code(draft, {})
        await self.end_call(draft.id, False, why)


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
