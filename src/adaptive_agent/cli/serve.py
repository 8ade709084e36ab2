"""`serve`: the agent over HTTP, with a page."""

from __future__ import annotations

import argparse

from .exits import Exit, UsageError
from .output import stderr
from .settings import Settings
from .wiring import add_agent_options, build_agent, hidden_paths, settings_with_warnings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument(
        "--port", metavar="N", type=int, default=8080, help="default: 8080; 0 takes a free one"
    )
    parser.add_argument(
        "--allow-origin",
        metavar="URL",
        action="append",
        default=[],
        help="let pages from this origin call the server, such as http://localhost:5173; may be repeated",
    )
    parser.add_argument(
        "--allow-host",
        metavar="NAME",
        action="append",
        default=[],
        help="also answer to this host name, as a proxy may send it; may be repeated",
    )
    parser.add_argument(
        "--allow-model",
        metavar="NAME",
        action="append",
        default=[],
        help="let a request choose this model; may be repeated",
    )
    parser.add_argument(
        "--max-runs", metavar="N", type=int, default=256, help="the most runs at once (default: 256)"
    )
    add_agent_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..server import serve

    settings = settings_with_warnings()
    if not args.host:
        raise UsageError("--host is empty. Use 127.0.0.1, or 0.0.0.0 for every interface.")
    agent = build_agent(settings, args)
    if args.agent != "builder":
        shared = (
            f"{agent.driver.name} may read whatever this account can, so give the token only to its owner."
        )
        stderr().say(f"note: callers are not kept apart. {shared}", "note")
    try:
        serve(
            agent,
            host=args.host,
            port=args.port,
            token=settings.server_token,
            cors_origins=[origin.rstrip("/") for origin in args.allow_origin],
            hosts=args.allow_host or None,
            models=args.allow_model,
            max_runs=args.max_runs,
            hidden=hidden_paths(settings),
            skills=None if args.agent == "builder" else _skill_options(settings),
        )
    except ValueError as error:
        raise UsageError(str(error)) from error
    return Exit.DONE


def _skill_options(settings: Settings) -> dict[str, object]:
    """So that the page can run saved skills beside a hosted agent too."""
    return {
        "skills_dir": settings.skills_dir,
        "sandbox": settings.sandbox,
        "packages": settings.packages,
        "tool_timeout": settings.tool_timeout_sec,
        "max_output_bytes": settings.max_output_bytes,
    }
