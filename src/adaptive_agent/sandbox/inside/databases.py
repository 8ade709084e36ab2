"""A SQLite database and the files beside it are one thing, which a tool sees as a snapshot of its own.

SQLite writes even to answer a question, so a snapshot counts as a change only if its main file was written.
"""

from __future__ import annotations

import os
import stat

from . import kernel
from .edits import Edits
from .quota import Quota
from .snapshot import HEADER, SIDECARS, has_log, snapshot
from .view import REAL, WORKSPACE, Node, View


class Databases:
    def __init__(self, view: View, edits: Edits, quota: Quota) -> None:
        self._view, self._edits, self._quota = view, edits, quota
        self._taken: dict[str, tuple[int, ...]] = {}  # by relative path, the mark of each snapshot

    def isolate(self, node: Node, flags: int) -> str:
        """Call before opening `node`. Returns the database's path if that put a snapshot in the view."""
        if node.area != WORKSPACE or not _is_real_file(node) or flags & os.O_TRUNC:
            return ""
        if node.path.endswith(SIDECARS) and (name := node.path.rpartition("/")[2].rpartition("-")[0]):
            node = self._view.child(node.parent, name)
        if not (_is_real_file(node) and (flags & os.O_ACCMODE or has_log(node.real)) and _is_sqlite(node)):
            return ""
        self._quota.reserve(os.lstat(node.real).st_size)
        place = self._edits.place(node)
        snapshot(node.real, place)
        self._quota.count(os.lstat(place))
        self._taken[node.relative] = _mark(place)
        for suffix in SIDECARS:
            # Also one that is not there yet: another program's log must never be laid over our copy.
            self._view.gone.add(node.relative + suffix)
            if os.path.lexists(node.real + suffix):  # the tool may have listed it, and go on to copy it
                open(place + suffix, "ab").close()
        self._view.changed()
        return node.relative

    def net(self, written: list[str], removed: list[str]) -> tuple[list[str], list[str]]:
        """A call's effects, without those of merely having opened a database."""
        incidental = set()
        for path, mark in self._taken.items():
            place, sidecars = f"{self._view.upper}/{path}", [path + suffix for suffix in SIDECARS]
            if _mark(place) == mark and not (_mark(f"{place}-wal") or (0,))[0]:
                incidental.update([path, *sidecars])
            else:
                absent = {side for side in sidecars if not os.path.lexists(f"{self._view.root}/{side}")}
                removed = [gone for gone in removed if gone not in absent]
        return [p for p in written if p not in incidental], [p for p in removed if p not in incidental]


def _is_real_file(node: Node) -> bool:
    return stat.S_ISREG(node.mode) and node.sources[0][0] == REAL and not node.frozen


def _is_sqlite(node: Node) -> bool:
    with open(kernel.open_to_read(node.real), "rb", buffering=0) as file:
        return file.read(len(HEADER)) == HEADER


def _mark(place: str) -> tuple[int, ...]:
    try:
        status = os.lstat(place)
    except (FileNotFoundError, NotADirectoryError):
        return ()
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_mode
