"""A rename that never replaces its target, which `os` does not offer."""

import ctypes
import errno
import os
import sys

_NAME, _NO_REPLACE = ("renameatx_np", 4) if sys.platform == "darwin" else ("renameat2", 1)
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
_rename = getattr(ctypes.CDLL(None, use_errno=True), _NAME, None)


def rename_exclusive(source_fd: int, source: str, target_fd: int, target: str) -> None:
    if _rename is not None:
        if _rename(source_fd, os.fsencode(source), target_fd, os.fsencode(target), _NO_REPLACE) == 0:
            return
        if (code := ctypes.get_errno()) not in _UNSUPPORTED:
            raise OSError(code, os.strerror(code), target)
    # Network and FUSE disks lack the flag: there, look and then rename.
    try:
        os.lstat(target, dir_fd=target_fd)
    except FileNotFoundError:
        os.rename(source, target, src_dir_fd=source_fd, dst_dir_fd=target_fd)
    else:
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target)
