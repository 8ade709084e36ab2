"""Join one call's writes and removals to a stage, whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Self

from .baseline import Baseline
from .databases import SIDECARS, Databases
from .display import visible
from .errors import HiddenPath, WorkspaceError
from .paths import ancestors, checked, within
from .tree import Stat, Tree, copy_entry, is_folder, kind_of, permissions, same_content
from .view import View


class Intake:
    """Each change to the stage registers its own reversal, which runs if the `with` block fails."""

    def __init__(self, view: View, baseline: Baseline, source: Tree, scratch: Tree, since_ns: int) -> None:
        self._view = view
        self._baseline = baseline
        self._source = source
        self._scratch = scratch
        self._since_ns = since_ns
        self._displaced = 0
        self._rollback = ExitStack()
        self._rollback.callback(setattr, view, "removed", set(view.removed))
        self._rollback.callback(setattr, view, "modes", dict(view.modes))
        self._rollback.callback(setattr, baseline, "expected", dict(baseline.expected))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self._rollback.close()

    def join(self, written: Iterable[str], removed: Iterable[str]) -> None:
        for path in sorted(removed):
            self._remove(path)
        added = []
        for path, info in self._survey(written):
            self._add(path, info)
            added.append(path)
        self._drop_stale_logs(added)
        self._baseline.note_write()

    def _drop_stale_logs(self, paths: Iterable[str]) -> None:
        """SQLite would apply the old database's log to the one that replaces it."""
        staged = self._view.staged
        for database in Databases(self._view.real).among(paths):
            for sidecar in (database + end for end in SIDECARS):
                if staged.stat(database) and not staged.stat(sidecar):
                    self._remove(sidecar)

    def _allow(self, path: str) -> None:
        if self._view.is_hidden(checked(path)):
            raise HiddenPath(path)

    def _survey(self, written: Iterable[str]) -> Iterator[tuple[str, Stat]]:
        """What to add, parents first: the paths, the folders above them and all that a new folder holds."""
        named = set(written)
        for path in named:
            self._allow(path)
        todo = sorted(named.union(*map(ancestors, named)), reverse=True)
        seen = set(todo)
        while todo:
            path = todo.pop()
            info = self._readable(path)
            exists = is_folder(info) and is_folder(self._view.stat(path))
            if is_folder(info) and not exists and path in named:
                todo += self._source.children(path).keys() - seen
            # A folder that is only on the way keeps the permissions that it has.
            yield path, (self._view.stat(path) or info) if exists and path not in named else info

    def _readable(self, path: str) -> Stat:
        self._allow(path)
        info = self._source.stat(path)
        if info is None:
            raise WorkspaceError(f"{visible(path)} was reported as written, but is not there.")
        if kind_of(info) == "special":
            raise WorkspaceError(f"{visible(path)} is a pipe, socket or device, which cannot be saved.")
        needed = 0o500 if is_folder(info) else 0o400
        if kind_of(info) != "symlink" and info.st_mode & needed != needed:
            self._source.chmod(path, permissions(info) | needed)
        return info

    def _remove(self, path: str) -> None:
        self._allow(path)
        self._displace(path)
        view = self._view
        if (info := view.real_stat(path)) is None:
            return
        self._baseline.note_change(view.real, path, info, self._since_ns)
        if is_folder(info):
            for child, child_info in view.real.walk(path, view.is_hidden):
                if not view.is_hidden(child) and not within(child, view.removed):
                    self._baseline.note_change(view.real, child, child_info, self._since_ns)
                view.removed.discard(child)
        view.removed.add(path)

    def _add(self, path: str, info: Stat) -> None:
        view = self._view
        current = view.stat(path)
        if current and kind_of(current) != kind_of(info):
            self._remove(path)
            current = None
        if is_folder(info):
            self._add_folder(path, info, current)
        else:
            self._add_file(path, info, current)

    def _add_folder(self, path: str, info: Stat, current: Stat | None) -> None:
        staged, mode = self._view.staged, permissions(info)
        if was := staged.stat(path):
            self._rollback.callback(staged.chmod, path, permissions(was))
        else:
            staged.mkdir(path)
            self._rollback.callback(staged.rmdir, path)
            self._note(path)
        staged.chmod(path, mode | 0o700)
        if current is None or mode != permissions(current):
            self._view.modes[path] = mode

    def _add_file(self, path: str, info: Stat, current: Stat | None) -> None:
        view, mode = self._view, permissions(info)
        if current and mode == permissions(current):
            mode = view.modes.get(path, mode)
        self._displace(path)
        real = view.real_stat(path)
        if real and permissions(real) == mode and same_content(self._source, path, view.real, path):
            # Merely opened for writing: the user stays free to edit it.
            self._baseline.expected.pop(path, None)
            return
        self._check_nothing_hidden_below(path)
        self._note(path)
        self._rollback.callback(view.staged.erase, path)
        copy_entry(self._source, path, view.staged, path)
        if kind_of(info) == "file":
            view.staged.chmod(path, mode | 0o400)
            view.modes[path] = mode

    def _note(self, path: str) -> None:
        if not within(path, self._view.removed):
            real = self._view.real
            self._baseline.note_change(real, path, real.stat(path), self._since_ns)

    def _check_nothing_hidden_below(self, path: str) -> None:
        real, is_hidden = self._view.real, self._view.is_hidden
        if is_folder(real.stat(path)) and any(is_hidden(child) for child, _ in real.walk(path, is_hidden)):
            raise WorkspaceError(
                f"{visible(path)} holds files that are off limits, so it cannot be replaced."
            )

    def _displace(self, path: str) -> None:
        """Take what is staged at `path` out of the stage."""
        view = self._view
        if (info := view.staged.stat(path)) is None:
            return
        below = [child for child, _ in view.staged.walk(path)] if is_folder(info) else []
        for gone in (path, *below):
            view.modes.pop(gone, None)
            if not within(gone, view.removed) and self._baseline.expected.get(gone) is None:
                self._baseline.expected.pop(gone, None)
        self._displaced += 1
        staged, aside = view.staged.root / path, self._scratch.root / str(self._displaced)
        os.rename(staged, aside)
        self._rollback.callback(os.rename, aside, staged)
