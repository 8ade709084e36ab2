"""The routes for workspace files. They see what tools see, and an upload is a commit that can be undone."""

from __future__ import annotations

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from urllib.parse import quote
from weakref import WeakValueDictionary

from msgspec import structs
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ..core.agent import Agent
from ..workspace import (
    Commit,
    Conflict,
    Entry,
    NothingToUndo,
    OutOfWorkspace,
    Stage,
    Workspace,
    WorkspaceError,
)
from ..workspace.errors import explained
from ..workspace.tree import CHUNK, Tree
from .access import Caller
from .bodies import limited, parse_json, read_body
from .errors import HttpError, bad_request, json_response
from .libraries import private_paths
from .options import Config
from .previews import preview

_LISTED = 2000


class Files:
    def __init__(self, agent: Agent, config: Config) -> None:
        self._root, self._config = config.run_options.get("workspace") or agent.workspace, config
        self._hidden = private_paths(agent, config)
        self._locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()

    async def listing(self, request: Request, caller: Caller) -> Response:
        """List the workspace's files."""
        async with self._stage(caller) as stage:
            files, truncated = await asyncio.to_thread(_nearest_files, stage)
            newest = await asyncio.to_thread(_newest, stage.workspace)
        undo = None if newest is None or _touches_hidden(newest, stage.workspace) else newest
        return json_response({"files": files, "truncated": truncated, "undo": undo})

    async def download(self, request: Request, caller: Caller) -> Response:
        """Download a file, or preview it."""
        name = request.path_params["path"]
        async with self._stage(caller) as stage:
            path = await asyncio.to_thread(stage.locate, name)
            with explained(f"read {name}"):
                if not await asyncio.to_thread(path.is_file):
                    raise HttpError(404, "unknown_file", "There is no such file in the workspace.")
                if "preview" in request.query_params:
                    return json_response(await asyncio.to_thread(preview, path, name))
                return _Download(Tree(stage.root).open(path.relative_to(stage.root).as_posix()), path.name)

    async def upload(self, request: Request, caller: Caller) -> Response:
        """Upload a file, as a change that can be undone."""
        name = request.path_params["path"]
        async with self._stage(caller) as stage:
            path = await asyncio.to_thread(stage.locate, name)
            relative, exists = _upload_path(stage, path), os.path.lexists(path)
            if exists and request.query_params.get("overwrite") != "true":
                raise HttpError(409, "exists", "That file exists. To replace it, add ?overwrite=true.")
            await _stage_upload(stage, name, relative, limited(request, self._config.max_upload_bytes))
            async with self._lock(stage.workspace):
                changes = await asyncio.to_thread(stage.commit)
        return json_response({"changes": changes}, 200 if exists else 201)

    async def rename(self, request: Request, caller: Caller) -> Response:
        """Rename or move a file, as a change that can be undone."""
        match parse_json(await read_body(request, self._config.max_body_bytes)):
            case {"path": str(name)} if name.strip():
                async with self._changing(request, caller) as stage:
                    target = await asyncio.to_thread(stage.locate, name)
                    _upload_path(stage, target)
                    if os.path.lexists(target):
                        raise HttpError(409, "exists", "There is a file of that name already.")
                    await asyncio.to_thread(stage.move, request.path_params["path"], name)
                    return json_response({"changes": await asyncio.to_thread(stage.commit)})
        raise bad_request('Send {"path": "..."} with the new name.')

    async def delete(self, request: Request, caller: Caller) -> Response:
        """Delete a file, as a change that can be undone."""
        async with self._changing(request, caller) as stage:
            await asyncio.to_thread(stage.remove, request.path_params["path"])
            return json_response({"changes": await asyncio.to_thread(stage.commit)})

    @asynccontextmanager
    async def _changing(self, request: Request, caller: Caller) -> AsyncIterator[Stage]:
        """A stage on which to move or remove the file that the request names."""
        async with self._stage(caller) as stage:
            path = await asyncio.to_thread(stage.locate, request.path_params["path"])
            with explained("find the file"):
                if not await asyncio.to_thread(path.is_file):
                    raise HttpError(404, "unknown_file", "There is no such file in the workspace.")
            _upload_path(stage, path)
            yield stage

    async def undo(self, request: Request, caller: Caller) -> Response:
        """Take back one change to the workspace."""
        body = await read_body(request, self._config.max_body_bytes)
        asked = parse_json(body) if body else {}
        if not isinstance(asked, dict) or (asked and type(asked.get("id")) is not int):
            raise bad_request('Send no body, or {"id": N} with the id of the commit to undo.')
        with _as_http():
            async with self._lock(workspace := self._workspace(caller)):
                changes = await asyncio.to_thread(_undo, workspace, asked.get("id"))
        return json_response({"changes": changes})

    def _workspace(self, caller: Caller) -> Workspace:
        root = self._root if caller.workspace is None else caller.workspace
        return Workspace(Path(root), hidden=self._hidden)

    def _lock(self, workspace: Workspace) -> asyncio.Lock:
        """So that no other request changes the history between an undo's look at it and the undo."""
        return self._locks.setdefault(workspace.root, asyncio.Lock())

    @asynccontextmanager
    async def _stage(self, caller: Caller) -> AsyncIterator[Stage]:
        with _as_http(), await asyncio.to_thread(self._workspace(caller).stage) as stage:
            yield stage


class _Download(StreamingResponse):
    """Always an attachment of no known type: a tool may have written HTML or SVG with a script in it."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(os.fsencode(name), safe='')}",
            "Content-Security-Policy": "default-src 'none'; sandbox",
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }
        super().__init__(iter(lambda: file.read(CHUNK), b""), 200, headers, "application/octet-stream")
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


def _upload_path(stage: Stage, located: Path) -> str:
    """Git and the hosted agents run commands named in dot files, with no approval and no sandbox."""
    relative = located.relative_to(stage.files if located.is_relative_to(stage.files) else stage.root)
    if any(part.startswith(".") for part in relative.parts):
        raise OutOfWorkspace("A name that begins with a dot may hold settings, so it cannot be changed here.")
    return relative.as_posix()


async def _stage_upload(stage: Stage, name: str, relative: str, chunks: AsyncIterator[bytes]) -> None:
    """By way of the disk, since the file may not fit in memory."""
    began_ns = time.time_ns()
    await asyncio.to_thread(stage.write, name, b"")  # refuses a bad name before the body is read
    empty = stage.locate(name)
    with explained(f"write {name}"), TemporaryDirectory(prefix="adaptive-agent-upload-") as folder:
        draft = Path(folder, relative)
        draft.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            async for chunk in chunks:
                await asyncio.to_thread(file.write, chunk)
        draft.chmod(empty.stat().st_mode)
        await asyncio.to_thread(stage.absorb, Path(folder), [relative], [], began_ns)


def _nearest_files(stage: Stage) -> tuple[list[Entry], bool]:
    """Breadth first, so that one huge folder neither hides the top level nor takes minutes."""
    files: list[Entry] = []
    todo, opened = deque(stage.list()), 0
    while todo and len(files) < _LISTED and opened < _LISTED:
        if (entry := todo.popleft()).type == "file":
            files.append(entry)
        elif entry.type == "folder" and not entry.path.rpartition("/")[2].startswith("."):
            opened += 1
            try:
                todo += stage.list(f"./{entry.path}")
            except WorkspaceError:
                continue  # unreadable, or gone since
    return files, bool(todo)


def _newest(workspace: Workspace) -> Commit | None:
    """Its time serves as its id, since the journal gives an undone commit's number to the next one."""
    history = workspace.history()
    return structs.replace(history[0], id=int(history[0].time * 1e6)) if history else None


def _touches_hidden(commit: Commit, workspace: Workspace) -> bool:
    return any(
        workspace.is_hidden(path) for one in commit.changes for path in (one.path, one.old_path) if path
    )


def _undo(workspace: Workspace, expected: int | None) -> object:
    newest = _newest(workspace)
    if expected is not None and (newest is None or newest.id != expected):
        raise HttpError(409, "conflict", "That is no longer the latest change, so nothing was undone.")
    if newest is not None and _touches_hidden(newest, workspace):
        raise OutOfWorkspace("The latest change includes a hidden path, so it cannot be undone from here.")
    if newest is None:
        raise NothingToUndo
    return workspace.undo(only=newest)


@contextmanager
def _as_http() -> Iterator[None]:
    try:
        yield
    except OutOfWorkspace as error:
        raise HttpError(403, "out_of_workspace", str(error)) from None
    except Conflict as error:
        raise HttpError(409, "conflict", str(error)) from None
    except NothingToUndo as error:
        raise HttpError(409, "nothing_to_undo", str(error)) from None
    except WorkspaceError as error:
        raise HttpError(422, "workspace", str(error)) from None
