"""Write a request to OpenAI's Responses API. Nothing is stored there, so each request holds all the state."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .dialect import Dialect, Fetch, Options, data_url, function_schema, own_echo, without_none
from .failures import Failure
from .listing import read_traits
from .outgoing import digest, plain_id
from .protocol import Message, ToolCall, ToolSchema, Traits
from .responses_reply import Echoed, ResponsesReply


class ResponsesDialect(Dialect):
    optional = {
        "temperature": "temperature",
        "include": r"^include\b|'include'|encrypted content is not supported",
        "prompt_cache_key": "prompt_cache_key",
    }
    refuses_echo = r"encrypted.content|'reasoning' item|type 'reasoning'|\bphase\b"

    def __init__(self, url: str, listing_url: str, model: str, options: Options) -> None:
        fields = {
            "model": model,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "reasoning": without_none({"effort": options.effort, "summary": "auto"}),
            "temperature": options.temperature,
            "max_output_tokens": options.max_tokens,
            "prompt_cache_key": "",
        }
        super().__init__(url, fields)
        self._listing_url = listing_url

    def body(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, Any]:
        body = {**self.fields, "input": [item for message in messages for item in _items(message)]}
        if "prompt_cache_key" in body:  # requests with one key are routed to where their prefix is cached
            body["prompt_cache_key"] = digest("".join(m.content for m in messages if m.role == "system"))
        if tools:
            # Strict, which is the default here, would refuse a schema with an optional or free-form argument.
            body["tools"] = [{"type": "function", **function_schema(tool), "strict": False} for tool in tools]
        return body

    def new_reply(self, tools: Sequence[ToolSchema]) -> ResponsesReply:
        return ResponsesReply()

    async def look_up(self, fetch: Fetch, assumed: Traits) -> Traits:
        return read_traits(await fetch(self._listing_url, None), self.fields["model"], assumed)

    def learn(self, failure: Failure) -> str | None:
        reasoning = self.fields.get("reasoning", {})
        for part in reasoning:
            if failure.rejects(rf"reasoning\.{part}|^reasoning |'reasoning' is not supported"):
                rest = {name: value for name, value in reasoning.items() if name != part}
                self.fields = without_none(self.fields | {"reasoning": rest or None})
                return "does not take this effort, so it is left out" if part == "effort" else None
        return super().learn(failure)


def _items(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        id = plain_id(message.call_id)
        yield {"type": "function_call_output", "call_id": id, "output": _content(message)}
    elif message.role != "assistant":
        yield {"role": message.role, "content": _content(message)}
    elif (echoed := own_echo(message, "responses", list[Echoed])) and _is_as_received(message, echoed):
        calls = iter(message.tool_calls)
        for item in echoed:
            fields = _call(next(calls)) if item.type == "function_call" else _replayed(item)
            yield without_none({**fields, "id": item.id})
    else:
        # Reasoning is refused without the very items that followed it.
        if message.content or not message.tool_calls:
            phase = next((item.phase for item in reversed(echoed or []) if item.phase), None)
            yield without_none({"role": "assistant", "content": message.content, "phase": phase})
        yield from map(_call, message.tool_calls)


def _is_as_received(message: Message, echoed: list[Echoed]) -> bool:
    calls = sum(item.type == "function_call" for item in echoed)
    text = "".join(item.text for item in echoed)
    return (text, calls) == (message.content, len(message.tool_calls)) and echoed[-1].type != "reasoning"


def _replayed(item: Echoed) -> dict[str, Any]:
    if item.type == "reasoning":
        return {"type": "reasoning", "summary": item.summary, "encrypted_content": item.encrypted_content}
    message = {"type": "message", "role": "assistant", "phase": item.phase}
    if item.id is None:
        return {**message, "content": item.text}
    content = [{"type": "output_text", "text": item.text, "annotations": []}]
    return {**message, "status": "completed", "content": content}


def _call(call: ToolCall) -> dict[str, Any]:
    arguments = json.dumps(call.arguments, ensure_ascii=False)
    return {"type": "function_call", "call_id": plain_id(call.id), "name": call.name, "arguments": arguments}


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not message.images:
        return message.content
    images = [{"type": "input_image", "image_url": data_url(one), "detail": "auto"} for one in message.images]
    return [{"type": "input_text", "text": message.content}, *images]
