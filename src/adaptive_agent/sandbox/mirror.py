"""A copy of the staged workspace, for tiers with no broker. It is kept, and only differences are recopied."""

from __future__ import annotations

import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..workspace import Stage, WorkspaceError
from ..workspace.paths import ancestors
from . import runtime

Mark = tuple[int, ...]
# File times are coarse. A copy is dated at least this far back, so that any write to it shows.
_TICK_NS = 50_000_000


class Mirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sources: dict[str, Mark] = {}
        self._copies: dict[str, Mark] = {}

    def refresh(self, stage: Stage) -> None:
        self.folder.mkdir(exist_ok=True)
        wanted, found = dict(_sources(stage)), self._scan()
        marks = {path: _mark(info) for path, (_, info) in wanted.items()}
        for path in sorted(found, reverse=True):
            if found[path] != self._copies.get(path) or marks.get(path) != self._sources.get(path):
                _erase(self.folder / path)
        self._sources = {}
        for path, (source, info) in wanted.items():
            with suppress(FileNotFoundError, PermissionError):  # gone meanwhile, or not the user's to read
                if not os.path.lexists(self.folder / path):
                    _copy(source, info, self.folder / path)
                self._sources[path] = marks[path]
        self._copies = self._scan()

    def effects(self) -> tuple[list[str], list[str]]:
        """What has been written and removed since `refresh`."""
        found = self._scan()
        gone = self._copies.keys() - found.keys()
        written = [path for path, mark in found.items() if mark != self._copies.get(path)]
        return sorted(written), sorted(path for path in gone if gone.isdisjoint(ancestors(path)))

    def _scan(self) -> dict[str, Mark]:
        found, folders = {}, [""]
        while folders:
            prefix = folders.pop()
            if not os.access(self.folder / prefix, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(self.folder / prefix, os.stat(self.folder / prefix).st_mode | 0o700)
            with os.scandir(self.folder / prefix) as entries:
                for entry in entries:
                    found[prefix + entry.name] = _mark(entry.stat(follow_symlinks=False))
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{prefix}{entry.name}/")
        return found


def _sources(stage: Stage) -> Iterator[tuple[str, tuple[Path, os.stat_result]]]:
    """Where each visible entry really is, parents first. Python's own files are not copied."""
    folders, installed = ["."], set(runtime.readable(False))
    while folders:
        folder = folders.pop()
        try:
            entries = stage.list(f"./{folder}")
        except WorkspaceError:
            if folder == ".":
                raise
            continue
        for entry in entries:
            staged = stage.files / entry.path
            source = staged if os.path.lexists(staged) else stage.root / entry.path
            with suppress(FileNotFoundError):
                yield entry.path, (source, source.lstat())
                if entry.type == "folder" and str(stage.root / entry.path) not in installed:
                    folders.append(entry.path)


def _mark(info: os.stat_result) -> Mark:
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    return info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _copy(source: Path, info: os.stat_result, place: Path) -> None:
    if stat.S_ISDIR(info.st_mode):
        place.mkdir()
        place.chmod(info.st_mode & 0o777 | 0o700)
        return
    shutil.copyfile(source, place, follow_symlinks=False)
    if not stat.S_ISLNK(info.st_mode):
        place.chmod(info.st_mode & 0o777)
        os.utime(place, ns=(info.st_atime_ns, min(info.st_mtime_ns, time.time_ns() - _TICK_NS)))


def _erase(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink()
