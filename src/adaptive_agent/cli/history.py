"""`history`: list what can be undone and redone."""

import argparse

from .exits import Exit
from .output import stdout
from .undo import configure, history, workspace_of

__all__ = ["configure", "run"]


def run(args: argparse.Namespace) -> int:
    stdout().show(history(workspace_of(args)))
    return Exit.DONE
