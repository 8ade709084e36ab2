"""Anthropic's Messages API."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import quote

from .anthropic_reply import AnthropicReply
from .endpoint import Endpoint, optional_count, require_name, require_positive
from .failures import Failure
from .protocol import Connection, Health, Message, ModelError

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


class Anthropic:
    """`timeout` and `first_token_timeout` are as for `OpenAI`. Newer models refuse any temperature."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.anthropic.com/v1",
        api_key: str | None = None,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        max_tokens: int = 8192,
        context_window: int | None = None,
        retries: int = 3,
    ) -> None:
        self.name = require_name(model)
        self.context_window = optional_count("context_window", context_window)
        self._max_tokens = int(require_positive("max_tokens", max_tokens))
        self._endpoint = Endpoint(
            base_url,
            api_key=api_key,
            timeout=timeout,
            first_token_timeout=first_token_timeout,
            retries=retries,
        )

    def __repr__(self) -> str:
        return f"Anthropic({self.name!r}, base_url={self._endpoint.shown!r})"

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        from .remote import RemoteConnection
        from .transport import open_client

        dialect = AnthropicDialect(self._url("/messages"), self.name, self._max_tokens)
        async with open_client(self._endpoint, self._headers()) as client:
            yield RemoteConnection(client, self._endpoint, dialect)

    async def check(self) -> Health:
        """Look the model up by name, which works for an alias too."""
        from .health import fetch_for_check

        try:
            url = self._url(f"/models/{quote(self.name, safe='')}")
            await fetch_for_check(self._endpoint, self._headers(), url)
        except ModelError as error:
            return Health(False, str(error))
        return Health(True, f"{self._endpoint.subject} answers and has {self.name}.")

    def _url(self, path: str) -> str:
        # Anthropic's own libraries take a base URL without the version.
        return self._endpoint.url(path if self._endpoint.has_path else f"/v1{path}", without=("/messages",))

    def _headers(self) -> dict[str, str]:
        key = {"x-api-key": self._endpoint.api_key} if self._endpoint.api_key else {}
        return {"anthropic-version": "2023-06-01", **key}


class AnthropicDialect:
    def __init__(self, url: str, model: str, max_tokens: int) -> None:
        self.url = url
        self._settings = {"model": model, "max_tokens": max_tokens, "stream": True}
        self._sends_thinking = True

    def body(self, messages: Sequence[Message]) -> dict[str, Any]:
        """Two cache marks: the system prompt, which all conversations share, and the end of this one."""
        system = [_text(m.content) for m in messages if m.role == "system" and m.content.strip()]
        turns = [(m.role, self._blocks(m)) for m in messages if m.role != "system"]
        for blocks in (system, turns[-1][1] if turns else []):
            if blocks and blocks[-1]["type"] == "text":
                blocks[-1] = blocks[-1] | _CACHE_MARK
        body = {**self._settings, "messages": [{"role": role, "content": blocks} for role, blocks in turns]}
        return {**body, "system": system} if system else body

    def new_reply(self) -> AnthropicReply:
        return AnthropicReply()

    def learn(self, failure: Failure) -> None:
        if failure.rejects("thinking") or failure.rejects("signature"):
            self._sends_thinking = False

    def _blocks(self, message: Message) -> list[dict[str, Any]]:
        """Blank text is refused, and so is a message with no text at all."""
        keeps_echo = self._sends_thinking and isinstance(message.echo, dict)
        echoed: list[dict[str, Any]] = message.echo.get("anthropic", []) if keeps_echo else []
        as_received = "".join(block["text"] for block in echoed if block["type"] == "text")
        if as_received == message.content and as_received.strip():
            return [block for block in echoed if block["type"] != "text" or block["text"].strip()]
        thinking = [block for block in echoed if block["type"] != "text"]
        return [*thinking, _text(message.content if message.content.strip() else "(empty)")]


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
