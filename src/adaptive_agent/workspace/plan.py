"""The net difference between a view and the real workspace."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from .baseline import Baseline
from .paths import ancestors, within
from .tree import Stat, Tree, is_folder, kind_of, permissions, same_content
from .view import View


class Edit(NamedTuple):
    """One path. With both sides set, they are of one kind."""

    path: str
    old: Stat | None
    new: Stat | None
    mode: int = 0  # the permissions that it will have


class Plan:
    def __init__(self, view: View) -> None:
        self.view = view
        self.kept: set[str] = set()  # removed folders that stay, for the hidden files in them
        self._new = dict(view.staged.walk(""))
        self._old = self._covered()
        self.edits = [edit for path in sorted(self._old.keys() | self._new.keys()) for edit in self._at(path)]
        self.renames = self._renames()  # new path: the deleted file with the same content

    def _covered(self) -> dict[str, Stat]:
        """The real entries that the view removes or stages over."""
        view = self.view
        old = {path: info for path in (*view.removed, *self._new) if (info := view.real.stat(path))}
        for top in view.removed:
            if is_folder(old.get(top)):
                for path, info in view.real.walk(top, view.is_hidden):
                    if view.is_hidden(path):
                        self.kept.update(ancestors(path))
                    else:
                        old[path] = info
        self.kept = {
            path for path in self.kept if within(path, view.removed) and not is_folder(self._new.get(path))
        }
        return old

    def _at(self, path: str) -> Iterator[Edit]:
        view, old, new = self.view, self._old.get(path), self._new.get(path)
        if old and new and kind_of(old) == kind_of(new):
            mode = view.modes.get(path, permissions(old))
            same = is_folder(old) or same_content(view.real, path, view.staged, path)
            if not same or mode != permissions(old):
                yield Edit(path, old, new, mode)
            return
        if old and path not in self.kept:
            yield Edit(path, old, None)
        if new:
            yield Edit(path, None, new, view.modes.get(path, permissions(new)))

    def _renames(self) -> dict[str, Edit]:
        deleted = [(e, e.old.st_size) for e in self.edits if e.old and not e.new and kind_of(e.old) == "file"]
        created = [(e, e.new.st_size) for e in self.edits if e.new and not e.old and kind_of(e.new) == "file"]
        # Empty files are all alike, so their likeness shows nothing.
        sizes = {size for _, size in deleted} & {size for _, size in created} - {0}
        sources = _by_content(self.view.real, [edit for edit, size in deleted if size in sizes])
        targets = _by_content(self.view.staged, [edit for edit, size in created if size in sizes])
        return {
            target.path: source
            for digest, group in targets.items()
            for source, target in zip(sources.get(digest, ()), group, strict=False)
        }

    def conflicts(self, baseline: Baseline) -> set[str]:
        """The paths that are no longer what the stage built on, as of now."""
        real = self.view.real
        found = {path for path in self.kept if path in self._new}
        for path in self._old.keys() | self._new.keys() | baseline.expected.keys():
            if not (path in self._new or within(path, self.view.removed)):
                continue
            now = real.stat(path)
            # Two people making the same folder is no clash, unless ours was to be made in this commit.
            shared = is_folder(now) and is_folder(self._new.get(path)) and path in self._old
            if not shared and not baseline.is_intact(path, now):
                found.add(path)
        return found


def _by_content(tree: Tree, edits: list[Edit]) -> dict[str, list[Edit]]:
    groups = defaultdict(list)
    for edit in edits:
        with suppress(PermissionError):
            groups[tree.digest(edit.path)].append(edit)
    return groups
