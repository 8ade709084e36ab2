"""`inspect FILE`: what tools will find in a file, and what had to be assumed to read it. No model is used."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from .. import tables
from ..core.errors import AgentError
from . import wiring
from .exits import Exit, UsageError
from .output import stdout


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a path from the current folder, or from the workspace")
    parser.add_argument("--json", action="store_true", help="print the profile as JSON")
    wiring.add_workspace_option(parser)


def run(args: argparse.Namespace) -> int:
    path = _find(args)
    try:
        profile = tables.profile(path, name=args.file)
    except tables.TableError as error:
        raise AgentError(str(error)) from error
    if args.json:
        stdout().json_lines([profile.to_dict()])
    else:
        stdout().say(profile.report().rstrip("\n"))
    return Exit.DONE


def _find(args: argparse.Namespace) -> Path:
    path = Path(os.path.expanduser(args.file))
    if args.workspace is not None or not (path.is_absolute() or path.exists()):
        workspace = wiring.workspace_folder(wiring.settings_with_warnings(), args)
        path = workspace / path
        if not path.exists():
            here = "the current folder or " if args.workspace is None else ""
            raise UsageError(f"There is no {args.file} in {here}the workspace, {workspace}.")
    if not path.is_file():
        raise UsageError(f"{args.file!r} {'is not a regular file' if path.exists() else 'does not exist'}.")
    return path
