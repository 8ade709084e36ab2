"""The agent's own folder in a workspace, and the lock that orders commits and undos."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .errors import WorkspaceError
from .hidden import SESSION
from .paths import parent
from .tree import Tree, closing, is_folder

FOLDER = f"{SESSION}/undo"
LOCK_WAIT_SECONDS = 60.0


def make_folder(tree: Tree, path: str) -> None:
    """Private, as it may hold old versions of private files."""
    try:
        tree.mkdir(path)
    except FileExistsError:
        if not is_folder(tree.stat(path)):
            raise WorkspaceError(f"{path} in the workspace must be a plain folder. Move it away.") from None
    else:
        _give_to_owner(tree, path)


def _give_to_owner(tree: Tree, path: str) -> None:
    """One run as root, in a container say, must not lock the workspace's owner out."""
    if os.geteuid() == 0 and (above := tree.stat(parent(path))):
        tree.chown(path, above.st_uid, above.st_gid)


def make_session(tree: Tree, path: str = SESSION) -> None:
    tree.root.mkdir(parents=True, exist_ok=True)
    make_folder(tree, path)
    ignore = f"{path}/.gitignore"
    info = tree.stat(ignore)
    if info is None or info.st_size == 0:
        with closing(tree.descriptor(ignore, os.O_WRONLY | os.O_CREAT, 0o644)) as fd:
            os.write(fd, b"*\n")


@contextmanager
def locked(tree: Tree) -> Iterator[None]:
    """Excludes other threads and processes. The kernel frees it when its holder dies."""
    import fcntl

    make_session(tree)
    make_folder(tree, FOLDER)
    with closing(tree.descriptor(f"{FOLDER}/lock", os.O_RDWR | os.O_CREAT)) as fd:
        _give_to_owner(tree, f"{FOLDER}/lock")
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise WorkspaceError("Another run is still saving changes to this workspace. Try again.")
            time.sleep(0.01)
        try:
            yield
        finally:
            fcntl.flock(fd, fcntl.LOCK_UN)  # closing is not enough if the program forked meanwhile
