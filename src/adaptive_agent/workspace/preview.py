"""Describe a plan for the person who must approve it."""

from ..core.changes import Change
from .display import encodable
from .plan import Plan
from .tree import kind_of


def preview(plan: Plan) -> tuple[Change, ...]:
    sources = {edit.path for edit in plan.renames.values()}
    changes = []
    for edit in plan.edits:
        info = edit.new or edit.old
        if info is None or (edit.new is None and edit.path in sources):
            continue
        source = plan.renames.get(edit.path) if edit.new else None
        kind = kind_of(info)
        changes.append(
            Change(
                path=encodable(edit.path),
                kind="renamed"
                if source
                else "deleted"
                if not edit.new
                else "changed"
                if edit.old
                else "created",
                entry="file" if kind == "special" else kind,
                old_path=encodable(source.path) if source else None,
                old_size=edit.old.st_size if edit.old and kind == "file" else None,
                size=edit.new.st_size if edit.new and kind == "file" else None,
            )
        )
    return tuple(changes)
