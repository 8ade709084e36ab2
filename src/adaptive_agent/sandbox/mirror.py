"""A copy of the staged workspace, for tiers with no broker. It is kept, and only differences are recopied."""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..workspace import Stage, WorkspaceError
from ..workspace.paths import ancestors
from . import runtime
from .inside import snapshot

Mark = tuple[int, ...]
_SMALLEST_PAGE = 512


class Mirror:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._sources: dict[str, Mark] = {}
        self._copies: dict[str, Mark] = {}
        self._sidecars: dict[str, list[str]] = {}  # by database; they are folded into its copy

    def refresh(self, stage: Stage) -> None:
        self.folder.mkdir(exist_ok=True)
        wanted, found = dict(_sources(stage)), self._scan()
        marks = {path: _mark(info) for path, (_, info) in wanted.items()}
        self._sidecars = _sidecars(wanted)
        for database, sidecars in self._sidecars.items():
            for path in sidecars:
                marks[database] += marks.pop(path)
                del wanted[path]
        for path in sorted(found, reverse=True):
            if found[path] != self._copies.get(path) or marks.get(path) != self._sources.get(path):
                _erase(self.folder / path)
        self._sources = {}
        for path, (source, info) in wanted.items():
            with suppress(FileNotFoundError, PermissionError):  # gone meanwhile, or not the user's to read
                if not os.path.lexists(self.folder / path):
                    (_snapshot if path in self._sidecars else _copy)(source, info, self.folder / path)
                self._sources[path] = marks[path]
        self._copies = self._scan()

    def effects(self) -> tuple[list[str], list[str]]:
        """What has been written and removed since `refresh`."""
        found = self._scan()
        gone = self._copies.keys() - found.keys()
        written = [path for path, mark in found.items() if mark != self._copies.get(path)]
        gone.update(side for path in (*written, *gone) for side in self._sidecars.get(path, ()))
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


def _sidecars(entries: dict[str, tuple[Path, os.stat_result]]) -> dict[str, list[str]]:
    """Told by name and size. Were we to open a database that this process uses, it would lose its locks."""
    logged = {path.rpartition("-")[0] for path in entries if path.endswith(("-wal", "-journal"))}
    return {
        path: [path + suffix for suffix in snapshot.SIDECARS if path + suffix in entries]
        for path in logged & entries.keys()
        if stat.S_ISREG((info := entries[path][1]).st_mode)
        and info.st_size % _SMALLEST_PAGE == 0 < info.st_size
    }


def _snapshot(source: Path, info: os.stat_result, place: Path) -> None:
    command = [sys.executable, "-I", "-S", snapshot.__file__, str(source), str(place)]
    if subprocess.run(command, env=runtime.environment(), capture_output=True).returncode:
        raise PermissionError  # so it is left out, and tried again at the next call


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
        os.utime(place, ns=(info.st_atime_ns, min(info.st_mtime_ns, time.time_ns() - snapshot.TICK_NS)))
        if _is_torn_database(source, info, place):
            place.unlink()
            _snapshot(source, info, place)


def _is_torn_database(source: Path, info: os.stat_result, copy: Path) -> bool:
    """Whether it is a database that may have been written while it was copied."""
    if info.st_size % _SMALLEST_PAGE:
        return False
    with copy.open("rb") as file:
        if file.read(len(snapshot.HEADER)) != snapshot.HEADER:
            return False
    recent = abs(time.time_ns() - info.st_mtime_ns) < snapshot.TICK_NS
    return recent or _mark(source.lstat()) != _mark(info)


def _erase(place: Path) -> None:
    if place.is_dir() and not place.is_symlink():
        shutil.rmtree(place)
    else:
        place.unlink()
