"""The user's folder, and the way in to staging and undo."""

import os
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core.changes import Change
from .checkpoints.place import vaults
from .errors import explained
from .hidden import SESSION, HiddenRule
from .journal import Journal
from .ledger import Page
from .paths import StrPath
from .records import Author, Commit, Direction, Reversal, stamp_of
from .session import make_session
from .stage import Stage
from .tree import Tree

HISTORY_BYTES = 1 << 30


class Workspace:
    """A folder that changes only by commits, each of which can be undone.

    `hidden` names further paths that tools must not see; those not inside `root` are ignored. A relative
    one is hidden whether it was meant from `root` or from the current folder. One that begins with
    `!`, such as "!talk.key" or "!*.key", allows files whose suffix is that of a secret.
    `history_bytes` bounds the old versions kept for undo.
    """

    def __init__(
        self, root: StrPath, *, hidden: Sequence[StrPath] = (), history_bytes: int = HISTORY_BYTES
    ) -> None:
        if isinstance(hidden, str):
            raise TypeError("hidden takes a list of paths, not one string.")
        self.root = Path(root).resolve()
        allowed = [text for text in map(str, hidden) if text.startswith("!")]
        hidden = [path for path in hidden if str(path) not in allowed]
        hidden += filter(None, [vaults()])  # they hold copies of secrets
        meant = {either for path in hidden for either in (Path(path), self.root / path)}
        spellings = {spelled for path in meant for spelled in _spellings(path)}
        self.hidden = tuple(sorted(path for path in spellings if self.root in path.parents))
        relative = [path.relative_to(self.root).as_posix() for path in self.hidden]
        self.rules = (*relative, *(f"!{form}" for text in allowed for form in _forms(text[1:])))
        self._rule = HiddenRule(self.rules)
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

    def undo(self, *, only: Commit | None = None, in_order: bool = True) -> tuple[Change, ...]:
        """Take back the newest step. Returns what that did: a file that it had created is "deleted".

        With `only`, a step from `history()`, it raises Conflict if another is newer or, without `in_order`,
        if a newer one changed the same files. If a commit was cut short, rolling it back is the one step,
        and nothing is returned.
        """
        return self.reverse("undo", stamp_of(only.time) if only else None, in_order=in_order).changes

    def redo(self, *, only: Commit | None = None, in_order: bool = True) -> tuple[Change, ...]:
        """Take back an undo. `only` is a step from `undone()`."""
        return self.reverse("redo", stamp_of(only.time) if only else None, in_order=in_order).changes

    def reverse(
        self,
        direction: Direction,
        stamp: int | None = None,
        *,
        in_order: bool = True,
        vet: Callable[[Commit], None] = lambda commit: None,
    ) -> Reversal:
        """`undo` or `redo`, with words for the user. `vet` sees the step first, and may raise."""
        with explained(direction):
            return self._journal.reverse(direction, stamp, in_order, vet)

    def history(self) -> tuple[Commit, ...]:
        """The steps that can be undone, newest first."""
        return self._steps(lambda: self._journal.queue("undo"))

    def undone(self) -> tuple[Commit, ...]:
        """The steps that can be redone, the next first. A new change ends that."""
        return self._steps(lambda: self._journal.queue("redo"))

    def undone_runs(self) -> frozenset[str]:
        """The runs whose changes are undone, whether or not they can still be redone."""
        steps = self._steps(lambda: self._journal.pages("undone", "lapsed"))
        return frozenset(run for step in steps for run in step.run_ids)

    def _steps(self, pages: Callable[[], Sequence[Page]]) -> tuple[Commit, ...]:
        with explained("read the undo journal"):
            self._journal.recover()
            return tuple(
                record.as_commit(page.number, page.turn) for page, record in self._journal.records(pages())
            )

    def session_folder(self) -> Path:
        """`.session/`, made if need be: hidden from tools and ignored by git."""
        with explained(f"make {SESSION} in the workspace"):
            make_session(self._tree)
        return self.root / SESSION


def _forms(path: str) -> set[str]:
    return {unicodedata.normalize(form, os.path.normpath(path)) for form in ("NFC", "NFD")}


def _spellings(path: Path) -> tuple[Path, Path]:
    """If the path is a symlink, both the link and its target are to be hidden."""
    absolute = Path(os.path.abspath(path))
    return absolute.parent.resolve() / absolute.name, absolute.resolve()
