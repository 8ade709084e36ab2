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
from .protocol import CallPiece, Completion, Piece, Progress, ReasoningPiece, TextPiece, ToolCall

MAX_REPLY_CHARACTERS = 2_000_000

_LIMIT_REASONS = {"length", "max_tokens"}
_REFUSAL_REASONS = {"content_filter", "refusal"}
_CUT_OFF_REASONS = {
    *_LIMIT_REASONS,
    *("model_length", "model_context_window_exceeded", "schema_enforcement_failed", "function_call_filter"),
    *("pause_turn", "error", "abort", "insufficient_system_resource"),
}
_LARGEST_FIGURE = 10**9
_OPEN, _CLOSE = "<think>", "</think>"


class PendingCall:
    def __init__(self, index: int, id: str, name: str) -> None:
        self.index = index
        self.id = id
        self.name = name
        self.arguments: list[str] = []


class Reply(ABC):
    """A subclass reads one API's payloads. `take_pieces` gives what they added."""

    json_lines = False  # in place of server-sent events

    def __init__(self) -> None:
        self.ended = False  # the API's last payload has arrived
        self.finish_reason: str | None = None
        self.stopped_early = False  # whatever the finish reason
        self.is_writing = False  # in the middle of text or a call, where tokens should keep coming
        self.usage = Usage(model_calls=1)
        self.calls: list[PendingCall] = []
        self.size = 0
        self.prompt_read = 0  # tokens so far, from a server that reports its progress
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._pieces: list[Piece] = []
        self._tags = ThinkTags()
        self._half_character = ""

    @property
    def reasoning(self) -> str:
        return "".join(self._reasoning)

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

    def add_refusal(self, text: str) -> None:
        self._refusal.append(self._accept(text))

    def add_progress(self, progress: Progress) -> None:
        self._pieces.append(progress)

    def open_call(self, id: str, name: str) -> PendingCall:
        self.count(len(id) + len(name) + 1)
        self.calls.append(PendingCall(len(self.calls), id, name))
        return self.calls[-1]

    def add_arguments(self, call: PendingCall, text: str) -> None:
        if text := self._accept(text):
            self.is_writing = True
            call.arguments.append(text)
            self._pieces.append(CallPiece(call.index, well_formed(call.name), text))

    def ran_out_while_thinking(self) -> bool:
        return self._reason() in _LIMIT_REASONS and not self.calls and not "".join(self._text).strip()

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
        text, reasoning, refusal = "".join(self._text), self.reasoning, "".join(self._refusal)
        if not reasoning:
            reasoning, text = _split_at_lone_closer(text)
        if not refusal and self._reason() in _REFUSAL_REASONS:
            refusal = well_formed(f"It gave only the reason {self.finish_reason!r}.")
        calls = _parse_calls(self.calls)
        cut_off = calls is None or bool(refusal) or self.stopped_early or self._reason() in _CUT_OFF_REASONS
        return Completion(
            text=text,
            reasoning=reasoning,
            tool_calls=() if cut_off or calls is None else calls,
            finish_reason=_mended(self.finish_reason),
            cut_off=cut_off,
            refusal=refusal or None,
            usage=_plausible(self.usage),
            echo=_mended(self.echo()),
        )

    def _reason(self) -> str:
        """Gemini adds a detail after a colon."""
        return (self.finish_reason or "").partition(":")[0].lower()

    def _accept(self, text: str) -> str:
        """JSON escapes a rare character as two halves, and a server may put them in different chunks."""
        self.count(len(text))
        text, self._half_character = self._half_character + text, ""
        if text and "\ud800" <= text[-1] <= "\udbff":
            text, self._half_character = text[:-1], text[-1]
        return text if text.isascii() else well_formed(text)

    def _add(self, piece: TextPiece | ReasoningPiece) -> None:
        if piece.text:
            self.is_writing = isinstance(piece, TextPiece)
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
        text = "".join(call.arguments).strip() or "null"
        try:
            arguments, fault = _parse_arguments(text), ""
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and _stops_short(error):
                return None
            arguments, fault = {}, f"The arguments are not a JSON object: {error}."
        id = well_formed(call.id) or f"call_{len(calls)}"
        while id in calls:
            id += f"_{len(calls)}"
        calls[id] = ToolCall(id, well_formed(call.name), arguments, fault)
    return tuple(calls.values())


def _parse_arguments(text: str) -> dict[str, Any]:
    arguments = json.loads(text, strict=False)  # a raw line break in a string can mean only one thing
    if not isinstance(arguments, dict | None):
        raise ValueError(f"they are of the type {type(arguments).__name__}")
    mended: dict[str, Any] = json.loads(
        well_formed(json.dumps(arguments or {}, ensure_ascii=False, allow_nan=False))
    )
    return mended


def _stops_short(error: json.JSONDecodeError) -> bool:
    return (
        error.msg.startswith("Unterminated")
        or not error.doc.endswith(("}", "]"))
        or error.pos >= len(error.doc)
    )
