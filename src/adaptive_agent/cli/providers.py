"""Which model the settings ask for."""

from __future__ import annotations

from .. import models
from .exits import UsageError
from .settings import PROVIDER_KEYS, PROVIDER_URLS, PROVIDERS, Settings


def build_model(
    settings: Settings,
) -> models.Auto | models.Local | models.Ollama | models.OpenAI | models.Anthropic:
    provider, base_url, timeout = settings.provider, _base_url(settings), settings.llm_timeout_sec
    try:
        if provider == "local":
            return models.Local(settings.model, timeout=timeout)
        if base_url is None and provider != "ollama" and settings.model is None:
            return models.Auto(timeout=timeout)
        name = settings.model or _default_model()
        if base_url is None:
            key = settings.api_key if provider == "ollama" else None
            return models.Ollama(name, api_key=key, timeout=timeout)
        return _client(provider)(name, base_url=base_url, api_key=settings.api_key, timeout=timeout)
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
