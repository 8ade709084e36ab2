"""The routes that show all of a change, and its files, while its approval waits."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import Response

from ..agui import interrupts
from ..core.decisions import Permission
from ..runs.protocol import Runs
from ..workspace import WorkspaceError
from ..workspace.offload import offload
from ..workspace.pending import MAX_PAGE, NotPending, Pending, find
from .access import Caller
from .errors import HttpError, bad_request, json_response


class PendingChanges:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    async def changes(self, request: Request, caller: Caller) -> Response:
        """A page of the rows, or lines, that differ in one file of a change that awaits approval."""
        pending, query = await self._find(request, caller), request.query_params
        offset, limit = _number(request, "offset", 0), _number(request, "limit", 100)
        if not 0 < limit <= MAX_PAGE:
            raise bad_request(f"limit must be from 1 to {MAX_PAGE}.")
        with _as_http():
            path, sheet = request.path_params["path"], query.get("sheet")
            page = await offload(
                pending.page, path, sheet=sheet, offset=offset, limit=limit, lines="lines" in query
            )
        return json_response(page)

    async def staged_file(self, request: Request, caller: Caller) -> Response:
        """A file as it would be after a change that awaits approval."""
        from .files import _Download
        from .previews import preview

        pending, path = await self._find(request, caller), request.path_params["path"]
        old = "old" in request.query_params
        with _as_http():
            if "preview" in request.query_params:
                tree, name = pending.locate(path, old=old)
                return json_response(await preview(request, tree.root / name, name))
            return _Download(await asyncio.to_thread(pending.open, path, old=old), path.rpartition("/")[2])

    async def _find(self, request: Request, caller: Caller) -> Pending:
        if (state := await self._runs.find(caller.id, request.path_params["run"])) is None:
            raise HttpError(404, "unknown_run", "There is no such run, or it ended too long ago.")
        wanted = request.path_params["decision"].removeprefix(interrupts.call_id(state.ticket.run_id, ""))
        asked = next((one.request for one in state.decisions if one.id == wanted), None)
        if not isinstance(asked, Permission) or not asked.pending:
            raise HttpError(404, "unknown_decision", "No change is waiting for that decision.")
        if (pending := find(asked.pending)) is None:
            raise HttpError(
                409, "held_elsewhere", "Another worker holds that change. Ask the one that runs it."
            )
        return pending


def _number(request: Request, name: str, default: int) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", given := request.query_params.get(name, str(default))):
        raise bad_request(f"{name} must be a whole number.")
    return int(given)


@contextmanager
def _as_http() -> Iterator[None]:
    try:
        yield
    except NotPending as error:
        raise HttpError(404, "unknown_file", str(error)) from None
    except (WorkspaceError, OSError) as error:
        raise HttpError(422, "workspace", str(error)) from None
