"""A SQLite database is a file and its sidecars. Replacing it under a program loses that program's writes."""

import os
import struct
import sys
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from ..core.changes import Change
from .display import encodable
from .tree import Tree, closing, kind_of

SIDECARS = ("-wal", "-shm", "-journal")
MAGIC = b"SQLite format 3\0"
_LOSS = "Another program has this database open. Close it before you approve, or the change is refused."

Identity = tuple[int, int]


def database_of(path: str) -> str:
    """The file that `path` would be a sidecar of, or else `path`."""
    return next((path.removesuffix(end) for end in SIDECARS if path.endswith(end)), path)


class Databases:
    """One look at a tree. Closing a file drops our process's locks on it, so none that we hold is opened."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._ours = _own_descriptors()
        self._theirs: set[Identity] | None = None

    def among(self, paths: Iterable[str]) -> set[str]:
        """The databases that these paths are part of."""
        return set(filter(self._is_database, set(map(database_of, paths))))

    def in_use(self, paths: Iterable[str]) -> set[str]:
        return set(filter(self._is_open, self.among(paths)))

    def is_held_by_us(self, info: os.stat_result) -> bool:
        return (info.st_dev, info.st_ino) in self._ours

    def unmerged(self, database: str) -> list[str]:
        """The sidecars that hold part of its content."""
        paths = (database + end for end in ("-wal", "-journal"))
        return [path for path in paths if (info := self._tree.stat(path)) and info.st_size]

    def _is_database(self, path: str) -> bool:
        with suppress(OSError):
            if (info := self._tree.stat(path)) and kind_of(info) == "file":
                if (fd := self._ours.get((info.st_dev, info.st_ino))) is not None:
                    return os.pread(fd, len(MAGIC), 0) == MAGIC
                with closing(self._tree.descriptor(path)) as fd:
                    return os.read(fd, len(MAGIC)) == MAGIC
        return False

    def _is_open(self, path: str) -> bool:
        if (info := self._tree.stat(path)) is None:
            return False
        if self.is_held_by_us(info):
            return True
        # A lock shows across users and containers, but an idle connection holds one only in WAL mode.
        with closing(self._tree.descriptor(path)) as fd:
            if _is_locked(fd):
                return True
        if self._theirs is None:
            self._theirs = _open_for_writing()
        return (info.st_dev, info.st_ino) in self._theirs


def with_warnings(tree: Tree, paths: Iterable[str], changes: tuple[Change, ...]) -> tuple[Change, ...]:
    """The changes to these paths, with a loss on the first that is part of each open database."""
    in_use = set(map(encodable, Databases(tree).in_use(paths)))
    warned = []
    for change in changes:
        if (database := database_of(change.old_path or change.path)) in in_use:
            in_use.remove(database)
            change = replace(change, losses=(*change.losses, _LOSS))
        warned.append(change)
    return tuple(warned)


def _own_descriptors() -> dict[Identity, int]:
    """But for those of a `Tree`, which alone asks not to block on a plain file."""
    found = {}
    with suppress(OSError):
        for fd in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if kind_of(info := os.fstat(fd)) == "file" and os.get_blocking(fd):
                    found[info.st_dev, info.st_ino] = fd
    return found


def _is_locked(fd: int) -> bool:
    import fcntl

    layout, place = ("qqihh", 3) if sys.platform == "darwin" else ("hhqqi4x", 0)
    whole_file = [0] * 5
    whole_file[place] = fcntl.F_WRLCK
    with suppress(OSError):  # a disk without locks
        holder = struct.unpack(layout, fcntl.fcntl(fd, fcntl.F_GETLK, struct.pack(layout, *whole_file)))
        return bool(holder[place] != fcntl.F_UNLCK)
    return False


def _open_for_writing() -> set[Identity]:
    """By the processes that /proc lets us look at."""
    from glob import iglob

    found = set()
    for link in iglob("/proc/[0-9]*/fd/*"):
        with suppress(OSError):
            if os.lstat(link).st_mode & 0o200:  # the link's permissions show how the file was opened
                info = os.stat(link)
                found.add((info.st_dev, info.st_ino))
    return found
