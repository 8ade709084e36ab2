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

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ..workspace import Conflict, Entry, NothingToUndo, OutOfWorkspace, Stage, Workspace, WorkspaceError
from ..workspace.errors import explained
from ..workspace.tree import CHUNK, Tree
from .access import Caller
from .errors import HttpError, bad_request, json_response, limited, parse_json, read_body
from .options import Config
from .previews import preview

_LISTED = 2000


class Files:
    def __init__(self, root: str | os.PathLike[str], config: Config) -> None:
        self._root, self._config = root, config

    async def listing(self, request: Request, caller: Caller) -> Response:
        async with self._stage(caller) as stage:
            files, truncated = await asyncio.to_thread(_nearest_files, stage)
            history = await asyncio.to_thread(stage.workspace.history)
        return json_response({"files": files, "truncated": truncated, "undo": next(iter(history), None)})

    async def download(self, request: Request, caller: Caller) -> Response:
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
        name = request.path_params["path"]
        async with self._stage(caller) as stage:
            exists = os.path.lexists(await asyncio.to_thread(stage.locate, name))
            if exists and request.query_params.get("overwrite") != "true":
                raise HttpError(409, "exists", "That file exists. To replace it, add ?overwrite=true.")
            await _stage_upload(stage, name, limited(request, self._config.max_upload_bytes))
            changes = await asyncio.to_thread(stage.commit)
        return json_response({"changes": changes}, 200 if exists else 201)

    async def undo(self, request: Request, caller: Caller) -> Response:
        body = await read_body(request, self._config.max_body_bytes)
        asked = parse_json(body) if body else {}
        if not isinstance(asked, dict):
            raise bad_request('Send no body, or {"id": N} with the id of the commit to undo.')
        with _as_http():
            changes = await asyncio.to_thread(_undo, self._workspace(caller), asked.get("id"))
        return json_response({"changes": changes})

    def _workspace(self, caller: Caller) -> Workspace:
        root = self._root if caller.workspace is None else caller.workspace
        return Workspace(Path(root), hidden=[Path(path) for path in self._config.hidden])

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


async def _stage_upload(stage: Stage, name: str, chunks: AsyncIterator[bytes]) -> None:
    """By way of the disk, since the file may not fit in memory."""
    began_ns = time.time_ns()
    await asyncio.to_thread(stage.write, name, b"")  # refuses a bad name before the body is read
    empty = stage.locate(name)
    relative = empty.relative_to(stage.files).as_posix()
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


def _undo(workspace: Workspace, expected: object) -> object:
    if expected is not None and [commit.id for commit in workspace.history()[:1]] != [expected]:
        raise HttpError(409, "conflict", "That is no longer the latest change, so nothing was undone.")
    return workspace.undo()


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
