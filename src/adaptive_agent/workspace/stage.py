"""One turn's pending changes. Nothing here but `commit` writes to the workspace."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..core.changes import Change
from .baseline import Baseline
from .databases import with_warnings
from .display import visible
from .errors import WorkspaceError, explained
from .hidden import HiddenRule
from .home import Home
from .intake import Intake
from .journal import Journal
from .paths import StrPath, ancestors, checked
from .plan import Plan
from .records import Author
from .tree import Tree, copy_entry, is_folder, kind_of, link_tree, permissions
from .view import Entry, View

if TYPE_CHECKING:
    from .workspace import Workspace


class Stage:
    """Made by `Workspace.stage()`. Leaving its `with` block drops whatever was not committed.

    `files` is a plain tree of what is staged, and `version` grows at each change. A staged file is
    replaced, never rewritten, since forks share it by a hard link: open `files` for reading only.
    """

    def __init__(self, workspace: Workspace, is_hidden: HiddenRule, journal: Journal, author: Author) -> None:
        self.workspace = workspace
        self.root = workspace.root
        self.version = 0
        self._journal = journal
        self._author = author
        self._lock = threading.RLock()
        self._home = Home(self.root)
        self.files = self._home.path / "files"
        self.files.mkdir()
        self._view = View(Tree(self.root), Tree(self.files), is_hidden)
        self._baseline = Baseline()
        self._previewed: tuple[Plan, tuple[Change, ...]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.discard()

    @property
    def removed(self) -> frozenset[str]:
        """Real paths that are gone, each with all below it. One may also be staged anew."""
        with self._lock:
            return frozenset(self._view.removed)

    def locate(self, path: StrPath) -> Path:
        """Where the view's entry really is, for reading. If there is none, a path that does not exist."""
        with self._doing(f"find {path}"):
            relative = self._view.resolve(path)
            return self._view.holder(relative).root / relative

    def read(self, path: StrPath, limit: int | None = None) -> bytes:
        """The file's first `limit` bytes."""
        with self._doing(f"read {path}"):
            relative = self._view.resolve(path)
            if is_folder(self._view.stat(relative)):
                raise WorkspaceError(f"{visible(str(path))} is a folder, not a file.")
            holder = self._view.holder(relative)
            with holder.open(relative) as file:
                info = os.fstat(file.fileno())
                if holder is self._view.real:
                    self._baseline.note_read(holder, relative, info)
                return file.read(-1 if limit is None or limit > info.st_size else limit)

    def note_reads(self, paths: Iterable[str], since_ns: int) -> None:
        """A call that began at `since_ns` has read these files. Tell this before absorbing its writes."""
        with self._doing("check the inputs"):
            view = self._view
            for path in paths:
                with suppress(WorkspaceError, OSError):
                    relative = view.resolve(f"./{path}")
                    info = view.stat(relative)
                    if info and kind_of(info) == "file" and view.holder(relative) is view.real:
                        self._baseline.note_tool_read(view.real, relative, info, since_ns)

    def changed_inputs(self) -> tuple[str, ...]:
        """The files that were read before a staged write, and have changed since."""
        with self._doing("check the inputs"):
            return tuple(sorted(self._baseline.changed_inputs(self._view.real)))

    def write(self, path: StrPath, data: bytes, append: bool = False) -> None:
        """Stage a file, and any folders above it. An existing file keeps its permissions."""
        with self._doing(f"write {path}"), self._home.scratch() as source:
            began_ns = time.time_ns()
            view = self._view
            relative = view.resolve(path)
            self._check_writable(relative, str(path))
            current, draft = view.stat(relative), source.root / relative
            draft.parent.mkdir(parents=True, exist_ok=True)
            if current and append:
                self.read(path, 0)
                copy_entry(view.holder(relative), relative, source, relative)
            with draft.open("ab") as file:
                file.write(data)
            if current:
                draft.chmod(permissions(current))
            self.absorb(source.root, [relative], [], began_ns)

    def _check_writable(self, relative: str, given: str) -> None:
        current = self._view.stat(relative)
        if (current and kind_of(current) != "file") or not relative or given.endswith("/"):
            raise WorkspaceError(f"{visible(given) or 'The empty path'} does not name a file.")
        if current and not current.st_mode & 0o222:
            raise WorkspaceError(f"{visible(given)} is read-only.")
        for folder in ancestors(checked(relative)):
            if (info := self._view.stat(folder)) and not is_folder(info):
                raise WorkspaceError(f"{visible(folder)} is a file, so nothing can be written below it.")

    def remove(self, path: StrPath) -> None:
        """Stage the deletion of a file, a symlink, or a folder with all that tools can see in it."""
        with self._doing(f"delete {path}"):
            self.absorb(self.files, [], [self._existing(path)], time.time_ns())

    def move(self, path: StrPath, target: StrPath) -> None:
        """Stage a new name for a file or a symlink. Nothing may have that name yet."""
        with self._doing(f"move {path}"), self._home.scratch() as source:
            began_ns, view = time.time_ns(), self._view
            old, new = self._existing(path), self._unfollowed(target)
            if (info := view.stat(old)) is None or kind_of(info) not in ("file", "symlink"):
                raise WorkspaceError(f"{visible(str(path))} is not a file.")
            if view.stat(new):
                raise WorkspaceError(f"{visible(str(target))} exists already.")
            self._check_writable(new, str(target))
            (source.root / new).parent.mkdir(parents=True, exist_ok=True)
            copy_entry(view.holder(old), old, source, new)
            if kind_of(info) == "file":
                source.chmod(new, view.modes.get(old, permissions(info)))
            self.absorb(source.root, [new], [old], began_ns)

    def _existing(self, path: StrPath) -> str:
        if not self._view.stat(relative := self._unfollowed(path)):
            raise WorkspaceError(f"{visible(str(path))} does not exist.")
        return relative

    def _unfollowed(self, path: StrPath) -> str:
        """A symlink itself, and not what it points to."""
        return checked(self._view.resolve(path, follow=False))

    def list(self, path: StrPath = ".", recursive: bool = False) -> tuple[Entry, ...]:
        """What a folder holds, sorted by path. Symlinks in it are listed, not entered."""
        with self._doing(f"list {path}"):
            relative = self._view.resolve(path)
            if not is_folder(info := self._view.stat(relative)):
                raise WorkspaceError(
                    f"{visible(str(path))} {'is not a folder' if info else 'does not exist'}."
                )
            return tuple(sorted(self._view.entries(relative, recursive), key=lambda entry: entry.path))

    def absorb(self, source: Path, written: Iterable[str], removed: Iterable[str], since_ns: int) -> None:
        """Join one call's effects, whole or not at all: first `removed`, then `written` from `source`.

        A written folder brings its content only if it is new. `since_ns` is when the call began.
        """
        written, removed = tuple(written), tuple(removed)
        if written or removed:
            with self._doing("stage the changes"), self._home.scratch() as scratch:
                with Intake(self._view, self._baseline, Tree(source), scratch, since_ns) as intake:
                    intake.join(written, removed)
                self._changed()

    def fork(self) -> Stage:
        """An independent stage with the same pending state. No file's bytes are copied."""
        with self._doing("copy the staged changes"), ExitStack() as on_failure:
            twin = on_failure.enter_context(
                Stage(self.workspace, self._view.is_hidden, self._journal, self._author)
            )
            link_tree(self._view.staged, twin._view.staged)
            twin._adopt(self)
            twin.version = self.version
            on_failure.pop_all()
            return twin

    def restore(self, earlier: Stage) -> None:
        """Go back to the state that a fork holds, whole or not at all. The fork stays usable."""
        if earlier.root != self.root:
            raise WorkspaceError("That stage belongs to another workspace.")
        with (
            earlier.fork() as twin,
            self._doing("go back to the earlier changes"),
            self._home.scratch() as aside,
            ExitStack() as on_failure,
        ):
            # Entry by entry, so that `files` stays the same folder.
            for source, target in ((self.files, aside.root), (twin.files, self.files)):
                for name in os.listdir(source):
                    os.rename(source / name, target / name)
                    on_failure.callback(os.rename, target / name, source / name)
            on_failure.pop_all()
            self._adopt(twin)
            self._changed()

    def _adopt(self, other: Stage) -> None:
        self._view.removed, self._view.modes = set(other._view.removed), dict(other._view.modes)
        self._baseline = other._baseline.copy()

    def clear(self) -> None:
        """Drop what is pending and begin again from the workspace as it is now."""
        with self._doing("drop the staged changes"):
            for name in self._view.staged.names(""):
                self._view.staged.erase(name)
            self._view.removed, self._view.modes = set(), {}
            self._baseline = Baseline()
            self._changed()

    def changes(self) -> tuple[Change, ...]:
        """The net change, with previews, sorted by path. `commit` does exactly this, or nothing."""
        with self._doing("work out the changes"):
            return self._preview()[1]

    def commit(self, *, check_inputs: bool = True) -> tuple[Change, ...]:
        """Apply the changes as one step that can be undone. After an error they are still pending.

        Raises InputsChanged if there are `changed_inputs`, unless that check is turned off.
        """
        with self._doing("save the changes"):
            plan, changes = self._preview()
            if plan.edits:
                self._journal.commit(plan, self._baseline, changes, self._author, check_inputs)
            self.clear()
            return changes

    def discard(self) -> None:
        """Drop what is pending and close the stage."""
        with self._lock:
            self._home.remove()

    def _preview(self) -> tuple[Plan, tuple[Change, ...]]:
        if self._previewed is None:
            plan = Plan(self._view)
            if not plan.edits:
                return plan, ()
            from .preview import preview

            self._previewed = (
                plan,
                with_warnings(self._view.real, [edit.path for edit in plan.edits], preview(plan)),
            )
        return self._previewed

    def _changed(self) -> None:
        self.version += 1
        self._previewed = None

    @contextmanager
    def _doing(self, action: str) -> Iterator[None]:
        with self._lock, explained(action):
            if not self._home.remove.alive:
                raise WorkspaceError("This stage was discarded.")
            self._baseline.settle()
            yield
