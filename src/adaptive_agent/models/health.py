"""Check a model server without asking it to generate."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from .endpoint import Endpoint
from .failures import Failure
from .http import fetch_json, open_client
from .listing import find_entry, listed
from .protocol import Health, ModelError

_CHECK_TIMEOUT = 10.0


async def fetch_for_check(endpoint: Endpoint, headers: Mapping[str, str], url: str) -> Any:
    try:
        async with open_client(endpoint, headers) as client:
            return await fetch_json(client, url, timeout=min(endpoint.timeout, _CHECK_TIMEOUT))
    except Failure as failure:
        raise endpoint.explain(failure) from failure


async def check_listing(endpoint: Endpoint, headers: Mapping[str, str], url: str, model: str) -> Health:
    """A name that is not listed is only a warning: servers also take aliases and deployment names."""
    try:
        listing = await fetch_for_check(endpoint, headers, url)
    except ModelError as error:
        if not isinstance(error.__cause__, Failure) or error.__cause__.status not in (404, 405, 501):
            return Health(False, str(error))
        listing = None  # a server need not list its models
    if not (names := list(listed(listing))):
        unknown = "so the base URL, the key and the model's name are unchecked"
        advice = endpoint.advice["unavailable"]
        return Health(True, f"{endpoint.subject} answers but lists no models, {unknown}. {advice}", True)
    if find_entry(listing, model):
        return Health(True, f"{endpoint.subject} answers and lists {model}.")
    nearest = endpoint.quote(", ".join(get_close_matches(model, names, n=5, cutoff=0)))
    detail = f"{endpoint.subject} answers but does not list {model}, which may still work as an alias."
    return Health(True, f"{detail} Nearest: {nearest}.", True)
