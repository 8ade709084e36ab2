"""Turn a plan into steps, and put its new files into slots on the workspace's own disk."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from . import darwin
from .errors import explained
from .plan import Edit, Plan
from .records import Op, Step
from .tree import Stat, Tree, closing, copy_entry, is_folder, kind_of, permissions

_ENTERABLE = 0o700


def prepare(plan: Plan, folder: str, shelves: Mapping[str, str]) -> list[Step]:
    """Open folders up, take entries out deepest first, put entries in, then close folders."""
    real = plan.view.real
    opening: list[Step] = []
    leaving: list[Step] = []
    arriving: list[Step] = []
    closing_up: list[Step] = []
    for index, edit in enumerate(plan.edits):
        path, old, new = edit.path, edit.old, edit.new
        if is_folder(old or new):
            for step in _folder_steps(real, edit):
                if step.op == "chmod":
                    (opening if step.mode & _ENTERABLE == _ENTERABLE else closing_up).append(step)
                else:
                    (leaving if step.op == "rmdir" else arriving).append(step)
            continue
        shelf = shelves.get(path, "")
        with explained(f"save {path}", "Nothing was changed."):
            if old:
                step = _describe("take", path, real, path, old)
                leaving.append(replace(step, slot=str(2 * index), shelf=shelf))
            if new:
                slot = str(2 * index + 1)
                step = _fill_slot(plan, edit, f"{shelf or folder}/{slot}")
                arriving.append(replace(step, slot=slot, shelf=shelf))
    return [*opening, *reversed(leaving), *arriving, *reversed(closing_up)]


def _folder_steps(real: Tree, edit: Edit) -> list[Step]:
    path, old = edit.path, edit.old
    if old is None:
        mode = edit.mode | (stat.S_ISGID if _inherited_group(real, path) is not None else 0)
        made = Step(op="mkdir", path=path, kind="folder", mode=mode | _ENTERABLE)
        return [made, *_chmod(path, made.mode, mode)]
    mode = stat.S_IMODE(old.st_mode)
    if edit.new:
        return _chmod(path, mode, mode & ~0o777 | edit.mode)
    gone = Step(op="rmdir", path=path, kind="folder", mode=mode | _ENTERABLE, owner=(old.st_uid, old.st_gid))
    return [*_chmod(path, mode, gone.mode), replace(gone, mtime_ns=old.st_mtime_ns)]


def _chmod(path: str, old_mode: int, mode: int) -> list[Step]:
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
