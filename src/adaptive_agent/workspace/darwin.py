"""What macOS does differently with files. Imitated in the tests, and not run on a Mac."""

import os
import sys
from contextlib import suppress

_COPY_ACCESS_LIST, _COPY_ATTRIBUTES = 1, 4


def flush(fd: int) -> None:
    """On macOS `fsync` leaves data in the drive's cache. This empties that, also of earlier writes."""
    import fcntl

    os.fsync(fd)
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # a network disk has no such call
            fcntl.fcntl(fd, full)


def copy_attributes(source_fd: int, target_fd: int) -> None:
    """Finder's tags and the access list. Does nothing elsewhere."""
    if copy := getattr(sys.modules["posix"], "_fcopyfile", None):
        copy(source_fd, target_fd, _COPY_ACCESS_LIST | _COPY_ATTRIBUTES)
