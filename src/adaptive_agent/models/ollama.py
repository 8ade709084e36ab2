"""Ollama's own API, which unlike its Chat Completions endpoint lets us set the context window."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from msgspec import Struct, convert

from ..core.result import Usage
from .endpoint import Endpoint, require_name, require_positive
from .failures import Failure
from .lines import Lines
from .protocol import Connection, Health, Message, ModelError
from .reply import PendingCall, Reply

DEFAULT_MODEL = "qwen2.5-coder:7b"
DEFAULT_URL = "http://localhost:11434"

_PASTED_ENDINGS = ("/chat/completions", "/v1", "/api/chat", "/api")
_FIRST_TOKEN_TIMEOUTS = 10


class Ollama:
    """`timeout` is the longest silence, in seconds. The first token gets ten times that, for loading."""

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        base_url: str = DEFAULT_URL,
        api_key: str | None = None,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        temperature: float | None = 0,
        max_tokens: int = 4096,
        context_window: int = 16384,
        retries: int = 3,
    ) -> None:
        if first_token_timeout is None:
            first_token_timeout = timeout * _FIRST_TOKEN_TIMEOUTS
        self.name = require_name(model)
        self.context_window = int(require_positive("context_window", context_window))
        self._options: dict[str, float] = {
            "num_ctx": self.context_window,
            "num_predict": int(require_positive("max_tokens", max_tokens)),
        }
        if temperature is not None:
            self._options["temperature"] = temperature
        self._endpoint = Endpoint(
            base_url,
            api_key=api_key,
            timeout=timeout,
            first_token_timeout=first_token_timeout,
            retries=retries,
        )
        self._endpoint.subject = f"Ollama at {self._endpoint.shown}"
        self._endpoint.advice["unreachable"] = "Start it with: ollama serve"
        self._endpoint.advice["unavailable"] = f"To get the model, run: ollama pull {self.name}"

    def __repr__(self) -> str:
        return f"Ollama({self.name!r}, base_url={self._endpoint.shown!r})"

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        from .remote import RemoteConnection
        from .transport import open_client

        url = self._endpoint.url("/api/chat", without=_PASTED_ENDINGS)
        async with open_client(self._endpoint, self._endpoint.bearer()) as client:
            yield RemoteConnection(client, self._endpoint, OllamaDialect(url, self.name, self._options))

    async def check(self) -> Health:
        """Ask which models have been pulled."""
        from .health import fetch_for_check, listed_names

        url = self._endpoint.url("/api/tags", without=_PASTED_ENDINGS)
        try:
            listing = await fetch_for_check(self._endpoint, self._endpoint.bearer(), url)
        except ModelError as error:
            return Health(False, str(error))
        names = {name.lower() for name in listed_names(listing, "models", "name")}
        if names & {self.name.lower(), f"{self.name.lower()}:latest"}:
            return Health(True, f"{self._endpoint.subject} answers and has {self.name}.")
        return Health(
            False, str(self._endpoint.explain(Failure("unavailable", f"does not have {self.name}")))
        )


class OllamaDialect:
    def __init__(self, url: str, model: str, options: dict[str, float]) -> None:
        self.url = url
        # Left to itself, Ollama silently drops the oldest messages of a long conversation, task and all.
        self._settings = {
            "model": model,
            "stream": True,
            "options": options,
            "truncate": False,
            "shift": False,
        }

    def body(self, messages: Sequence[Message]) -> dict[str, Any]:
        return {**self._settings, "messages": [{"role": m.role, "content": m.content} for m in messages]}

    def new_reply(self) -> "OllamaReply":
        return OllamaReply()

    def learn(self, failure: Failure) -> None:
        """Ollama ignores fields that it does not know."""


class _Function(Struct):
    name: str = ""
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0


class OllamaReply(Reply):
    def __init__(self) -> None:
        super().__init__(Lines())

    def read_payload(self, payload: dict[str, Any]) -> None:
        line = convert(payload, _Line)
        if line.message is None and not line.done:
            raise ValueError("neither a message nor the end")
        message = line.message or _Message()
        self.add_reasoning(message.thinking or "")
        self.add_text(message.content or "")
        for sent in message.tool_calls or []:
            call = PendingCall(sent.id)
            call.name = sent.function.name
            call.arguments.append(json.dumps(sent.function.arguments))
            self.count(len(call.name) + len(call.arguments[0]))
            self.calls.append(call)
        if line.done:
            self.ended = True
            self.finish_reason = line.done_reason or None
            self.usage = Usage(
                input_tokens=line.prompt_eval_count, output_tokens=line.eval_count, model_calls=1
            )
