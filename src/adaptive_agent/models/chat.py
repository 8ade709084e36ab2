"""Write a Chat Completions request."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Any

from ..core.content import Image
from .chat_reply import ChatReply
from .dialect import Dialect, Fetch, Options, data_url, function_schema, own_echo
from .failures import Failure
from .listing import read_traits
from .protocol import Message, ToolCall, ToolSchema, Traits

# Gemini wants a signature on each call. Google documents this one for calls that another model made.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")


class ChatDialect(Dialect):
    optional = {
        field: field for field in ("temperature", "stream_options", "cache_control", "reasoning_effort")
    }
    refuses_echo = "reasoning_details|reasoning_content|extra_content|signature|thinking"

    def __init__(self, url: str, listing_url: str, model: str, options: Options) -> None:
        fields = {
            "model": model,
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": options.temperature,
            "max_tokens": options.max_tokens,
            "reasoning_effort": options.effort,
        }
        super().__init__(url, fields)
        self._listing_url = listing_url
        self._tried: set[str] = set()

    def body(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, Any]:
        body = {**self.fields, "messages": list(self._encode_all(messages))}
        if tools:
            body["tools"] = [{"type": "function", "function": function_schema(tool)} for tool in tools]
        return body

    def new_reply(self, tools: Sequence[ToolSchema]) -> ChatReply:
        return ChatReply()

    async def look_up(self, fetch: Fetch, assumed: Traits) -> Traits:
        return read_traits(await fetch(self._listing_url, None), self.fields["model"], assumed)

    def learn(self, failure: Failure) -> str | None:
        if failure.rejects("missing.*thought_signature"):
            self._tried.add("unsigned")
        for field, other in (_LIMIT_FIELDS, _LIMIT_FIELDS[::-1]):
            if field in self.fields and other not in self._tried and failure.rejects(field):
                self._tried.add(field)
                self.fields[other] = self.fields.pop(field)
        if "no effort" not in self._tried and failure.rejects("tools with reasoning_effort"):
            self._tried.add("no effort")
            self.fields["reasoning_effort"] = "none"
            return "takes tools only with reasoning off. To have both, set AGENT_PROVIDER=openai-responses"
        return super().learn(failure)

    def _encode_all(self, messages: Sequence[Message]) -> Iterator[dict[str, Any]]:
        """A result can hold only text, so its images follow the last result, as if from the user."""
        for are_results, group in groupby(messages, lambda message: message.role == "tool"):
            run = list(group)
            yield from map(self._encode, run)
            if are_results and (images := [image for message in run for image in message.images]):
                yield {"role": "user", "content": _content("The images from those results:", images)}

    def _encode(self, message: Message) -> dict[str, Any]:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.content or "(empty)"}
        encoded = {
            **(own_echo(message, "openai", dict[str, Any]) or {}),
            "role": message.role,
            "content": _content(message.content, message.images),
        }
        if message.tool_calls:
            extras = (own_echo(message, "openai_calls", list[Any]) or [])[: len(message.tool_calls)]
            encoded["tool_calls"] = [self._call(*pair) for pair in zip_longest(message.tool_calls, extras)]
            encoded["content"] = message.content if message.content.strip() else None
        return encoded

    def _call(self, call: ToolCall, extra: Any) -> dict[str, Any]:
        function = {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)}
        encoded = {"id": call.id, "type": "function", "function": function}
        extra = extra or (_UNSIGNED if "unsigned" in self._tried else None)
        return {**encoded, "extra_content": extra} if extra else encoded


def _content(text: str, images: Sequence[Image]) -> str | list[dict[str, Any]]:
    if not images:
        return text
    pictures = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
    return [{"type": "text", "text": text}, *pictures] if text.strip() else pictures
