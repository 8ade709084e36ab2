"""Work out how to take back a step, or to make it again, without touching anything that was edited since."""

import stat

from msgspec.structs import replace

from ..core.changes import NOT_COVERED, Change
from .databases import Databases
from .display import encodable, listed
from .errors import Conflict, DatabaseInUse, WorkspaceError
from .paths import parent
from .records import Direction, Op, Record, Step, brief, covered
from .recovery import shelter
from .steps import Mover, inverted, matches
from .tree import Tree, is_folder


class UndoPlan:
    """Runs through the steps on paper, so that every clash is known before a file moves."""

    def __init__(self, tree: Tree, folder: str, record: Record, direction: Direction) -> None:
        self._tree, self._record, self._direction = tree, record, direction
        self._vacated: set[str] = set()
        self._made: set[str] = set()
        self._left: set[str] = set()
        self._skipped: dict[str, Op] = {}  # files that the user had deleted
        self._conflicts: set[str] = set()
        self.advice = f"Nothing was {direction}ne. To {direction} anyway, rename or move your version first."
        self.steps: list[Step] = []
        mover = Mover(tree, folder)
        for step in inverted(record.steps) if direction == "undo" else record.steps:
            if step.op == "put" and not tree.stat(mover.slot(step)):
                if direction == "redo" and tree.stat(step.shelf or folder):
                    self._skipped[encodable(step.path)] = "put"
                    continue
                raise WorkspaceError(
                    f"Saved files are missing from {folder}, so nothing was {direction}ne. "
                    "Delete that folder to go on to the change before it."
                )
            try:
                self._consider(step)
            except PermissionError:  # under a folder that an earlier step opens; checked as it is applied
                self.steps.append(step)
        self._consider_databases()
        if self._conflicts:
            raise Conflict(self._conflicts, self.advice)

    def _consider_databases(self) -> None:
        databases, files = Databases(self._tree), {step.path for step in self._record.steps if step.slot}
        if in_use := databases.in_use(found := databases.among(files)):
            raise DatabaseInUse(in_use)
        self._conflicts.update(path for path in found if not files.issuperset(databases.unmerged(path)))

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
            self._skipped[encodable(path)] = step.op
        elif step.op == "rmdir" and not (is_folder(info) and self._vacated.issuperset(tree.children(path))):
            self._left.add(encodable(path))  # it holds the user's own files by now
        elif step.op == "take" and not matches(tree, path, step):
            self._conflicts.add(path)
        else:
            self._vacated.add(path)
            self.steps.append(replace(step, mtime_ns=info.st_mtime_ns))

    def changes(self) -> tuple[Change, ...]:
        """What following the plan does to the files."""
        made = brief(covered(self._record.changes))
        done = (change if self._direction == "redo" else opposite(change) for change in made)
        return tuple(sorted(filter(None, map(self._as_it_turns_out, done)), key=lambda change: change.path))

    def _as_it_turns_out(self, change: Change) -> Change | None:
        source = change.old_path or change.path
        leaves = change.kind != "created" and self._skipped.get(source) not in ("take", "rmdir")
        arrives = change.kind != "deleted" and self._skipped.get(change.path) != "put"
        if change.path in self._left or not (leaves or arrives):
            return None
        if not leaves:
            return replace(change, kind="created", old_path=None, old_size=None)
        return change if arrives else replace(change, kind="deleted", path=source, old_path=None, size=None)


def left_behind(record: Record) -> str:
    """What the user must know after undoing this step."""
    if not (paths := [change.path for change in record.changes if NOT_COVERED in change.flags]):
        return ""
    kept = f" Earlier versions are in {shelter(record, record.spared[0])}." if record.spared else ""
    return f"Not covered by the checkpoint, and so left as it is: {listed(paths)}.{kept}"


def opposite(change: Change) -> Change:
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
