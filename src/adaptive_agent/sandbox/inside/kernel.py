"""Linux system calls that Python does not wrap: namespaces, mounts, capabilities and Landlock."""

from __future__ import annotations

import ctypes
import os
import stat
import struct

from .syscalls import NUMBERS

NEW_MOUNT, NEW_UTS, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USER, NEW_PID, NEW_NET = 0x10000000, 0x20000000, 0x40000000
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_EMPTY_PATH = -100, 0x100, 0x200, 0x1000

# Landlock rights
_WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1 << 1, 1 << 2, 1 << 3, 1 << 14
_REMOVE, _MAKE_DIR, _MAKE_FILE, _MAKE_SYMLINK, _REFER = 3 << 4, 1 << 7, 1 << 8, 1 << 12, 1 << 13
_ON_FILES = _READ_FILE | _WRITE_FILE | _TRUNCATE
_READ = _READ_FILE | _READ_DIR
_WRITE = _READ | _ON_FILES | _REMOVE | _MAKE_DIR | _MAKE_FILE | _MAKE_SYMLINK | _REFER
# Older versions cannot refuse truncation, so they serve only behind the broker, which sees every such call.
LANDLOCK_MINIMUM = 3

_syscall = ctypes.CDLL(None, use_errno=True).syscall
_syscall.restype = ctypes.c_long


def call(name: str, *arguments: object) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = _syscall(ctypes.c_long(NUMBERS[name]), *words)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def open_to_read(path: str) -> int:
    """Follows no symlink: another call or program may have swapped a folder for one since we looked."""
    how = struct.pack("3Q", os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC, 0, 4)  # RESOLVE_NO_SYMLINKS
    return call("openat2", AT_FDCWD, os.fsencode(path), how, len(how))


def die_with_parent() -> None:
    call("prctl", 1, 9, 0, 0, 0)  # PR_SET_PDEATHSIG, SIGKILL


def forbid_new_privileges() -> None:
    call("prctl", 38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS


def drop_capabilities() -> None:
    call("capset", ctypes.create_string_buffer(struct.pack("Ii", 0x20080522, 0)), bytes(24))


def enter_namespaces(kinds: int) -> bool:
    """Returns whether that took a user namespace. Root avoids one, which would hide others' files from it."""
    user, group = os.geteuid(), os.getegid()
    if user == 0:
        try:
            call("unshare", kinds)
        except PermissionError:
            pass
        else:
            return False
    call("unshare", kinds | NEW_USER)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    return True


def make_mounts_read_only(*, but: str) -> None:
    """Affects only this process's own mount namespace."""
    folder = os.fsencode(but)
    call("mount", None, b"/", None, 0x4000 | 0x40000, None)  # MS_REC | MS_PRIVATE
    call("mount", folder, folder, None, 0x1000, None)  # MS_BIND
    # Unlike a remount, mount_setattr leaves alone the flags that a user namespace locks.
    call("mount_setattr", AT_FDCWD, b"/", 0x8000, struct.pack("4Q", 1, 0, 0, 0), 32)
    call("mount_setattr", AT_FDCWD, folder, 0, struct.pack("4Q", 0, 1, 0, 0), 32)


def landlock_version() -> int:
    try:
        return call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


def landlock(*, read: list[str], write: list[str], network: bool, minimum: int = LANDLOCK_MINIMUM) -> None:
    """Deny this process and its children every path but these. Paths that do not exist are skipped."""
    version = landlock_version()
    if version < minimum:
        raise OSError(f"Landlock is {'older than version 3 (Linux 6.2)' if version else 'not enabled'}")
    files = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    tcp = 3 if version >= 4 and not network else 0
    signals_and_abstract_sockets = 3 if version >= 6 else 0
    ruleset = call(
        "landlock_create_ruleset", struct.pack("3Q", files, tcp, signals_and_abstract_sockets), 24, 0
    )
    for paths, rights in (read, _READ), (write, _WRITE):
        for path in paths:
            _grant(ruleset, path, rights & files)
    forbid_new_privileges()
    call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def _grant(ruleset: int, path: str, rights: int) -> None:
    try:
        fd = os.open(path, os.O_PATH)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(fd).st_mode):
        rights &= _ON_FILES
    call("landlock_add_rule", ruleset, 1, struct.pack("=Qi", rights, fd), 0)
    os.close(fd)


def hold(paths: list[str]) -> None:
    """For the life of this process. On 9p, as under WSL2's /mnt/c, a rule lasts only while that is so."""
    for path in paths:
        try:
            os.open(path, os.O_PATH)
        except OSError:
            continue
