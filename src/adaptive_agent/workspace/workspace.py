"""The user's folder, and the way in to staging and undo."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..core.changes import Change
from .errors import explained
from .hidden import SESSION, HiddenRule
from .journal import Journal
from .paths import StrPath
from .records import Author, Commit
from .session import make_session
from .stage import Stage
from .tree import Tree

HISTORY_BYTES = 1 << 30


class Workspace:
    """A folder that changes only by commits, each of which can be undone.

    `hidden` names further paths that tools must not see; those not inside `root` are ignored. A relative
    one is hidden whether it was meant from `root` or from the current folder.
    `history_bytes` bounds the old versions kept for undo.
    """

    def __init__(
        self, root: StrPath, *, hidden: Sequence[StrPath] = (), history_bytes: int = HISTORY_BYTES
    ) -> None:
        if isinstance(hidden, str):
            raise TypeError("hidden takes a list of paths, not one string.")
        self.root = Path(root).resolve()
        meant = {either for path in hidden for either in (Path(path), self.root / path)}
        spellings = {spelled for path in meant for spelled in _spellings(path)}
        self.hidden = tuple(sorted(path for path in spellings if self.root in path.parents))
        self._rule = HiddenRule([path.relative_to(self.root).as_posix() for path in self.hidden])
        self._tree = Tree(self.root)
        self._journal = Journal(self._tree, history_bytes)

    def is_hidden(self, relative: str) -> bool:
        """Is this path, or a folder above it, kept from tools? Decided by name alone."""
        return self._rule(os.path.normpath(relative))

    def stage(self, *, run_id: str | None = None, session: str | None = None) -> Stage:
        """An empty set of pending changes. First rolls back any commit or undo that was cut short.

        Its commits are recorded with the run and the session, whose agent is then told of an undo.
        """
        with explained("check the undo journal"):
            self._journal.recover()
        with explained("make a temporary folder"):
            return Stage(self, self._rule, self._journal, Author(run_id, session))

    def undo(self, *, only: Commit | None = None) -> tuple[Change, ...]:
        """Take back the newest commit. Returns what that did: a file that it had created is "deleted".

        With `only`, a commit from `history()`, it raises Conflict if another is newer.
        """
        with explained("undo"):
            return self._journal.undo(only)

    def history(self) -> tuple[Commit, ...]:
        """The commits that can be undone, newest first."""
        with explained("read the undo journal"):
            return self._journal.history()

    def session_folder(self) -> Path:
        """`.session/`, made if need be: hidden from tools and ignored by git."""
        with explained(f"make {SESSION} in the workspace"):
            make_session(self._tree)
        return self.root / SESSION


def _spellings(path: Path) -> tuple[Path, Path]:
    """If the path is a symlink, both the link and its target are to be hidden."""
    absolute = Path(os.path.abspath(path))
    return absolute.parent.resolve() / absolute.name, absolute.resolve()
