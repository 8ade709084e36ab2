"""Do a worker's file system calls for it, against the view.

The worker has no access to any path. Its filter pauses each call that names one; the broker copies the
path out of its memory, judges that copy, acts on it, and hands back a result or an open descriptor. The
kernel never runs the paused call, so changing the path afterwards gains a tool nothing.
"""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct
import time

from . import kernel, seccomp
from .calls import BY_NUMBER, decode
from .databases import Databases
from .edits import Edits, may_write
from .kernel import AT_EMPTY_PATH, AT_FDCWD, AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW
from .listener import Listener
from .listings import Listings
from .syscalls import STAT_BYTES
from .view import PASSAGE, RUNTIME, UPPER, WORKSPACE, Denied, Node, View, error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_KEPT_FLAGS = _WRITING | os.O_APPEND | os.O_EXCL
_ANSWERED = -1  # a handler that returns this has replied to the worker itself
_STATFS_BYTES = 120
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
_MAX_DENIALS = 200

Path = tuple[int, str]  # a folder descriptor, and the text that the tool gave


class Broker:
    def __init__(
        self, listener: Listener, view: View, edits: Edits, databases: Databases, *, threads: int
    ) -> None:
        self._listener, self._view, self._edits = listener, view, edits
        self._databases, self._threads = databases, threads
        self._cwd = view.root
        self._listings = Listings(listener, view)
        self._changing = False
        self.denials: dict[tuple[str, str], None] = {}
        self.read: set[str] = set()

    def serve(self) -> None:
        """Answer one paused call."""
        try:
            number, words = self._listener.receive()
            try:
                value = self._dispatch(number, words)
            except Denied as denial:
                self._listener.answer(failure=self._refuse(denial))
            except (OSError, OverflowError, ValueError) as failure:
                self._listener.answer(failure=getattr(failure, "errno", None) or errno.EINVAL)
            else:
                if value != _ANSWERED:
                    self._listener.answer(value or 0)
        except (FileNotFoundError, InterruptedError):
            return  # the thread was killed while it waited

    def _dispatch(self, number: int, words: list[int]) -> int | None:
        name, self._changing, shapes, fixed = BY_NUMBER[number]
        arguments = decode(shapes, words, self._listener)
        handler: Callable[..., int | None] = getattr(self, "_" + name)
        return handler(*arguments, *fixed)

    def _refuse(self, denial: Denied) -> int:
        """Keep a record, and give the error number."""
        kind = denial.kind
        if kind == "outside":
            kind = "write_outside" if self._changing else "read_outside"
        # Reads must not crowd out the record of a write.
        if len(self.denials) < _MAX_DENIALS * (2 if self._changing else 1):
            self.denials[kind, denial.subject] = None
        # A library that looks for an optional file copes with its absence, but not with being denied.
        return errno.ENOENT if kind == "read_outside" else denial.number

    def _find(self, path: Path, *, follow: bool = True) -> Node:
        """A final slash asks for a folder, so it follows a link too."""
        slash = path[1].endswith("/")
        node = self._resolve(path, follow=follow or slash)
        if slash and node.sources and not node.is_folder:
            raise error(errno.ENOTDIR)
        return node

    def _entry(self, path: Path, *, folder: bool | None = None) -> Node:
        """A name to move, replace or remove. `folder` says what is to go there, if anything."""
        node = self._resolve(path, follow=False)
        # Or moving files into a missing "archive/" would write each over the last.
        if path[1].endswith("/") and not (node.is_folder if node.sources else folder is not False):
            raise error(errno.ENOTDIR)
        if node.writable and path[1].rstrip("/").rpartition("/")[2] in (".", ".."):
            raise error(errno.EINVAL)
        return node

    def _new_file(self, path: Path) -> Node:
        node = self._resolve(path, follow=False)
        if path[1].endswith("/") and not node.sources:
            raise error(errno.ENOENT)
        return node

    def _resolve(self, path: Path, *, follow: bool) -> Node:
        start, text = path
        if not text:
            raise error(errno.ENOENT)
        whole = text
        if not text.startswith("/"):
            whole = f"{self._cwd if start == AT_FDCWD else self._path_of(start)}/{text}"
        try:
            return self._view.resolve(whole.rstrip("/") or "/", follow=follow)
        except Denied as denial:
            denial.subject = text
            raise

    def _path_of(self, fd: int) -> str:
        target = self._listener.target_of(fd)
        if not target.startswith("/"):
            raise error(errno.ENOTDIR)
        return self._view.path_of(target)

    def _opened(self, fd: int) -> Node:
        return self._view.resolve(self._path_of(fd), follow=False)

    def _open(self, path: Path, flags: int, mode: int) -> int:
        self._changing = bool(flags & _WRITING)
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise error(errno.ENOTSUP)
        if path[1] in ("/dev/stdout", "/dev/stderr"):
            fd = os.dup(1 if path[1] == "/dev/stdout" else 2)
        else:
            exclusive = flags & os.O_CREAT and flags & os.O_EXCL
            node = self._find(path, follow=not (exclusive or flags & os.O_NOFOLLOW))
            if flags & os.O_CREAT and path[1].endswith("/"):
                raise error(errno.EISDIR)
            if exclusive and node.sources:
                raise error(errno.EEXIST)
            was_there = node.area == WORKSPACE and stat.S_ISREG(node.mode) and node.sources[0][0] != UPPER
            if database := self._databases.isolate(node, flags):
                self.read.add(database)
                node = self._find(path)
            fd = self._open_node(node, flags, mode)
            if was_there and not node.frozen and not flags & (os.O_WRONLY | os.O_TRUNC):
                self.read.add(node.relative)
        try:
            self._listener.answer_with_descriptor(fd)
        finally:
            os.close(fd)
        return _ANSWERED

    def _open_node(self, node: Node, flags: int, mode: int) -> int:
        if node.area == PASSAGE:
            raise Denied("outside", node.path)
        if node.sources and flags & os.O_DIRECTORY and not node.is_folder:
            raise error(errno.ENOTDIR)
        if node.area == RUNTIME and stat.S_ISCHR(node.mode):  # /dev/null and its kind
            return os.open(node.real, flags & os.O_ACCMODE)
        if node.sources and not (node.is_folder or stat.S_ISREG(node.mode)):
            raise error(errno.ELOOP if stat.S_ISLNK(node.mode) else errno.EACCES)
        if not self._changing:
            return kernel.open_to_read(node.real)
        if node.is_folder:
            raise error(errno.EISDIR)
        return self._edits.open(node, flags & _KEPT_FLAGS, mode)

    def _create(self, path: Path, mode: int) -> int:
        return self._open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)

    def _stat(self, path: Path, address: int, flags: int) -> None:
        if path[1] or not flags & AT_EMPTY_PATH:
            node = self._find(path, follow=not flags & AT_SYMLINK_NOFOLLOW)
            real, flags = node.real, AT_SYMLINK_NOFOLLOW
        else:
            real, flags = f"/proc/{self._listener.pid}/fd/{path[0]}", 0
        status = ctypes.create_string_buffer(STAT_BYTES)
        kernel.call("newfstatat", AT_FDCWD, os.fsencode(real), status, flags)
        self._listener.write(address, status.raw)

    def _statfs(self, path: Path, address: int) -> None:
        status = ctypes.create_string_buffer(_STATFS_BYTES)
        node = self._find(path)
        # The lowest layer, since the stage may be on another disk than the workspace.
        kernel.call("statfs", os.fsencode(node.sources[-1][1] if node.is_folder else node.real), status)
        self._listener.write(address, status.raw)

    def _access(self, path: Path, mode: int, flags: int) -> None:
        node = self._find(path, follow=not flags & AT_SYMLINK_NOFOLLOW)
        if not os.access(node.real, mode & ~os.W_OK, follow_symlinks=False):
            raise error(errno.EACCES)
        if mode & os.W_OK and not (node.writable and (node.is_folder or may_write(node.real))):
            raise error(errno.EACCES)

    def _readlink(self, path: Path, address: int, size: int) -> int:
        target = os.readlink(self._find(path, follow=False).real)
        return self._listener.write(address, os.fsencode(target)[:size])

    def _list(self, fd: int, address: int, size: int) -> int:
        return self._listener.write(address, self._listings.read(fd, size, self._opened))

    def _getcwd(self, address: int, size: int) -> int:
        data = os.fsencode(self._cwd) + b"\0"
        if len(data) > size:
            raise error(errno.ERANGE)
        return self._listener.write(address, data)

    def _chdir(self, path: Path) -> None:
        node = self._find(path)
        if not node.is_folder:
            raise error(errno.ENOTDIR if node.sources else errno.ENOENT)
        self._cwd = node.path

    def _fchdir(self, fd: int) -> None:
        self._chdir((fd, "."))

    def _mkdir(self, path: Path, mode: int) -> None:
        self._edits.make_folder(self._resolve(path, follow=False), mode)

    def _unlink(self, path: Path, flags: int) -> None:
        self._edits.remove(self._entry(path), folder=bool(flags & AT_REMOVEDIR))

    def _rename(self, old: Path, new: Path, flags: int) -> None:
        source = self._entry(old)
        target = self._entry(new, folder=source.is_folder if source.sources else None)
        if flags & ~1:  # only RENAME_NOREPLACE
            raise error(errno.EINVAL)
        name = new[1].rstrip("/").rpartition("/")[2]
        if target.path == source.path and target.area == WORKSPACE and not name.isascii():
            target = self._view.as_spelled(target.parent, name)  # it may be renamed to its other Unicode form
        if flags and target.sources:
            raise error(errno.EEXIST)
        self._edits.rename(source, target)
        if f"{self._cwd}/".startswith(f"{source.path}/"):
            self._cwd = target.path + self._cwd[len(source.path) :]

    def _symlink(self, target: str, path: Path) -> None:
        self._edits.symlink(target, self._new_file(path))

    def _link(self, old: Path, new: Path, flags: int) -> None:
        self._edits.link(self._find(old, follow=bool(flags)), self._new_file(new))

    def _truncate(self, path: Path, size: int) -> None:
        fd = self._open_node(self._find(path), os.O_WRONLY, 0)
        try:
            os.ftruncate(fd, size)
        finally:
            os.close(fd)

    def _chmod(self, path: Path, mode: int, flags: int) -> None:
        self._edits.chmod(self._find(path, follow=not flags & AT_SYMLINK_NOFOLLOW), mode)

    def _fchmod(self, fd: int, mode: int) -> None:
        if (node := self._opened(fd)).sources:  # a deleted file has no name to find it by
            self._edits.chmod(node, mode)

    def _utime(self, path: Path, address: int, flags: int) -> None:
        node = self._find(path, follow=not flags & AT_SYMLINK_NOFOLLOW) if path[1] else self._opened(path[0])
        old, now = os.lstat(node.real), time.time_ns()
        asked = struct.unpack("4q", self._listener.read(address, 32)) if address else (0, _UTIME_NOW) * 2
        accessed, modified = (
            {_UTIME_NOW: now, _UTIME_OMIT: kept}.get(nanoseconds, seconds * 10**9 + nanoseconds)
            for seconds, nanoseconds, kept in ((*asked[:2], old.st_atime_ns), (*asked[2:], old.st_mtime_ns))
        )
        self._edits.set_times(node, accessed, modified)

    def _umask(self, mask: int) -> int:
        """We make the tool's files, so the mask must be ours. The owner's access is kept, for staging."""
        return os.umask(mask & 0o077)

    def _clone(self, flags: int) -> int:
        if not seccomp.is_thread(flags):
            self._spawn()
        if self._listener.threads() >= self._threads:
            raise Denied("threads", "", errno.EAGAIN)
        self._listener.let_through()
        return _ANSWERED

    def _spawn(self) -> None:
        raise Denied("process", "", errno.EPERM)

    def _socket(self) -> None:
        raise Denied("network", "", errno.EPERM)
