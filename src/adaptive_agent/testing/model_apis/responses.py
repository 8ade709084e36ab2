"""OpenAI's Responses API, for an account that may store nothing."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from ...models.protocol import Completion, Message, ToolCall
from ..model import split_text
from .common import Request, event, image_at, is_sealed, legal_name, read_tool, require, seal


def read(body: dict[str, Any]) -> Request:
    require(body.get("store") is False, "'store' must be false for this organization.")
    require("max_tokens" not in body, "Unknown parameter: 'max_tokens'.")
    for tool in body.get("tools", []):
        schema = tool["parameters"]
        is_closed = schema.get("additionalProperties") is False
        is_strict = is_closed and set(schema.get("required", [])) == set(schema.get("properties", []))
        require(is_strict or tool.get("strict") is False, f"Invalid strict schema for {tool['name']!r}.")
    messages: list[Message] = []
    items: list[dict[str, Any]] = body["input"]
    for item, following in pairwise([*items, {}]):
        if item.get("type") == "reasoning":
            _check_reasoning(item, following)
        elif item.get("type") == "function_call":
            require(len(item["call_id"]) <= 64, "Invalid 'call_id': string too long.")
            call = ToolCall(item["call_id"], legal_name(item["name"]), json.loads(item["arguments"]))
            said = messages.pop() if messages[-1].role == "assistant" else Message("assistant", "")
            messages.append(replace(said, tool_calls=(*said.tool_calls, call)))
        else:
            messages.append(_message(item))
    return Request(messages, [read_tool(tool, "parameters") for tool in body.get("tools", [])])


def _check_reasoning(item: dict[str, Any], following: dict[str, Any]) -> None:
    thought = "".join(part["text"] for part in item["summary"])
    is_whole = is_sealed(item.get("encrypted_content"), thought)
    require(is_whole, f"The encrypted content for item {item.get('id')} could not be verified.")
    require(
        following.get("id"), "An item of type 'reasoning' was provided without its required following item."
    )


def _message(item: dict[str, Any]) -> Message:
    role, content = item.get("role", "tool"), item["content" if "content" in item else "output"]
    kinds = ("output_text",) if role == "assistant" else ("input_text", "input_image")
    parts = [{"type": kinds[0], "text": content}] if isinstance(content, str) else content
    require(all(part["type"] in kinds for part in parts), f"The parts for {role!r} must be one of {kinds}.")
    images = tuple(image_at(part["image_url"]) for part in parts if "image_url" in part)
    text = "".join(part.get("text", "") for part in parts)
    return Message(role, text, call_id=item.get("call_id", ""), images=images)


def write(reply: Completion, request: Request, chunk: int) -> Iterator[bytes | None]:
    yield event({"type": "response.created", "response": {"status": "in_progress", "output": []}})
    output = []
    for index, (item, kind, text) in enumerate(_items(reply)):
        item["id"] = f"item_{len(request.messages)}_{index}"
        start = {name: item[name] for name in ("type", "id", "call_id", "name") if name in item}
        yield event({"type": "response.output_item.added", "output_index": index, "item": start})
        for part in split_text(text, chunk):
            yield event({"type": f"response.{kind}.delta", "output_index": index, "delta": part})
        yield event({"type": "response.output_item.done", "output_index": index, "item": item})
        output.append(item)
    yield None
    status = "incomplete" if reply.cut_off else "completed"
    usage = {
        "input_tokens": reply.usage.input_tokens,
        "output_tokens": reply.usage.output_tokens,
        "input_tokens_details": {"cached_tokens": reply.usage.cached_tokens},
        "output_tokens_details": {"reasoning_tokens": reply.usage.reasoning_tokens},
    }
    why = {"reason": "max_output_tokens"} if reply.cut_off else None
    response = {"status": status, "output": output, "usage": usage, "incomplete_details": why, "error": None}
    yield event({"type": f"response.{status}", "response": response})


def _items(reply: Completion) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each output item, with the kind of its deltas and their text."""
    if thought := reply.reasoning:
        summary = [{"type": "summary_text", "text": thought}]
        item = {"type": "reasoning", "summary": summary, "encrypted_content": seal(thought)}
        yield item, "reasoning_summary_text", thought
    phase = "commentary" if reply.tool_calls else "final_answer"
    for kind, field, text in (("output_text", "text", reply.text), ("refusal", "refusal", reply.refusal)):
        if text:
            content = [{"type": kind, field: text}]
            yield {"type": "message", "role": "assistant", "phase": phase, "content": content}, kind, text
    for call in reply.tool_calls:
        text = json.dumps(call.arguments)
        item = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": text}
        yield item, "function_call_arguments", text
