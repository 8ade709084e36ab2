"""Give the worker a root of its own, which holds only what it may use. This needs no Landlock."""

from __future__ import annotations

import os
import re

from . import kernel
from .view import ancestors

_READ_ONLY, _NO_SETUID, _NO_DEVICES, _NO_PROGRAMS = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 0x20, 0x1000, 0x4000, 0x40000
_DETACH = 2


def enter(top: str, *, read: list[str], write: list[str]) -> None:
    """Each path appears where it is outside. `top` is an empty folder to build on."""
    kernel.call("unshare", kernel.NEW_MOUNT)
    _mount(None, "/", _RECURSIVE | _PRIVATE)
    kernel.call("mount", b"tmpfs", os.fsencode(top), b"tmpfs", 0, None)
    for path in read:
        if set(read).isdisjoint(ancestors(path)):
            _bind(path, top)
    for path in write:
        os.makedirs(top + path, exist_ok=True)
    for point in _mount_points(top):
        # A user namespace may not lift these flags, so a remount has to repeat them.
        kept = os.statvfs(point).f_flag & (_NO_SETUID | _NO_DEVICES | _NO_PROGRAMS)
        _mount(None, point, _REMOUNT | _BIND | _READ_ONLY | kept)
    for path in write:
        _bind(path, top)
    here = os.getcwd()
    os.chdir(top)
    kernel.call("pivot_root", b".", b".")
    kernel.call("umount2", b".", _DETACH)
    os.chdir(here)


def _mount(source: str | None, target: str, flags: int) -> None:
    kernel.call("mount", source and os.fsencode(source), os.fsencode(target), None, flags, None)


def _bind(path: str, top: str) -> None:
    is_folder = os.path.isdir(path)
    os.makedirs(top + (path if is_folder else os.path.dirname(path)), exist_ok=True)
    if not is_folder:
        os.close(os.open(top + path, os.O_CREAT))
    _mount(path, top + path, _BIND | _RECURSIVE)


def _mount_points(top: str) -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        spelled = [line.split(b" ")[4] for line in table]
    points = (os.fsdecode(re.sub(rb"\\(\d{3})", lambda m: bytes([int(m[1], 8)]), each)) for each in spelled)
    return [point for point in points if f"{point}/".startswith(f"{top}/")]
