"""readFile, writeFile and listFiles. They see the turn's stage, never the workspace itself."""

from __future__ import annotations

import codecs
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ...workspace import Stage, WorkspaceError

_MAX_READ_BYTES = 1 << 20
_MAX_ENTRIES = 1000


class ReadFile(Struct, rename="camel"):
    path: str
    max_bytes: Annotated[int, Meta(ge=1)] = _MAX_READ_BYTES

    def run(self, stage: Stage) -> dict[str, Any]:
        data = stage.read(self.path, min(self.max_bytes, _MAX_READ_BYTES))
        size = stage.locate(self.path).stat().st_size
        if (content := decoded(data)) is None:
            raise WorkspaceError(f"{self.path} is not UTF-8 text. Read it in code, with read_table or open.")
        return {"bytes": size, "truncated": len(data) < size, "content": content}


class WriteFile(Struct):
    path: str
    content: str
    mode: Literal["overwrite", "append"] = "overwrite"

    def run(self, stage: Stage) -> dict[str, Any]:
        data = self.content.encode()
        stage.write(self.path, data, append=self.mode == "append")
        return {"path": self.path, "bytesWritten": len(data)}


class ListFiles(Struct):
    path: str = "."
    recursive: bool = False
    glob: str | None = None

    def run(self, stage: Stage) -> dict[str, Any]:
        glob = self.glob or "*"
        entries = [
            {"path": entry.path, "type": "dir" if entry.type == "folder" else "file", "size": entry.size}
            for entry in stage.list(self.path or ".", self.recursive or "/" in glob)
            if fnmatchcase(entry.path, glob)
            or fnmatchcase(entry.path.rpartition("/")[2], glob.removeprefix("**/"))
        ]
        rest = {"notListed": len(entries) - _MAX_ENTRIES} if len(entries) > _MAX_ENTRIES else {}
        return {**rest, "entries": entries[:_MAX_ENTRIES]}


def decoded(data: bytes) -> str | None:
    """Text whose encoding is beyond doubt. The data may stop in the middle of a character."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = codecs.getincrementaldecoder("utf-16" if utf16 else "utf-8-sig")().decode(data)
    except UnicodeError:
        return None
    return None if "\0" in text else text
