"""`redo`: take back the last undo."""

import argparse

from .exits import Exit
from .output import stdout
from .undo import configure, reverse, workspace_of

__all__ = ["configure", "run"]


def run(args: argparse.Namespace) -> int:
    stdout().show(reverse(workspace_of(args), "redo"))
    return Exit.DONE
