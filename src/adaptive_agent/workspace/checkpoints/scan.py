"""Bring the vault's index up to date with the workspace.

A folder has a stamp made of its entries' times and inodes. While that stays the same, the folder costs one
`lstat` per entry and neither it nor its stored listing is read.
"""

import json
import os
import sys
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from ...tables.stopping import check_stop
from ..baseline import settled_clock
from ..databases import MAGIC, Databases, database_of
from ..errors import WorkspaceError
from ..paths import join
from ..tree import ABSENT, Stat, Tree, is_folder, kind_of
from .coverage import Ignored, Scope, folder_gap
from .vault import Contents, Item

MAX_FILES = 250_000
_SIGNS = attrgetter("st_ctime_ns", "st_mtime_ns", "st_ino", "st_size")
# How long a file's times may stand still: on a disk that keeps nanoseconds, and on one that rounds them.
_TICK_NS, _SLOW_TICK_NS = 0 if sys.platform == "linux" else 20_000_000, 2_000_000_000


class _Folder(NamedTuple):
    path: str
    stamp: int | None
    names: bytes | None
    items: dict[str, Item]


class Scan:
    """`displaced` is what was at each path that may have changed, and `skipped` the folders not entered."""

    def __init__(self, tree: Tree, contents: Contents, scope: Scope) -> None:
        self._tree, self._contents, self._scope = tree, contents, scope
        self.began_ns = settled_clock()
        self._changed: list[_Folder] = []
        self._wanted: list[tuple[Stat, str, _Folder, str]] = []
        self.displaced: dict[str, Item | None] = {}
        self.skipped: list[str] = []

    def run(self) -> None:
        self._walk()
        self._contents.hand_over((old.version for old in self.displaced.values() if old and old.version), 0)
        if self._wanted:
            self._keep_files()
        for folder in self._changed:
            self._save(folder)

    def _walk(self) -> None:
        rows = self._contents.db.execute("SELECT path, stamp, names, below, skipped FROM folders")
        known = {row[0]: row[1:] for row in rows}
        root, todo = os.fsencode(self._tree.root) + b"/", [b""]
        while todo:
            check_stop()
            stamp, names, below, skipped = known.get(path := todo.pop(), (None,) * 4)
            if stamp is None or self._stamp(root + path, names)[0] != stamp:
                stamp, names = self._stamp(root + path, None)
                below, skipped = _subfolders(self._compare(_Folder(os.fsdecode(path), stamp, names, {})))
            if below:
                todo += below.split(b"\0")
            if skipped:
                self.skipped += os.fsdecode(skipped).split("\0")

    def _stamp(self, folder: bytes, names: bytes | None) -> tuple[int | None, bytes | None]:
        """With the names, if the folder's own time can vouch for them next time.

        This only ever tells that nothing changed, so it need not guard against symlinks as a Tree does.
        """
        try:
            fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return None, None
        try:
            own = os.fstat(fd)
            listed = names.split(b"\0") if names else os.listdir(folder)
            stamp = hash((_SIGNS(own), *[_SIGNS(os.lstat(name, dir_fd=fd)) for name in listed]))
        except OSError:
            return None, None
        finally:
            os.close(fd)
        vouches = not (_is_rounded(own) or self._is_racy(own))
        return stamp, (names or b"\0".join(listed)) if vouches else None

    def _is_racy(self, info: Stat) -> bool:
        return info.st_ctime_ns > self.began_ns - (_SLOW_TICK_NS if _is_rounded(info) else _TICK_NS)

    def _compare(self, folder: _Folder) -> _Folder:
        path = folder.path
        before = self._contents.listing(path)
        try:
            found = self._tree.listing(path)
        except PermissionError:  # what it held is taken to be there still
            return folder._replace(items=before)
        except OSError as error:
            if error.errno not in ABSENT:
                raise
            found = {}
        for name, info in found.items():
            old = before.get(name)
            if old and _is_current(old, info) and not self._scope.excludes(path, name):
                folder.items[name] = old
            elif kind_of(info) != "special" and not self._scope.excludes(path, name):
                self._look_at(folder, name, info, old)
        for name in before.keys() - folder.items.keys():
            self._displace(join(path, name), before[name])
        self._changed.append(folder)
        if len(self._wanted) > MAX_FILES:
            raise WorkspaceError(f"The workspace holds more than {MAX_FILES:,} files to copy.")
        return folder

    def _look_at(self, folder: _Folder, name: str, info: Stat, old: Item | None) -> None:
        path, item = join(folder.path, name), self._item(info)
        if is_folder(info) and old and old.kind == "folder" and not old.gap:
            self.displaced[path] = old
        else:
            self._displace(path, old)
            if is_folder(info):
                item = item._replace(gap=folder_gap(self._tree, path))
            elif kind_of(info) == "file":
                self._wanted.append((info, path, folder, name))
            else:
                try:
                    item = item._replace(content=self._tree.readlink(path))
                except OSError:
                    item = item._replace(gap="unreadable")
        folder.items[name] = item

    def _item(self, info: Stat) -> Item:
        times = info.st_mtime_ns, info.st_ctime_ns
        racy = not is_folder(info) and self._is_racy(info)
        return Item(info.st_mode, info.st_ino, info.st_size, *times, info.st_uid, info.st_gid, racy=racy)

    def _displace(self, path: str, old: Item | None) -> None:
        self.displaced[path] = old
        if old and old.kind == "folder":
            for name, item in self._contents.listing(path).items():
                self._displace(join(path, name), item)
            for table in ("folders", "listings"):
                self._contents.db.execute(f"DELETE FROM {table} WHERE path = ?", (os.fsencode(path),))

    def _keep_files(self) -> None:
        """Smallest first, so that a budget leaves out the fewest."""
        scope, is_ignored, databases = self._scope, Ignored(self._tree), Databases(self._tree)
        room = {False: scope.max_bytes, True: scope.max_ignored_bytes}
        for ignored in room:
            used = "SELECT total(size) FROM versions WHERE owner IS NULL AND ignored = ?"
            room[ignored] -= int(self._contents.db.execute(used, (ignored,)).fetchone()[0])
        for info, path, folder, name in sorted(self._wanted, key=lambda wanted: wanted[0].st_size):
            check_stop()
            old = self.displaced[path]
            ignored = old.ignored if old and old.version else is_ignored(path)
            item = folder.items[name]._replace(ignored=ignored)
            if info.st_size > room[ignored]:
                item = item._replace(gap="large")
            else:
                item = self._kept(path, info, item, databases)
                room[ignored] -= 0 if item.gap else item.size
            folder.items[name] = item

    def _kept(self, path: str, info: Stat, item: Item, databases: Databases) -> Item:
        if (databases.is_held_by_us(info) or database_of(path) != path) and databases.in_use([path]):
            return item._replace(gap="database")
        try:
            with self._tree.open(path) as file:
                if os.pread(file.fileno(), len(MAGIC), 0) == MAGIC and databases.in_use([path]):
                    return item._replace(gap="database")
                version, size, digest = self._contents.keep(file, item.size, item.ignored)
        except OSError:
            return item._replace(gap="unreadable")
        return item._replace(version=version, size=size, content=digest)

    def _save(self, folder: _Folder) -> None:
        path, db = os.fsencode(folder.path), self._contents.db
        stamp = folder.stamp if all(map(_is_settled, folder.items.values())) else None
        db.execute(
            "REPLACE INTO folders VALUES (?, ?, ?, ?, ?)", (path, stamp, folder.names, *_subfolders(folder))
        )
        db.execute("REPLACE INTO listings VALUES (?, ?)", (path, json.dumps(folder.items)))


def _is_rounded(info: Stat) -> bool:
    return info.st_ctime_ns % 10_000_000 == 0


def _is_settled(item: Item) -> bool:
    """A file that was not kept is tried again at every scan."""
    return not item.racy and (not item.gap or item.kind == "folder")


def _is_current(item: Item, info: Stat) -> bool:
    return (item.ctime_ns, item.mtime_ns, item.inode, item.size) == _SIGNS(info) and _is_settled(item)


def _subfolders(folder: _Folder) -> Iterator[bytes]:
    """Those to enter, then those to skip."""
    below = [
        (name, item) for name, item in folder.items.items() if not item.version and item.kind == "folder"
    ]
    for skipped in (False, True):
        yield b"\0".join(os.fsencode(join(folder.path, n)) for n, item in below if bool(item.gap) == skipped)
