"""Tells other processes whether a run is alive and, if it was killed, when.

That moment parts the agent's edits from the user's later ones. The run locks a file, which a shell of its
own writes to as soon as the run's end of a pipe closes. In case both die at once, the run also touches it.
"""

import fcntl
import os
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

BEAT_SECONDS = 1.0
_SLACK_NS = 2_000_000_000


class Pulse:
    def __init__(self, path: Path) -> None:
        self._path = path
        with ExitStack() as stack:
            lock = stack.enter_context(path.open("wb"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)  # closing is not enough after a fork
            with path.open("ab") as stamp, suppress(OSError):
                command = ["/bin/sh", "-c", "read _; echo"]
                witness = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=stamp,
                    stderr=stamp,
                    cwd="/",
                    env={},
                    start_new_session=True,
                )
                stack.callback(stack.enter_context(witness).kill)
            self._held = stack.pop_all()

    def beat(self) -> None:
        with suppress(OSError):
            os.utime(self._path)

    def stop(self) -> None:
        self._held.close()


def died_ns(path: Path) -> int | None:
    """None while the run is alive. Where nothing tells the time, 0."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            info = os.fstat(file.fileno())
    except BlockingIOError:
        return None
    except FileNotFoundError:
        return 0
    return info.st_mtime_ns + (0 if info.st_size else _SLACK_NS)
