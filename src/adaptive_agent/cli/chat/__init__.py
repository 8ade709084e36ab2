"""`chat`: a conversation, at a terminal or through a pipe."""

from __future__ import annotations

import argparse
import asyncio
import os
import sys
from pathlib import Path

from ... import __version__
from ...core.agent import Agent
from ...core.sessions import MemoryStore
from ...workspace.display import visible
from .. import wiring
from ..exits import Exit, UsageError
from ..keyboard import Keyboard, PipedInput
from ..output import Line, is_terminal, stdout
from ..screen import Screen, fitted, padded, width
from ..settings import Settings
from ..signals import Signals
from .conversation import Conversation
from .view import View

_WELCOME = "Type a request. /undo takes back a change, /help helps, exit or /exit leaves."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--loading",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="show an indicator while the agent works",
    )
    wiring.add_session_option(parser)
    wiring.add_agent_options(parser)


def run(args: argparse.Namespace) -> int:
    settings = wiring.settings_with_warnings()
    agent = wiring.build_agent(settings, args, commands=True)
    wiring.note_if_empty(agent.workspace, args)
    signals = Signals()
    code = signals.run(_chat(agent, settings, args, signals))
    return signals.exit_code if signals.terminated else Exit.DONE if code == Exit.INTERRUPTED else code


async def _chat(agent: Agent, settings: Settings, args: argparse.Namespace, signals: Signals) -> int:
    screen, session = Screen(stdout()), args.session
    if session is None and agent.capabilities.resume:
        # A conversation is kept on disk only when the user has named it.
        agent.store, session = MemoryStore(), "chat-" + os.urandom(8).hex()
    rows = await _describe(agent, settings, args)
    screen.show([*banner(rows, screen.size.columns if screen.redraws else 1000), ("note", _WELCOME)])
    conversation = Conversation(
        agent,
        session,
        keyboard=_keyboard(screen, settings),
        view=View(screen, loading=args.loading, log_dir=settings.log_dir),
        signals=signals,
        hidden=wiring.hidden_paths(settings),
    )
    async with agent:
        await conversation.hold()
    return Exit.DONE


def _keyboard(screen: Screen, settings: Settings) -> Keyboard:
    if screen.redraws and is_terminal(sys.stdin):
        from .terminal import TerminalInput

        return TerminalInput(settings.log_dir / "chat-history", settings.secrets)
    return PipedInput(screen.output)


async def _describe(agent: Agent, settings: Settings, args: argparse.Namespace) -> dict[str, str]:
    places = {"directory": str(Path.cwd()), "workspace": str(agent.workspace)}
    session = {} if args.session is None else {"session": args.session}
    if args.agent != "builder":
        own = f"as set in {agent.driver.name}"
        return {"agent": args.agent, "model": own, **places, "sandbox": own, **session}
    from ... import models
    from ..doctor import sandbox_health

    model = getattr(agent.driver, "model")  # noqa: B009
    confinement = asyncio.ensure_future(asyncio.to_thread(sandbox_health, settings, agent.workspace))
    try:
        name = (await model.resolve() if isinstance(model, models.Auto) else model).name
    except models.ModelError as error:
        raise UsageError(str(error)) from error
    finally:
        sandbox = await confinement
    return {"model": name, **places, "sandbox": sandbox.detail, **session}


def banner(rows: dict[str, str], columns: int) -> list[Line]:
    """A box no wider than `columns`, in which a long value goes on in the next row."""
    texts = [f">_ Adaptive AI Agent CLI (v{__version__})", ""]
    texts += [f"{name + ':':<11}{visible(value)}" for name, value in rows.items()]
    inner = max(16, min(columns - 4, max(map(width, texts))))
    folded = []
    for text in texts:
        while width(text) > inner:
            part = fitted(text, inner)
            if (space := part.rfind(" ")) > inner // 2:
                part = part[: space + 1]
            folded.append(part)
            text = " " * 11 + text[len(part) :]
        folded.append(text)
    edge = "─" * (inner + 2)
    boxed = [f"╭{edge}╮", *(f"│ {padded(text, inner)} │" for text in folded), f"╰{edge}╯"]
    return [("plain", row) for row in boxed]
