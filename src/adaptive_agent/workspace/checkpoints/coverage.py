"""What a checkpoint keeps, and what it only watches."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import Struct

from ..hidden import SESSION, STAGE_PREFIX
from ..paths import MAX_DEPTH, ancestors, join, parent
from ..tree import Tree, is_folder

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

GAPS = {
    "history": "Checkpoints leave version control's own folder alone.",
    "rebuilt": "Checkpoints keep no copy of dependencies and caches.",
    "large": "It did not fit in the checkpoint's budget.",
    "database": "Another program had this database open.",
    "unreadable": "It could not be read.",
    "deep": f"It is more than {MAX_DEPTH} folders deep.",
    "heir": "It may be all that is left of something that was not kept.",
    "replaced": "An upload or another commit replaced it during the turn.",
    "late": "It changed after the run was killed, so it may be your own edit.",
}
_HISTORY = {".git", ".hg", ".svn", ".jj"}
_REBUILT = {"node_modules", "__pycache__", ".tox", ".nox"}
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta")
_GIT_NEWS = ("HEAD", "logs/HEAD", "packed-refs", "config", "refs", "hooks")  # `git status` touches the rest
_IGNORE_FILE_BYTES = 1 << 20


class Scope(Struct, frozen=True):
    """`excluded` holds relative paths, and `unshown` the rules of a HiddenRule."""

    excluded: tuple[str, ...]
    max_bytes: int
    max_ignored_bytes: int
    unshown: tuple[str, ...] = ()

    def joined(self, other: Scope) -> Scope:
        """For turns that overlap: what either keeps out stays out."""
        excluded, unshown = sorted({*self.excluded, *other.excluded}), sorted({*self.unshown, *other.unshown})
        return Scope(tuple(excluded), self.max_bytes, self.max_ignored_bytes, tuple(unshown))

    def excludes(self, folder: str, name: str) -> bool:
        """Our own files, which change in every turn."""
        return name == SESSION or name.startswith(STAGE_PREFIX) or join(folder, name) in self.excluded


def folder_gap(tree: Tree, path: str) -> str:
    """Why a folder that is new to the index is not to be entered, if it is not."""
    name = path.rpartition("/")[2]
    if name in _HISTORY:
        return "history"
    if path.count("/") + 1 >= MAX_DEPTH:
        return "deep"
    if not os.access(tree.root / path, os.R_OK | os.X_OK):
        return "unreadable"
    marked = any(os.path.lexists(f"{tree.root}/{path}/{marker}") for marker in _MARKERS)
    return "rebuilt" if name in _REBUILT or marked else ""


def touched(tree: Tree, folder: str, since_ns: int) -> bool:
    """Has anything in a folder that has no index changed since then?"""
    tops: Sequence[str] = [f"{folder}/{name}" for name in _GIT_NEWS] if _is_git(folder) else [folder]
    for top in tops:
        with suppress(OSError):
            if (info := tree.stat(top)) and info.st_ctime_ns > since_ns:
                return True
            if is_folder(info) and any(below.st_ctime_ns > since_ns for _, below in tree.walk(top)):
                return True
    return False


def _is_git(folder: str) -> bool:
    return folder.rpartition("/")[2] == ".git"


class Ignored:
    """What the workspace's `.gitignore` files match. Git is not asked: its settings can name commands."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._specs: dict[str, GitIgnoreSpec | None] = {}
        self._folders = {"": False}

    def __call__(self, path: str, end: str = "") -> bool:
        if (above := parent(path)) not in self._folders:
            self._folders[above] = self(above, "/")
        if self._folders[above]:
            return True
        for folder in (*ancestors(path), ""):
            spec, below = self._spec(folder), path.removeprefix(f"{folder}/") + end
            if spec and (verdict := spec.check_file(below).include) is not None:
                return verdict
        return False

    def _spec(self, folder: str) -> GitIgnoreSpec | None:
        if folder not in self._specs:
            self._specs[folder] = None
            with suppress(OSError, ValueError), self._tree.open(join(folder, ".gitignore")) as file:
                from pathspec import GitIgnoreSpec

                lines = os.fsdecode(file.read(_IGNORE_FILE_BYTES)).splitlines()
                self._specs[folder] = GitIgnoreSpec.from_lines(lines)
        return self._specs[folder]
