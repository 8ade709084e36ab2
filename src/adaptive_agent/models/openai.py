"""OpenAI, and any server that speaks one of its two APIs."""

from typing import Literal

from .dialect import Dialect, Effort, Options
from .endpoint import Endpoint
from .protocol import Health, ModelError
from .served import ServedModel

_PASTED_ENDINGS = ("/chat/completions", "/responses")
_OPENAI_HOST = "api.openai.com"
_OPENROUTER_HOST = "openrouter.ai"


class OpenAI(ServedModel):
    """OpenAI, OpenRouter, Vercel AI Gateway, vLLM, llama.cpp, LM Studio and the like.

    `api` is "responses" at OpenAI's own address and "chat" (Chat Completions) elsewhere, unless you say.
    `timeout` is the longest silence, in seconds, in the middle of an answer. While the model loads or thinks
    it gets `first_token_timeout`, by default ten times that.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str = "https://api.openai.com/v1",
        api_key: str | None = None,
        api: Literal["chat", "responses"] | None = None,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        effort: Effort | None = None,
        context_window: int | None = None,
        retries: int = 3,
    ) -> None:
        if api not in (None, "chat", "responses"):
            raise ValueError('api must be "chat" or "responses".')
        endpoint = Endpoint(
            base_url,
            api_key=api_key,
            timeout=timeout,
            first_token_timeout=first_token_timeout,
            retries=retries,
        )
        options = Options(temperature=temperature, max_tokens=max_tokens, effort=effort)
        super().__init__(model, endpoint, context_window, options)
        self._api = api or ("responses" if endpoint.host == _OPENAI_HOST else "chat")
        if not endpoint.has_path:
            endpoint.advice["unavailable"] += " Most base URLs end in /v1."

    async def check(self) -> Health:
        """Ask the server for its list of models."""
        from .health import check_listing, fetch_for_check

        if self._endpoint.host == _OPENROUTER_HOST:  # its list is public, so proves nothing about the key
            try:
                await fetch_for_check(self._endpoint, self._headers(), self._url("/key"))
            except ModelError as error:
                return Health(False, str(error))
        return await check_listing(self._endpoint, self._headers(), self._url("/models"), self.name)

    def _dialect(self) -> Dialect:
        if self._api == "responses":
            from .responses import ResponsesDialect

            return ResponsesDialect(self._url("/responses"), self._url("/models"), self.name, self._options)
        from .chat import ChatDialect

        dialect = ChatDialect(self._url("/chat/completions"), self._url("/models"), self.name, self._options)
        fields = dialect.fields
        if self._endpoint.host == _OPENAI_HOST and "max_tokens" in fields:
            fields["max_completion_tokens"] = fields.pop("max_tokens")
        if self._endpoint.host == _OPENROUTER_HOST:
            fields["cache_control"] = {"type": "ephemeral"}  # Claude is cached only on request
            if "reasoning_effort" in fields:
                fields["reasoning"] = {"effort": fields.pop("reasoning_effort")}
        return dialect

    def _url(self, path: str) -> str:
        return self._endpoint.url(path, without=_PASTED_ENDINGS)
