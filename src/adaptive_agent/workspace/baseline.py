"""What the real files were when a stage built on them, so that a later edit is noticed.

We may not see all that a tool reads. So a file that it writes counts as edited if that file, or the place
of a folder above it, changed at any time since the stage began, unless the stage has read that very version.
"""

import copy
import sys
import time
from contextlib import suppress

from .paths import ancestors
from .tree import Stat, Tree, is_folder

Fingerprint = tuple[int, ...] | None

_FOLDER: Fingerprint = ()
_EDITED: Fingerprint = (-1,)
_COARSE_CLOCK = 5  # CLOCK_REALTIME_COARSE, which Linux stamps files with
_CLOCK_SLACK_NS = 2_000_000_000


def fingerprint(info: Stat | None) -> Fingerprint:
    if info is None:
        return None
    if is_folder(info):
        return _FOLDER  # its times move with every entry, and those are checked one by one
    return (info.st_ino, info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns)


def settled_clock(now_ns: int | None = None) -> int:
    """The time, once the clock that stamps files, which lags by a few milliseconds, has passed it."""
    now_ns = now_ns or time.time_ns()
    for _ in range(20):
        if sys.platform != "linux" or time.clock_gettime_ns(_COARSE_CLOCK) > now_ns:
            break
        time.sleep(0.001)
    return now_ns


class Baseline:
    def __init__(self) -> None:
        self._began_ns = time.time_ns()
        self._read: dict[str, Fingerprint] = {}  # the version that a write to the same path builds on
        self._unused: dict[str, Fingerprint] = {}  # read since the last write
        self._inputs: dict[str, Fingerprint] = {}  # what is staged may have been made from these
        self.expected: dict[str, Fingerprint] = {}

    def copy(self) -> "Baseline":
        twin = copy.copy(self)
        twin._read, twin.expected = dict(self._read), dict(self.expected)
        twin._unused, twin._inputs = dict(self._unused), dict(self._inputs)
        return twin

    def settle(self) -> None:
        settled_clock(self._began_ns)

    def note_read(self, real: Tree, path: str, info: Stat) -> None:
        self._read[path] = fingerprint(info)
        self._unused[path] = _with_log(real, path, info)

    def note_tool_read(self, real: Tree, path: str, info: Stat, since_ns: int) -> None:
        """A call that began then has read the file, which is now `info`."""
        unsure = _is_recent(info, since_ns) or _has_moved(real, path, since_ns)
        self._read.setdefault(path, _EDITED if unsure else fingerprint(info))
        self._unused[path] = _EDITED if unsure else _with_log(real, path, info)

    def note_write(self) -> None:
        self._inputs, self._unused = self._unused | self._inputs, {}

    def changed_inputs(self, real: Tree) -> set[str]:
        return {path for path, was in self._inputs.items() if _with_log(real, path, real.stat(path)) != was}

    def note_change(self, real: Tree, path: str, info: Stat | None, since_ns: int) -> None:
        """The stage is about to cover `path`, where the workspace now has `info`."""
        if path in self.expected:
            return
        since_ns = min(self._began_ns, since_ns)
        if path in self._read:
            self.expected[path] = self._read[path]
        elif (
            info and not is_folder(info) and (_is_recent(info, since_ns) or _has_moved(real, path, since_ns))
        ):
            self.expected[path] = _EDITED
        else:
            self.expected[path] = fingerprint(info)

    def excuse_move(self, path: str, info: Stat | None) -> None:
        """A commit that was rolled back moved `path` away and back, which changes only its ctime."""
        was, now = self.expected.get(path), fingerprint(info)
        if was and now and was[:-1] == now[:-1]:
            self.expected[path] = now
            self._inputs.pop(path, None)

    def is_intact(self, path: str, info: Stat | None) -> bool:
        return fingerprint(info) == self.expected.get(path)


def _is_recent(info: Stat, since_ns: int) -> bool:
    # A time far in the future comes from another clock, and says nothing.
    return since_ns < info.st_ctime_ns < time.time_ns() + _CLOCK_SLACK_NS


def _has_moved(real: Tree, path: str, since_ns: int) -> bool:
    """Renaming a folder sets its ctime alone, where a new entry sets its mtime too."""
    folders = filter(None, map(real.stat, ancestors(path)))
    return any(_is_recent(info, since_ns) and info.st_ctime_ns != info.st_mtime_ns for info in folders)


def _with_log(real: Tree, path: str, info: Stat | None) -> Fingerprint:
    """A database changes in its write-ahead log first."""
    own = fingerprint(info)
    with suppress(OSError):  # the name may be too long
        if own and (log := real.stat(f"{path}-wal")) and log.st_size:
            return (*own, log.st_size, log.st_mtime_ns)
    return own
