"""`mcp`: serve the saved skills to another agent, on standard input and output."""

from __future__ import annotations

import argparse
import importlib.util

from ..core.errors import MissingExtra
from . import skills, wiring
from .exits import Exit
from .signals import Signals


def configure(parser: argparse.ArgumentParser) -> None:
    skills.add_library_option(parser)
    wiring.add_workspace_option(parser)
    parser.set_defaults(writes="ask")
    writes = parser.add_mutually_exclusive_group()
    for flags, const, summary in (
        (("--yes", "-y"), "allow", "apply changes to files without asking the client"),
        (("--read-only",), "deny", "never apply changes to files"),
    ):
        writes.add_argument(*flags, dest="writes", action="store_const", const=const, help=summary)


def run(args: argparse.Namespace) -> int:
    if importlib.util.find_spec("mcp") is None:
        raise MissingExtra("mcp", "Serving skills over MCP")
    runner = skills.build_runner(wiring.settings_with_warnings(), args)
    runner.library.manifests()
    skills.show_warnings(runner.library)
    from ..skills.mcp_server import serve

    async def command() -> int:
        await serve(runner, args.writes)
        return Exit.DONE

    return Signals().run(command())
