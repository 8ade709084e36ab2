"""Copies of a conversation's unsaved tools under `.session/`, for the user to read. They are never run."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from ...workspace import Workspace, WorkspaceError
from ..history import History

_KEPT_CONVERSATIONS = 50


def keep_drafts(workspace: Workspace, history: History) -> None:
    """A workspace that cannot be written to is no reason to fail a question about it."""
    with suppress(OSError, WorkspaceError):
        drafts = workspace.session_folder() / "tools"
        folder = drafts / history.id
        if drafts.is_symlink() or folder.is_symlink():
            return
        shutil.rmtree(folder, ignore_errors=True)
        for name, spec in history.tools.items():
            (folder / name).mkdir(parents=True)
            (folder / name / "tool.py").write_text(spec.code, encoding="utf-8")
        _prune(drafts)


def _prune(drafts: Path) -> None:
    for old in sorted(drafts.iterdir(), key=lambda path: path.lstat().st_mtime)[:-_KEPT_CONVERSATIONS]:
        shutil.rmtree(old, ignore_errors=True)
