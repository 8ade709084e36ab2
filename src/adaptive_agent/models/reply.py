"""Collect a streamed reply, whichever API it comes from."""

import json
import re
from abc import ABC, abstractmethod
from typing import Any, Literal

from msgspec import ValidationError
from msgspec.structs import asdict, replace

from ..core.result import Usage
from ..core.wire import well_formed
from .failures import Failure, read_failure
from .lines import Events, Lines
from .protocol import Completion, Piece, ReasoningPiece, TextPiece, ToolCall

MAX_REPLY_CHARACTERS = 2_000_000

_CUT_OFF_REASONS = {
    *("length", "max_tokens", "model_length", "model_context_window_exceeded"),
    *("content_filter", "refusal", "pause_turn", "error", "abort", "insufficient_system_resource"),
}
_LARGEST_FIGURE = 10**9
_OPEN, _CLOSE = "<think>", "</think>"


class PendingCall:
    def __init__(self, id: str) -> None:
        self.id = id
        self.name = ""
        self.arguments: list[str] = []


class Reply(ABC):
    """A subclass reads one API's payloads. `take_pieces` gives what they added."""

    def __init__(self, framing: Events | Lines) -> None:
        self.framing = framing
        self.ended = False  # the API's last payload has arrived
        self.finish_reason: str | None = None
        self.usage = Usage(model_calls=1)
        self.calls: list[PendingCall] = []
        self.size = 0
        self.prompt_read = 0  # tokens so far, from a server that reports its progress
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._pieces: list[Piece] = []
        self._tags = ThinkTags()
        self._half_character = ""

    @abstractmethod
    def read_payload(self, payload: dict[str, Any]) -> None: ...

    def is_whole(self) -> bool:
        return self.ended

    def echo(self) -> Any:
        return None

    def read(self, data: str) -> None:
        if self.ended or not data.strip():
            return
        try:
            payload = json.loads(data)
            if not isinstance(payload, dict):
                raise ValueError("not an object")
            if payload.get("error"):
                raise read_failure(payload)
            self.read_payload(payload)
        except (ValueError, ValidationError, RecursionError) as error:
            raise Failure("provider", "sent something that is not a model's reply", data) from error

    def add_text(self, text: str) -> None:
        for piece in self._tags.feed(self._accept(text)):
            self._add(piece)

    def add_reasoning(self, text: str) -> None:
        self._add(ReasoningPiece(self._accept(text)))

    def count(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_REPLY_CHARACTERS:
            raise Failure("provider", f"sent a reply of more than {MAX_REPLY_CHARACTERS:,} characters")

    def take_pieces(self) -> list[Piece]:
        pieces, self._pieces = self._pieces, []
        return pieces

    def finish(self) -> Completion:
        for piece in self._tags.close():
            self._add(piece)
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        if not reasoning:
            reasoning, text = _split_at_lone_closer(text)
        calls = _parse_calls(self.calls)
        cut_off = calls is None or (self.finish_reason or "").lower() in _CUT_OFF_REASONS
        return Completion(
            text=text,
            reasoning=reasoning,
            tool_calls=() if cut_off or calls is None else calls,
            finish_reason=_mended(self.finish_reason),
            cut_off=cut_off,
            usage=_plausible(self.usage),
            echo=_mended(self.echo()),
        )

    def _accept(self, text: str) -> str:
        """JSON escapes a rare character as two halves, and a server may put them in different chunks."""
        self.count(len(text))
        text, self._half_character = self._half_character + text, ""
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half_character = text[:-1], text[-1]
        return text if text.isascii() else well_formed(text)

    def _add(self, piece: TextPiece | ReasoningPiece) -> None:
        if piece.text:
            (self._text if isinstance(piece, TextPiece) else self._reasoning).append(piece.text)
            self._pieces.append(piece)


class ThinkTags:
    """Turns a `<think>` block at the very start of the text into reasoning."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "text"] = "start"
        self._held = ""

    def feed(self, text: str) -> list[TextPiece | ReasoningPiece]:
        text, self._held = self._held + text, ""
        if self._state == "start":
            start = text.lstrip()
            if start.startswith(_OPEN):
                self._state, text = "thinking", start.removeprefix(_OPEN)
            elif _OPEN.startswith(start) and len(text) < 100:
                self._held = text
                return []
            else:
                self._state = "text"
        if self._state == "text":
            return [TextPiece(text)]
        thought, closer, rest = text.partition(_CLOSE)
        if closer:
            self._state = "text"
            return [ReasoningPiece(thought), TextPiece(rest)]
        cut = text.rfind("<")
        if cut >= 0 and _CLOSE.startswith(text[cut:]):
            thought, self._held = text[:cut], text[cut:]
        return [ReasoningPiece(thought)]

    def close(self) -> list[TextPiece | ReasoningPiece]:
        held, self._held = self._held, ""
        return [ReasoningPiece(held) if self._state == "thinking" else TextPiece(held)]


def _mended(value: Any) -> Any:
    """JSON can spell half a character, which no store or log could then encode."""
    try:
        return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
    except RecursionError:
        raise Failure("provider", "sent a reply that is nested too deeply") from None


def _plausible(usage: Usage) -> Usage:
    """An absurd figure is no reason to lose the reply, but must not reach a total."""
    absurd = (name for name, value in asdict(usage).items() if not 0 <= (value or 0) < _LARGEST_FIGURE)
    return replace(usage, **{name: getattr(Usage(), name) for name in absurd})


def _split_at_lone_closer(text: str) -> tuple[str, str]:
    """Some chat templates put the opening tag in the prompt. A closer inside JSON or code is only data."""
    thought, closer, rest = text.partition(_CLOSE)
    is_data = thought.lstrip().startswith(("{", "`")) or thought.count("```") % 2 or _OPEN in thought
    if closer and not is_data and re.match(r" *(\n|\{|```)", rest):
        return thought, rest
    return "", text


def _parse_calls(pending: list[PendingCall]) -> tuple[ToolCall, ...] | None:
    """None if any arguments stop short: mending them could write half a file."""
    calls: dict[str, ToolCall] = {}
    for call in pending:
        try:
            arguments = json.loads("".join(call.arguments).strip() or "null")
        except (ValueError, RecursionError):
            return None
        if not isinstance(arguments, dict | None):
            return None
        id = well_formed(call.id) or f"call_{len(calls)}"
        while id in calls:
            id += f"_{len(calls)}"
        calls[id] = ToolCall(id, well_formed(call.name), _mended(arguments or {}))
    return tuple(calls.values())
