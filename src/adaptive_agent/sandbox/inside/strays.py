"""End a worker whose supervisor was killed. Linux does that by itself, and macOS does not."""

import os

_RECORD = "worker.pid"
_KILL = 9


def record(folder: str, pid: int) -> None:
    with open(f"{folder}/{_RECORD}", "w") as file:
        file.write(str(pid))


def forget(folder: str) -> None:
    """Call once the worker has been ended, since its number may go to another process."""
    try:
        os.unlink(f"{folder}/{_RECORD}")
    except FileNotFoundError:
        return


def end(folder: str) -> None:
    try:
        with open(f"{folder}/{_RECORD}") as file:
            os.killpg(int(file.read()), _KILL)
    except (OSError, ValueError):
        return
