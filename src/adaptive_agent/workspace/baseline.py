"""What the real files were when a stage built on them, so that a later edit is noticed.

We cannot know which files a tool read, or in which call. So a file that changed at any time since
the stage began counts as edited, unless the stage itself has read that very version.
"""

import copy
import sys
import time

from .tree import Stat, is_folder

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


class Baseline:
    def __init__(self) -> None:
        self._began_ns = time.time_ns()
        self._read: dict[str, Fingerprint] = {}
        self.expected: dict[str, Fingerprint] = {}

    def copy(self) -> "Baseline":
        twin = copy.copy(self)
        twin._read, twin.expected = dict(self._read), dict(self.expected)
        return twin

    def settle(self) -> None:
        """Let the file clock, which lags by a few milliseconds, pass the beginning."""
        for _ in range(20):
            if sys.platform != "linux" or time.clock_gettime_ns(_COARSE_CLOCK) > self._began_ns:
                return
            time.sleep(0.001)

    def note_read(self, path: str, info: Stat) -> None:
        self._read[path] = fingerprint(info)

    def note_change(self, path: str, info: Stat | None, since_ns: int) -> None:
        """The stage is about to cover `path`, where the workspace now has `info`."""
        if path in self.expected:
            return
        if path in self._read:
            self.expected[path] = self._read[path]
        elif info and not is_folder(info) and self._is_recent(info, since_ns):
            self.expected[path] = _EDITED
        else:
            self.expected[path] = fingerprint(info)

    def _is_recent(self, info: Stat, since_ns: int) -> bool:
        # A time far in the future comes from another clock, and says nothing.
        return min(self._began_ns, since_ns) < info.st_ctime_ns < time.time_ns() + _CLOCK_SLACK_NS

    def excuse_move(self, path: str, info: Stat | None) -> None:
        """A commit that was rolled back moved `path` away and back, which changes only its ctime."""
        was, now = self.expected.get(path), fingerprint(info)
        if was and now and was[:-1] == now[:-1]:
            self.expected[path] = now

    def is_intact(self, path: str, info: Stat | None) -> bool:
        return fingerprint(info) == self.expected.get(path)
