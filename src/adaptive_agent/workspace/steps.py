"""Apply a list of steps to the workspace, or take back however many of them were applied.

Each step has an exact inverse, and the disk alone tells whether it happened: a file is either at
its path or in its slot. So `roll_back` needs no progress log, and can itself be killed and run again.
No step destroys a file, and none replaces one.
"""

import errno
import stat
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from .errors import Conflict, explained
from .paths import parent
from .records import Op, Step
from .tree import ABSENT, Tree, is_folder, kind_of

_INVERSE: dict[Op, Op] = {"take": "put", "put": "take", "mkdir": "rmdir", "rmdir": "mkdir"}
_IN_THE_WAY = (*ABSENT, errno.EEXIST, errno.ENOTEMPTY)


def inverted(steps: Sequence[Step]) -> list[Step]:
    return [
        replace(step, mode=step.old_mode, old_mode=step.mode)
        if step.op == "chmod"
        else replace(step, op=_INVERSE[step.op])
        for step in reversed(steps)
    ]


def matches(tree: Tree, path: str, step: Step) -> bool:
    """Is the entry at `path` the one that `step` describes?"""
    info = tree.stat(path)
    if info is None or kind_of(info) != step.kind:
        return False
    if step.kind == "symlink":
        return tree.readlink(path) == step.target
    if stat.S_IMODE(info.st_mode) != step.mode or info.st_size != step.size:
        return False
    if step.sha256:
        with suppress(PermissionError):
            return tree.digest(path) == step.sha256
    return info.st_mtime_ns == step.mtime_ns


class Mover:
    """Moves entries between the workspace and the slots in one folder of the journal."""

    def __init__(self, tree: Tree, folder: str) -> None:
        self._tree = tree
        self._folder = folder

    def slot(self, step: Step) -> str:
        return f"{step.shelf or self._folder}/{step.slot}"

    def apply(self, steps: Sequence[Step], advice: str) -> None:
        """Raises midway if anything is not as expected. The caller then rolls back."""
        for step in steps:
            with explained(f"change {step.path}", "Nothing was changed."):
                if not self._try(step):
                    raise Conflict([step.path], advice)
                # Checked once it is out of an editor's reach, so no save can slip in after the check.
                if step.op == "take" and not matches(self._tree, self.slot(step), replace(step, sha256=None)):
                    raise Conflict([step.path], advice)
        self._finish(steps)

    def roll_back(self, steps: Sequence[Step]) -> list[Step]:
        """Returns the inverse steps that somebody's edit prevented."""
        inverse = inverted(steps)
        blocked = [step for step in inverse if not self._restore(step)]
        self._finish(inverse)
        return blocked

    def _restore(self, step: Step) -> bool:
        tree = self._tree
        if step.op == "put":
            return tree.stat(self.slot(step)) is None or self._try(step)
        if step.op == "take":
            if tree.stat(self.slot(step)) or tree.stat(step.path) is None:
                return True
            return matches(tree, step.path, step) and self._try(step)
        # Under a folder that we cannot enter, the step was never applied or is already taken back.
        with suppress(PermissionError):
            info = tree.stat(step.path)
            if step.op != "chmod" or (
                info and is_folder(info) and stat.S_IMODE(info.st_mode) == step.old_mode
            ):
                self._try(step)
        return True

    def _try(self, step: Step) -> bool:
        """False if something else is at the path, or the folder above is gone."""
        tree = self._tree
        try:
            match step.op:
                case "take":
                    tree.move(step.path, self.slot(step))
                case "put":
                    tree.move(self.slot(step), step.path)
                case "mkdir":
                    self._mkdir(step)
                case "rmdir":
                    tree.rmdir(step.path)
                case "chmod":
                    tree.chmod(step.path, step.mode)
        except OSError as error:
            if error.errno in _IN_THE_WAY:
                return False
            raise
        return True

    def _mkdir(self, step: Step) -> None:
        if not is_folder(self._tree.stat(step.path)):
            self._tree.mkdir(step.path)
        if step.owner:
            self._tree.chown(step.path, *step.owner)
        with suppress(PermissionError):  # a disk without permissions
            self._tree.chmod(step.path, step.mode)

    def _finish(self, steps: Sequence[Step]) -> None:
        tree = self._tree
        for step in steps:
            if step.op == "mkdir" and step.mtime_ns is not None:
                with suppress(PermissionError):
                    if is_folder(tree.stat(step.path)):
                        tree.set_time(step.path, step.mtime_ns)
        slots = {step.shelf or self._folder for step in steps}
        for folder in slots.union(parent(step.path) for step in steps):
            tree.sync(folder)
