"""The routes for chats: list, read, rename and delete."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from ..core.agent import Agent
from ..core.sessions import TITLE_CHARS, Chat, transcripts
from ..core.turns import TurnRecord
from ..runs.protocol import Runs, RunState
from .access import Caller
from .bodies import parse_json, read_body, whole_number
from .errors import HttpError, bad_request, json_response
from .options import Config

_LONGEST_BODY = 1 << 16


class History:
    def __init__(self, agent: Agent, config: Config, runs: Runs) -> None:
        self._store, self._chats, self._runs = agent.store, transcripts(agent.store), runs
        self._driver = agent.driver.name
        self._root = config.run_options.get("workspace") or agent.workspace

    async def sessions(self, request: Request, caller: Caller) -> Response:
        """List the chats, newest first, with the state of each."""
        prefix, limit = caller.scoped(""), whole_number(request, "limit")
        chats = await self._chats.chats(prefix, search=request.query_params.get("search", ""))
        if request.query_params.get("agents") != "all":
            chats = [chat for chat in chats if chat.driver in (None, self._driver)]
        listed = [
            {"key": chat.key.removeprefix(prefix), "turns": chat.turns}
            | _summary(chat, await self._runs.latest(chat.key) if chat.live else None)
            for chat in chats[:limit]
        ]
        return json_response({"sessions": listed})

    async def session(self, request: Request, caller: Caller) -> Response:
        """Read a chat: every turn, whatever its end, and its newest run."""
        key = caller.scoped(name := request.path_params["key"])
        last, before = whole_number(request, "last"), whole_number(request, "before")
        # In this order, a run that ends in between is in both answers rather than in neither.
        # The look-up also closes the record of a run whose process has died.
        state = await self._runs.latest(key)
        transcript = await self._chats.transcript(key, last=last, before=before)
        if transcript is None and state is None:
            raise _unknown()
        shown: dict[str, Any] = {"key": name, "turns": [], "earlier": 0, **_run(state)}
        if transcript is not None:
            shown |= _summary(transcript.chat, state)
            turns = await asyncio.to_thread(_turns, transcript.turns, caller.workspace or self._root)
            shown |= {"turns": turns, "earlier": transcript.earlier}
        if last is None and before is None:
            session = await self._store.get(key)
            shown["exchanges"] = [
                {"runId": one.run_id, "prompt": one.prompt, "result": one.result}
                for one in (session.exchanges if session else ())
            ]
        return json_response(shown)

    async def rename(self, request: Request, caller: Caller) -> Response:
        """Give a chat a title."""
        match parse_json(await read_body(request, _LONGEST_BODY)):
            case {"title": str(given)} if 0 < len(title := " ".join(given.split())) <= TITLE_CHARS:
                if not await self._chats.rename(caller.scoped(request.path_params["key"]), title):
                    raise _unknown()
                return json_response({"title": title})
        raise bad_request(f'Send {{"title": "..."}}, of 1 to {TITLE_CHARS} characters.')

    async def delete(self, request: Request, caller: Caller) -> Response:
        """Delete a chat and the logs of its runs. The files that it changed stay."""
        key = caller.scoped(request.path_params["key"])
        known = await self._runs.latest(key) is not None
        stored = await self._store.delete(key)
        await self._runs.forget(key)
        if not (stored or known):
            raise _unknown()
        return json_response({"deleted": True})


def _unknown() -> HttpError:
    return HttpError(404, "unknown_session", "There is no such session.")


def _summary(chat: Chat, state: RunState | None) -> dict[str, Any]:
    """An offer is no reason to call a person over: the turn before it is complete."""
    waits = chat.status == "running" and state is not None and state.decisions
    return {
        "title": chat.title,
        "updatedAt": chat.updated_at,
        "runId": chat.run_id,
        "state": "waiting" if waits else chat.status,
        "live": chat.live,
        "agent": chat.driver,
    }


def _run(state: RunState | None) -> dict[str, Any]:
    if state is None:
        return {"run": None, "decisions": []}
    run_id = state.ticket.run_id
    return {
        "run": {"runId": run_id, "done": state.done},
        "decisions": [
            {"runId": run_id, "decisionId": one.id, "request": one.request} for one in state.decisions
        ],
    }


def _turns(records: Sequence[TurnRecord], root: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """With what only the workspace knows, since an undo may come from a terminal that has no store."""
    from ..workspace import Workspace, WorkspaceError
    from .undo import with_recovered_changes

    if any(record.reason == "server_lost" for record in records):
        records = with_recovered_changes(records, root)
    undone: frozenset[str] = frozenset()
    if any(record.result.changes for record in records):
        with suppress(WorkspaceError):  # a damaged journal must not shut the chats
            undone = Workspace(root).undone_runs()
    return [_turn(record) | {"undone": record.run_id in undone} for record in records]


def _turn(record: TurnRecord) -> dict[str, Any]:
    return {
        "runId": record.run_id,
        "prompt": record.prompt,
        "startedAt": record.started_at,
        "endedAt": record.ended_at,
        "status": record.status,
        "reason": record.reason,
        "message": record.message,
        "events": record.events,
        "result": record.result,
    }
