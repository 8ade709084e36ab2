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
    add = parser.add_argument_group("to overrule the reading, as the options of read_table do").add_argument
    add("--sheet", metavar="NAME", help="a sheet, a table of a database or document, or a file in a zip")
    add("--header", metavar="LINES", type=_lines, help="the header's line or lines (3, or 3,4); 0 for none")
    add("--range", metavar="CELLS", help="such as A3:D20, or an Excel table's name")
    add("--skip", metavar="LINES", type=_lines, help="lines to leave out, such as 7,12")
    add("--type", metavar="COLUMN=TYPE", action="append", help="text, number, date, bool or label")
    add("--dates", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year")
    add("--century", metavar="YEAR", type=int, help="the earliest year that two digits can mean")
    add("--decimal", metavar="MARK", help=". or ,")
    add("--separator", metavar="CHARACTER")
    add("--encoding", metavar="NAME")
    add("--totals", action="store_true", help="keep total rows")


def _lines(text: str) -> list[int]:
    if not all(part.strip().isdecimal() for part in text.split(",")):
        raise argparse.ArgumentTypeError(f"give line numbers such as 3 or 3,4, not {text!r}")
    return [int(part) for part in text.split(",")]


def _options(args: argparse.Namespace) -> dict[str, object]:
    plain = ("sheet", "range", "skip", "dates", "century", "decimal", "encoding", "totals")
    return {name: getattr(args, name) for name in plain} | {
        "header": False if args.header == [0] else args.header,
        "separator": "\t" if args.separator == r"\t" else args.separator,
        "types": dict(pair.rpartition("=")[::2] for pair in args.type or ()),
    }


def run(args: argparse.Namespace) -> int:
    path = _find(args)
    try:
        profile = tables.profile(path, name=args.file, **_options(args))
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
