"""The routes that read sessions."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from ..core.sessions import Store
from ..runs.protocol import Runs
from .access import Caller
from .errors import HttpError, json_response


class History:
    def __init__(self, store: Store, runs: Runs) -> None:
        self._store, self._runs = store, runs

    async def sessions(self, request: Request, caller: Caller) -> Response:
        prefix = caller.scoped("")
        listed = [
            {
                "key": session.key.removeprefix(prefix),
                "title": session.title,
                "turns": session.turns,
                "updatedAt": session.updated_at,
            }
            for session in await self._store.sessions(prefix)
        ]
        return json_response({"sessions": listed})

    async def session(self, request: Request, caller: Caller) -> Response:
        key = request.path_params["key"]
        # In this order, a run that ends in between is in both answers rather than in neither.
        state = await self._runs.latest(caller.scoped(key))
        session = await self._store.get(caller.scoped(key))
        if session is None and state is None:
            raise HttpError(404, "unknown_session", "There is no such session.")
        exchanges = [
            {"runId": one.run_id, "prompt": one.prompt, "result": one.result}
            for one in (session.exchanges if session else ())
        ]
        run, decisions = None, []
        if state is not None:
            run_id = state.ticket.run_id
            run = {"runId": run_id, "done": state.done}
            decisions = [
                {"runId": run_id, "decisionId": one.id, "request": one.request} for one in state.decisions
            ]
        return json_response({"key": key, "exchanges": exchanges, "run": run, "decisions": decisions})
