"""Finds the workspace's files in a text, however the text runs on around their names."""

from __future__ import annotations

import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ..workspace import Stage, WorkspaceError

_EXTENSION = re.compile(r"(?<=[^\s.])\.[A-Za-z][A-Za-z0-9]{0,7}(?![A-Za-z0-9_])")
_DATA_FILE = re.compile(r"[\w.-]{1,100}\.(?:csv|tsv|jsonl?|md|txt|xlsx|html|xml|png|svg|pdf|zip)(?![a-z0-9])")
_INSIDE_NAME = re.compile(r"[A-Za-z0-9_.-]")
_MAX_NAMES = 100
_MAX_NAME_CHARS = 160
_MAX_WALKED = 2000


def named_files(text: str, stage: Stage) -> list[str]:
    """In order of mention. A bare name also finds the one file of that name in a subfolder."""
    found: dict[str, None] = {}
    by_name: dict[str, list[str]] | None = None
    for extension in islice(_EXTENSION.finditer(text), _MAX_NAMES):
        spellings = list(_spellings(text, extension.start(), extension.end()))
        path = next((one for one in spellings if _is_file(stage, one)), None)
        if path is None:
            by_name = _index(stage) if by_name is None else by_name
            namesakes = next((by_name[key] for one in spellings if (key := _key(one)) in by_name), [])
            path = namesakes[0] if len(namesakes) == 1 else None
        else:
            path = _as_stored(stage, path)
        if path is not None:
            found[path] = None
    return list(found)


def data_files(text: str) -> list[str]:
    """The names in a text that look like data files', without their folders."""
    return list(dict.fromkeys(_DATA_FILE.findall(text)))[:20]


def absent_files(text: str, stage: Stage) -> list[str]:
    """Those of `data_files` that are nowhere in the workspace."""
    named = [path.casefold() for path in named_files(text, stage)]
    unknown = [name for name in data_files(text) if not any(p.endswith(name.casefold()) for p in named)]
    paths = [path.casefold() for path in some_files(stage)] if unknown else []
    return [name for name in unknown if not any(path.endswith(name.casefold()) for path in paths)]


def some_files(stage: Stage) -> Iterator[str]:
    """The nearest first, and never the whole of a huge workspace."""
    folders, seen = deque(["."]), 0
    while folders and seen < _MAX_WALKED:
        with suppress(WorkspaceError):
            for entry in stage.list(folders.popleft()):
                seen += 1
                if entry.path.rpartition("/")[2].startswith("."):
                    continue
                if entry.type == "folder":
                    folders.append(entry.path)
                else:
                    yield entry.path


def _spellings(text: str, dot: int, end: int) -> Iterator[str]:
    """Each way to read a name that ends here, the longest first: names may hold spaces."""
    first = max(dot - _MAX_NAME_CHARS, text.rfind("\n", 0, dot) + 1)
    for start in range(first, dot):
        if not text[start].isspace() and (start == 0 or not _INSIDE_NAME.match(text[start - 1])):
            yield text[start:end].removeprefix("./")


def _is_file(stage: Stage, path: str) -> bool:
    try:
        return stage.locate(path).is_file()
    except (WorkspaceError, OSError, ValueError):
        return False


def _as_stored(stage: Stage, path: str) -> str:
    """The stage finds a name however it is composed."""
    stored = "/".join(stage.locate(path).parts[-path.count("/") - 1 :])
    return stored if _key(stored) == _key(path) else path


def _index(stage: Stage) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for path in some_files(stage):
        index.setdefault(_key(path.rpartition("/")[2]), []).append(path)
    return index


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS saves Korean names decomposed
