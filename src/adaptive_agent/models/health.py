"""Check a model server without asking it to generate."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from .endpoint import Endpoint
from .failures import Failure
from .protocol import Health, ModelError
from .remote import fetch_json

_CHECK_TIMEOUT = 10.0


async def fetch_for_check(endpoint: Endpoint, headers: Mapping[str, str], url: str) -> Any:
    try:
        return await fetch_json(endpoint, headers, url, min(endpoint.timeout, _CHECK_TIMEOUT))
    except Failure as failure:
        raise endpoint.explain(failure) from failure


async def check_listing(endpoint: Endpoint, headers: Mapping[str, str], url: str, model: str) -> Health:
    try:
        listing = await fetch_for_check(endpoint, headers, url)
    except ModelError as error:
        if not isinstance(error.__cause__, Failure) or error.__cause__.status not in (404, 405, 501):
            return Health(False, str(error))
        listing = None  # a server need not list its models
    names = listed_names(listing, "data", "id")
    if not names:
        unknown = "so the base URL, the key and the model's name are unchecked"
        advice = endpoint.advice["unavailable"]
        return Health(True, f"{endpoint.subject} answers but lists no models, {unknown}. {advice}")
    # Some servers list a model with a tag or under a prefix, and take its name without.
    if any(model in (name, name.removesuffix(":latest"), name.removeprefix("models/")) for name in names):
        return Health(True, f"{endpoint.subject} answers and lists {model}.")
    nearest = endpoint.quote(", ".join(get_close_matches(model, names, n=5, cutoff=0)))
    return Health(False, f"{endpoint.subject} answers but does not list {model}. Nearest: {nearest}.")


def listed_names(listing: Any, list_field: str, name_field: str) -> list[str]:
    items = listing.get(list_field) if isinstance(listing, dict) else listing
    if not isinstance(items, list):
        return []
    return [str(item[name_field]) for item in items if isinstance(item, dict) and name_field in item]
