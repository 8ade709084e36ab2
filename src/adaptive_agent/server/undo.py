"""The routes for the workspace's history."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from msgspec import structs
from starlette.requests import Request
from starlette.responses import Response

from ..core.turns import TurnRecord
from ..workspace import (
    Commit,
    Conflict,
    DatabaseInUse,
    NothingToRedo,
    NothingToUndo,
    OutOfWorkspace,
    Workspace,
    WorkspaceBusy,
    WorkspaceError,
)
from ..workspace.paths import StrPath
from ..workspace.records import Direction, stamp_of
from .access import Caller
from .bodies import parse_json, read_body
from .errors import HttpError, bad_request, json_response
from .options import Config

_REFUSALS = (
    (OutOfWorkspace, 403, "out_of_workspace"),
    (Conflict, 409, "conflict"),
    (DatabaseInUse, 409, "database_in_use"),
    (WorkspaceBusy, 409, "busy"),
    (NothingToUndo, 409, "nothing_to_undo"),
    (NothingToRedo, 409, "nothing_to_redo"),
    (WorkspaceError, 422, "workspace"),
)
_FIELDS = {"id": int, "in_order": bool}


class Undo:
    def __init__(self, workspace_of: Callable[[Caller], Workspace], config: Config) -> None:
        self._workspace_of, self._config = workspace_of, config

    async def history(self, request: Request, caller: Caller) -> Response:
        """List the changes that can be undone and redone."""
        with as_http():
            return json_response(await asyncio.to_thread(_history, self._workspace_of(caller)))

    async def undo(self, request: Request, caller: Caller) -> Response:
        """Take back one change to the workspace."""
        return await self._reverse("undo", request, caller)

    async def redo(self, request: Request, caller: Caller) -> Response:
        """Take back one undo."""
        return await self._reverse("redo", request, caller)

    async def _reverse(self, direction: Direction, request: Request, caller: Caller) -> Response:
        body = await read_body(request, self._config.max_body_bytes)
        asked = parse_json(body) if body else {}
        if not isinstance(asked, dict) or (asked and not _names_a_step(asked)):
            raise bad_request(f'Send no body, or {{"id": N}} with the id of the commit to {direction}.')
        with as_http():
            workspace, stamp = self._workspace_of(caller), asked.get("id")
            reverse = partial(workspace.reverse, direction, stamp, in_order=asked.get("in_order", True))
            return json_response(await asyncio.to_thread(reverse, vet=partial(_vet, workspace)))


def _names_a_step(asked: dict[str, object]) -> bool:
    return "id" in asked and all(type(asked[name]) is kind for name, kind in _FIELDS.items() if name in asked)


def next_steps(workspace: Workspace) -> dict[str, Commit | None]:
    """What an undo and a redo would each take back."""
    queues = {"undo": workspace.history(), "redo": workspace.undone()}
    return {name: next(iter(_offered(workspace, queue[:1])), None) for name, queue in queues.items()}


def with_recovered_changes(turns: Sequence[TurnRecord], root: StrPath) -> tuple[TurnRecord, ...]:
    """A killed process could not store what its turn had changed, but the workspace's history knows."""
    workspace, changes = Workspace(root), {}
    with suppress(WorkspaceError):
        steps = (*workspace.history(), *workspace.undone())
        changes = {run_id: step.changes for step in steps for run_id in step.run_ids}
    return tuple(
        structs.replace(turn, result=structs.replace(turn.result, changes=changes[turn.run_id]))
        if turn.run_id in changes and not turn.result.changes
        else turn
        for turn in turns
    )


def _history(workspace: Workspace) -> object:
    return {
        "undo": _offered(workspace, workspace.history()),
        "redo": _offered(workspace, workspace.undone()),
        "undone_runs": sorted(workspace.undone_runs()),
    }


def _offered(workspace: Workspace, steps: Sequence[Commit]) -> list[Commit]:
    return [structs.replace(s, id=stamp_of(s.time)) for s in steps if not _touches_hidden(workspace, s)]


def _touches_hidden(workspace: Workspace, step: Commit) -> bool:
    """A hosted agent can change a secret, and its user must be able to take that back."""
    paths = (path for change in step.changes for path in (change.path, change.old_path) if path)
    return not step.checkpoint and any(map(workspace.is_hidden, paths))


def _vet(workspace: Workspace, step: Commit) -> None:
    if _touches_hidden(workspace, step):
        raise OutOfWorkspace("That change includes a hidden path, so it cannot be taken back from here.")


@contextmanager
def as_http() -> Iterator[None]:
    try:
        yield
    except WorkspaceError as error:
        status, code = next((s, c) for kind, s, c in _REFUSALS if isinstance(error, kind))
        raise HttpError(status, code, str(error)) from None
