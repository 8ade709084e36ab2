"""Copy a SQLite database as one consistent file, while another program may be writing to it.

The original is only ever opened for reading. This also runs as a script: `snapshot.py DATABASE COPY`.
"""

import errno
import os
import stat
import sys
import time

SIDECARS = ("-wal", "-shm", "-journal")
HEADER = b"SQLite format 3\0"
_LOGS = ("-wal", "-journal")
_WAIT_SECONDS = 1.0
_ATTEMPTS = 3
# File times are coarse. A copy is dated at least this far back, so that any write to it shows.
TICK_NS = 50_000_000


def has_log(database: str) -> bool:
    """Whether some of its content may be in a file beside it."""
    return any(os.path.lexists(database + suffix) for suffix in _LOGS)


def snapshot(database: str, copy: str) -> None:
    """Raises OSError, and then leaves no copy."""
    import sqlite3

    status = os.lstat(database)
    _erase(copy)
    for _ in range(_ATTEMPTS):
        for way in (_back_up, _copy_at_rest) if has_log(database) else (_copy_at_rest, _back_up):
            try:
                way(database, copy)
            except (sqlite3.Error, FileNotFoundError, BlockingIOError):
                _erase(copy)
                continue
            except OSError:
                _erase(copy)
                raise
            os.chmod(copy, status.st_mode & 0o777 | 0o400)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns - TICK_NS))
            return
    raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))


def _back_up(database: str, copy: str) -> None:
    """As any reader would, under SQLite's own locks."""
    import sqlite3
    from contextlib import closing
    from urllib.parse import quote

    address = f"file:{quote(os.fsencode(database))}?mode=ro&readonly_shm=1"
    with closing(sqlite3.connect(address, _WAIT_SECONDS, uri=True)) as source:
        source.execute("begin")
        source.execute("select count(*) from sqlite_master")  # or `backup` would wait for a lock without end
        with closing(sqlite3.connect(copy)) as target:
            target.execute("pragma synchronous = off")
            source.backup(target)


def _copy_at_rest(database: str, copy: str) -> None:
    """For one that is closed, was left by a crash, or is locked by an idle program. The copy recovers."""
    import shutil
    import sqlite3
    from contextlib import closing

    before = _marks(database)
    if any(abs(time.time_ns() - mark[-1]) < TICK_NS for mark in before.values()):
        time.sleep(TICK_NS / 1e9)  # or a write in the same tick would not show
    for suffix in before:
        shutil.copyfile(database + suffix, copy + suffix)
    if "" not in before or _marks(database) != before:
        raise BlockingIOError
    if len(before) > 1:
        with closing(sqlite3.connect(copy)) as target:
            target.execute("select count(*) from sqlite_master")
        _erase(copy, SIDECARS)


def _marks(database: str) -> dict[str, tuple[int, ...]]:
    found = {
        suffix: os.lstat(database + suffix) for suffix in ("", *_LOGS) if os.path.lexists(database + suffix)
    }
    return {
        suffix: (status.st_ino, status.st_size, status.st_mtime_ns)
        for suffix, status in found.items()
        if stat.S_ISREG(status.st_mode)
    }


def _erase(copy: str, suffixes: tuple[str, ...] = ("", *SIDECARS)) -> None:
    for suffix in suffixes:
        if os.path.lexists(copy + suffix):
            os.unlink(copy + suffix)


if __name__ == "__main__":
    snapshot(*sys.argv[1:])
