"""Copy versions out of the vault."""

import os
from contextlib import suppress

from ..display import visible
from ..errors import WorkspaceError
from ..records import Record, Step
from ..recovery import sheltered
from ..steps import Mover
from ..tree import Tree
from .vault import Contents, Vault


def fetch(vault: Vault, tree: Tree, folder: str, record: Record) -> None:
    """Fill the slots that a commit would have filled. The vault keeps its copies, so none is flushed."""
    mover = Mover(tree, folder)
    first: dict[tuple[int, str], str] = {}
    with vault.open() as contents:
        for step in (step for step in record.steps if step.op == "take"):
            slot = mover.slot(step)
            twin = first.setdefault((step.version, step.shelf), slot) if step.version else slot
            if twin == slot or not tree.link(twin, tree, slot):
                _restore(contents, step, tree, slot)
        for step in record.spared:
            tree.erase(place := sheltered(tree, record, step))
            _restore(contents, step, tree, place)


def _restore(contents: Contents, step: Step, tree: Tree, place: str) -> None:
    if step.target is not None:
        with tree.at(place) as (fd, name):
            os.symlink(step.target, name, dir_fd=fd)
    else:
        with tree.create(place) as file:
            contents.copy(step.version, file)
            if file.tell() != step.size:
                raise WorkspaceError(
                    f"The checkpoint of {visible(step.path)} is damaged, so nothing was undone."
                )
    if step.owner:
        tree.chown(place, *step.owner)
    if step.target is None:
        with suppress(PermissionError):  # a disk without permissions
            tree.chmod(place, step.mode)
    if step.mtime_ns is not None:
        tree.set_time(place, step.mtime_ns)
