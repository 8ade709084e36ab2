"""Chat Completions."""

import json
from collections.abc import Iterator
from typing import Any

from ...models.protocol import Completion, Message, ToolCall
from ..model import split_text
from .common import Request, event, image_at, legal_name, read_tool, require


def read(body: dict[str, Any]) -> Request:
    require(body.get("tools") != [], "Invalid 'tools': empty array.")
    tools = [read_tool(tool["function"], "parameters") for tool in body.get("tools", [])]
    return Request([_message(item) for item in body.get("messages", [])], tools)


def _message(item: dict[str, Any]) -> Message:
    content, functions = item.get("content"), [(c["id"], c["function"]) for c in item.get("tool_calls") or []]
    require(content is not None or functions, "Invalid value for 'content': expected a string, got null.")
    parts: list[Any] = content if isinstance(content, list) else [{"text": content or ""}]
    images = tuple(image_at(part["image_url"]["url"]) for part in parts if "image_url" in part)
    require(item["role"] == "user" or not images, "Such parts are only allowed in the role 'user'.")
    return Message(
        item["role"],
        "".join(part.get("text", "") for part in parts),
        tool_calls=tuple(
            ToolCall(id, legal_name(f["name"]), json.loads(f["arguments"])) for id, f in functions
        ),
        call_id=item.get("tool_call_id", ""),
        images=images,
    )


def write(reply: Completion, request: Request, chunk: int) -> Iterator[bytes | None]:
    yield _delta({"role": "assistant"})
    texts = {"reasoning_content": reply.reasoning, "content": reply.text, "refusal": reply.refusal or ""}
    for field, text in texts.items():
        for part in split_text(text, chunk):
            yield _delta({field: part})
    yield None
    for index, call in enumerate(reply.tool_calls):
        yield _delta({"tool_calls": [{"index": index, "id": call.id, "function": {"name": call.name}}]})
        for part in split_text(json.dumps(call.arguments), chunk):
            yield _delta({"tool_calls": [{"index": index, "function": {"arguments": part}}]})
    usual = "tool_calls" if reply.tool_calls else "stop"
    yield _delta({}, "length" if reply.cut_off else reply.finish_reason or usual)
    counts = {
        "prompt_tokens": reply.usage.input_tokens,
        "completion_tokens": reply.usage.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": reply.usage.reasoning_tokens},
    }
    yield event({"object": "chat.completion.chunk", "choices": [], "usage": counts})
    yield b"data: [DONE]\n\n"


def _delta(delta: dict[str, Any], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return event({"object": "chat.completion.chunk", "choices": [choice]})
