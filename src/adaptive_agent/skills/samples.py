"""The files that a call depended on, and a cut of them small enough to keep."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import structs

from ..sandbox import Execution
from ..workspace import Stage, WorkspaceError
from ..workspace.paths import ancestors
from .records import Case

_MAX_FILES = 40
_READ_BYTES = 2 << 20  # of each file
_MAX_NAMES = 200
_KEPT_FILE_BYTES = 16 << 10
KEPT_BYTES = 128 << 10
_KEPT_ROWS = 50


def gather(before: Stage, input: dict[str, Any], execution: Execution, also: Sequence[str] = ()) -> Case:
    """The call as a case with no outcome yet: what it read or removed, what its input names, and `also`."""
    root = f"{before.root}/"
    input = _map_text(input, lambda text: "." if text in (root, root[:-1]) else text.removeprefix(root))
    names = [text for text in _texts(input) if 0 < len(text) < 1024][:_MAX_NAMES]
    named = [os.path.normpath(name) for name in names]
    outputs = set(execution.written) - set(execution.read)
    wanted = [*execution.read, *execution.removed, *(name for name in named if name not in outputs), *also]
    files: dict[str, bytes] = {}
    for path in _files(before, wanted, expand=not execution.read):
        if len(files) == _MAX_FILES or sum(map(len, files.values())) > 16 * _READ_BYTES:
            break
        with suppress(WorkspaceError):
            data = before.read(path, _READ_BYTES + 1)
            files[path] = data if len(data) <= _READ_BYTES else _head(before, path, data)
    places = {*named, *(folder for path in execution.written for folder in ancestors(path))} - {"."}
    return Case(input=input, files=files, folders=tuple(sorted(p for p in places if _is_folder(before, p))))


def shrink(case: Case) -> Case:
    """Large text files lose all but their first rows. Other files stay whole."""
    files = {
        path: _first_rows(data) if len(data) > _KEPT_FILE_BYTES else data for path, data in case.files.items()
    }
    return structs.replace(case, files=files)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _files(stage: Stage, paths: list[str], *, expand: bool) -> Iterator[str]:
    for path in dict.fromkeys(paths):
        if not _is_folder(stage, path):
            yield path
        elif expand:
            with suppress(WorkspaceError):
                yield from (entry.path for entry in stage.list(path) if entry.type == "file")


def _is_folder(stage: Stage, path: str) -> bool:
    try:
        return stage.locate(path).is_dir()
    except (WorkspaceError, OSError):
        return False


def _head(stage: Stage, path: str, start: bytes) -> bytes:
    """A file too large to copy. A JSON document or a workbook cannot be cut unless it is read whole."""
    if start.lstrip()[:1] in (b"[", b"{") or start.startswith(b"PK"):
        return _first_rows(stage.read(path, 16 * _READ_BYTES))
    return _whole_lines(start[: start.rfind(b"\n") + 1].splitlines(keepends=True)) or start


def _first_rows(data: bytes) -> bytes:
    with suppress(ValueError, RecursionError):
        return json.dumps(_first_items(json.loads(data)), ensure_ascii=False).encode()
    if b"\0" in data:
        return data
    return _whole_lines(data.splitlines(keepends=True)[: _KEPT_ROWS + 1])


def _whole_lines(lines: list[bytes]) -> bytes:
    """Joins them, but does not stop inside a quoted cell."""
    kept = b"".join(lines)
    if kept.count(b'"') % 2:
        return kept[: kept.rfind(b"\n", 0, kept.rfind(b'"')) + 1] or kept
    return kept


def _first_items(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _first_items(item) for key, item in value.items()}
    return [_first_items(item) for item in value[:_KEPT_ROWS]] if isinstance(value, list) else value
