"""What both HTTP clients offer, and how they word a fault."""

import os
from collections.abc import Mapping
from typing import Protocol

from ..failures import Failure

CONNECT_TIMEOUT = 15.0
JSON_BODY = {"content-type": "application/json"}


class Response(Protocol):
    status: int
    headers: Mapping[str, str]  # looked up in lower case

    async def read(self) -> bytes:
        """The next part of the body, or nothing at its end."""

    async def drain(self) -> None:
        """The reply is whole: briefly wait for the body's end, if that lets the connection be reused."""

    async def aclose(self) -> None: ...


class Client(Protocol):
    async def send(self, url: str, body: bytes | None = None) -> Response:
        """POST a JSON body, or GET without one."""


def unreachable(error: BaseException) -> Failure:
    return Failure("unreachable", "cannot be reached", _root_cause(error), transient=True)


def broken(error: BaseException) -> Failure:
    return Failure("provider", "broke the connection", _root_cause(error), transient=True)


def bad_address() -> Failure:
    return Failure("unreachable", "is not a valid address")


def _root_cause(error: BaseException) -> str:
    """The outermost words, such as "All connection attempts failed", hide the reason."""
    reason = str(error) or type(error).__name__
    cause: BaseException | None = error
    for _ in range(10):
        if cause is None:
            break
        if isinstance(cause, ConnectionError) and cause.errno:
            reason = os.strerror(cause.errno)
        inner = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else None
        cause = inner or cause.__cause__ or cause.__context__
    return reason
