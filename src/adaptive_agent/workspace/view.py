"""The workspace as tools see it: the real files, less hidden and removed ones, plus staged ones."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal
from unicodedata import normalize

from msgspec import Struct

from .display import visible
from .errors import HiddenPath, WorkspaceError
from .hidden import HiddenRule
from .paths import StrPath, join, outside, within
from .tree import Stat, Tree, is_folder, kind_of

_MAX_LINKS = 40
_HOME = re.compile(r"~($|/)|~[\w.-]+/")  # not "~$book.xlsx", which Excel leaves beside a workbook


class Entry(Struct, frozen=True):
    """One line of a listing. `path` is relative to the workspace; only a file has a size."""

    path: str
    type: Literal["file", "folder", "symlink"]
    size: int


class View:
    """Where a staged entry covers a real one of another kind, the real one is in `removed`."""

    def __init__(self, real: Tree, staged: Tree, is_hidden: HiddenRule) -> None:
        self.real = real
        self.staged = staged
        self.is_hidden = is_hidden
        self.removed: set[str] = set()
        # Permissions that a tool chose. The staged copy may have more, so that we can still read it.
        self.modes: dict[str, int] = {}

    def real_stat(self, path: str) -> Stat | None:
        return None if within(path, self.removed) else self.real.stat(path)

    def stat(self, path: str) -> Stat | None:
        return self.staged.stat(path) or self.real_stat(path)

    def holder(self, path: str) -> Tree:
        """The tree that decides what is at `path`."""
        staged = self.staged.stat(path)
        if self.real_stat(path) and (staged is None or is_folder(staged)):
            return self.real
        return self.staged

    def resolve(self, given: StrPath, *, follow: bool = True) -> str:
        """The relative path that `given` leads to, through the view's own symlinks: the last if `follow`."""
        text = os.fspath(given)
        _check_spelling(text)
        done: list[str] = []
        todo = self._parts(text, text)
        links = 0
        while todo:
            name = todo.pop()
            if name == "..":
                if not done:
                    raise outside(text)
                done.pop()
                continue
            name = self._as_stored("/".join(done), name)
            path = "/".join([*done, name])
            if self.is_hidden(path):
                raise HiddenPath(text)
            info = self.stat(path)
            if info is None or kind_of(info) != "symlink" or not (follow or todo):
                done.append(name)
                continue
            if (links := links + 1) > _MAX_LINKS:
                raise WorkspaceError(f"{visible(text)} is a loop of symlinks.")
            target = self.holder(path).readlink(path)
            if target.startswith("/"):
                done.clear()
            todo += self._parts(target, text)
        return "/".join(done)

    def _as_stored(self, folder: str, name: str) -> str:
        """A Mac stores Korean and accented names decomposed, and a keyboard types them composed."""
        if name.isascii() or self.stat(join(folder, name)):
            return name
        wanted = normalize("NFC", name)
        with suppress(PermissionError):
            for path in sorted(self._children(folder)):
                if normalize("NFC", stored := path.rpartition("/")[2]) == wanted:
                    return stored
        return name

    def _parts(self, path: str, given: str) -> list[str]:
        """The names to follow, last first. An absolute path must begin with the root."""
        spelled = Path(path)
        if spelled.is_absolute():
            if not spelled.is_relative_to(self.real.root):
                raise outside(given)
            spelled = spelled.relative_to(self.real.root)
        return list(reversed(spelled.parts))

    def entries(self, folder: str, recursive: bool) -> Iterator[Entry]:
        folders = [folder]
        while folders:
            current = folders.pop()
            try:
                children = self._children(current)
            except PermissionError:
                if current == folder:
                    raise
                continue
            for path, info in children.items():
                kind = kind_of(info)
                if kind == "special" or self.is_hidden(path):
                    continue
                yield Entry(path, kind, info.st_size if kind == "file" else 0)
                if recursive and kind == "folder":
                    folders.append(path)

    def _children(self, folder: str) -> dict[str, Stat]:
        real = self.real.children(folder) if is_folder(self.real_stat(folder)) else {}
        staged = self.staged.children(folder) if is_folder(self.staged.stat(folder)) else {}
        return {path: info for path, info in real.items() if path not in self.removed} | staged


def _check_spelling(text: str) -> None:
    if _HOME.match(text):
        raise outside(text)
    try:
        valid = b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        valid = False
    if not valid:
        raise WorkspaceError(f"'{visible(text)}' is not a valid path.")
