"""Folder listings for a worker: the view's merged entries, in the form that the kernel would give."""

from __future__ import annotations

import errno
import os
import struct

from . import kernel
from .listener import Listener
from .view import Node, View, error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_START, _END = 0, 1
_MAX_UNFINISHED = 128


class Listings:
    def __init__(self, listener: Listener, view: View) -> None:
        self._listener, self._view = listener, view
        self._unread: dict[int, list[bytes]] = {}  # the rest of each long listing, last record first
        self._last_position = _END

    def read(self, fd: int, size: int, node_of: Callable[[int], Node]) -> bytes:
        """The descriptor's offset says how far the listing has got, so rewinding and closing just work."""
        position = self._listener.position_of(fd)
        if position == _END:
            return b""
        folder = node_of(fd)
        if not folder.is_folder:
            raise error(errno.ENOTDIR if folder.sources else errno.ENOENT)
        if position == _START:
            records = [_record_of(entry) for entry in reversed(self._view.entries(folder)[0])]
        elif position in self._unread:
            records = self._unread.pop(position)
        else:
            raise error(errno.EINVAL)
        data = bytearray()
        while records and len(data) + len(records[-1]) <= size:
            data += records.pop()
        if records and not data:
            raise error(errno.EINVAL)
        self._advance(fd, folder, records)
        return bytes(data)

    def _advance(self, fd: int, folder: Node, records: list[bytes]) -> None:
        position = _END
        if records:
            position = self._last_position = self._last_position + 1
            self._unread[position] = records
            if len(self._unread) > _MAX_UNFINISHED:  # abandoned listings must not fill our memory
                del self._unread[next(iter(self._unread))]
        moved = kernel.open_to_read(folder.real)
        try:
            os.lseek(moved, position, os.SEEK_SET)
            self._listener.replace_descriptor(fd, moved)
        finally:
            os.close(moved)


def _record_of(entry: os.DirEntry[str]) -> bytes:
    """A `struct linux_dirent64`."""
    name = os.fsencode(entry.name)
    size = (len(name) + 27) & ~7
    kind = 10 if entry.is_symlink() else 4 if entry.is_dir() else 8 if entry.is_file() else 0
    return (struct.pack("QqHB", entry.inode(), 0, size, kind) + name).ljust(size, b"\0")
