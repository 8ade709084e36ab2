"""A folder of the user's files: path rules, staged changes, preview, commit and undo."""

from .errors import Conflict, HiddenPath, NothingToUndo, OutOfWorkspace, WorkspaceError
from .records import Commit
from .stage import Stage
from .view import Entry
from .workspace import Workspace

__all__ = [
    "Commit",
    "Conflict",
    "Entry",
    "HiddenPath",
    "NothingToUndo",
    "OutOfWorkspace",
    "Stage",
    "Workspace",
    "WorkspaceError",
]
