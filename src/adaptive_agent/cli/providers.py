"""Which model the settings ask for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import models
from .exits import UsageError
from .settings import PROVIDER_KEYS, PROVIDER_URLS, PROVIDERS, Settings

if TYPE_CHECKING:
    BuiltIn = models.Auto | models.Local | models.Ollama | models.OpenAI | models.Anthropic


def build_model(settings: Settings) -> BuiltIn:
    return _build(settings, settings.model, _options(settings))


def second_model(settings: Settings) -> BuiltIn | None:
    """AGENT_SECOND_MODEL, at the same provider. The window and the output limit describe only the first."""
    if settings.second_model is None:
        return None
    if settings.provider in (None, "openai-compatible") and not (settings.base_url or settings.model):
        return build_model(settings).variant(name=settings.second_model)
    options = _options(settings)
    shared = {name: options[name] for name in options.keys() - {"context_window", "max_tokens"}}
    return _build(settings, settings.second_model, shared)


def _options(settings: Settings) -> dict[str, Any]:
    """Only those that are set, as each class has its own defaults."""
    options = {
        "timeout": settings.llm_timeout_sec,
        "temperature": settings.temperature,
        "max_tokens": settings.max_tokens,
        "context_window": settings.context_window,
        "effort": None if settings.provider == "local" else settings.effort,
    }
    return {name: value for name, value in options.items() if value is not None}


def _build(settings: Settings, name: str | None, options: dict[str, Any]) -> BuiltIn:
    provider, base_url = settings.provider, _base_url(settings)
    if provider == "openai-responses":
        options = {**options, "api": "responses"}
    try:
        if provider == "local":
            return models.Local(name, **options)
        if base_url is None and provider != "ollama" and name is None:
            return models.Auto(**options)
        name = name or _default_model()
        if base_url is None:
            return models.Ollama(name, api_key=settings.api_key if provider == "ollama" else None, **options)
        return _client(provider)(name, base_url=base_url, api_key=settings.api_key, **options)
    except ValueError as error:
        raise UsageError(f"{error} Check AGENT_BASE_URL, AGENT_MODEL and AGENT_API_KEY.") from error


def _client(provider: str | None) -> type[models.Ollama | models.Anthropic | models.OpenAI]:
    if provider == "ollama":
        return models.Ollama
    return models.Anthropic if provider == "anthropic" else models.OpenAI


def _default_model() -> str:
    from ..models.ollama import DEFAULT_MODEL

    return DEFAULT_MODEL


def _base_url(settings: Settings) -> str | None:
    """Beside a server of the user's own, any provider name is just a label. Otherwise we have to know it."""
    provider, given = settings.provider, settings.base_url
    if given is not None and given.rstrip("/") != PROVIDER_URLS.get(provider or ""):
        return given
    if provider is not None and provider not in PROVIDERS:
        raise UsageError(
            f"AGENT_PROVIDER is {provider!r}. Use one of {', '.join(PROVIDERS)}, or set AGENT_BASE_URL too."
        )
    if provider not in PROVIDER_URLS:
        return None
    if settings.model is None:
        raise UsageError(f"AGENT_PROVIDER is {provider}, so AGENT_MODEL must name one of its models.")
    if settings.api_key is None:
        raise UsageError(f"{provider} needs a key. Set AGENT_API_KEY or {PROVIDER_KEYS[provider]}.")
    return PROVIDER_URLS[provider]
