"""The kernel's side of the broker: take a worker's paused system call, read its memory, and answer."""

from __future__ import annotations

import ctypes
import errno
import fcntl
import os
import struct

from . import kernel
from .view import error

_RECEIVE, _SEND, _ADD_FD, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CONTINUE, _REPLACE_FD, _SEND_FD = 1, 1, 2
_NOTICE = struct.Struct("QIIiIQ6Q")
_PAGE = _PATH_MAX = 4096


class Listener:
    """`receive` makes a call current; the other methods act on that one."""

    def __init__(self, fd: int, pid: int) -> None:
        self.fd, self.pid = fd, pid
        self._call = 0
        self._buffer = ctypes.create_string_buffer(_PAGE)
        try:
            fcntl.ioctl(fd, _SET_FLAGS, 1)  # wake the other side on this core: several times quicker
        except OSError:
            return  # before Linux 6.6

    def receive(self) -> tuple[int, list[int]]:
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(self.fd, _RECEIVE, notice)
        self._call, _, _, number, _, _, *arguments = _NOTICE.unpack(notice)
        return number, arguments

    def answer(self, value: int = 0, failure: int = 0) -> None:
        fcntl.ioctl(self.fd, _SEND, struct.pack("QqiI", self._call, value, -failure, 0))

    def let_through(self) -> None:
        """Only for a call judged by its registers: another thread could change its memory afterwards."""
        fcntl.ioctl(self.fd, _SEND, struct.pack("QqiI", self._call, 0, 0, _CONTINUE))

    def answer_with_descriptor(self, fd: int) -> None:
        self._add(fd, _SEND_FD, 0)

    def replace_descriptor(self, theirs: int, fd: int) -> None:
        self._add(fd, _REPLACE_FD, theirs)

    def _add(self, fd: int, flags: int, theirs: int) -> None:
        fcntl.ioctl(self.fd, _ADD_FD, struct.pack("QIIII", self._call, flags, fd, theirs, os.O_CLOEXEC))

    def read(self, address: int, size: int) -> bytes:
        self._transfer("process_vm_readv", self._buffer, address, size)
        return ctypes.string_at(self._buffer, size)

    def read_path(self, address: int) -> str:
        data = b""
        while len(data) < _PATH_MAX:
            # A page at a time, since the next one may not be mapped.
            piece, end, _ = self.read(address + len(data), _PAGE - (address + len(data)) % _PAGE).partition(
                b"\0"
            )
            data += piece
            if end:
                return os.fsdecode(data)
        raise error(errno.ENAMETOOLONG)

    def write(self, address: int, data: bytes) -> int:
        self._transfer("process_vm_writev", ctypes.create_string_buffer(data), address, len(data))
        return len(data)

    def _transfer(self, name: str, ours: ctypes.Array[ctypes.c_char], address: int, size: int) -> None:
        local = struct.pack("QQ", ctypes.addressof(ours), size)
        remote = struct.pack("QQ", address & (1 << 64) - 1, size)
        if kernel.call(name, self.pid, local, 1, remote, 1, 0) != size:
            raise error(errno.EFAULT)

    def target_of(self, fd: int) -> str:
        try:
            return os.readlink(f"/proc/{self.pid}/fd/{fd}")
        except FileNotFoundError:
            raise error(errno.EBADF) from None

    def position_of(self, fd: int) -> int:
        with open(f"/proc/{self.pid}/fdinfo/{fd}", "rb", buffering=0) as info:
            return int(info.read(64).split()[1])

    def threads(self) -> int:
        return os.stat(f"/proc/{self.pid}/task").st_nlink - 2
