"""Any server that speaks OpenAI's Chat Completions."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from .endpoint import Endpoint, optional_count, require_name
from .failures import Failure
from .openai_reply import OpenAIReply
from .protocol import Connection, Health, Message

_PASTED_ENDINGS = ("/chat/completions",)


class OpenAI:
    """OpenAI, OpenRouter, Vercel AI Gateway, vLLM, llama.cpp, LM Studio and the like.

    `timeout` is the longest silence, in seconds. A server on this machine gets five times that for its first
    token, unless `first_token_timeout` says otherwise. A `temperature` that the server refuses is left out.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.openai.com/v1",
        api_key: str | None = None,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        temperature: float | None = 0,
        max_tokens: int | None = None,
        context_window: int | None = None,
        retries: int = 3,
    ) -> None:
        self.name = require_name(model)
        self.context_window = optional_count("context_window", context_window)
        self._endpoint = Endpoint(
            base_url,
            api_key=api_key,
            timeout=timeout,
            first_token_timeout=first_token_timeout,
            retries=retries,
        )
        if not self._endpoint.has_path:
            self._endpoint.advice["unavailable"] += " Most base URLs end in /v1."
        limit_field = "max_completion_tokens" if self._endpoint.host == "api.openai.com" else "max_tokens"
        self._options = {"temperature": temperature, limit_field: optional_count("max_tokens", max_tokens)}

    def __repr__(self) -> str:
        return f"OpenAI({self.name!r}, base_url={self._endpoint.shown!r})"

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        from .remote import RemoteConnection
        from .transport import open_client

        url = self._endpoint.url("/chat/completions", without=_PASTED_ENDINGS)
        async with open_client(self._endpoint, self._endpoint.bearer()) as client:
            yield RemoteConnection(client, self._endpoint, OpenAIDialect(url, self.name, self._options))

    async def check(self) -> Health:
        """Ask the server for its list of models."""
        from .health import check_listing

        url = self._endpoint.url("/models", without=_PASTED_ENDINGS)
        return await check_listing(self._endpoint, self._endpoint.bearer(), url, self.name)


class OpenAIDialect:
    def __init__(self, url: str, model: str, options: dict[str, Any]) -> None:
        self.url = url
        self._model = model
        self._options = {name: value for name, value in options.items() if value is not None}
        self._options["stream_options"] = {"include_usage": True}
        self._refused: set[str] = set()

    def body(self, messages: Sequence[Message]) -> dict[str, Any]:
        encoded = [self._encode(message) for message in messages]
        return {"model": self._model, "messages": encoded, "stream": True, **self._options}

    def new_reply(self) -> OpenAIReply:
        return OpenAIReply()

    def learn(self, failure: Failure) -> None:
        for field in ("temperature", "stream_options"):
            if failure.rejects(field):
                self._options.pop(field, None)
        if any(map(failure.rejects, ("reasoning_details", "extra_content", "signature", "thinking"))):
            self._refused.add("echo")
        for field, other in (
            ("max_tokens", "max_completion_tokens"),
            ("max_completion_tokens", "max_tokens"),
        ):
            if field in self._options and other not in self._refused and failure.rejects(field):
                self._refused.add(field)
                self._options[other] = self._options.pop(field)

    def _encode(self, message: Message) -> dict[str, Any]:
        keeps_echo = isinstance(message.echo, dict) and "echo" not in self._refused
        echo = message.echo.get("openai", {}) if keeps_echo else {}
        return {**echo, "role": message.role, "content": message.content}
