"""A stage's private temporary folder, which does not outlast its process for long, even after a kill."""

import functools
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .hidden import STAGE_PREFIX
from .tree import Tree, closing

_ABANDONED_SECONDS = 3600


class Home:
    def __init__(self, workspace_root: Path) -> None:
        import fcntl
        import tempfile

        # If every place is inside the workspace, the prefix still hides the folder from tools.
        places = [Path(place).resolve() for place in (tempfile.gettempdir(), "/var/tmp", "/tmp")]
        usable = (p for p in places if not p.is_relative_to(workspace_root) and os.access(p, os.W_OK))
        place = next(usable, places[0])
        _sweep_once(place)
        self.path = Path(tempfile.mkdtemp(prefix=STAGE_PREFIX, dir=place))
        fd = os.open(self.path, os.O_RDONLY)
        with suppress(OSError):
            fcntl.flock(fd, fcntl.LOCK_SH)  # tells a sweep that the folder is in use
        self.remove = weakref.finalize(self, _remove, self.path, fd, os.getpid())

    @contextmanager
    def scratch(self) -> Iterator[Tree]:
        """An empty folder on the same disk, for the length of the block."""
        name = os.urandom(8).hex()
        (self.path / name).mkdir()
        try:
            yield Tree(self.path / name)
        finally:
            Tree(self.path).erase(name)


def _remove(path: Path, fd: int, owner_pid: int) -> None:
    with closing(fd), suppress(OSError):
        if os.getpid() == owner_pid:  # not when a forked child exits
            Tree(path.parent).erase(path.name)


@functools.cache
def _sweep_once(place: Path) -> None:
    """Delete this user's stages whose process is gone."""
    import fcntl

    tree = Tree(place)
    with suppress(OSError):
        for name in (name for name in tree.names("") if name.startswith(STAGE_PREFIX)):
            with suppress(OSError), closing(tree.descriptor(name, os.O_RDONLY | os.O_DIRECTORY)) as fd:
                info = os.fstat(fd)
                if info.st_uid == os.geteuid() and time.time() - info.st_mtime > _ABANDONED_SECONDS:
                    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    tree.erase(name)
