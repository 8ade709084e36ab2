"""The routes for workspace files. They see what tools see, and an upload is a commit that can be undone."""

from __future__ import annotations

import asyncio
import os
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from ..core.agent import Agent
from ..workspace import (
    Entry,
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
from .undo import as_http, next_steps

_LISTED = 2000


class Files:
    def __init__(self, agent: Agent, config: Config) -> None:
        self._root, self._config = config.run_options.get("workspace") or agent.workspace, config
        self._hidden = private_paths(agent, config)

    async def listing(self, request: Request, caller: Caller) -> Response:
        """List the workspace's files."""
        async with self._stage(caller) as stage:
            files, truncated = await asyncio.to_thread(_nearest_files, stage)
            steps = await asyncio.to_thread(next_steps, stage.workspace)
        return json_response({"files": files, "truncated": truncated, **steps})

    async def download(self, request: Request, caller: Caller) -> Response:
        """Download a file, or preview it."""
        name = request.path_params["path"]
        async with self._stage(caller) as stage:
            path = await asyncio.to_thread(stage.locate, name)
            with explained(f"read {name}"):
                if not await asyncio.to_thread(path.is_file):
                    raise HttpError(404, "unknown_file", "There is no such file in the workspace.")
                if "preview" in request.query_params:
                    return json_response(await preview(request, path, name))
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

    def workspace(self, caller: Caller) -> Workspace:
        root = self._root if caller.workspace is None else caller.workspace
        return Workspace(Path(root), hidden=self._hidden)

    @asynccontextmanager
    async def _stage(self, caller: Caller) -> AsyncIterator[Stage]:
        with as_http(), await asyncio.to_thread(self.workspace(caller).stage) as stage:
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
