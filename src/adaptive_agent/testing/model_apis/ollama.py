"""Ollama's own API."""

import json
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from ...core.content import Image
from ...models.protocol import Completion, Message, ToolCall
from ..model import split_text
from .common import Request, read_tool, require


def read(body: dict[str, Any]) -> Request:
    tools = [read_tool(tool["function"], "parameters") for tool in body.get("tools", [])]
    return Request([_message(item) for item in body["messages"]], tools)


def _message(item: dict[str, Any]) -> Message:
    sent = item.get("tool_calls", [])
    calls = tuple(ToolCall(c.get("id", ""), c["function"]["name"], c["function"]["arguments"]) for c in sent)
    require(isinstance(item["content"], str), "json: cannot unmarshal content, which must be of type string")
    require(all(isinstance(call.arguments, dict) for call in calls), "json: cannot unmarshal arguments")
    images = tuple(Image(b64decode(data, validate=True)) for data in item.get("images", []))
    return Message(
        item["role"], item["content"], tool_calls=calls, call_id=item.get("tool_call_id", ""), images=images
    )


def write(reply: Completion, request: Request, chunk: int) -> Iterator[bytes | None]:
    for field, text in (("thinking", reply.reasoning), ("content", reply.text)):
        for part in split_text(text, chunk):
            yield _line({field: part})
    yield None
    for call in reply.tool_calls:
        function = {"name": call.name, "arguments": call.arguments}
        yield _line({"tool_calls": [{"id": call.id, "function": function}]})
    counts = {"prompt_eval_count": reply.usage.input_tokens, "eval_count": reply.usage.output_tokens}
    yield _line({}, done=True, done_reason="length" if reply.cut_off else "stop", **counts)


def _line(message: dict[str, Any], **fields: Any) -> bytes:
    line = {"message": {"role": "assistant", "content": "", **message}, "done": False, **fields}
    return f"{json.dumps(line)}\n".encode()
