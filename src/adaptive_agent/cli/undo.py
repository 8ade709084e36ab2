"""`undo`: take back the newest commit to the workspace."""

from __future__ import annotations

import argparse

from ..workspace import Workspace
from . import lines, wiring
from .exits import Exit, UsageError
from .output import stdout


def configure(parser: argparse.ArgumentParser) -> None:
    wiring.add_workspace_option(parser)


def run(args: argparse.Namespace) -> int:
    settings = wiring.settings_with_warnings()
    folder = wiring.workspace_folder(settings, args)
    if not folder.is_dir():
        raise UsageError(f"The workspace {folder} does not exist. Pass --workspace DIR.")
    changes = Workspace(folder, hidden=wiring.hidden_paths(settings)).undo()
    stdout().show(lines.applied(changes, "undo"))
    return Exit.DONE
