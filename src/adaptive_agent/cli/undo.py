"""`undo`: take back the newest change to the workspace. `redo`, `history` and the chat use its parts."""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Iterator, Sequence

from ..workspace import Commit, Workspace
from ..workspace.display import listed
from ..workspace.records import Direction, covered
from . import lines, wiring
from .exits import Exit, UsageError
from .output import Line, stdout

_NAMED_PATHS = 4


def configure(parser: argparse.ArgumentParser) -> None:
    wiring.add_workspace_option(parser)


def run(args: argparse.Namespace) -> int:
    stdout().show(reverse(workspace_of(args), "undo"))
    return Exit.DONE


def workspace_of(args: argparse.Namespace) -> Workspace:
    """An agent may have deleted the folder itself, which can be undone too."""
    settings = wiring.settings_with_warnings()
    hidden = wiring.hidden_paths(settings)
    named = settings.workspace_dir if args.workspace is None else os.path.expanduser(args.workspace)
    if named and not os.path.lexists(named) and (gone := Workspace(named, hidden=hidden)).history():
        return gone
    if not (folder := wiring.workspace_folder(settings, args)).is_dir():
        raise UsageError(f"The workspace {folder} does not exist. Pass --workspace DIR.")
    return Workspace(folder, hidden=hidden)


def reverse(workspace: Workspace, direction: Direction) -> list[Line]:
    done = workspace.reverse(direction)
    said: list[Line] = [("warning", done.message)] if done.message else []
    return [*lines.applied(done.changes, direction), *said] or [
        ("note", f"{direction}: no file had to change")
    ]


def history(workspace: Workspace) -> list[Line]:
    shown = [*_steps("undo", workspace.history()), *_steps("redo", workspace.undone())]
    return shown or [("note", "There is nothing to undo or redo in this workspace.")]


def _steps(direction: Direction, steps: Sequence[Commit]) -> Iterator[Line]:
    if steps:
        yield "heading", f"To {direction}, the next first:"
    for place, step in enumerate(steps, 1):
        changes = covered(step.changes)
        files = [change for change in changes if change.entry != "folder"] or changes
        what = listed([f"{change.kind} {change.path}" for change in files], _NAMED_PATHS) or "nothing"
        if missed := len(step.changes) - len(changes):
            what += f" ({missed:,} more not covered)"
        yield "plain", f"{place:3}  {time.strftime('%Y-%m-%d %H:%M', time.localtime(step.time))}  {what}"
