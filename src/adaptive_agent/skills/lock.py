"""A lock on the library's folder itself, so a read-only library works and a killed process frees it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import SkillError

_LOCK_SECONDS = 60.0


@contextmanager
def locked(root: Path, action: str, *, write: bool, create: bool = False) -> Iterator[None]:
    """An OSError in the block becomes "Could not <action>"."""
    try:
        if create:
            root.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(root, os.O_RDONLY)
        try:
            _acquire(descriptor, fcntl.LOCK_EX if write else fcntl.LOCK_SH)
            yield
        finally:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked child may hold the descriptor too
            os.close(descriptor)
    except OSError as error:
        raise SkillError(f"Could not {action} in {root}: {error.strerror or error}.") from error


def _acquire(descriptor: int, mode: int) -> None:
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise TimeoutError("another process keeps the library locked") from None
            time.sleep(0.002)
