"""A rename cannot leave a mount, so a disk mounted inside the workspace keeps its own slots."""

import os
from contextlib import suppress
from pathlib import Path

from .hidden import SESSION
from .paths import ancestors
from .plan import Plan
from .tree import Tree, closing, is_folder


def shelves_for(plan: Plan) -> dict[str, str]:
    """For each edited file on another mount, the folder for its slots."""
    real, name = plan.view.real, f"{SESSION}/slots-{os.urandom(8).hex()}"
    mounts = {"": _mount(real, "")}
    shelves = {}
    for edit in plan.edits:
        if is_folder(edit.old or edit.new):
            continue
        above = ""
        for folder in reversed(list(ancestors(edit.path))):
            if folder not in mounts:
                mounts[folder] = _mount(real, folder) or mounts[above]
            if mounts[folder] != mounts[above]:
                shelves[edit.path] = f"{folder}/{name}"
            above = folder
    return shelves


def _mount(real: Tree, folder: str) -> tuple[int, str] | None:
    """None if there is no such folder yet."""
    if not is_folder(real.stat(folder)):
        return None
    with closing(real.descriptor(folder, getattr(os, "O_PATH", os.O_RDONLY))) as fd:
        mount_id = ""
        with suppress(OSError, IndexError):  # only this tells two bind mounts of one disk apart
            mount_id = Path(f"/proc/self/fdinfo/{fd}").read_text().split("mnt_id:")[1].split()[0]
        return os.fstat(fd).st_dev, mount_id
