"""On tiers that run in a copy, see what a tool reads and explain what it is refused.

This is an audit hook inside the tool's own interpreter: a courtesy, never a wall. It misses what native
code does. With the sandbox off, it is all that stops an absolute path from reaching the real workspace.
"""

from __future__ import annotations

import errno
import os

from ...workspace.hidden import HiddenRule
from . import wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# For each event that changes a path: the positions of each path and of the folder descriptor it starts from.
_CHANGES = {
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((0, 2), (1, 3)),
    "os.symlink": ((1, 2),),
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.utime": ((0, 3),),
    "os.truncate": ((0, 0),),
    "shutil.rmtree": ((0, 1),),
    "sqlite3.connect": ((0, 0),),
}
_FOLLOWING = ("open", "os.chmod", "os.chown", "os.utime", "os.truncate", "sqlite3.connect")
_SPAWNING = ("subprocess.Popen", "os.system", "os.fork", "os.exec", "os.posix_spawn")
_NETWORKING = ("socket.getaddrinfo", "socket.gethostbyname")
_STREAMS = ("/dev/null", "/dev/stdout", "/dev/stderr")
_INTERNET = (2, 10, 30)  # IPv4, and IPv6 on Linux and macOS


class Watch:
    def __init__(self, plan: wire.Plan, scratch: str) -> None:
        self._plan, self._scratch = plan, scratch
        self._confined = plan.tier != wire.OFF
        self._is_hidden = HiddenRule(plan.hidden)
        self._denials: dict[tuple[str, str], None] = {}
        self._read: set[str] = set()

    def findings(self) -> dict[str, object]:
        return {"denials": list(self._denials), "read": sorted(self._read)}

    def __call__(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & _WRITING:
                self._changing(event, arguments[0])
            if not arguments[2] & (os.O_WRONLY | os.O_TRUNC):
                self._reading(arguments[0])
        elif event in ("os.listdir", "os.scandir"):
            self._reading(arguments[0] or ".")
        elif event in _CHANGES:
            for path, start in _CHANGES[event]:
                if not isinstance(arguments[start], int) or arguments[start] < 0:
                    self._changing(event, arguments[path])
        elif self._confined and event in _SPAWNING:
            self._denials["process", ""] = None
        elif self._confined and not self._plan.network and _is_networking(event, arguments):
            self._denials["network", ""] = None

    def _changing(self, event: str, path: Any) -> None:
        if isinstance(path, int) or (text := os.fsdecode(path)) in _STREAMS:
            return
        head, name = os.path.split(text)
        real = os.path.realpath(text) if event in _FOLLOWING else f"{os.path.realpath(head)}/{name}"
        real = os.path.normpath(real)
        if _within(real, self._plan.copy, self._scratch):
            return
        in_workspace = _within(real, self._plan.root)
        if event == "os.mkdir" and os.path.isdir(real) and not in_workspace:
            return  # it fails by itself, and `makedirs` expects that
        self._denials["absolute" if in_workspace else "write_outside", text] = None
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), text)

    def _reading(self, path: Any) -> None:
        if isinstance(path, int):
            return
        text = os.fsdecode(path)
        real = os.path.realpath(text)
        if _within(real, self._plan.copy):
            relative = real[len(self._plan.copy) + 1 :]
            if self._is_hidden(relative):
                self._denials["hidden", text] = None  # it is not in the copy, so it would just seem missing
            elif os.path.isfile(real):
                self._read.add(relative)
        elif _within(real, self._scratch, *self._plan.runtime):
            return
        elif _within(real, self._plan.root):
            # The real file would be stale if the turn has changed it.
            self._denials["absolute", text] = None
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), text)
        elif self._confined:
            self._denials["read_outside", text] = None


def _is_networking(event: str, arguments: tuple[Any, ...]) -> bool:
    return event in _NETWORKING or (event == "socket.__new__" and arguments[1] in _INTERNET)


def _within(path: str, *folders: str) -> bool:
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)
