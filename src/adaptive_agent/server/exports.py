"""The route that gives a chat as a script or a notebook."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from ..analysis.export import ENDINGS, NothingToExport, export
from ..core.sessions import Store
from .access import Caller
from .errors import HttpError, bad_request
from .history import History

_TYPES = {"script": "text/x-python; charset=utf-8", "notebook": "application/x-ipynb+json"}


class Exports:
    def __init__(self, store: Store, history: History) -> None:
        self._store, self._history = store, history

    async def export(self, request: Request, caller: Caller) -> Response:
        """Download a chat as a Python script or a Jupyter notebook."""
        key, asked = request.path_params["key"], request.query_params.get("format")
        if asked is None and await self._store.get(caller.scoped(f"{key}/export")):
            request.path_params["key"] += "/export"  # a key may hold slashes, so it may end in this way too
            return await self._history.session(request, caller)
        if (format := next((one for one in ENDINGS if one == (asked or "script")), None)) is None:
            raise bad_request("format must be script or notebook.")
        if (session := await self._store.get(caller.scoped(key))) is None:
            raise HttpError(404, "unknown_session", "There is no such session.")
        try:
            text = export(session.exchanges, format)
        except NothingToExport as error:
            raise HttpError(409, "nothing_to_export", str(error)) from None
        headers = {
            "Content-Disposition": f'attachment; filename="conversation{ENDINGS[format]}"',
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        return Response(text, headers=headers, media_type=_TYPES[format])
