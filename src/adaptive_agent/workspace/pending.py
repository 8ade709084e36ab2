"""The changes that wait for a reply, so that a front end can page through them and open their files."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO

from ..core.changes import Change, ChangePage
from .display import encodable, visible
from .errors import WorkspaceError, explained
from .tree import Tree

if TYPE_CHECKING:
    from .stage import Stage
    from .table_diff import Comparison
    from .text import Versions

MAX_PAGE = 1000
_waiting: dict[str, Pending] = {}


class NotPending(WorkspaceError):
    """No such file, version or sheet is part of the change."""


class Pending:
    """Its methods block. Each takes a `Change.path`."""

    def __init__(self, stage: Stage, changes: tuple[Change, ...]) -> None:
        self._real, self._staged = Tree(stage.root), Tree(stage.files)
        self._files = {change.path: change for change in changes if change.entry == "file"}
        self._lock = threading.Lock()
        self._compared: tuple[str, list[Comparison]] = ("", [])  # of the file that was paged last

    def locate(self, path: str, *, old: bool = False) -> tuple[Tree, str]:
        change = self._files.get(path)
        if not change or change.kind == ("created" if old else "deleted"):
            raise NotPending(f"The change has no {'old' if old else 'new'} version of {visible(path)}.")
        return (self._real, change.old_path or path) if old else (self._staged, path)

    def open(self, path: str, *, old: bool = False) -> BinaryIO:
        tree, name = self.locate(path, old=old)
        with explained(f"read {path}"):
            return tree.open(name)

    def page(
        self, path: str, *, sheet: str | None = None, offset: int = 0, limit: int = 100, lines: bool = False
    ) -> ChangePage:
        """Rows of a sheet, by default the first that differs. With `lines` or no table, lines of the diff."""
        if not (change := self._files.get(path)):
            raise NotPending(f"{visible(path)} is not part of the change.")
        end = offset + min(limit, MAX_PAGE)
        with explained(f"compare {path}"):
            if lines or (sheet is None and self._is_no_table(change)):
                found = tuple(islice(self._lines(change), offset, end + 1))
                return ChangePage(
                    lines=found[: end - offset],
                    offset=offset,
                    next=end if offset + len(found) > end else None,
                )
            table = self._table(change, sheet if sheet is not None or not change.table else change.table.name)
        rows = tuple(map(table.row, table.entries[offset:end]))
        return ChangePage(rows=rows, offset=offset, next=end if end < len(table.entries) else None)

    def _is_no_table(self, change: Change) -> bool:
        # A file that came too late for the preview has not been looked at.
        return not change.table and not (change.truncated and change.diff is None and self._tables(change))

    def _versions(self, change: Change) -> Versions:
        from .text import Versions

        old = self._real if change.kind in ("changed", "deleted") else None
        return Versions(change.path, old, None if change.kind == "deleted" else self._staged)

    def _lines(self, change: Change) -> Iterator[str]:
        from .text_diff import all_lines

        if change.kind != "renamed" and (versions := self._versions(change)).is_text:
            yield from map(encodable, all_lines(versions))

    def _tables(self, change: Change) -> list[Comparison]:
        from .table_preview import compare

        with self._lock:
            if self._compared[0] != change.path:
                self._compared = change.path, list(compare(self._versions(change)).tables)
                for table in self._compared[1]:
                    table.entries  # noqa: B018 (worked out once, under the lock)
            return self._compared[1]

    def _table(self, change: Change, sheet: str | None) -> Comparison:
        for table in self._tables(change):
            if not sheet or encodable(table.new.name or "") == sheet:
                return table
        raise NotPending(f"{visible(change.path)} has no sheet or table {visible(sheet or '')}.")


@contextmanager
def held(stage: Stage, changes: tuple[Change, ...]) -> Iterator[str]:
    """Gives the key by which `find` knows them meanwhile."""
    key = secrets.token_hex(8)
    _waiting[key] = Pending(stage, changes)
    try:
        yield key
    finally:
        del _waiting[key]


def find(key: str) -> Pending | None:
    """By `Permission.pending`. None once it is decided, and in any other process."""
    return _waiting.get(key)
