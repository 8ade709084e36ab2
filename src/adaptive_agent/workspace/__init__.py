"""A folder of the user's files: path rules, staged changes, preview, commit and undo."""

from .errors import (
    Conflict,
    DatabaseInUse,
    HiddenPath,
    InputsChanged,
    NothingToRedo,
    NothingToUndo,
    OutOfWorkspace,
    WorkspaceBusy,
    WorkspaceError,
)
from .records import Commit
from .stage import Stage
from .view import Entry
from .workspace import Workspace

__all__ = [
    "Commit",
    "Conflict",
    "DatabaseInUse",
    "Entry",
    "HiddenPath",
    "InputsChanged",
    "NothingToRedo",
    "NothingToUndo",
    "OutOfWorkspace",
    "Stage",
    "Workspace",
    "WorkspaceBusy",
    "WorkspaceError",
]
