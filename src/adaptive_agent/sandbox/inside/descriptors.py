"""Pass and close file descriptors, without the import time of `socket`."""

from __future__ import annotations

import _socket
import os
import sys


def send_descriptor(channel: int, fd: int) -> None:
    link = _socket.socket(fileno=channel)
    try:
        link.sendmsg([b"d"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fd.to_bytes(4, sys.byteorder))])
    finally:
        link.detach()


def receive_descriptor(channel: int) -> int:
    """-1 for a byte that came without one. Raises EOFError when the other side has gone."""
    link = _socket.socket(fileno=channel)
    try:
        byte, attached, _, _ = link.recvmsg(1, _socket.CMSG_SPACE(4))
    finally:
        link.detach()
    if not byte:
        raise EOFError
    return int.from_bytes(attached[0][2][:4], sys.byteorder) if attached else -1


def socket_pair() -> tuple[int, int]:
    one, other = _socket.socketpair()
    return one.detach(), other.detach()


def close_all_but(*kept: int) -> None:
    """The standard streams stay open too."""
    low = 3
    for fd in sorted(kept):
        os.closerange(low, fd)
        low = fd + 1
    os.closerange(low, min(os.sysconf("SC_OPEN_MAX"), 1 << 16))
