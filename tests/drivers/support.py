import json
import os

from adaptive_agent import Acp, Claude, Codex, Cursor
from adaptive_agent.testing import assert_legal

from .rigs import program


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


async def play(agent, prompt="Go", **options):
    """All of a run's events. The last holds the result."""
    async with agent.start(prompt, **{"stream": True} | options) as run:
        events = [event async for event in run]
    assert_legal(events)
    return events


async def first(kind, run):
    async for event in run.events():
        if isinstance(event, kind):
            return event
    raise AssertionError(f"No {kind.__name__} came before {event}")


def puppet(name, home, steps, answers=(), **options):
    path = program(home / name, "puppet.py")
    answers = {"--version": "9.0.0", **dict(answers)}
    env = {"PLAY": json.dumps(steps), "ANSWERS": json.dumps(answers), "PATH": os.defpath}
    options = {"env": env, "inherit_env": False} | options
    if name == "acp":
        return Acp([path], **options)
    return {"codex": Codex, "claude": Claude, "cursor": Cursor}[name](executable=path, **options)
