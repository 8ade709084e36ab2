"""A request's body, read up to a limit."""

from __future__ import annotations

from collections.abc import AsyncIterator

import msgspec
from starlette.requests import Request

from ..core.wire import nested_beyond
from .errors import HttpError

_DEEPEST = 500


async def limited(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The body's chunks. An oversized body is refused unread if it says how long it is."""
    left, declared = limit, request.headers.get("content-length", "")
    if declared.isdecimal() and (len(declared) > 18 or int(declared) > limit):
        raise _too_large(limit)
    async for chunk in request.stream():
        if (left := left - len(chunk)) < 0:
            raise _too_large(limit)
        yield chunk


def _too_large(limit: int) -> HttpError:
    return HttpError(413, "too_large", f"The request is larger than the limit of {limit:,} bytes.")


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in limited(request, limit)])


def parse_json(body: bytes) -> object:
    try:
        value = msgspec.json.decode(body.removeprefix(b"\xef\xbb\xbf"))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HttpError(400, "bad_json", f"The body is not valid JSON in UTF-8: {error}.") from None
    except RecursionError:
        raise _too_deep() from None
    if body.count(b"[") + body.count(b"{") > _DEEPEST and nested_beyond(_DEEPEST, value):
        raise _too_deep()
    return value


def _too_deep() -> HttpError:
    return HttpError(400, "bad_json", f"The JSON is nested too deeply. Keep it within {_DEEPEST} levels.")


def whole_number(request: Request, name: str) -> int | None:
    """A query parameter, if it is given."""
    if (text := request.query_params.get(name)) is None:
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 16):
        raise HttpError(400, "bad_request", f"{name} must be a whole number, 0 or more.")
    return int(text)
