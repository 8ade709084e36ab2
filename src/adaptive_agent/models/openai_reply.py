"""Read a Chat Completions stream, as the many servers that speak it really send it."""

import json
from typing import Any

from msgspec import Struct, convert

from ..core.result import Usage
from .failures import read_failure
from .lines import Events
from .reply import PendingCall, Reply


class _Function(Struct):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(Struct):
    index: int | None = None
    id: str | int | None = None
    function: _Function | None = None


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


class _Chunk(Struct):
    prompt_progress: _PromptProgress | None = None  # llama.cpp
    choices: list[_Choice] | None = None
    usage: _Usage | None = None


class OpenAIReply(Reply):
    def __init__(self) -> None:
        super().__init__(Events())
        self._call_at: dict[int | None, PendingCall] = {}
        self._details: dict[str, dict[str, Any]] = {}
        self._extra_content: dict[str, Any] | None = None

    def read(self, data: str) -> None:
        if data == "[DONE]":
            self.ended = True
        super().read(data)

    def is_whole(self) -> bool:
        return self.ended or self.finish_reason is not None

    def echo(self) -> Any:
        fields = {"reasoning_details": list(self._details.values()), "extra_content": self._extra_content}
        kept = {name: value for name, value in fields.items() if value}
        return {"openai": kept} if kept else None

    def read_payload(self, payload: dict[str, Any]) -> None:
        chunk = convert(payload, _Chunk, strict=False)
        if chunk.prompt_progress:
            self.prompt_read = chunk.prompt_progress.processed
        if chunk.usage:
            self.usage = _read_usage(chunk.usage)
        for choice in (chunk.choices or [])[:1]:
            if choice.error:
                raise read_failure(choice.error)
            self._read_delta(choice.delta or choice.message or _Delta())
            self.finish_reason = choice.finish_reason or self.finish_reason
            if choice.message and not choice.delta:
                self.ended = True

    def _read_delta(self, delta: _Delta) -> None:
        self.add_reasoning(delta.reasoning or delta.reasoning_content or "")
        content = delta.content or delta.refusal or ""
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
            call = PendingCall(id)
            self.calls.append(call)
        self._call_at[fragment.index] = self._call_at[None] = call
        call.id = call.id or id
        call.name = call.name or function.name or ""
        arguments = function.arguments
        call.arguments.append(json.dumps(arguments) if isinstance(arguments, dict) else arguments or "")
        self.count(len(id) + len(function.name or "") + len(call.arguments[-1]) + 1)


def _read_usage(usage: _Usage) -> Usage:
    return Usage(
        input_tokens=usage.prompt_tokens or 0,
        output_tokens=usage.completion_tokens or 0,
        cached_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens or 0,
        reasoning_tokens=(usage.completion_tokens_details or _Details()).reasoning_tokens or 0,
        model_calls=1,
        cost_usd=usage.cost if type(usage.cost) in (int, float) else None,
    )
