"""Read a stream of Anthropic's Messages API."""

import json
from typing import Any

from msgspec import Struct, convert

from ..core.result import Usage
from .reply import PendingCall, Reply

# The fields of each block that go back with the next request. A call only marks its place among the others.
_ECHOED = {
    "text": ("text",),
    "thinking": ("thinking", "signature"),
    "redacted_thinking": ("data",),
    "tool_use": (),
}


class _StopDetails(Struct):
    category: str | None = None
    explanation: str | None = None


class _Content(Struct):
    """The start of a block, or a delta."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str = ""
    data: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    partial_json: str = ""
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None


class _Message(Struct):
    type: str = ""
    content: list[_Content] = []
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    usage: dict[str, Any] | None = None


class _Event(Struct):
    index: int = 0
    message: _Message | None = None
    content_block: _Content | None = None
    delta: _Content | None = None
    usage: dict[str, Any] | None = None


class _Block:
    def __init__(self, start: _Content) -> None:
        self.type = start.type
        self.parts: list[_Content] = []
        self.call: PendingCall | None = None


class AnthropicReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, _Block] = {}
        self._counts: dict[str, int] = {}

    def read_payload(self, payload: dict[str, Any]) -> None:
        match payload.get("type"):
            case "message_start":
                self._read_message(convert(payload, _Event).message or _Message())
            case "content_block_start":
                event = convert(payload, _Event)
                self._open(event.index, event.content_block or _Content())
            case "content_block_delta":
                event = convert(payload, _Event)
                if event.index not in self._blocks:
                    raise ValueError("a delta came before its block")
                self._extend(self._blocks[event.index], event.delta or _Content())
            case "message_delta":
                event = convert(payload, _Event)
                end = event.delta or _Content()
                self._read_message(
                    _Message(stop_reason=end.stop_reason, stop_details=end.stop_details, usage=event.usage)
                )
            case "content_block_stop":
                self.is_writing = False
            case "message_stop":
                self.ended = True
            case "message":  # from a server that does not stream
                self._read_message(convert(payload, _Message))
                self.ended = True

    def echo(self) -> Any:
        blocks = [
            {"type": block.type}
            | {field: "".join(getattr(part, field) for part in block.parts) for field in _ECHOED[block.type]}
            for _, block in sorted(self._blocks.items())
            if block.type in _ECHOED
        ]
        blocks = [block for block in blocks if block.get("signature") != ""]  # unsigned thinking is refused
        return {"anthropic": blocks} if any("thinking" in block["type"] for block in blocks) else None

    def _read_message(self, message: _Message) -> None:
        for index, content in enumerate(message.content):
            self._open(index, content)
        self.finish_reason = message.stop_reason or self.finish_reason
        if message.stop_reason == "refusal" and (why := message.stop_details):
            self.add_refusal(f"{why.explanation or ''} {f'({why.category})' if why.category else ''}".strip())
        usage = message.usage or {}
        counts = usage | convert(usage.get("output_tokens_details") or {}, dict[str, Any])
        self._counts |= {name: count for name, count in counts.items() if isinstance(count, int)}
        cached = self._counts.get("cache_read_input_tokens", 0)
        fresh = self._counts.get("input_tokens", 0) + self._counts.get("cache_creation_input_tokens", 0)
        self.usage = Usage(
            input_tokens=fresh + cached,
            output_tokens=self._counts.get("output_tokens", 0),
            cached_tokens=cached,
            reasoning_tokens=self._counts.get("thinking_tokens", 0),
            model_calls=1,
        )

    def _open(self, index: int, start: _Content) -> None:
        block = self._blocks[index] = _Block(start)
        if start.type == "tool_use":
            block.call = self.open_call(start.id, start.name)
            start.partial_json = json.dumps(start.input) if start.input else ""
        self.count(1)
        self._extend(block, start)

    def _extend(self, block: _Block, part: _Content) -> None:
        self.count(len(part.signature) + len(part.data))
        if block.type == "text":
            self.add_text(part.text)
        elif block.type == "thinking":
            self.add_reasoning(part.thinking)
        if block.call:
            self.add_arguments(block.call, part.partial_json)
        elif block.type in _ECHOED:
            block.parts.append(part)
