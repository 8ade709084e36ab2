"""Carry one HTTP request and stream its response. Every fault is raised as a Failure.

Loading httpx2 takes longer than all the rest of a short run. Plain HTTP to this machine needs no TLS, proxy
or pool, so it goes straight through h11.
"""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext

from ... import __version__
from ..endpoint import Endpoint
from .protocol import Client, Response

__all__ = ["Client", "Response", "open_client"]


def open_client(endpoint: Endpoint, headers: Mapping[str, str]) -> AbstractAsyncContextManager[Client]:
    """Redirects are never followed: the key and the conversation go only where the user said."""
    sent = {"user-agent": f"adaptive-agent/{__version__}", "accept-encoding": "identity", **headers}
    if endpoint.is_loopback and not endpoint.is_https and not endpoint.has_login:
        from .loopback import LoopbackClient

        return nullcontext(LoopbackClient(sent))
    from .network import open_network_client

    return open_network_client(endpoint, sent)
