"""Access below one folder that never follows a symlink.

Each path is opened part by part through directory descriptors, so swapping a folder for a link
while we work cannot lead us elsewhere.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from ..tables.stopping import check_stop
from . import darwin
from .paths import join, parent

Kind = Literal["file", "folder", "symlink", "special"]
Stat = os.stat_result

CHUNK = 1 << 20
ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def kind_of(info: Stat) -> Kind:
    return kind_of_mode(info.st_mode)


def kind_of_mode(mode: int) -> Kind:
    if stat.S_ISREG(mode):
        return "file"
    if stat.S_ISDIR(mode):
        return "folder"
    return "symlink" if stat.S_ISLNK(mode) else "special"


def is_folder(info: Stat | None) -> bool:
    return info is not None and stat.S_ISDIR(info.st_mode)


def permissions(info: Stat) -> int:
    return info.st_mode & 0o777


@contextmanager
def closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def at(self, path: str) -> Iterator[tuple[int, str]]:
        """A descriptor of the folder that holds `path`, and the name in it."""
        *folders, name = path.split("/")
        flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY
        fd = os.open(self.root, flags)
        try:
            for folder in folders:
                fd, above = os.open(folder, flags | os.O_NOFOLLOW, dir_fd=fd), fd
                os.close(above)
            yield fd, name or "."
        finally:
            os.close(fd)

    def descriptor(self, path: str, flags: int = os.O_RDONLY, mode: int = 0o600) -> int:
        with self.at(path) as (fd, name):
            # Without O_NONBLOCK, opening a named pipe would wait for ever.
            return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=fd)

    def stat(self, path: str) -> Stat | None:
        try:
            with self.at(path) as (fd, name):
                return os.lstat(name, dir_fd=fd)
        except OSError as error:
            if error.errno in ABSENT:
                return None
            raise

    def names(self, path: str) -> list[str]:
        with closing(self.descriptor(path, os.O_RDONLY | os.O_DIRECTORY)) as fd:
            return os.listdir(fd)

    def children(self, path: str) -> dict[str, Stat]:
        """What a folder holds, by relative path."""
        return {join(path, name): info for name, info in self.listing(path).items()}

    def listing(self, path: str) -> dict[str, Stat]:
        """What a folder holds, by name."""
        check_stop()
        found = {}
        with closing(self.descriptor(path, os.O_RDONLY | os.O_DIRECTORY)) as fd:
            for name in os.listdir(fd):
                try:
                    found[name] = os.lstat(name, dir_fd=fd)
                except FileNotFoundError:
                    continue
        return found

    def walk(self, path: str, prune: Callable[[str], bool] = lambda _: False) -> Iterator[tuple[str, Stat]]:
        """Everything below a folder, parents first. A pruned folder is given but not entered."""
        folders = [path]
        while folders:
            for child, info in self.children(folders.pop()).items():
                yield child, info
                if is_folder(info) and not prune(child):
                    folders.append(child)

    def open(self, path: str) -> BinaryIO:
        fd = self.descriptor(path)
        if not stat.S_ISREG(os.fstat(fd).st_mode):
            os.close(fd)
            raise OSError(errno.EINVAL, "it is not a regular file")
        return os.fdopen(fd, "rb")

    def create(self, path: str, mode: int = 0o600) -> BinaryIO:
        return os.fdopen(self.descriptor(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb")

    def readlink(self, path: str) -> str:
        with self.at(path) as (fd, name):
            return os.readlink(name, dir_fd=fd)

    def digest(self, path: str) -> str:
        import hashlib

        hashed = hashlib.sha256()
        with self.open(path) as file:
            while chunk := file.read(CHUNK):
                check_stop()
                hashed.update(chunk)
        return hashed.hexdigest()

    def chmod(self, path: str, mode: int) -> None:
        try:
            with closing(self.descriptor(path)) as fd:
                os.fchmod(fd, mode)
        except PermissionError:
            with self.at(path) as (fd, name):
                os.chmod(name, mode, dir_fd=fd, follow_symlinks=False)

    def chown(self, path: str, uid: int, gid: int) -> None:
        """As much of it as we may: only root gives a file away, but a member can set the group."""
        with self.at(path) as (fd, name):
            for owner in (uid, -1):
                with suppress(OSError):
                    os.chown(name, owner, gid, dir_fd=fd, follow_symlinks=False)
                    return

    def set_time(self, path: str, mtime_ns: int) -> None:
        with self.at(path) as (fd, name), suppress(PermissionError):
            os.utime(name, ns=(mtime_ns, mtime_ns), dir_fd=fd, follow_symlinks=False)

    def mkdir(self, path: str, mode: int = 0o700) -> None:
        with self.at(path) as (fd, name):
            os.mkdir(name, mode, dir_fd=fd)

    def rmdir(self, path: str) -> None:
        with self.at(path) as (fd, name):
            os.rmdir(name, dir_fd=fd)

    def erase(self, path: str) -> None:
        """Delete `path` with all below it, if it is there."""
        import shutil

        if info := self.stat(path):
            with self.at(path) as (fd, name):
                (shutil.rmtree if is_folder(info) else os.unlink)(name, dir_fd=fd)

    def move(self, source: str, target: str) -> None:
        """Rename; FileExistsError if `target` is taken."""
        from .rename import rename_exclusive

        with self.at(source) as (source_fd, source_name), self.at(target) as (target_fd, target_name):
            rename_exclusive(source_fd, source_name, target_fd, target_name)

    def link(self, path: str, target: "Tree", target_path: str) -> bool:
        """False if the disk makes no hard link."""
        with (
            suppress(OSError),
            self.at(path) as (fd, name),
            target.at(target_path) as (target_fd, target_name),
        ):
            os.link(name, target_name, src_dir_fd=fd, dst_dir_fd=target_fd, follow_symlinks=False)
            return True
        return False

    def sync(self, path: str) -> None:
        """Flush a folder's entries, if it is still there and its disk can."""
        try:
            with closing(self.descriptor(path, os.O_RDONLY | os.O_DIRECTORY)) as fd:
                darwin.flush(fd)
        except OSError as error:
            if error.errno not in (*ABSENT, errno.EACCES, errno.EINVAL, errno.ENOTSUP):
                raise

    def nearest_folder(self, path: str) -> str:
        """The closest folder above `path` that exists."""
        while (path := parent(path)) and not is_folder(self.stat(path)):
            pass
        return path


def copy_entry(source: Tree, path: str, target: Tree, target_path: str) -> None:
    """Copy a file's bytes or a symlink's text, with the time. The copy is private until its mode is set."""
    with source.at(path) as (fd, name):
        info = os.lstat(name, dir_fd=fd)
    if kind_of(info) == "symlink":
        with target.at(target_path) as (fd, name):
            os.symlink(source.readlink(path), name, dir_fd=fd)
    else:
        with source.open(path) as reader, target.create(target_path) as writer:
            while chunk := reader.read(CHUNK):
                writer.write(chunk)
    target.set_time(target_path, info.st_mtime_ns)


def link_tree(source: Tree, target: Tree) -> None:
    """Give `target` the same entries, sharing files by hard links where the disk allows."""
    for path, info in source.walk(""):
        if is_folder(info):
            target.mkdir(path)
        elif kind_of(info) == "file" and source.link(path, target, path):
            continue
        else:
            copy_entry(source, path, target, path)
        if kind_of(info) != "symlink":
            target.chmod(path, permissions(info))


def same_content(one: Tree, path: str, other: Tree, other_path: str) -> bool:
    """Are these two files, or two symlinks, equal? One that cannot be read equals nothing."""
    first, second = one.stat(path), other.stat(other_path)
    if not first or not second or kind_of(first) != kind_of(second):
        return False
    if kind_of(first) == "symlink":
        return one.readlink(path) == other.readlink(other_path)
    if kind_of(first) != "file" or first.st_size != second.st_size:
        return False
    with suppress(PermissionError), one.open(path) as left, other.open(other_path) as right:
        while (chunk := left.read(CHUNK)) == right.read(CHUNK):
            check_stop()
            if not chunk:
                return True
    return False
