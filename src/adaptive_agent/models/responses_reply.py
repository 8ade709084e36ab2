"""Read a stream of OpenAI's Responses API."""

from typing import Any

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from ..core.result import Usage
from .failures import read_failure
from .reply import PendingCall, Reply


class Echoed(Struct, omit_defaults=True):
    """An output item, as an echo stores it. A call only marks its place: the message has the rest."""

    type: str
    id: str | None = None
    text: str = ""
    phase: str | None = None
    summary: list[dict[str, Any]] = []
    encrypted_content: str | None = None


class _Part(Struct):
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str = ""
    id: str | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""
    content: list[_Part] | None = None
    phase: str | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    reason: str | None = None


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: _Details | None = None
    output_tokens_details: _Details | None = None


class _Response(Struct):
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: _Details | None = None
    error: Any = None


class _Event(Struct):
    output_index: int = 0
    summary_index: int = 0
    delta: str = ""
    item: _Item | None = None
    response: _Response | None = None


class ResponsesReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._done: dict[int, Echoed] = {}
        self._call_at: dict[int, PendingCall] = {}
        self._streamed: set[int] = set()

    def read_payload(self, payload: dict[str, Any]) -> None:
        match payload.get("type"):
            case "error":
                raise read_failure(payload)
            case "response.completed" | "response.incomplete" | "response.failed":
                self._end(convert(payload, _Event).response or _Response())
            case None if payload.get("object") == "response":  # from a server that does not stream
                self._end(convert(payload, _Response))
            case "response.output_item.added":
                event = convert(payload, _Event)
                self._open(event.output_index, event.item or _Item())
            case "response.output_item.done":
                event = convert(payload, _Event)
                self._close(event.output_index, event.item or _Item())
            case "response.reasoning_summary_part.added":
                self.add_reasoning("\n\n" if convert(payload, _Event).summary_index else "")
            case str(kind) if kind.endswith(".delta"):
                self._extend(kind.removeprefix("response.").removesuffix(".delta"), convert(payload, _Event))

    def echo(self) -> Any:
        items = [item for _, item in sorted(self._done.items())]
        if any(item.type == "reasoning" and not item.encrypted_content for item in items):
            # Such reasoning cannot be sent back, and an id would make the server look for it.
            items = [replace(item, id=None) for item in items if item.type != "reasoning"]
        needed = any(item.type == "reasoning" or item.phase for item in items)
        return {"responses": to_builtins(items)} if needed else None

    def _open(self, index: int, item: _Item) -> None:
        self.count(1)
        if item.type == "function_call" and index not in self._call_at:
            self._call_at[index] = self.open_call(item.call_id, item.name)

    def _extend(self, kind: str, event: _Event) -> None:
        self._streamed.add(event.output_index)
        if kind == "output_text":
            self.add_text(event.delta)
        elif kind == "refusal":
            self.add_refusal(event.delta)
        elif kind in ("reasoning_summary_text", "reasoning_text"):
            self.add_reasoning(event.delta)
        elif kind == "function_call_arguments":
            if event.output_index not in self._call_at:
                raise ValueError("arguments came before their call")
            self.add_arguments(self._call_at[event.output_index], event.delta)

    def _close(self, index: int, item: _Item) -> None:
        self._open(index, item)
        parts = item.content or [] if item.type == "message" else []
        text, thoughts = "".join(part.text for part in parts), [part.text for part in item.summary or []]
        if index not in self._streamed:
            self._streamed.add(index)
            self.add_reasoning("\n\n".join(thoughts))
            self.add_text(text)
            self.add_refusal("".join(part.refusal for part in parts))
            if index in self._call_at:
                self.add_arguments(self._call_at[index], item.arguments)
        if item.type in ("reasoning", "message", "function_call"):
            self.count(len(item.encrypted_content or ""))
            summary = [{"type": "summary_text", "text": thought} for thought in thoughts]
            self._done[index] = Echoed(item.type, item.id, text, item.phase, summary, item.encrypted_content)
        self.is_writing = False  # the model may think again, in silence, before its next item

    def _end(self, response: _Response) -> None:
        if response.error or response.status == "failed":
            raise read_failure(response.error or "The response failed.")
        for index, item in enumerate(response.output or []):
            if index not in self._done:
                self._close(index, item)
        reason = (response.incomplete_details or _Details()).reason
        self.finish_reason = reason or response.status
        self.stopped_early = response.status == "incomplete"
        usage = response.usage or _Usage()
        self.usage = Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=(usage.input_tokens_details or _Details()).cached_tokens or 0,
            reasoning_tokens=(usage.output_tokens_details or _Details()).reasoning_tokens or 0,
            model_calls=1,
        )
        self.ended = True
