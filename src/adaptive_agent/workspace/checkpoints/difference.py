"""What differs between two scans, what of it can be taken back, and by which steps. Pure."""

import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ..commit import ENTERABLE, chmod_steps, in_order
from ..databases import database_of
from ..paths import within
from ..records import Op, Step
from .vault import Item


class Difference(NamedTuple):
    """With a `gap`, undo leaves the path as it is."""

    path: str
    old: Item | None
    new: Item | None
    gap: str = ""


def differences(pairs: Iterable[Difference], late_ns: int | None = None) -> list[Difference]:
    """The real ones, sorted. Files written after `late_ns` are not taken for the agent's."""
    found = sorted((one for one in pairs if _differs(one)), key=lambda one: one.path)
    lost = {_identity(one.old) for one in found if one.old and one.old.gap and not _stays(one)}
    present = {_identity(one.new) for one in found if one.new}
    gone = any(_is_lost_file(one, present) for one in found)
    # Undoing `mv big.bin other.bin` must not delete the one copy. After `gzip big.bin`, it is any new file.
    heirs = {
        path
        for path, old, new, _ in found
        if new
        and lost
        and (new.gap == "large" or _identity(new) in lost or (gone and not old and new.version))
    }
    return [one._replace(gap=one.gap or _gap(one, heirs, late_ns)) for one in found]


def _differs(one: Difference) -> bool:
    old, new = one.old, one.new
    if "database" in (side.gap for side in (old, new) if side) and one.path.endswith("-shm"):
        return False  # readers write to it
    if one.gap or not old or not new:
        return bool(old or new)
    if old.mode != new.mode:
        return True
    if old.kind == "folder":
        return bool(old.gap) and old.inode != new.inode
    if old.gap or new.gap:
        return old[:5] != new[:5]
    return old.content != new.content


def _is_lost_file(one: Difference, present: set[tuple[int, int, int]]) -> bool:
    """Deleted, not kept and not merely renamed. A database's log goes whenever the database is closed."""
    if one.new or not (one.old and one.old.gap and one.old.kind == "file"):
        return False
    return _identity(one.old) not in present and database_of(one.path) == one.path


def _stays(one: Difference) -> bool:
    return bool(one.old and one.new and one.old.kind == "folder" and one.old.inode == one.new.inode)


def _identity(item: Item) -> tuple[int, int, int]:
    """What a rename leaves as it is. An inode alone is soon used again."""
    return item.inode, item.size, item.mtime_ns


def _gap(one: Difference, heirs: set[str], late_ns: int | None) -> str:
    old, new = one.old, one.new
    if old and old.gap:
        return old.gap
    if new and new.gap and (new.kind != "file" or new.gap == "database"):
        return new.gap
    if heirs and within(one.path, heirs):
        return "heir"
    return "late" if new and new.kind != "folder" and late_ns and new.ctime_ns > late_ns else ""


def steps_of(found: Sequence[Difference]) -> tuple[Step, ...]:
    """As if a commit had made the changes. Names that were one file share a version."""
    steps: list[Step] = []
    shared: dict[tuple[int, str], int] = {}
    for index, (path, old, new, gap) in enumerate(found):
        if gap:
            continue
        if old and old.version:
            old = old._replace(version=shared.setdefault((old.inode, old.content), old.version))
        if old and new and old.kind == new.kind == "folder":
            steps += chmod_steps(path, stat.S_IMODE(old.mode), stat.S_IMODE(new.mode))
            continue
        if old:
            steps += _leaving(path, old, str(2 * index))
        if new:
            steps += _arriving(path, new, str(2 * index + 1))
    return tuple(in_order(steps))


def spared(found: Sequence[Difference]) -> tuple[Step, ...]:
    """The earlier versions of files that undo leaves alone, where there are any."""
    return tuple(
        _step("take", one.path, one.old, "0") for one in found if one.gap and one.old and one.old.version
    )


def _leaving(path: str, item: Item, slot: str) -> Iterator[Step]:
    if item.kind != "folder":
        yield _step("take", path, item, slot)
        return
    mode = stat.S_IMODE(item.mode)
    yield from chmod_steps(path, mode, mode | ENTERABLE)
    gone = Step(op="rmdir", path=path, kind="folder", mode=mode | ENTERABLE)
    yield replace(gone, owner=(item.uid, item.gid), mtime_ns=item.mtime_ns)


def _arriving(path: str, item: Item, slot: str) -> Iterator[Step]:
    if item.kind != "folder":
        yield _step("put", path, item._replace(version=0), slot)
        return
    mode = stat.S_IMODE(item.mode)
    yield Step(op="mkdir", path=path, kind="folder", mode=mode | ENTERABLE)
    yield from chmod_steps(path, mode | ENTERABLE, mode)


def _step(op: Op, path: str, item: Item, slot: str) -> Step:
    link = item.kind == "symlink"
    return Step(
        op=op,
        path=path,
        slot=slot,
        kind=item.kind,
        mode=stat.S_IMODE(item.mode),
        size=item.size,
        mtime_ns=item.mtime_ns,
        sha256=None if link else item.content or None,
        target=item.content if link else None,
        owner=(item.uid, item.gid),
        version=item.version,
    )
