"""A tool's changes to the view. Each lands in the call's own folder; the layers below are only read."""

from __future__ import annotations

import errno
import os
import stat

from . import kernel
from .quota import Quota
from .view import SCRATCH, UPPER, WORKSPACE, Denied, Node, View, ancestors, error

# Deeper trees would overflow the recursion of the code that previews and removes them.
_MAX_DEPTH = 100


class Edits:
    def __init__(self, view: View, quota: Quota) -> None:
        self._view, self._quota = view, quota
        self._originals: dict[str, str] = {}  # copies made from a lower layer, which may stay unchanged
        self._retimed: dict[str, str] = {}  # real files whose copy was given a time, by relative path
        self._locked: dict[str, None] = {}  # what the tool tried to take its owner's access from

    def open(self, node: Node, flags: int, mode: int) -> int:
        self._require_writable(node)
        if not node.sources:
            if not flags & os.O_CREAT:
                raise error(errno.ENOENT)
            place = self._make_room(node)
        else:
            # A copy would be ours to write, so the original's permissions are checked first.
            if not may_write(node.real):
                raise error(errno.EACCES)
            place = self._lift(node, empty=bool(flags & os.O_TRUNC))
        fd = os.open(place, flags | os.O_NOFOLLOW, mode & 0o777 | 0o400)
        try:
            self._quota.watch(place)
        except OSError:
            os.close(fd)
            raise
        return fd

    def make_folder(self, node: Node, mode: int) -> None:
        place = self._make_room(node)
        os.mkdir(place, mode & 0o777 | 0o700)
        self._quota.count(os.lstat(place))

    def symlink(self, target: str, node: Node) -> None:
        place = self._make_room(node)
        os.symlink(target, place)
        self._quota.count(os.lstat(place))

    def link(self, source: Node, node: Node) -> None:
        """The new name is a copy, as it would be once committed."""
        self._require_writable(source)
        if source.is_folder:
            raise error(errno.EPERM)
        self._copy(source.real, self._make_room(node), empty=False)

    def chmod(self, node: Node, mode: int) -> None:
        if not stat.S_ISLNK(node.mode):
            # The owner keeps enough access for the file to be staged and cleaned up.
            kept = 0o700 if node.is_folder else 0o400
            os.chmod(self._lift(node), mode & 0o777 | kept)
            if node.area == WORKSPACE and mode & kept != kept:
                self._locked[node.relative or "."] = None

    def set_times(self, node: Node, accessed: int, modified: int) -> None:
        place = self._lift(node)
        os.utime(place, ns=(accessed, modified), follow_symlinks=False)
        if stat.S_ISREG(node.mode) and self._originals.get(place) == node.path:
            self._retimed[node.relative] = node.path

    def remove(self, node: Node, *, folder: bool) -> None:
        self._require_removable(node, folder=folder)
        if node.sources[0][0] == UPPER:
            self._quota.release(os.lstat(node.real).st_ino)
            (os.rmdir if folder else os.unlink)(node.real)
        self._mask(node)

    def rename(self, source: Node, target: Node) -> None:
        self._require_movable(source)
        self._require_writable(target)
        if source.path == target.path:
            return
        if target.path.startswith(source.path + "/"):
            raise error(errno.EINVAL)
        if target.sources:
            self._require_removable(target, folder=source.is_folder)
        place = self._lift_tree(source, _depth_left(target, self._view))
        destination = self.place(target)
        if target.sources and target.sources[0][0] == UPPER:
            self._quota.release(os.lstat(destination).st_ino)
        os.rename(place, destination)
        self._mask(source)
        self._mask(target)

    def effects(self) -> tuple[list[str], list[str]]:
        """The workspace paths that the call wrote, parents first, and those that it removed."""
        gone = self._view.gone
        removed = [path for path in gone if not any(above in gone for above in ancestors(path))]
        return list(self._written("")), sorted(removed)

    def unkept(self) -> list[tuple[str, str]]:
        """Changes that seemed to the tool to work, but that a commit will not make."""
        found = [("access", path) for path in self._locked]
        for path, original in self._retimed.items():
            place = f"{self._view.upper}/{path}"
            if place in self._originals and not _differs(place, original, times=False):
                found.append(("time", path))
        return found

    def _written(self, prefix: str) -> list[str]:
        found = []
        for name in sorted(os.listdir(f"{self._view.upper}/{prefix}")):
            place = f"{self._view.upper}/{prefix}{name}"
            original = self._originals.get(place)
            if original is None or _differs(place, original):
                found.append(prefix + name)
            if stat.S_ISDIR(os.lstat(place).st_mode):
                found += self._written(f"{prefix}{name}/")
        return found

    def _require_writable(self, node: Node) -> None:
        if not node.writable:
            raise Denied("runtime" if node.area == WORKSPACE else "outside", node.path)

    def _require_movable(self, node: Node) -> None:
        self._require_writable(node)
        if node.path in (self._view.root, self._view.scratch):
            raise Denied("outside", node.path)
        if not node.sources:
            raise error(errno.ENOENT)

    def _require_removable(self, node: Node, *, folder: bool) -> None:
        self._require_movable(node)
        if folder != node.is_folder:
            raise error(errno.ENOTDIR if folder else errno.EISDIR)
        if folder and self._contents(node):
            raise error(errno.ENOTEMPTY)

    def _contents(self, folder: Node) -> list[str]:
        """For a folder that is to be moved or removed, which would take hidden files with it."""
        entries, hidden = self._view.entries(folder)
        if hidden:
            raise Denied("holds_hidden", folder.path)
        return [entry.name for entry in entries]

    def _mask(self, node: Node) -> None:
        if node.area == WORKSPACE:
            self._view.mask(node)
            self._forget_originals(node)
        self._view.changed()

    def _forget_originals(self, node: Node) -> None:
        place = f"{self._view.upper}/{node.relative}"
        self._originals.pop(place, None)
        if node.is_folder:
            for below in [path for path in self._originals if path.startswith(place + "/")]:
                del self._originals[below]

    def _make_room(self, node: Node) -> str:
        if node.sources:
            raise error(errno.EEXIST)
        self._require_writable(node)
        _depth_left(node, self._view)
        self._quota.reserve()
        return self.place(node)

    def place(self, node: Node) -> str:
        """Where this node belongs in the call's own folder, with its parents made."""
        if node.area == SCRATCH:
            return node.path
        self._lift(node.parent)
        return f"{self._view.upper}/{node.relative}"

    def _lift(self, node: Node, *, empty: bool = False) -> str:
        """Copy a node into the call's own folder, unless it is there already."""
        self._require_writable(node)
        original = node.real
        if node.sources[0][0] == UPPER:
            return original
        place = self.place(node)
        if not os.path.lexists(place):  # the two paths of a rename may have a folder in common
            self._copy(original, place, empty=empty)
            self._originals[place] = original
        node.sources = [(UPPER, place), *node.sources]
        self._view.changed()
        return place

    def _lift_tree(self, node: Node, depth_left: int) -> str:
        if depth_left < 0:
            raise error(errno.ENAMETOOLONG)
        names = self._contents(node) if node.is_folder else []
        place = self._lift(node)
        for name in names:
            self._lift_tree(self._view.child(node, name), depth_left - 1)
        return place

    def _copy(self, original: str, place: str, *, empty: bool) -> None:
        status = os.lstat(original)
        self._quota.reserve(0 if empty else status.st_size)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(place)
            os.chmod(place, status.st_mode & 0o777 | 0o700)
        elif stat.S_ISLNK(status.st_mode):
            os.symlink(os.readlink(original), place)
        elif stat.S_ISREG(status.st_mode):
            _copy_file(original, place, status, empty)
        else:
            raise error(errno.EACCES)
        self._quota.count(os.lstat(place))


def may_write(path: str) -> bool:
    """Whether the user could write this file. `os.access` would only see our read-only mounts."""
    try:
        kernel.call("faccessat", kernel.AT_FDCWD, os.fsencode(path), os.W_OK)
    except OSError as failure:
        return failure.errno == errno.EROFS  # permissions are checked first
    return True


def _copy_file(original: str, place: str, status: os.stat_result, empty: bool) -> None:
    with open(place, "xb", buffering=0) as copy:
        try:
            if not empty:
                with open(kernel.open_to_read(original), "rb", buffering=0) as source:
                    while os.sendfile(copy.fileno(), source.fileno(), None, 1 << 24):
                        pass
            os.fchmod(copy.fileno(), status.st_mode & 0o777 | 0o400)
            os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        except OSError:
            os.unlink(place)  # half a copy must not stand in for the file
            raise


def _differs(place: str, original: str, *, times: bool = True) -> bool:
    try:
        ours, theirs = os.lstat(place), os.lstat(original)
        if stat.S_ISDIR(ours.st_mode):
            return bool((ours.st_mode ^ theirs.st_mode) & 0o077)
        if not stat.S_ISREG(ours.st_mode):
            return False
        if (ours.st_mode ^ theirs.st_mode) & 0o377 or ours.st_size != theirs.st_size:
            return True
        if times and ours.st_mtime_ns != theirs.st_mtime_ns:
            return True
        with open(place, "rb") as one, open(original, "rb") as other:
            return any(block != other.read(len(block)) for block in iter(lambda: one.read(1 << 20), b""))
    except OSError:
        return True


def _depth_left(node: Node, view: View) -> int:
    area = view.scratch if node.area == SCRATCH else view.root
    left = _MAX_DEPTH - node.path.count("/", len(area))
    if left < 0:
        raise error(errno.ENAMETOOLONG)
    return left
