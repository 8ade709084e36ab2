"""The system calls that the broker answers, and how to read their arguments."""

from __future__ import annotations

from . import seccomp
from .kernel import AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW
from .listener import Listener
from .syscalls import NUMBERS

# For each call: its handler, whether it changes something, and its arguments. `p` is a path in the worker's
# memory, `d` the folder descriptor that it starts from, `i` an int, `a` an address or size, `s` a string.
_CALLS: dict[str, tuple[str, bool, str, tuple[int, ...]]] = {
    "open": ("open", False, "pii", ()),
    "openat": ("open", False, "dpii", ()),
    "creat": ("create", True, "pi", ()),
    "stat": ("stat", False, "pa", (0,)),
    "lstat": ("stat", False, "pa", (AT_SYMLINK_NOFOLLOW,)),
    "newfstatat": ("stat", False, "dpai", ()),
    "statfs": ("statfs", False, "pa", ()),
    "access": ("access", False, "pi", (0,)),
    "faccessat": ("access", False, "dpi", (0,)),
    "faccessat2": ("access", False, "dpii", ()),
    "readlink": ("readlink", False, "paa", ()),
    "readlinkat": ("readlink", False, "dpaa", ()),
    "getdents64": ("list", False, "iai", ()),
    "getcwd": ("getcwd", False, "aa", ()),
    "chdir": ("chdir", False, "p", ()),
    "fchdir": ("fchdir", False, "i", ()),
    "mkdir": ("mkdir", True, "pi", ()),
    "mkdirat": ("mkdir", True, "dpi", ()),
    "rmdir": ("unlink", True, "p", (AT_REMOVEDIR,)),
    "unlink": ("unlink", True, "p", (0,)),
    "unlinkat": ("unlink", True, "dpi", ()),
    "rename": ("rename", True, "pp", (0,)),
    "renameat": ("rename", True, "dpdp", (0,)),
    "renameat2": ("rename", True, "dpdpi", ()),
    "symlink": ("symlink", True, "sp", ()),
    "symlinkat": ("symlink", True, "sdp", ()),
    "link": ("link", True, "pp", (0,)),
    "linkat": ("link", True, "dpdpi", ()),
    "truncate": ("truncate", True, "pa", ()),
    "chmod": ("chmod", True, "pi", (0,)),
    "fchmodat": ("chmod", True, "dpi", (0,)),
    "fchmodat2": ("chmod", True, "dpii", ()),
    "fchmod": ("fchmod", True, "ii", ()),
    "utimensat": ("utime", True, "dpai", ()),
    "umask": ("umask", False, "i", ()),
    "clone": ("clone", False, "a", ()),
    "socket": ("socket", False, "", ()),
    **dict.fromkeys(seccomp.SPAWNING.split(), ("spawn", False, "", ())),
}
BY_NUMBER = {NUMBERS[name]: call for name, call in _CALLS.items() if name in NUMBERS}


def decode(shapes: str, words: list[int], listener: Listener) -> list[object]:
    arguments: list[object] = []
    start = AT_FDCWD
    for shape, word in zip(shapes, words, strict=False):
        if shape == "d":
            start = _signed(word)
        elif shape in "ps":
            text = listener.read_path(word) if word else ""
            arguments.append((start, text) if shape == "p" else text)
        else:
            arguments.append(_signed(word) if shape == "i" else word)
    return arguments


def _signed(word: int) -> int:
    return ((word & 0xFFFFFFFF) ^ 0x80000000) - 0x80000000
