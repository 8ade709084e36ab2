"""The worker's system call filter: an allowlist. Whatever is not named here fails with ENOSYS."""

from __future__ import annotations

import ctypes
import errno
import struct

from . import kernel
from .syscalls import ARCHITECTURE, NUMBERS

# These touch only the caller's own memory, threads and open descriptors.
HARMLESS = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range fstat
    fstatfs ftruncate fsync fdatasync flock fadvise64 sendfile copy_file_range dup dup2 dup3 pipe pipe2
    mmap munmap mprotect mremap madvise msync brk futex set_robust_list set_tid_address rseq arch_prctl
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_sigpending sigaltstack
    restart_syscall poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2
    nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times alarm setitimer getitimer
    pause sched_yield sched_getaffinity getcpu getpid getppid gettid getuid geteuid getgid getegid getgroups
    getresuid getresgid getrlimit getrusage sysinfo uname getrandom exit exit_group wait4
    recvfrom recvmsg sendto sendmsg getsockname getpeername getsockopt shutdown
"""
PATHS = """
    open openat creat stat lstat newfstatat statfs access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 symlink symlinkat
    link linkat truncate umask
"""
# Landlock does not cover these, so they never reach the kernel: the broker does them, or nobody.
METADATA = "chmod fchmod fchmodat fchmodat2 utimensat"
IGNORED = "chown fchown lchown fchownat"
UNSUPPORTED = """
    getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr fallocate
"""
SPAWNING = "fork vfork execve execveat"
NETWORKING = "connect setsockopt sendmmsg"

_ALLOW, _NOTIFY, _KILL = 0x7FFF0000, 0x7FC00000, 0x80000000
_LOAD, _AND, _IF_EQUAL, _RETURN = 0x20, 0x54, 0x15, 0x06
_THREAD = 0x10500  # CLONE_THREAD | CLONE_FILES | CLONE_VM
_THREAD_MASK = _THREAD | 0x7E020000  # and no new namespace
# TCGETS, TIOCGWINSZ, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX
_IOCTLS = (0x5401, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451)
# Duplicating, flags and record locks. Not leases, and not the owner that signals go to.
_FCNTLS = (0, 1, 2, 3, 4, 5, 6, 7, 36, 37, 38, 1030)
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5


def is_thread(clone_flags: int) -> bool:
    return clone_flags & _THREAD_MASK == _THREAD


def _step(operation: int, value: int, skip_unless: int = 0) -> bytes:
    return struct.pack("HBBI", operation, 0, skip_unless, value)


def _fail(number: int) -> bytes:
    return _step(_RETURN, 0x50000 | number)


def _when(
    argument: int, values: tuple[int, ...], then: bytes, otherwise: bytes, mask: int = 0xFFFFFFFF
) -> bytes:
    tests = b"".join(_step(_IF_EQUAL, value, len(then) // 8) + then for value in values)
    return _step(_LOAD, 16 + 8 * argument) + _step(_AND, mask) + tests + otherwise


def _rules(pid: int, brokered: bool, network: bool) -> dict[str, bytes]:
    allow, deny = _step(_RETURN, _ALLOW), _fail(errno.EPERM)
    notify = _step(_RETURN, _NOTIFY)
    refuse = notify if brokered else deny  # the broker refuses too, and keeps a record
    groups = {
        HARMLESS: allow,
        PATHS: notify if brokered else allow,
        METADATA: notify if brokered else _fail(0),
        IGNORED: _fail(0),
        UNSUPPORTED: _fail(errno.ENOTSUP),
        SPAWNING: refuse,
        NETWORKING: allow if network else deny,
    }
    rules = {name: action for names, action in groups.items() for name in names.split()}
    stream_or_datagram = _when(1, (1, 2), allow, deny, mask=15)
    rules["socket"] = _when(0, (2, 10), stream_or_datagram if network else refuse, deny)  # IPv4, IPv6
    # asyncio needs a pair. A datagram pair could send to any named socket.
    rules["socketpair"] = _when(0, (1,), _when(1, (1,), allow, deny, mask=15), deny)
    rules["clone"] = notify if brokered else _when(0, (_THREAD,), allow, deny, mask=_THREAD_MASK)
    rules["kill"] = rules["tgkill"] = _when(0, (pid,), allow, deny)
    rules["prlimit64"] = _when(0, (0,), allow, deny)
    rules["ioctl"] = _when(1, _IOCTLS, allow, _fail(errno.ENOTTY))
    rules["fcntl"] = _when(1, _FCNTLS, allow, _fail(errno.EINVAL))
    return rules


def assemble(*, pid: int, brokered: bool, network: bool) -> bytes:
    calls = b"".join(
        _step(_IF_EQUAL, NUMBERS[name], len(action) // 8) + action
        for name, action in _rules(pid, brokered, network).items()
        if name in NUMBERS  # arm64 has only the newer forms
    )
    native = struct.pack("HBBI", _IF_EQUAL, 1, 0, ARCHITECTURE) + _step(_RETURN, _KILL)
    return _step(_LOAD, 4) + native + _step(_LOAD, 0) + calls + _fail(errno.ENOSYS)


def install(program: bytes, *, listen: bool) -> int:
    """With `listen`, returns the descriptor on which the filter's notifications arrive."""
    steps = ctypes.create_string_buffer(program, len(program))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(steps))
    if not listen:
        return kernel.call("seccomp", 1, 0, header)
    try:
        return kernel.call("seccomp", 1, _NEW_LISTENER | _WAIT_KILLABLE, header)
    except OSError as failure:
        if failure.errno != errno.EINVAL:
            raise
    # Before Linux 5.19. A tool that sets itself an alarm may then see the broker do one call twice.
    return kernel.call("seccomp", 1, _NEW_LISTENER, header)
