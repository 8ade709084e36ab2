"""What the workspace refuses, in words fit for the user and the model."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..core.errors import AgentError
from .display import listed, visible
from .hidden import advice


class WorkspaceError(AgentError):
    """A file operation was refused or failed."""


class OutOfWorkspace(WorkspaceError):
    """The path leads outside the workspace."""


class HiddenPath(OutOfWorkspace):
    """The path is a secret or one of the agent's own files, and so no part of what tools see."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"{visible(path)} is off limits: tools cannot read or write secrets or the agent's own files."
            + advice(path)
        )


class Conflict(WorkspaceError):
    """Going on would overwrite somebody else's edit. `paths` names every such file."""

    def __init__(self, paths: Iterable[str], advice: str = "") -> None:
        self.paths = tuple(sorted(set(paths)))
        subject = listed(self.paths) or "The workspace"
        super().__init__(f"{subject} changed in the meantime. {advice}".strip())


class InputsChanged(Conflict):
    """What is staged was made from files that have changed since. `paths` names them."""

    def __init__(self, paths: Iterable[str]) -> None:
        super().__init__(
            paths, "The result was made from the earlier version, so it was not saved. Run it again."
        )


class DatabaseInUse(WorkspaceError):
    """Another program has these SQLite databases open, and would go on writing to the replaced files."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = tuple(sorted(set(paths)))
        super().__init__(
            f"Another program has {listed(self.paths)} open, so nothing was changed. Close it and try again."
        )


class WorkspaceBusy(WorkspaceError):
    """A hosted agent is in the middle of a turn."""

    def __init__(self) -> None:
        super().__init__("An agent is still working in this workspace. Wait for it to end, or cancel it.")


class NothingToRedo(WorkspaceError):
    """Nothing was undone since the last change."""

    def __init__(self) -> None:
        super().__init__("There is nothing to redo in this workspace.")


class NothingToUndo(WorkspaceError):
    """The history is empty."""

    def __init__(self) -> None:
        super().__init__("There is nothing to undo in this workspace.")


@contextmanager
def explained(action: str, outcome: str = "") -> Iterator[None]:
    """Turn the system's error into "Could not <action>: <reason>. <outcome>"."""
    try:
        yield
    except OSError as error:
        reason = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or str(error)
        raise WorkspaceError(f"Could not {visible(action)}: {reason}. {outcome}".strip()) from error
