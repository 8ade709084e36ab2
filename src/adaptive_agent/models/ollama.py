"""Ollama's own API, which unlike its Chat Completions endpoint lets us set the context window."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from msgspec import UNSET, Struct, UnsetType, convert
from msgspec.structs import replace

from .dialect import (
    Dialect,
    Effort,
    Fetch,
    Options,
    base64_of,
    found,
    function_schema,
    own_echo,
    without_none,
)
from .endpoint import Endpoint, require_positive
from .failures import Failure
from .ollama_reply import OllamaReply
from .protocol import Health, Message, ModelError, ToolSchema, Traits
from .served import ServedModel

DEFAULT_MODEL = "qwen2.5-coder:7b"
DEFAULT_URL = "http://localhost:11434"

_PASTED_ENDINGS = ("/chat/completions", "/v1", "/api/chat", "/api")
_FIRST_LIMIT = 4096
_THINK = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


class Ollama(ServedModel):
    """`timeout` and `first_token_timeout` are as for `OpenAI`.

    The default model runs at temperature 0, and any other at its own. With no `max_tokens`, the limit is
    4,096, and is raised to half the window if thinking uses all of it.
    """

    context_window: int

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        base_url: str = DEFAULT_URL,
        api_key: str | None = None,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        temperature: float | UnsetType | None = UNSET,
        max_tokens: int | None = None,
        effort: Effort | None = None,
        context_window: int = 16384,
        retries: int = 3,
    ) -> None:
        endpoint = Endpoint(
            base_url,
            api_key=api_key,
            timeout=timeout,
            first_token_timeout=first_token_timeout,
            retries=retries,
        )
        endpoint.subject = f"Ollama at {endpoint.shown}"
        endpoint.advice["unreachable"] = "Start it with: ollama serve"
        require_positive("context_window", context_window)
        super().__init__(model, endpoint, context_window, Options(max_tokens=max_tokens, effort=effort))
        self._temperature = temperature

    @property
    def host(self) -> str | None:
        """An Ollama on this machine passes the requests for a cloud model on."""
        return super().host or ("ollama.com" if self.name.endswith((":cloud", "-cloud")) else None)

    async def check(self) -> Health:
        """Ask which models have been pulled."""
        from .health import fetch_for_check
        from .listing import listed

        endpoint = self._named_endpoint()
        try:
            listing = await fetch_for_check(endpoint, self._headers(), self._url("/api/tags"))
        except ModelError as error:
            return Health(False, str(error))
        names = {name.lower() for name in listed(listing, "models", "name")}
        if names & {self.name.lower(), f"{self.name.lower()}:latest"}:
            return Health(True, f"{endpoint.subject} answers and has {self.name}.")
        return Health(False, str(endpoint.explain(Failure("unavailable", f"does not have {self.name}"))))

    def _dialect(self) -> Dialect:
        usual = 0 if self.name == DEFAULT_MODEL else None
        options = replace(
            self._options, temperature=usual if self._temperature is UNSET else self._temperature
        )
        return OllamaDialect(
            self._url("/api/chat"), self._url("/api/show"), self.name, options, self.context_window
        )

    def _is_local(self) -> bool:
        return True

    def _named_endpoint(self) -> Endpoint:
        endpoint = copy(self._endpoint)
        endpoint.advice = endpoint.advice | {"unavailable": f"To get the model, run: ollama pull {self.name}"}
        return endpoint

    def _url(self, path: str) -> str:
        return self._endpoint.url(path, without=_PASTED_ENDINGS)


class _Shown(Struct):
    capabilities: list[str] | None = None
    model_info: dict[str, Any] | None = None


class OllamaDialect(Dialect):
    optional = {"think": "think"}

    def __init__(self, url: str, show_url: str, model: str, options: Options, window: int) -> None:
        limit = options.max_tokens or _FIRST_LIMIT
        fields = {
            "model": model,
            "stream": True,
            "options": without_none(
                {"num_ctx": window, "num_predict": limit, "temperature": options.temperature}
            ),
            "think": options.effort and _THINK.get(options.effort, options.effort),
            # Left to itself, Ollama silently drops the oldest messages of a long conversation, task and all.
            "truncate": False,
            "shift": False,
        }
        super().__init__(url, fields)
        self._show_url = show_url
        self._highest_limit = options.max_tokens or window // 2

    def body(self, messages: Sequence[Message], tools: Sequence[ToolSchema]) -> dict[str, Any]:
        names = {call.id: call.name for message in messages for call in message.tool_calls}
        body = {**self.fields, "messages": [_encode(message, names) for message in messages]}
        if tools:
            body["tools"] = [{"type": "function", "function": function_schema(tool)} for tool in tools]
        return body

    def new_reply(self, tools: Sequence[ToolSchema]) -> OllamaReply:
        return OllamaReply(may_call=bool(tools))

    async def look_up(self, fetch: Fetch, assumed: Traits) -> Traits:
        shown = convert(await fetch(self._show_url, {"model": self.fields["model"]}), _Shown)
        info, able = shown.model_info or {}, shown.capabilities
        trained = convert(info.get(f"{info.get('general.architecture')}.context_length"), int | None)
        # Ollama gives a model no more than it was trained on, whatever we ask for.
        return found(
            replace(assumed, context_window=None),
            window=min(filter(None, (trained, assumed.context_window))),
            tools="tools" in able if able else None,
            images="vision" in able if able else None,
        )

    def raise_limit(self) -> bool:
        if self.fields["options"]["num_predict"] >= self._highest_limit:
            return False
        self.fields["options"] = self.fields["options"] | {"num_predict": self._highest_limit}
        return True


def _encode(message: Message, names: dict[str, str]) -> dict[str, Any]:
    extras = {
        "thinking": own_echo(message, "ollama", str),
        "images": [base64_of(image) for image in message.images],
        "tool_calls": [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ],
        "tool_call_id": message.call_id,
        "tool_name": names.get(message.call_id),
    }
    return {"role": message.role, "content": message.content} | {k: v for k, v in extras.items() if v}
