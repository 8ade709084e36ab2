"""A turn's differences as changes, with the previews that a stage would give."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...core.changes import NOT_COVERED, Change
from ..display import encodable
from ..hidden import HiddenRule
from ..home import Home
from ..plan import Plan
from ..tree import Tree
from ..view import View
from .coverage import GAPS, Scope
from .difference import Difference
from .vault import Contents, Item

_PREVIEWED_FILES = 200
_PREVIEWED_BYTES = 128 << 20
_is_secret = HiddenRule()


def outlines(found: Sequence[Difference]) -> tuple[Change, ...]:
    return tuple(change for one in found for change in _outline(one))


def _outline(one: Difference) -> Iterator[Change]:
    old, new = one.old, one.new
    if old and new and old.kind != new.kind:
        yield from _outline(one._replace(new=None))
        old = None
    item = new or old
    assert item is not None
    note = GAPS[one.gap] if one.gap else "" if item.kind == "folder" else _unshown(one)
    if old and new and item.kind == "folder" and not one.gap:
        note = f"The permissions change from {old.mode & 0o777:03o} to {new.mode & 0o777:03o}."
    yield Change(
        path=encodable(one.path),
        kind="deleted" if new is None else "changed" if old else "created",
        entry="file" if item.kind == "special" else item.kind,
        old_size=old.size if old and old.kind == "file" else None,
        size=new.size if new and new.kind == "file" else None,
        truncated=item.kind == "file",
        flags=(NOT_COVERED,) if one.gap else (),
        notes=(note,) if note else (),
    )


def _unshown(one: Difference) -> str:
    return f"Content not shown or checked{': it may be a secret' if _is_secret(one.path) else ''}."


class Previews:
    """Both versions of the first files are copied out while the vault is open, and compared afterwards.

    Neither a full temporary folder nor a file that trips a reader may cost the undo.
    """

    def __init__(self, root: Path, contents: Contents, found: Sequence[Difference], scope: Scope) -> None:
        is_hidden = HiddenRule([rule for rule in scope.unshown if not rule.startswith("!")])
        self._found, self._shown = found, list(_worth_showing(found, is_hidden))
        try:
            if self._shown:
                self._home = Home(root)
                self._view = View(Tree(self._home.path / "old"), Tree(self._home.path / "new"), _is_secret)
                self._lay_out(contents)
        except OSError:
            self._shown = []

    def _lay_out(self, contents: Contents) -> None:
        view = self._view
        for tree in (view.real, view.staged):
            tree.root.mkdir()
        for path, old, new, _ in self._shown:
            if old and old.kind != "folder":
                _write(contents, old, view.real.root / path)
                view.removed.add(path)
            if new and new.kind != "folder":
                _write(contents, new, view.staged.root / path)
                view.modes[path] = new.mode & 0o777

    def changes(self) -> tuple[Change, ...]:
        if not self._shown:
            return outlines(self._found)
        from ..preview import preview

        try:
            detailed = [change for change in preview(Plan(self._view)) if change.entry != "folder"]
        except Exception:
            detailed = []
        finally:
            self._home.remove()
        told = {path for change in detailed for path in (change.path, change.old_path)}
        rest = [c for c in outlines(self._found) if c.entry == "folder" or c.path not in told]
        return tuple(sorted([*rest, *detailed], key=lambda change: (change.path, change.kind != "deleted")))


def _worth_showing(found: Sequence[Difference], is_hidden: HiddenRule) -> Iterator[Difference]:
    """Of a deleted file the name says the most, so those come last."""
    files, room = _PREVIEWED_FILES, _PREVIEWED_BYTES
    for one in sorted(found, key=lambda one: one.new is None):
        sides = [side for side in (one.old, one.new) if side and side.kind != "folder"]
        size = sum(side.size for side in sides)
        kept = sides and not one.gap and not any(side.gap for side in sides)
        if kept and files and size <= room and not is_hidden(one.path):
            files, room = files - 1, room - size
            yield one


def _write(contents: Contents, item: Item, place: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    if item.kind == "symlink":
        os.symlink(item.content, place)
        return
    with place.open("xb") as file:
        contents.copy(item.version, file)
        os.fchmod(file.fileno(), item.mode & 0o777 | 0o400)
