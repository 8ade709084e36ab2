"""The tools that look at files or write one. They see the turn's stage, never the workspace itself."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from ... import tables
from ...core.content import Image
from ...workspace import Stage
from .table import MOST_READ, ListFiles, ReadFile, WriteFile

_MAX_ENTRIES = 1000
_MAX_PICTURE_BYTES = 3_500_000  # in base64, what every provider takes
PICTURES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}


def read_file(asked: ReadFile, stage: Stage, most_chars: int) -> dict[str, Any]:
    stage.read(asked.path, 1)  # it says why, if there is no such file to read
    file, most_bytes = stage.locate(asked.path), min(asked.max_bytes, MOST_READ)
    rest = tables.text_of(file, asked.path, limit=asked.offset + most_chars + 1)[asked.offset :]
    content = rest[:most_chars].encode(errors="replace")[:most_bytes].decode(errors="ignore")
    found = {"bytes": file.stat().st_size, "truncated": content != rest, "content": content}
    return found | ({"nextOffset": asked.offset + len(content)} if content != rest else {})


def picture(stage: Stage, path: str) -> Image | None:
    kind = PICTURES.get(PurePath(path).suffix.lower())
    if not (
        kind and (file := stage.locate(path)).is_file() and 0 < file.stat().st_size <= _MAX_PICTURE_BYTES
    ):
        return None
    data = stage.read(path)
    is_real = data.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF"))  # a provider refuses any other
    return Image(data, f"image/{kind}", path) if is_real else None


def write_file(asked: WriteFile, stage: Stage) -> dict[str, Any]:
    data = asked.content.encode()
    stage.write(asked.path, data, append=asked.mode == "append")
    return {"path": asked.path, "bytesWritten": len(data)}


def list_files(asked: ListFiles, stage: Stage) -> dict[str, Any]:
    glob = asked.glob or "*"
    entries = [
        {"path": entry.path, "type": "dir" if entry.type == "folder" else "file", "size": entry.size}
        for entry in stage.list(asked.path or ".", asked.recursive or "/" in glob)
        if fnmatchcase(entry.path, glob)
        or fnmatchcase(entry.path.rpartition("/")[2], glob.removeprefix("**/"))
    ]
    rest = {"notListed": len(entries) - _MAX_ENTRIES} if len(entries) > _MAX_ENTRIES else {}
    return {**rest, "entries": entries[:_MAX_ENTRIES]}
