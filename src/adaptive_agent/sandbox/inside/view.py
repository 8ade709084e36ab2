"""The file system as a tool sees it, and the only place where a tool's path becomes a real one.

The workspace is three layers: this call's writes, over the turn's stage, over the real files. Paths are
walked one name at a time, following links by hand, so each name is judged when it is used: nothing is
scanned or copied beforehand, and a secret that appears during a call is as hidden as any other.
"""

from __future__ import annotations

import errno
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

# A passage is a folder on the way to an area. It can be walked through, but not listed.
WORKSPACE, SCRATCH, RUNTIME, PASSAGE = range(4)
UPPER, STAGED, REAL = range(3)
_MAX_LINKS = 40
_MAX_NAME = 255


def error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class Denied(Exception):
    """The tool may not do this. `kind` picks the words that the host uses to say so."""

    def __init__(self, kind: str, subject: str, number: int = errno.EACCES) -> None:
        self.kind, self.subject, self.number = kind, subject, number


class Node:
    """One name in the view. It has no sources when nothing is there."""

    __slots__ = ("area", "frozen", "mode", "parent", "path", "relative", "sources")

    def __init__(self, parent: Node | None, path: str, area: int, relative: str = "") -> None:
        self.parent = parent or self
        self.path, self.area, self.relative = path, area, relative
        self.frozen = False  # part of the Python runtime, which may lie inside the workspace
        self.mode = 0
        self.sources: list[tuple[int, str]] = []  # layer and real path, topmost first; only folders merge

    @property
    def real(self) -> str:
        if not self.sources:
            raise error(errno.ENOENT)
        return self.sources[0][1]

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def writable(self) -> bool:
        return self.area in (WORKSPACE, SCRATCH) and not self.frozen


class View:
    def __init__(
        self,
        *,
        root: str,
        upper: str,
        scratch: str,
        runtime: Iterable[str],
        is_hidden: Callable[[str], bool],
    ) -> None:
        self.root, self.upper, self.scratch = root, upper, scratch
        self._layers = [(UPPER, upper), (REAL, root)]
        self._runtime = frozenset(runtime)
        self._passages = {above for path in (root, scratch, *self._runtime) for above in ancestors(path)}
        self._is_hidden = is_hidden
        self._removed: frozenset[str] = frozenset()
        self.gone: set[str] = set()  # what this call removed from the layers below its own
        self._folders: dict[str, Node] = {}
        self._top = self._workspace(None) if root == "/" else self._plain(None, "/", PASSAGE)

    def lay(self, staged: str, removed: Iterable[str]) -> None:
        """Put the turn's pending changes between the real files and this call's. Call it once, first."""
        self._layers.insert(1, (STAGED, staged))
        self._removed = frozenset(removed)

    def changed(self) -> None:
        self._folders.clear()

    def resolve(self, path: str, *, follow: bool) -> Node:
        """Walk an absolute path. Only its last name may be missing; `follow` applies to that one."""
        head, _, name = path.rpartition("/")
        folder = self._folders.get(head)
        if folder is None:
            folder = self._folders[head] = self._walk(self._top, [*head.split("/"), "."], True)
        if not name:
            return folder
        return self._walk(folder, [name], follow)

    def _walk(self, node: Node, names: list[str], follow: bool) -> Node:
        pending, links = names[::-1], 0
        while pending:
            name = pending.pop()
            if not node.is_folder:
                raise error(errno.ENOTDIR if node.sources else errno.ENOENT)
            if name in ("", ".", ".."):
                node = node.parent if name == ".." else node
                continue
            child = self.child(node, name)
            if stat.S_ISLNK(child.mode) and (pending or follow):
                links += 1
                if links > _MAX_LINKS:
                    raise error(errno.ELOOP)
                target = os.readlink(child.real)
                pending += target.split("/")[::-1]
                child = self._top if target.startswith("/") else node
            node = child
        return node

    def child(self, folder: Node, name: str) -> Node:
        path = f"{folder.path.rstrip('/')}/{name}"
        if path == self.root:
            return self._workspace(folder)
        if path == self.scratch or folder.area == SCRATCH:
            return self._plain(folder, path, SCRATCH)
        if folder.area == WORKSPACE:
            relative = f"{folder.relative}/{name}" if folder.relative else name
            if not self._is_hidden(relative):
                node = self._layered(folder, path, relative, name)
                return node if node.sources or name.isascii() else self._respelt(folder, name) or node
        # A virtual environment may have a hidden name, such as `.env`: its packages must still load.
        if folder.area == RUNTIME or path in self._runtime:
            return self._plain(folder, path, RUNTIME)
        if path in self._passages:
            return self._plain(folder, path, PASSAGE)
        raise Denied("hidden" if folder.area == WORKSPACE else "outside", path)

    def _respelt(self, folder: Node, name: str) -> Node | None:
        """A Mac stores an accent or a Hangul syllable in parts, and a keyboard types it whole."""
        from unicodedata import normalize

        for other in {normalize("NFC", name), normalize("NFD", name)} - {name}:
            if len(os.fsencode(other)) <= _MAX_NAME and (node := self.as_spelled(folder, other)).sources:
                return node
        return None

    def as_spelled(self, folder: Node, name: str) -> Node:
        path, relative = f"{folder.path.rstrip('/')}/{name}", f"{folder.relative}/{name}".lstrip("/")
        if self._is_hidden(relative):
            raise Denied("hidden", path)
        return self._layered(folder, path, relative, name)

    def _workspace(self, parent: Node | None) -> Node:
        node = Node(parent, self.root, WORKSPACE)
        node.mode, node.sources = stat.S_IFDIR, self._layers
        return node

    def _plain(self, parent: Node | None, path: str, area: int) -> Node:
        node = Node(parent, path, area)
        node.mode = _mode(path)
        if node.mode:
            node.sources = [(UPPER if area == SCRATCH else REAL, path)]
        return node

    def _layered(self, folder: Node, path: str, relative: str, name: str) -> Node:
        node = Node(folder, path, WORKSPACE, relative)
        node.frozen = folder.frozen or path in self._runtime
        for layer, place in folder.sources:
            if self._masked(layer, relative):
                break
            mode = _mode(f"{place}/{name}")
            if not mode:
                continue
            if stat.S_ISDIR(mode) or not node.sources:
                node.sources.append((layer, f"{place}/{name}"))
                node.mode = node.mode or mode
            if not stat.S_ISDIR(mode):
                break
        return node

    def mask(self, node: Node) -> None:
        """Hide what the lower layers have at this path, also where the call's own file had covered it."""
        name = node.path.rpartition("/")[2]
        for layer, place in node.parent.sources:
            if layer != UPPER and not self._masked(layer, node.relative) and _mode(f"{place}/{name}"):
                self.gone.add(node.relative)

    def _masked(self, layer: int, relative: str) -> bool:
        return (layer != UPPER and relative in self.gone) or (layer == REAL and relative in self._removed)

    def entries(self, folder: Node) -> tuple[list[os.DirEntry[str]], list[str]]:
        """What a folder lists, in name order, and the paths that it holds but hides."""
        found: dict[str, os.DirEntry[str]] = {}
        hidden = []
        prefix = f"{folder.relative}/" if folder.relative else ""
        layered = folder.area == WORKSPACE
        for layer, place in folder.sources:
            with os.scandir(place) as listing:
                for entry in listing:
                    if layered and self._masked(layer, prefix + entry.name):
                        continue
                    if layered and self._is_hidden(prefix + entry.name):
                        hidden.append(f"{folder.path}/{entry.name}")
                    else:
                        found.setdefault(entry.name, entry)
        return [found[name] for name in sorted(found)], hidden

    def path_of(self, real: str) -> str:
        """Where a file that the broker opened appears in the view."""
        for _, place in self._layers:
            if real == place or real.startswith(place + "/"):
                return self.root + real[len(place) :]
        return real


def _mode(path: str) -> int:
    try:
        return os.lstat(path).st_mode
    except FileNotFoundError:
        return 0


def ancestors(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/" and index]
