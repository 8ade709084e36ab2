"""Rules about names. Nothing here touches the disk.

A *relative path* is normalised: forward slashes, no empty, `.` or `..` part. The root is "".
"""

import os
from collections.abc import Container, Iterator

from .display import visible
from .errors import OutOfWorkspace, WorkspaceError

StrPath = str | os.PathLike[str]  # `tables` has its own: importing that package would slow every start
MAX_DEPTH = 100


def outside(path: str) -> OutOfWorkspace:
    return OutOfWorkspace(f"{visible(path)} is outside the workspace. Use a path relative to it.")


def checked(path: str) -> str:
    """`path` itself, if it is a relative path below the root."""
    parts = path.split("/")
    if path.startswith("/") or ".." in parts:
        raise outside(path)
    if "" in parts or "." in parts or "\0" in path:
        raise WorkspaceError(f"'{visible(path)}' is not a valid path.")
    if len(parts) > MAX_DEPTH:
        raise WorkspaceError(f"{visible(path[:80])}... is more than {MAX_DEPTH} folders deep.")
    return path


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def ancestors(path: str) -> Iterator[str]:
    """The folders above `path`, nearest first, without the root."""
    while path := parent(path):
        yield path


def within(path: str, tops: Container[str]) -> bool:
    """Is `path` one of `tops`, or below one?"""
    return path in tops or any(folder in tops for folder in ancestors(path))
