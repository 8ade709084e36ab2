"""Builds the Agent, and its parts, from settings and flags."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from .exits import UsageError
from .output import stderr
from .settings import Settings, load_settings

if TYPE_CHECKING:
    from contextlib import AbstractAsyncContextManager

    from .. import Acp, Claude, Codex, Cursor
    from ..core.agent import Agent
    from ..core.driver import Driver
    from ..core.policy import Policy
    from ..core.run import Observer, Run
    from ..core.sessions import Store
    from ..stores.store import SqlStore

_DEFAULT_DOCS = Path("demorsc/docs")
_DEFAULT_STORE = ".session/store.db"


def add_workspace_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--workspace", metavar="DIR", help="the folder to work in (default: ./workspace)")


def add_session_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--session", metavar="KEY", type=_session_key, help="begin or continue the conversation of this name"
    )


def add_agent_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--agent",
        metavar="NAME",
        default="builder",
        help="builder (the default), codex, claude, cursor or acp:COMMAND",
    )


def add_agent_options(parser: argparse.ArgumentParser) -> None:
    """The flags that `build_agent` reads."""
    add_agent_option(parser)
    add_workspace_option(parser)
    parser.add_argument(
        "--no-checkpoints",
        action="store_true",
        help="keep no copy of the files, so a hosted agent cannot be undone",
    )
    parser.add_argument(
        "--docs-dir", metavar="DIR", help=f"documents that the builder may search (default: {_DEFAULT_DOCS})"
    )
    parser.add_argument(
        "--max-iterations", metavar="N", type=_at_least_one, help="the most steps that the builder may take"
    )


def settings_with_warnings() -> Settings:
    """The settings, after a word on stderr about any that look misspelt."""
    settings = load_settings()
    stderr().show(("warning", f"warning: {warning}") for warning in settings.warnings)
    return settings


def warn_if_unconfined(settings: Settings) -> None:
    """For each command that runs tools, since a `.env` may have come with a downloaded folder."""
    if settings.sandbox == "off":
        stderr().say("warning: AGENT_SANDBOX is off, so the model's code runs with your rights.", "warning")


def note_if_empty(workspace: Path, args: argparse.Namespace) -> None:
    """A newcomer expects the agent to see the current folder."""
    if args.workspace is None and not any(workspace.glob("[!.]*")):
        stderr().say(f"note: {workspace} is empty. Put your files there, or pass --workspace DIR.", "note")


def build_agent(
    settings: Settings, args: argparse.Namespace, *, policy: Policy | None = None, commands: bool = False
) -> Agent:
    """A streaming agent. `args` comes from a parser that had `add_agent_options`."""
    from ..core.agent import Agent
    from ..core.checkpoints import Checkpoints
    from ..core.policy import Policy

    driver = build_driver(settings, args, commands=commands)
    network = True if args.agent == "builder" and settings.network_default == "allow" else None
    return Agent(
        driver,
        workspace=workspace_folder(settings, args, create=True),
        policy=Policy(network=network).merged(policy),
        store=build_store(settings),
        stream=True,
        checkpoints=not getattr(args, "no_checkpoints", False)
        and Checkpoints(exclude=hidden_paths(settings)),
        observers=build_observers(settings, own_model=args.agent == "builder"),
    )


def build_store(settings: Settings) -> SqlStore:
    """Where sessions are kept: AGENT_STORE. Nothing is opened or created before it is needed."""
    from ..stores.sqlite import SqliteStore

    if (path := _store_path(settings)) is not None:
        return SqliteStore(path)
    from ..stores.postgres import PostgresStore

    try:
        return PostgresStore(settings.store or "")
    except ValueError as error:
        raise UsageError(f"AGENT_STORE: {error}") from None


def with_stored_log(run: Run, store: Store) -> AbstractAsyncContextManager[Run]:
    """Enter this in place of the run. Only a run in a stored session has its log kept."""
    from ..stores.store import SqlStore

    if run.session is None or not isinstance(store, SqlStore):
        return run
    from ..stores.scribe import recorded

    return recorded(run, store)


def _store_path(settings: Settings) -> Path | None:
    """None for PostgreSQL. No message quotes the setting, which may hold a password."""
    given = settings.store or _DEFAULT_STORE
    if given.startswith(("postgresql://", "postgres://")):
        return None
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if "://" in given or "password=" in given or given == ":memory:" or os.path.isdir(path):
        raise UsageError("AGENT_STORE must name a file, such as store.db, or begin with postgresql://.")
    return path


def build_observers(settings: Settings, *, own_model: bool = True) -> list[Observer]:
    """Who is told about each run: the log, and AGENT_MONITORING."""
    from ..telemetry import JsonlLog

    log = JsonlLog(settings.log_dir, secrets=settings.secrets)
    if (collector := settings.collector) is None:
        return [log]
    from ..telemetry.otel import OtelSpans
    from ..telemetry.otel_export import exporting

    sender = exporting(
        collector.url, collector.headers, lambda text: stderr().say(f"warning: {text}", "warning")
    )
    provider = (
        (settings.provider or ("openai-compatible" if settings.base_url else "local")) if own_model else None
    )
    content = settings.trace_content == "on"
    return [log, OtelSpans(sender, content=content, secrets=settings.secrets, provider=provider)]


def hidden_paths(settings: Settings) -> tuple[Path, ...]:
    """Our own files, which tools must not see even when they lie in the workspace, and exceptions."""
    from ..stores.sqlite import store_files

    store = _store_path(settings)
    allowed = (Path(f"!{name}") for name in settings.allow_files)
    return settings.log_dir, settings.skills_dir, *((store, *store_files(store)) if store else ()), *allowed


def build_driver(settings: Settings, args: argparse.Namespace, *, commands: bool = False) -> Driver:
    if args.agent == "builder":
        return _builder(settings, args)
    for flag, given in (("--docs-dir", args.docs_dir), ("--max-iterations", args.max_iterations)):
        if given is not None:
            raise UsageError(f"{flag} is for the builder, and would have no effect on {args.agent}.")
    return hosted_driver(args.agent, settings, commands=commands)


def hosted_driver(agent: str, settings: Settings, *, commands: bool = False) -> Codex | Claude | Cursor | Acp:
    """Another program as the agent. It keeps its own model, login and sandbox."""
    import adaptive_agent

    skills = _skills_to_hand_over(settings)
    match agent.partition(":"):
        case ("codex", "", ""):
            return adaptive_agent.Codex(skills=skills, withhold=settings.secrets)
        case ("claude", "", ""):
            return adaptive_agent.Claude(skills=skills, withhold=settings.secrets, commands=commands)
        case ("cursor", "", ""):
            return adaptive_agent.Cursor(withhold=settings.secrets, commands=commands)
        case ("acp", ":", command) if command.strip():
            import shlex

            try:
                return adaptive_agent.Acp(
                    shlex.split(command), skills=skills, withhold=settings.secrets, commands=commands
                )
            except ValueError as error:
                raise UsageError(f"The command in --agent cannot be read: {error}.") from error
    raise UsageError(f"--agent is {agent!r}. Use builder, codex, claude, cursor or acp:COMMAND.")


def _skills_to_hand_over(settings: Settings) -> Path | None:
    """They travel over MCP, whose server is not worth starting for an empty library."""
    from importlib.util import find_spec

    saved = any(settings.skills_dir.glob("*/manifest.json"))
    return settings.skills_dir if saved and find_spec("mcp") else None


def _builder(settings: Settings, args: argparse.Namespace) -> Driver:
    from ..builder.driver import Builder
    from .providers import build_model, second_model
    from .skills import checked_packages

    warn_if_unconfined(settings)
    docs = _DEFAULT_DOCS if args.docs_dir is None else _existing_folder(args.docs_dir, "--docs-dir")
    return Builder(
        build_model(settings),
        skills_dir=settings.skills_dir,
        docs_dir=docs.resolve() if docs.is_dir() else None,
        verify=settings.verify,
        sandbox=settings.sandbox,
        max_iterations=args.max_iterations or settings.max_iterations,
        max_fix_retries=settings.max_fix_retries,
        tool_timeout=settings.tool_timeout_sec,
        max_output_bytes=settings.max_output_bytes,
        compaction_threshold=settings.compaction_token_threshold,
        hidden=hidden_paths(settings),
        dialect=settings.dialect,
        second_model=second_model(settings),
        packages=checked_packages(settings),
    )


def workspace_folder(settings: Settings, args: argparse.Namespace, *, create: bool = False) -> Path:
    """A folder named by the flag must exist, so that a typing slip is caught. The setting's may be made."""
    if args.workspace is not None:
        return _existing_folder(args.workspace, "--workspace").resolve()
    folder = settings.workspace_dir
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"The workspace {folder} is not a folder. Pass --workspace DIR.")
    if create:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"Could not make the workspace {folder}: {error.strerror}. Pass --workspace DIR."
            ) from error
    return folder.resolve()


def _existing_folder(given: str, flag: str) -> Path:
    folder = Path(os.path.expanduser(given))
    if not given or not folder.is_dir():
        problem = "is not a folder" if given and folder.exists() else "does not exist"
        raise UsageError(f"{flag} names {given!r}, which {problem}.")
    return folder


def _at_least_one(text: str) -> int:
    if not (text.isdecimal() and int(text) >= 1):
        raise argparse.ArgumentTypeError(f"must be a whole number, 1 or more, not {text!r}")
    return int(text)


def _session_key(text: str) -> str:
    if not text or text.encode(errors="replace").decode() != text:
        raise argparse.ArgumentTypeError("must be valid text, and not empty")
    return text
