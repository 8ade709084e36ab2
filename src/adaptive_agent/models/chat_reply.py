"""Read a Chat Completions stream, as the many servers that speak it really send it."""

import json
from typing import Any

from msgspec import Struct, convert

from ..core.result import Usage
from .failures import read_failure
from .protocol import Progress
from .reply import PendingCall, Reply

_QUIET_MILLISECONDS = 1500  # a shorter wait needs no progress


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None
    extra_content: dict[str, Any] | None = None  # Gemini's thought signature


class _Part(Struct):
    text: str | None = None
    thinking: "str | list[_Part] | None" = None


class _Delta(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[dict[str, Any]] | None = None
    extra_content: dict[str, Any] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None
    error: Any = None


class _Details(Struct):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None
    cost: Any = None


class _PromptProgress(Struct):
    processed: int = 0
    cache: int = 0
    total: int = 0
    time_ms: float = 0


class _Chunk(Struct):
    prompt_progress: _PromptProgress | None = None  # llama.cpp
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class ChatReply(Reply):
    def __init__(self) -> None:
        super().__init__()
        self._call_at: dict[int | None, PendingCall] = {}
        self._details: dict[str, dict[str, Any]] = {}
        self._extra_content: dict[str, Any] | None = None
        self._call_extras: dict[int, dict[str, Any]] = {}
        self._has_reasoning_content = False

    def read(self, data: str) -> None:
        if data == "[DONE]":
            self.ended = True
        super().read(data)

    def is_whole(self) -> bool:
        return self.ended or self.finish_reason is not None

    def echo(self) -> Any:
        fields = {
            "reasoning_details": list(self._details.values()),
            "extra_content": self._extra_content,
            # DeepSeek and Kimi refuse a call that comes back without the reasoning that led to it.
            "reasoning_content": self.calls and self._has_reasoning_content and self.reasoning,
        }
        parts = {
            "openai": {name: value for name, value in fields.items() if value},
            "openai_calls": self._call_extras and [self._call_extras.get(call.index) for call in self.calls],
        }
        return {name: part for name, part in parts.items() if part} or None

    def read_payload(self, payload: dict[str, Any]) -> None:
        chunk = convert(payload, _Chunk, strict=False)
        if chunk.prompt_progress:
            self._read_progress(chunk.prompt_progress)
        if chunk.usage:
            self.usage = _read_usage(chunk.usage)
        for choice in (chunk.choices or [])[:1]:
            if choice.error:
                raise read_failure(choice.error)
            self._read_delta(choice.delta or choice.message or _Delta())
            self.finish_reason = choice.finish_reason or self.finish_reason
            if choice.message and not choice.delta:
                self.ended = True

    def _read_progress(self, read: _PromptProgress) -> None:
        self.prompt_read = read.processed
        if read.time_ms > _QUIET_MILLISECONDS and read.total > read.cache:
            done, total = read.processed - read.cache, read.total - read.cache
            self.add_progress(Progress("The model is reading", done, total))

    def _read_delta(self, delta: _Delta) -> None:
        self.add_reasoning(delta.reasoning or delta.reasoning_content or "")
        self._has_reasoning_content |= bool(delta.reasoning_content)
        self.add_refusal(delta.refusal or "")
        content = delta.content or ""
        for part in [_Part(content)] if isinstance(content, str) else content:
            for thought in part.thinking if isinstance(part.thinking, list) else [_Part(part.thinking)]:
                self.add_reasoning(thought.text or "")
            self.add_text(part.text or "")
        for fragment in delta.reasoning_details or []:
            self._join_detail(fragment)
        for call in delta.tool_calls or []:
            self._read_call(call)
        self._extra_content = delta.extra_content or self._extra_content

    def _join_detail(self, fragment: dict[str, Any]) -> None:
        detail = self._details.setdefault(f"{fragment.get('index')} {fragment.get('type')}", {})
        for field, value in fragment.items():
            if field in ("text", "summary", "data", "signature") and isinstance(value, str):
                self.count(len(value))
                detail[field] = f"{detail.get(field) or ''}{value}"
            elif value is not None and detail.get(field) != value:
                self.count(len(field) + len(str(value)))
                detail[field] = value

    def _read_call(self, fragment: _Call) -> None:
        id = "" if fragment.id is None else str(fragment.id)
        function = fragment.function or _Function()
        call = self._call_at.get(fragment.index)
        if id and call and call.id and call.id != id:
            is_continuation = not function.name
            call = next((old for old in self.calls if old.id == id and is_continuation), None)
        if call is None:
            call = self.open_call(id, function.name or "")
        self._call_at[fragment.index] = self._call_at[None] = call
        call.id = call.id or id
        call.name = call.name or function.name or ""
        arguments = function.arguments
        self.add_arguments(call, json.dumps(arguments) if isinstance(arguments, dict) else arguments or "")
        if fragment.extra_content:
            self.count(len(str(fragment.extra_content)))
            self._call_extras[call.index] = fragment.extra_content


def _read_usage(usage: _Usage) -> Usage:
    return Usage(
        input_tokens=usage.prompt_tokens or 0,
        output_tokens=usage.completion_tokens or 0,
        cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens or 0,
        reasoning_tokens=(usage.completion_tokens_details or _Details()).reasoning_tokens or 0,
        model_calls=1,
        cost_usd=usage.cost if type(usage.cost) in (int, float) else None,
    )
