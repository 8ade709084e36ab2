"""The command line. Each command is a module with `configure(parser)` and `run(args) -> int`.

Only the chosen command is imported. Whatever it raises ends here as one message and an exit code.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from .. import __version__
from ..core.systems import WINDOWS
from .exits import Exit, explain

COMMANDS = {
    "run": "do one task and print the answer",
    "chat": "talk to the agent",
    "serve": "serve the agent over HTTP, with a chat page",
    "undo": "take back the last change to the workspace",
    "redo": "take back the last undo",
    "history": "list the changes that can be undone and redone",
    "inspect": "show how a file is read",
    "skills": "list, run, test and manage saved skills",
    "sessions": "list, show, export and delete stored conversations",
    "mcp": "serve the saved skills to another agent over MCP",
    "doctor": "check the settings, the model and the sandbox",
    "demo": "play nine examples with a scripted model",
    "version": "print the version",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        _spare_the_collector()
    if sys.platform == "win32":
        print(WINDOWS, file=sys.stderr)
        return Exit.USAGE
    _tolerate_any_text()
    try:
        code = _dispatch(sys.argv[1:] if argv is None else list(argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = Exit.INTERRUPTED
    except BrokenPipeError:
        code = Exit.BROKEN_PIPE
    except Exception as error:
        if os.environ.get("AGENT_DEBUG"):
            raise
        from .output import stderr

        code, message = explain(error)
        stderr().say(f"error: {message}", "error")
    _drop_unwritable_output()
    return int(code)


def _dispatch(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="adaptive-agent",
        description="Ask about your files in plain language. The agent writes a tool, runs it in a "
        "sandbox, checks the result, and shows you any change before making it.",
        epilog="Settings come from AGENT_* variables, or from .env in the current folder.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands")
    chosen = parser
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if argv[:1] == [name]:
            import_module(f"{__name__}.{name}").configure(chosen := command)
    args, stray = parser.parse_known_args(argv)
    if stray:  # argparse would show the program's usage, not the command's
        unquoted = args.command == "run" and not any(word.startswith("-") for word in stray)
        advice = ". Put the whole task in quotes." if unquoted else ""
        chosen.error(f"unrecognized arguments: {' '.join(stray)}{advice}")
    if args.command is None:
        parser.print_help(sys.stderr)
        return Exit.USAGE
    code: int = import_module(f"{__name__}.{args.command}").run(args)
    return code


def _spare_the_collector() -> None:
    """For a process of our own. Imports make many lasting objects, and sweeping them finds nothing."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _tolerate_any_text() -> None:
    """A closed stream swallows output, and a locale that cannot spell a character escapes it."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif hasattr(stream, "reconfigure"):
            # ASCII is what an unset locale claims, while the terminal behind it speaks UTF-8.
            unset = stream.encoding.lower() in ("ascii", "ansi_x3.4-1968")
            stream.reconfigure(encoding="utf-8" if unset else None, errors="backslashreplace")


def _drop_unwritable_output() -> None:
    """Otherwise Python tries again at exit, prints a warning and changes the exit code."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
