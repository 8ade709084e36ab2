"""Read the list of models that an OpenAI-style server gives. Each server has its own names for the facts."""

from typing import Any

from msgspec import Struct, convert

from .dialect import found
from .protocol import Traits


class _Architecture(Struct):
    input_modalities: list[str] | None = None


class _Meta(Struct):
    n_ctx: int | None = None


class _Entry(Struct):
    context_length: int | None = None  # OpenRouter, Together
    context_window: int | None = None  # Groq, Vercel AI Gateway
    max_context_length: int | None = None  # Mistral
    max_model_len: int | None = None  # vLLM
    meta: _Meta | None = None  # llama.cpp
    architecture: _Architecture | None = None
    supported_parameters: list[str] | None = None


def listed(listing: Any, list_field: str = "data", name_field: str = "id") -> dict[str, dict[str, Any]]:
    items = listing.get(list_field) if isinstance(listing, dict) else listing
    if not isinstance(items, list):
        return {}
    return {str(item[name_field]): item for item in items if isinstance(item, dict) and name_field in item}


def find_entry(listing: Any, model: str) -> dict[str, Any] | None:
    """Some servers list a model with a tag or under a prefix, and take its name without."""
    entries = listed(listing)
    names = (model, f"{model}:latest", f"models/{model}")
    return next((entries[name] for name in names if name in entries), None)


def read_traits(listing: Any, model: str, assumed: Traits) -> Traits:
    # OpenRouter takes a routing hint, such as ":nitro", after a listed name.
    raw = find_entry(listing, model) or listed(listing).get(model.rpartition(":")[0], {})
    entry = convert(raw, _Entry, strict=False)
    windows = (entry.context_length, entry.context_window, entry.max_context_length, entry.max_model_len)
    modalities = entry.architecture and entry.architecture.input_modalities
    return found(
        assumed,
        window=next(filter(None, windows), entry.meta.n_ctx if entry.meta else None),
        tools="tools" in entry.supported_parameters if entry.supported_parameters else None,
        images="image" in modalities if modalities else None,
    )
