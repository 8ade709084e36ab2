"""Who may call, and who is calling. This server runs code, so another site's page must not reach it."""

from __future__ import annotations

import hmac
import inspect
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.requests import Request

from ..core.budget import Budget
from ..core.policy import Policy
from .errors import HttpError
from .options import Config


@dataclass(frozen=True, slots=True)
class Caller:
    """One of the host's users. Sessions and runs of different ids never meet."""

    id: str
    workspace: str | os.PathLike[str] | None = None  # None: the agent's
    _: KW_ONLY
    # For each of this caller's runs, on top of the host's:
    env: Mapping[str, str] | None = field(default=None, repr=False, hash=False)
    policy: Policy | None = None
    instructions: str | None = None
    budget: Budget | None = None

    def scoped(self, key: str) -> str:
        """The store's name for this caller's session. Quoting keeps ("a/b", "c") from ("a", "b/c")."""
        return f"{quote(self.id, safe='')}/{key}" if self.id else key


def origin_fault(config: Config, headers: Headers) -> HttpError | None:
    host = headers.get("host", "").lower()
    if config.hosts is not None and _name_in(host) not in {_name_in(one.lower()) for one in config.hosts}:
        return HttpError(403, "wrong_host", "This server does not answer to that host name.")
    origin = headers.get("origin")
    if origin is None or origin in config.cors_origins or "*" in config.cors_origins:
        return None
    # A proxy may rewrite Host. The browser's own word cannot be forged by a page.
    if origin.lower().partition("://")[2] == host or headers.get("sec-fetch-site") == "same-origin":
        return None
    return HttpError(403, "wrong_origin", "Pages from that origin may not call this server.")


async def caller_of(config: Config, request: Request) -> Caller:
    if config.token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(
            given.strip().encode(), config.token.encode()
        ):
            message = "Send the server's token as: Authorization: Bearer TOKEN"
            raise HttpError(401, "unauthorized", message, headers={"WWW-Authenticate": "Bearer"})
    if config.identify is None:
        return Caller("")
    found = config.identify(request)
    caller = await found if inspect.isawaitable(found) else found
    # An empty id would see every user's sessions.
    if caller is None or not caller.id:
        raise HttpError(401, "unauthorized", "The server does not know who you are.")
    return caller


def _name_in(host: str) -> str:
    """Without the port, and without the brackets of an IPv6 address."""
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0] if host.count(":") == 1 else host
