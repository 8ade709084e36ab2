"""A rename cannot leave a mount, so a disk mounted inside the workspace keeps its own slots."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .hidden import SESSION
from .paths import ancestors, parent
from .session import make_folder, make_session
from .tree import Tree, closing, is_folder


def shelves_for(real: Tree, files: Iterable[str]) -> dict[str, str]:
    """For each edited file on another mount, the folder for its slots."""
    name = f"{SESSION}/slots-{os.urandom(8).hex()}"
    mounts = {"": _mount(real, "")}
    shelves = {}
    for path in files:
        above = ""
        for folder in reversed(list(ancestors(path))):
            if folder not in mounts:
                mounts[folder] = _mount(real, folder) or mounts[above]
            if mounts[folder] != mounts[above]:
                shelves[path] = f"{folder}/{name}"
            above = folder
    return shelves


def make_shelves(real: Tree, shelves: Iterable[str]) -> None:
    for shelf in shelves:
        make_session(real, parent(shelf))
        make_folder(real, shelf)


def _mount(real: Tree, folder: str) -> tuple[int, str] | None:
    """None if there is no such folder yet."""
    if not is_folder(real.stat(folder)):
        return None
    with closing(real.descriptor(folder, getattr(os, "O_PATH", os.O_RDONLY))) as fd:
        mount_id = ""
        with suppress(OSError, IndexError):  # only this tells two bind mounts of one disk apart
            mount_id = Path(f"/proc/self/fdinfo/{fd}").read_text().split("mnt_id:")[1].split()[0]
        return os.fstat(fd).st_dev, mount_id
