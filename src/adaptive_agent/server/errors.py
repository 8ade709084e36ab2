"""JSON responses, and every refusal as `{"error": {"code", "message"}}` with a fitting status."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ..core.errors import AgentError, BadFork, SessionBusy, Unsupported
from ..core.wire import to_json
from ..runs.protocol import RunRefused

_REFUSALS = {"unknown_run": 404, "too_many_runs": 429, "shutting_down": 503}


class HttpError(AgentError):
    def __init__(
        self, status: int, code: str, message: str, *, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.headers = status, code, headers

    def response(self) -> Response:
        return json_response({"error": {"code": self.code, "message": str(self)}}, self.status, self.headers)


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(to_json(value), status, headers, "application/json")


def bad_request(fault: object) -> HttpError:
    return HttpError(400, "bad_request", str(fault))


async def refuse(request: Request, error: Exception) -> Response:
    return _as_http(error).response()


def _as_http(error: Exception) -> HttpError:
    match error:
        case HttpError():
            return error
        case HTTPException():
            code = next((known.name.lower() for known in HTTPStatus if known == error.status_code), "refused")
            return HttpError(error.status_code, code, str(error.detail), headers=error.headers)
        case RunRefused():
            later = {"Retry-After": "1"} if error.code == "too_many_runs" else None
            return HttpError(_REFUSALS[error.code], error.code, str(error), headers=later)
        case SessionBusy():  # its own message would show the scoped key
            return HttpError(409, "session_busy", "This session has a run in progress. Wait, or cancel it.")
        case BadFork(reason="exists"):
            return HttpError(409, "exists", "This session exists already. Fork into a new key.")
        case BadFork():
            return HttpError(404, "unknown_session", "There is no such session to fork.")
        case Unsupported():
            return HttpError(422, "unsupported", str(error))
        case ClientDisconnect():
            return bad_request("The request broke off.")
        case AgentError():
            return HttpError(503, "unavailable", str(error))
    return HttpError(500, "internal_error", "The server failed. Its log says why.")


HANDLERS = dict.fromkeys((AgentError, HTTPException, ClientDisconnect, Exception), refuse)
