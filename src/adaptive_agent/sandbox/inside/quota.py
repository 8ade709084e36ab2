"""Count the disk space that one call holds."""

from __future__ import annotations

import errno
import fcntl
import os

from .view import Denied

# Every entry costs at least a block, which also caps how many a call can make.
_BLOCK = 4096
_SWEEP_AT = 256


class Quota:
    """Files are watched while the tool has them open or mapped, since a deleted one still takes space."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._watched: dict[int, int] = {}  # inode: our own descriptor
        self._settled: dict[int, int] = {}  # inode: bytes
        self._settled_bytes = 0
        self.used = False

    def reserve(self, size: int = 0) -> None:
        """Call before making an entry of this size."""
        self.used = True
        if self._settled_bytes + max(size, _BLOCK) > self._limit:
            raise Denied("disk", "", errno.ENOSPC)

    def count(self, status: os.stat_result) -> None:
        if status.st_ino not in self._watched:
            self.release(status.st_ino)
            self._settled[status.st_ino] = size = max(status.st_size, _BLOCK)
            self._settled_bytes += size

    def release(self, inode: int) -> None:
        self._settled_bytes -= self._settled.pop(inode, 0)

    def watch(self, path: str) -> None:
        """Call once a file has been opened for writing."""
        inode = os.lstat(path).st_ino
        if inode not in self._watched:
            if len(self._watched) % _SWEEP_AT == _SWEEP_AT - 1:
                self._sweep()
            self.release(inode)
            self._watched[inode] = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)

    def exceeded(self) -> bool:
        self._sweep()
        growing = sum(max(os.fstat(fd).st_size, _BLOCK) for fd in self._watched.values())
        return self._settled_bytes + growing > self._limit

    def _sweep(self) -> None:
        for inode, fd in list(self._watched.items()):
            if not self._in_use(fd):
                status = os.fstat(fd)
                os.close(self._watched.pop(inode))
                if status.st_nlink:
                    self.count(status)

    def _in_use(self, fd: int) -> bool:
        """The kernel grants a write lease only on a file that nobody else has open."""
        try:
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except BlockingIOError:
            return True
        except OSError:  # no leases on this file system: keep watching as many as we can
            return len(self._watched) < _SWEEP_AT - 1
        return False


def tree_bytes(top: str) -> int:
    """Counted as `Quota` does. The tree may be changing meanwhile."""
    total, folders = 0, [top]
    while folders:
        try:
            for entry in list(os.scandir(folders.pop())):
                total += max(entry.stat(follow_symlinks=False).st_size, _BLOCK)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
        except OSError:
            continue
    return total
