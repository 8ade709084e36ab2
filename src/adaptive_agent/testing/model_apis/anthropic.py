"""Anthropic's Messages API."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from ...core.content import Image
from ...models.protocol import Completion, Message, ToolCall
from ..model import split_text
from .common import Request, event, is_sealed, legal_name, read_tool, require, seal

Block = dict[str, Any]


def read(body: dict[str, Any]) -> Request:
    require(body.get("max_tokens"), "max_tokens: Field required")
    require(body["messages"][-1]["role"] == "user", "The conversation must end with a user message.")
    system, tools = _blocks(body.get("system", [])), body.get("tools", [])
    blocks = [block for turn in body["messages"] for block in _blocks(turn["content"])]
    marks = sum("cache_control" in block for block in (*tools, *system, *blocks))
    require(marks <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    require(len(set(ids)) == len(ids), "`tool_use` ids must be unique.")
    require(all(re.fullmatch(r"[\w-]+", id, re.ASCII) for id in ids), "An id does not match the pattern.")
    messages = [Message("system", _text([block])) for block in system]
    for turn in body["messages"]:
        blocks = _blocks(turn["content"])
        require(blocks, "All messages must have non-empty content.")
        messages += [_assistant(blocks, messages)] if turn["role"] == "assistant" else _user(blocks)
    return Request(messages, [read_tool(tool, "input_schema") for tool in tools])


def _blocks(content: str | list[Block]) -> list[Block]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(blocks: list[Block]) -> str:
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    require(all(text.strip() for text in texts), "Text content blocks must contain non-whitespace text.")
    return "".join(texts)


def _images(blocks: list[Block]) -> tuple[Image, ...]:
    sources = (block["source"] for block in blocks if block["type"] == "image")
    return tuple(Image(b64decode(source["data"], validate=True), source["media_type"]) for source in sources)


def _assistant(blocks: list[Block], before: list[Message]) -> Message:
    for place, block in enumerate(blocks):
        if block["type"] == "thinking":
            is_whole = is_sealed(block.get("signature"), f"{place} {block['thinking']}", before)
            require(is_whole, "Invalid `signature` in `thinking` block")
    uses = (block for block in blocks if block["type"] == "tool_use")
    calls = tuple(ToolCall(use["id"], legal_name(use["name"]), use["input"]) for use in uses)
    return Message("assistant", _text(blocks), tool_calls=calls)


def _user(blocks: list[Block]) -> list[Message]:
    """A message for each result and each text. An image belongs to the text before it."""
    groups: list[list[Block]] = []
    for block in blocks:
        if block["type"] == "image" and groups and groups[-1][0]["type"] != "tool_result":
            groups[-1].append(block)
        else:
            groups.append([block])
    return [
        _result(group[0])
        if group[0]["type"] == "tool_result"
        else Message("user", _text(group), images=_images(group))
        for group in groups
    ]


def _result(block: Block) -> Message:
    content, is_error = _blocks(block.get("content", [])), block.get("is_error", False)
    return Message(
        "tool", _text(content), call_id=block["tool_use_id"], is_error=is_error, images=_images(content)
    )


def write(reply: Completion, request: Request, chunk: int) -> Iterator[bytes | None]:
    cached = reply.usage.cached_tokens
    usage = {"input_tokens": reply.usage.input_tokens - cached, "cache_read_input_tokens": cached}
    yield event({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}})
    for index, (start, deltas) in enumerate(_content(reply, request, chunk)):
        yield event({"type": "content_block_start", "index": index, "content_block": start})
        for delta in deltas:
            yield event({"type": "content_block_delta", "index": index, "delta": delta})
        yield event({"type": "content_block_stop", "index": index})
    yield None
    end: Block = {
        "stop_reason": "max_tokens" if reply.cut_off else "tool_use" if reply.tool_calls else "end_turn"
    }
    if reply.refusal:
        end = {"stop_reason": "refusal", "stop_details": {"type": "refusal", "explanation": reply.refusal}}
    details = {"thinking_tokens": reply.usage.reasoning_tokens}
    spent = {"output_tokens": reply.usage.output_tokens, "output_tokens_details": details}
    yield event({"type": "message_delta", "delta": end, "usage": spent})
    yield event({"type": "message_stop"})


def _content(reply: Completion, request: Request, chunk: int) -> Iterator[tuple[Block, list[Block]]]:
    def deltas(kind: str, field: str, text: str) -> list[Block]:
        return [{"type": f"{kind}_delta", field: part} for part in split_text(text, chunk)]

    if reply.reasoning:
        signature = {"type": "signature_delta", "signature": seal(f"0 {reply.reasoning}", request.messages)}
        start = {"type": "thinking", "thinking": "", "signature": ""}
        yield start, [*deltas("thinking", "thinking", reply.reasoning), signature]
    if reply.text:
        yield {"type": "text", "text": ""}, deltas("text", "text", reply.text)
    for call in reply.tool_calls:
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        yield use, deltas("input_json", "partial_json", json.dumps(call.arguments))
