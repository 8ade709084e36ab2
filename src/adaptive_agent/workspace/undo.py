"""Work out how to take back a commit without touching anything that was edited since."""

import stat
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..core.changes import Change
from .display import encodable
from .errors import Conflict
from .paths import parent
from .records import Step
from .steps import inverted, matches
from .tree import Tree, is_folder

ADVICE = "Nothing was undone. To undo anyway, move your version elsewhere first."


class UndoPlan:
    """Runs through the inverse steps on paper, so that every clash is known before a file moves."""

    def __init__(self, tree: Tree, committed: Sequence[Step]) -> None:
        self._tree = tree
        self._vacated: set[str] = set()
        self._made: set[str] = set()
        self._left: set[str] = set()
        self._conflicts: set[str] = set()
        self.steps: list[Step] = []
        for step in inverted(committed):
            try:
                self._consider(step)
            except PermissionError:  # under a folder that an earlier step opens; checked as it is applied
                self.steps.append(step)
        if self._conflicts:
            raise Conflict(self._conflicts, ADVICE)

    def _consider(self, step: Step) -> None:
        tree, path = self._tree, step.path
        info = None if path in self._vacated else tree.stat(path)
        if step.op == "chmod":
            if path in self._made or (
                info and is_folder(info) and stat.S_IMODE(info.st_mode) == step.old_mode
            ):
                self.steps.append(step)
        elif step.op in ("put", "mkdir"):
            if step.op == "mkdir" and is_folder(info):
                return
            if info:
                self._conflicts.add(path)
            elif parent(path) not in self._made and not is_folder(tree.stat(parent(path))):
                self._conflicts.add(parent(path))
            self._made.add(path)
            self.steps.append(step)
        elif info is None:
            return  # the user has deleted it already
        elif step.op == "rmdir" and not (is_folder(info) and self._vacated.issuperset(tree.children(path))):
            self._left.add(encodable(path))  # it holds the user's own files by now
        elif step.op == "take" and not matches(tree, path, step):
            self._conflicts.add(path)
        else:
            self._vacated.add(path)
            self.steps.append(replace(step, mtime_ns=info.st_mtime_ns))

    def changes(self, committed: Iterable[Change]) -> tuple[Change, ...]:
        """What the undo does to the files."""
        done = [_opposite(c) for c in committed if not (c.kind == "created" and c.path in self._left)]
        return tuple(sorted(done, key=lambda change: change.path))


def _opposite(change: Change) -> Change:
    swapped = Change(
        path=change.old_path or change.path,
        kind=change.kind,
        entry=change.entry,
        old_path=change.path if change.old_path else None,
        old_size=change.size,
        size=change.old_size,
    )
    if change.kind in ("created", "deleted"):
        return replace(swapped, kind="deleted" if change.kind == "created" else "created")
    return swapped
