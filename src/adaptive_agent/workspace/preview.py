"""Describe a plan for the person who must approve it.

Every path is listed with its flags. Only content is rationed, and what is left out is said.
"""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from ..core.changes import Change
from .display import encodable
from .errors import HiddenPath, OutOfWorkspace, WorkspaceError
from .paths import ancestors
from .plan import Edit, Plan
from .suffixes import TABLES
from .text import Versions, form_notes
from .text_diff import diff
from .tree import kind_of, permissions, same_content
from .view import View

DETAILED_FILES = 200
DETAIL_SECONDS = 20.0

_VCS_FOLDERS = {".git", ".hg", ".svn", ".jj"}
_VCS_SETTINGS = {"config", "config.worktree", "config.toml", "hgrc", "commondir"}
_HOOK_NAMES = {".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".gitconfig", ".gitmodules"}
_PROGRAMS = (".exe", ".com", ".bat", ".cmd", ".scr", ".msi", ".ps1", ".vbs", ".lnk", ".desktop", ".command")


def preview(plan: Plan) -> tuple[Change, ...]:
    sources = {edit.path for edit in plan.renames.values()}
    edits = [edit for edit in plan.edits if edit.new or edit.path not in sources]
    changes = [_outline(plan, edit) for edit in edits]
    files = [index for index, change in enumerate(changes) if _needs_a_look(change)]
    # Of a deleted file the name says the most, so those come last.
    files.sort(key=lambda index: changes[index].kind == "deleted")
    deadline = time.monotonic() + DETAIL_SECONDS
    for count, index in enumerate(files):
        # No workbook is replaced without a look at what it would lose.
        at_risk = changes[index].kind == "changed" and _suffix(changes[index].path).startswith("xl")
        if at_risk or (count < DETAILED_FILES and time.monotonic() < deadline):
            changes[index] = _with_content(changes[index], edits[index], plan.view)
        else:
            changes[index] = _unshown(changes[index], "Content not shown or checked: too much has changed.")
    return tuple(changes)


def _needs_a_look(change: Change) -> bool:
    """A renamed file does only if a spreadsheet will now open it in a new way."""
    if change.old_path is None:
        return change.entry == "file"
    from .table_preview import may_run_formulas

    return may_run_formulas(change.path) and _suffix(change.path) != _suffix(change.old_path)


def _suffix(path: str) -> str:
    return path.rpartition(".")[2].lower()


def _outline(plan: Plan, edit: Edit) -> Change:
    source = plan.renames.get(edit.path) if edit.new else None
    old, new = source.old if source else edit.old, edit.new
    info = new or old
    assert info is not None
    kind = kind_of(info)
    return Change(
        path=encodable(edit.path),
        kind="renamed" if source else "deleted" if new is None else "changed" if old else "created",
        entry="file" if kind == "special" else kind,
        old_path=encodable(source.path) if source else None,
        old_size=old.st_size if old and kind == "file" else None,
        size=new.st_size if new and kind == "file" else None,
        flags=tuple(_flags(edit, kind)),
        notes=tuple(map(encodable, _notes(plan, edit._replace(old=old), kind))),
    )


def _flags(edit: Edit, kind: str) -> Iterator[str]:
    if kind == "symlink":
        yield "symlink"
    if kind == "file" and edit.new and (edit.mode & 0o111 or edit.path.lower().endswith(_PROGRAMS)):
        yield "executable"
    if kind != "folder" and _is_vcs_hook(edit.path):
        yield "vcs_hook"


def _is_vcs_hook(path: str) -> bool:
    """Hooks, and the settings that can name a command or another folder of hooks."""
    names = path.casefold().split("/")
    if _HOOK_NAMES.intersection(names) or names[-1] in _VCS_FOLDERS:
        return True
    in_repository = any(name in _VCS_FOLDERS or name.endswith(".git") for name in names[:-1])
    return in_repository and ("hooks" in names or names[-1] in _VCS_SETTINGS)


def _notes(plan: Plan, edit: Edit, kind: str) -> Iterator[str]:
    old, view = edit.old, plan.view
    if kind == "symlink":
        if old:
            yield f"It pointed to {view.real.readlink(edit.path)}"
        if edit.new:
            yield f"It points to {view.staged.readlink(edit.path)}{_destination(view, edit.path)}"
    elif old and edit.new:
        if permissions(old) != edit.mode:
            yield f"The permissions change from {permissions(old):03o} to {edit.mode:03o}."
        if kind == "file" and old.st_nlink > 1:
            yield "It has other names (hard links), which keep the old file."
    elif edit.new and (edit.mode & 0o002 or not edit.mode & 0o400):
        yield f"Its permissions are {edit.mode:03o}."
    elif kind == "special":
        yield "It is a pipe, socket or device."
    if kind == "file" and old and not old.st_mode & 0o222:
        yield "The file was read-only."
    if edit.new is None and (kept := plan.kept.intersection(ancestors(edit.path))):
        folder = max(kept, key=len)
        yield f"The folder {folder} stays, as it holds files that tools cannot see."


def _destination(view: View, link: str) -> str:
    try:
        view.resolve(f"./{link}")
    except HiddenPath:
        return " (off limits to tools)"
    except OutOfWorkspace:
        return " (outside the workspace)"
    except (WorkspaceError, OSError):
        return " (which cannot be followed)"
    return ""


def _unshown(change: Change, note: str) -> Change:
    return replace(change, truncated=True, notes=(*change.notes, note))


def _with_content(change: Change, edit: Edit, view: View) -> Change:
    if edit.old and kind_of(edit.old) == "special":
        return change
    old, new = view.real if edit.old else None, view.staged if edit.new else None
    try:
        if old and new and same_content(old, edit.path, new, edit.path):
            return replace(change, notes=(*change.notes, "The content stays the same."))
        versions = Versions(edit.path, old, new)
        if versions.is_text and not edit.path.lower().endswith(TABLES):
            return _with_diff(change, versions)
        from .table_preview import with_formula_flag, with_rows

        if change.kind == "renamed":
            return with_formula_flag(change, versions)
        change = with_rows(_with_diff(change, versions) if versions.is_text else change, versions)
    except OSError as error:
        return _unshown(change, f"The content cannot be read: {error.strerror}.")
    if old and new and not versions.is_text and not change.sheets:
        return replace(change, notes=(*change.notes, "The content differs, and is not text."))
    return change


def _with_diff(change: Change, versions: Versions) -> Change:
    result, old, new = diff(versions), versions.old_text, versions.new_text
    notes = form_notes(old, new) if old and new else []
    if result.unread_from:
        notes.append(f"It is too large to compare from line {result.unread_from:,} on.")
    elif old and new and not result.text:
        notes.append("The text stays the same." if notes else "Only the encoding or some line ends change.")
    return replace(
        change, diff=encodable(result.text), truncated=result.truncated, notes=(*change.notes, *notes)
    )
