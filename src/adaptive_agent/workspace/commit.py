"""Turn a plan into steps, and put its new files into slots on the workspace's own disk."""

import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from . import darwin
from .baseline import Baseline
from .databases import Databases, database_of
from .errors import Conflict, DatabaseInUse, InputsChanged, explained
from .plan import Edit, Plan
from .records import Op, Step
from .tree import Stat, Tree, closing, copy_entry, is_folder, kind_of, permissions

ENTERABLE = 0o700
_DIGESTED_BYTES = 16 << 20


def refuse_clashes(plan: Plan, baseline: Baseline, advice: str, check_inputs: bool) -> None:
    real, edited = plan.view.real, {edit.path for edit in plan.edits}
    databases = Databases(real)
    if in_use := databases.in_use(found := databases.among(edited)):
        raise DatabaseInUse(in_use)
    paths = plan.conflicts(baseline)
    # A replaced database's own log is removed with it, so any other was written since.
    replaced = found.intersection(edit.path for edit in plan.edits if edit.new)
    paths.update(path for path in replaced if not edited.issuperset(databases.unmerged(path)))
    if paths and not found.issuperset(map(database_of, paths)):
        raise Conflict(paths, advice)
    if paths:  # merely closing a database rewrites it
        raise InputsChanged(map(database_of, paths))
    if check_inputs and (paths := baseline.changed_inputs(real)):
        raise InputsChanged(paths)


def prepare(plan: Plan, folder: str, shelves: Mapping[str, str]) -> list[Step]:
    real = plan.view.real
    steps: list[Step] = []
    for index, edit in enumerate(plan.edits):
        path, old, new = edit.path, edit.old, edit.new
        if is_folder(old or new):
            steps += _folder_steps(real, edit)
            continue
        shelf = shelves.get(path, "")
        with explained(f"save {path}", "Nothing was changed."):
            if old:
                step = _describe("take", path, real, path, old)
                steps.append(replace(step, slot=str(2 * index), shelf=shelf, sha256=_digest(real, step)))
            if new:
                slot = str(2 * index + 1)
                step = _fill_slot(plan, edit, f"{shelf or folder}/{slot}")
                steps.append(replace(step, slot=slot, shelf=shelf))
    return in_order(steps)


def in_order(steps: Sequence[Step]) -> list[Step]:
    """From steps sorted by path: open folders, take entries out deepest first, put entries in, close."""
    chmods = [step for step in steps if step.op == "chmod"]
    return [
        *(step for step in chmods if step.mode & ENTERABLE == ENTERABLE),
        *(step for step in reversed(steps) if step.op in ("take", "rmdir")),
        *(step for step in steps if step.op in ("put", "mkdir")),
        *(step for step in reversed(chmods) if step.mode & ENTERABLE != ENTERABLE),
    ]


def _digest(real: Tree, step: Step) -> str | None:
    """By which a redo knows the old file. A large one is known by its size and time."""
    with suppress(PermissionError):
        if step.kind == "file" and step.size <= _DIGESTED_BYTES:
            return real.digest(step.path)
    return None


def _folder_steps(real: Tree, edit: Edit) -> list[Step]:
    path, old = edit.path, edit.old
    if old is None:
        mode = edit.mode | (stat.S_ISGID if _inherited_group(real, path) is not None else 0)
        made = Step(op="mkdir", path=path, kind="folder", mode=mode | ENTERABLE)
        return [made, *chmod_steps(path, made.mode, mode)]
    mode = stat.S_IMODE(old.st_mode)
    if edit.new:
        return chmod_steps(path, mode, mode & ~0o777 | edit.mode)
    gone = Step(op="rmdir", path=path, kind="folder", mode=mode | ENTERABLE, owner=(old.st_uid, old.st_gid))
    return [*chmod_steps(path, mode, gone.mode), replace(gone, mtime_ns=old.st_mtime_ns)]


def chmod_steps(path: str, old_mode: int, mode: int) -> list[Step]:
    if mode == old_mode:
        return []
    return [Step(op="chmod", path=path, kind="folder", mode=mode, old_mode=old_mode)]


def _describe(op: Op, path: str, tree: Tree, found_at: str, info: Stat) -> Step:
    kind = kind_of(info)
    return Step(
        op=op,
        path=path,
        kind=kind,
        mode=stat.S_IMODE(info.st_mode),
        size=info.st_size,
        mtime_ns=info.st_mtime_ns,
        target=tree.readlink(found_at) if kind == "symlink" else None,
    )


def _fill_slot(plan: Plan, edit: Edit, place: str) -> Step:
    real = plan.view.real
    copy_entry(plan.view.staged, edit.path, real, place)
    origin = plan.renames.get(edit.path, edit)
    if origin.old:
        real.chown(place, origin.old.st_uid, origin.old.st_gid)
    elif (group := _inherited_group(real, edit.path)) is not None:
        real.chown(place, -1, group)
    if edit.new and kind_of(edit.new) == "symlink":
        with real.at(place) as (fd, name):
            return _describe("put", edit.path, real, place, os.lstat(name, dir_fd=fd))
    digest = real.digest(place)
    with closing(real.descriptor(place)) as fd:
        if origin.old:
            _copy_attributes(real, origin.path, fd)
        if permissions(os.fstat(fd)) != edit.mode:
            with suppress(PermissionError):  # a disk without permissions
                os.fchmod(fd, edit.mode)
        os.fsync(fd)
        return replace(_describe("put", edit.path, real, place, os.fstat(fd)), sha256=digest)


def _inherited_group(real: Tree, path: str) -> int | None:
    """The group that a shared (set-group-id) folder gives to what is made in it."""
    info = real.stat(real.nearest_folder(path))
    return info.st_gid if info and info.st_mode & stat.S_ISGID else None


def _copy_attributes(real: Tree, path: str, target_fd: int) -> None:
    """Access lists and tags stay with a file that is rewritten; privileges do not."""
    with suppress(OSError), closing(real.descriptor(path)) as fd:
        darwin.copy_attributes(fd, target_fd)
        for name in os.listxattr(fd) if hasattr(os, "listxattr") else ():
            if name.startswith(("user.", "system.posix_acl")) or name == "security.selinux":
                with suppress(OSError):
                    os.setxattr(target_fd, name, os.getxattr(fd, name))
