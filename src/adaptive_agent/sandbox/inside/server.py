"""Fork a supervisor for each channel that the host sends, and clear up after it.

The server never sees a tool's code or data, so one call can inherit nothing from another.
"""

from __future__ import annotations

import gc
import os
import select
import sys
import time

from . import libraries, strays, wire
from .descriptors import close_all_but, receive_descriptor
from .supervisor import supervise

_HOST = 0
_IDLE_SECONDS = 0.05
_GRACE_SECONDS = 2.0
# Loaded while nothing is asked of us, so that they delay neither the first call nor the later ones.
_COMMON = (
    "adaptive_agent.analysis.survey adaptive_agent.tables.write.table "
    "adaptive_agent.tables.queries adaptive_agent.tables.frames "
    "collections datetime decimal pathlib math statistics glob shutil ast traceback "
    "tempfile encodings.utf_8_sig"
)


def serve(home: str, packages: list[str]) -> None:
    """Returns when the host closes our standard input, or dies."""
    sys.path += packages
    os.environ["MPLCONFIGDIR"] = f"{home}/matplotlib"
    libraries.fit()
    open(f"{home}/{wire.STARTED}", "wb").close()
    calls: dict[int, tuple[int, str]] = {}  # a pipe that ends with the supervisor: its pid and folder
    unloaded = _COMMON.split()
    wait = _IDLE_SECONDS
    try:
        while True:
            ready = _readable([_HOST, *calls], wait if unloaded else None)
            wait = _IDLE_SECONDS if ready else 0
            if _HOST in ready:
                _answer(home, calls)
            elif ready:
                _clear(ready[0], *calls.pop(ready[0]))
            else:
                _preload(unloaded.pop(0))
    except (EOFError, ConnectionError):
        pass
    finally:
        _stop(calls)
        _erase(home)
    os._exit(0)


def _answer(home: str, calls: dict[int, tuple[int, str]]) -> None:
    if (channel := receive_descriptor(_HOST)) >= 0:
        _start(channel, home, calls)
    else:
        _preload(wire.receive(_HOST).decode())
    os.write(_HOST, wire.DONE)


def _readable(fds: list[int], seconds: float | None) -> list[int]:
    return select.select(fds, [], [], seconds)[0]


def _preload(name: str) -> None:
    try:
        __import__(name)
    except Exception:
        return  # a tool that needs it will show the error


def _start(channel: int, home: str, calls: dict[int, tuple[int, str]]) -> None:
    folder = f"{home}/{os.urandom(8).hex()}"
    ended, alive = os.pipe()
    gc.freeze()  # or the first collection in a child would copy every page
    pid = os.fork()
    if pid == 0:
        try:
            close_all_but(channel, alive)
            os.dup2(os.open(os.devnull, os.O_RDONLY), _HOST)
            supervise(channel, folder)
        finally:
            os._exit(0)
    os.close(channel)
    os.close(alive)
    calls[ended] = pid, folder


def _clear(ended: int, pid: int, folder: str) -> None:
    os.close(ended)
    os.waitpid(pid, 0)
    strays.end(folder)
    _erase(folder)


def _stop(calls: dict[int, tuple[int, str]]) -> None:
    """A supervisor ends its worker and itself once its channel closes. One that is stuck is killed."""
    deadline = time.monotonic() + _GRACE_SECONDS
    for ended, (pid, folder) in calls.items():
        if not _readable([ended], max(0, deadline - time.monotonic())):
            os.kill(pid, 9)
        _clear(ended, pid, folder)


def _erase(top: str) -> None:
    """Without recursion, since a tool chooses the depth. What cannot be deleted is left."""
    folders = [top]
    for folder in folders:
        try:
            os.chmod(folder, 0o700)
            for entry in list(os.scandir(folder)):
                (folders.append if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
        except OSError:
            continue
    for folder in reversed(folders):
        try:
            os.rmdir(folder)
        except OSError:
            continue
