"""Anthropic's Messages API."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote

from msgspec import Struct, convert

from .anthropic_reply import AnthropicReply
from .dialect import Dialect, Effort, Fetch, Options, base64_of, found, object_schema, own_echo
from .endpoint import Endpoint
from .failures import Failure
from .outgoing import plain_id
from .protocol import Health, Message, ModelError, ToolCall, ToolSchema, Traits
from .served import ServedModel

Block = dict[str, Any]

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
_FIRST_LIMIT, _HIGHEST_LIMIT = 32_000, 64_000  # thinking counts towards the limit


class Anthropic(ServedModel):
    """`timeout` and `first_token_timeout` are as for `OpenAI`.

    With no `max_tokens`, the limit is 32,000, and is raised once if thinking uses all of it.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.anthropic.com/v1",
        api_key: str | None = None,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        effort: Effort | None = None,
        context_window: int | None = None,
        retries: int = 3,
    ) -> None:
        endpoint = Endpoint(
            base_url,
            api_key=api_key,
            timeout=timeout,
            first_token_timeout=first_token_timeout,
            retries=retries,
        )
        options = Options(temperature=temperature, max_tokens=max_tokens, effort=effort)
        super().__init__(model, endpoint, context_window, options)

    async def check(self) -> Health:
        """Look the model up by name, which works for an alias too."""
        from .health import fetch_for_check

        try:
            await fetch_for_check(self._endpoint, self._headers(), self._model_url())
        except ModelError as error:
            return Health(False, str(error))
        return Health(True, f"{self._endpoint.subject} answers and has {self.name}.")

    def _dialect(self) -> Dialect:
        return AnthropicDialect(self._url("/messages"), self._model_url(), self.name, self._options)

    def _model_url(self) -> str:
        return self._url(f"/models/{quote(self.name, safe='')}")

    def _url(self, path: str) -> str:
        # Anthropic's own libraries take a base URL without the version.
        return self._endpoint.url(path if self._endpoint.has_path else f"/v1{path}", without=("/messages",))

    def _headers(self) -> dict[str, str]:
        key = {"x-api-key": self._endpoint.api_key} if self._endpoint.api_key else {}
        return {"anthropic-version": "2023-06-01", **key}


class _Support(Struct):
    supported: bool | None = None
    types: "dict[str, _Support]" = {}


class _Capabilities(Struct):
    image_input: _Support | None = None
    thinking: _Support | None = None


class _ModelInfo(Struct):
    max_input_tokens: int | None = None
    max_tokens: int | None = None
    capabilities: _Capabilities | None = None


class AnthropicDialect(Dialect):
    optional = {
        "temperature": "temperature",
        "output_config": "output_config|effort",
        "thinking": r"adaptive|^\W*thinking[.:]|thinking\.(type|display)",
    }
    refuses_echo = "signature|thinking"

    def __init__(self, url: str, model_url: str, model: str, options: Options) -> None:
        effort = "low" if options.effort in ("none", "minimal") else options.effort
        fields = {
            "model": model,
            "stream": True,
            "max_tokens": options.max_tokens or _FIRST_LIMIT,
            "temperature": options.temperature,
            "thinking": None if options.effort == "none" else {"type": "adaptive", "display": "summarized"},
            "output_config": effort and {"effort": effort},
        }
        super().__init__(url, fields)
        self._model_url = model_url
        self._highest_limit = options.max_tokens or _HIGHEST_LIMIT
        self._tool_fields = {"eager_input_streaming": True}  # or else code arrives only once it is whole

    def body(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, Any]:
        """Cache marks go on the system prompt, which all conversations share, and on the last two requests.

        The cache is searched only 20 blocks back from a mark, which one reply with many calls can exceed.
        """
        system = [_text(m.content) for m in messages if m.role == "system" and m.content.strip()]
        spoken = (message for message in messages if message.role != "system")
        turns = [
            (role, [block for message in run for block in _blocks(message)])
            for role, run in groupby(spoken, lambda m: "assistant" if m.role == "assistant" else "user")
        ]
        for blocks in filter(None, (system, *[blocks for role, blocks in turns if role == "user"][-2:])):
            blocks[-1] = blocks[-1] | _CACHE_MARK
        offered = [
            {"name": tool.name, "description": tool.description, "input_schema": object_schema(tool)}
            | self._tool_fields
            for tool in tools
        ]
        body = {**self.fields, "messages": [{"role": role, "content": blocks} for role, blocks in turns]}
        return body | {name: part for name, part in (("system", system), ("tools", offered)) if part}

    def new_reply(self, tools: Sequence[ToolSchema]) -> AnthropicReply:
        return AnthropicReply()

    async def look_up(self, fetch: Fetch, assumed: Traits) -> Traits:
        info = convert(await fetch(self._model_url, None), _ModelInfo)
        able = info.capabilities or _Capabilities()
        if info.max_tokens:
            self._cap_limit(info.max_tokens)
        if able.thinking and not able.thinking.types.get("adaptive", _Support()).supported:
            self.fields.pop("thinking", None)
        images = able.image_input.supported if able.image_input else None
        return found(assumed, window=info.max_input_tokens, tools=None, images=images)

    def learn(self, failure: Failure) -> str | None:
        if most := re.search(r"max_tokens: \d+ > (\d{1,9})", failure.said):
            self._cap_limit(int(most[1]))
        if failure.rejects("eager_input_streaming"):
            self._tool_fields = {}
        return super().learn(failure)

    def raise_limit(self) -> bool:
        has_room: bool = self.fields["max_tokens"] < self._highest_limit
        self.fields["max_tokens"] = self._highest_limit
        return has_room

    def _cap_limit(self, most: int) -> None:
        self._highest_limit = min(self._highest_limit, most)
        self.fields["max_tokens"] = min(self.fields["max_tokens"], most)


def _blocks(message: Message) -> list[Block]:
    """Blank text is refused, and so is a message with nothing in it."""
    said = [_text(message.content)] if message.content.strip() else []
    for image in message.images:
        source = {"type": "base64", "media_type": image.media_type, "data": base64_of(image)}
        said.append({"type": "image", "source": source})
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": plain_id(message.call_id)}
        return [{**result, "is_error": message.is_error, "content": said or [_text("(empty)")]}]
    calls = list(map(_call, message.tool_calls))
    echoed = own_echo(message, "anthropic", list[Block]) or []
    as_received = "".join(str(block.get("text", "")) for block in echoed)
    places = sum(block.get("type") == "tool_use" for block in echoed)
    if (as_received, places) == (message.content, len(calls)) and (said or calls) and echoed:
        kept = (block for block in echoed if block.get("text", "none").strip())
        return [calls.pop(0) if block.get("type") == "tool_use" else block for block in kept]
    thinking = [block for block in echoed if block.get("type") in ("thinking", "redacted_thinking")]
    return [*thinking, *([*said, *calls] or [_text("(empty)")])]


def _call(call: ToolCall) -> Block:
    return {"type": "tool_use", "id": plain_id(call.id), "name": call.name, "input": call.arguments}


def _text(text: str) -> Block:
    return {"type": "text", "text": text}
