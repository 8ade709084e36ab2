import json
import os
from types import SimpleNamespace

from adaptive_agent import Acp, Claude, Codex, Cursor, Policy
from adaptive_agent.drivers.relay import Relay
from adaptive_agent.testing import assert_legal

from .rigs import program


def idle_relay():
    """One that is never given a process."""
    return Relay(SimpleNamespace(policy=Policy(), tools=()), "test")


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


def codex(method, **params):
    return {"method": method, "params": {"threadId": "t", **params}}


def acp(kind, /, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": kind, **fields}}}


HI = [{"type": "text", "text": "Hi"}]
RESULT = {"type": "result", "subtype": "success", "result": "Hi", "session_id": "s"}
HELLO = ["reply", "initialize", {"protocolVersion": 1, "userAgent": "x/0.177.3"}]
OPENING = {
    "codex": [
        HELLO,
        ["reply", "thread/start", {"thread": {"id": "t"}}],
        ["reply", "turn/start", {"turn": {"id": "u"}}],
    ],
    "claude": [["await", "user"]],
    "cursor": [],
    "acp": [HELLO, ["reply", "session/new", {"sessionId": "s"}], ["await", "session/prompt"]],
}
CLOSING = {
    "codex": [
        codex("item/completed", item={"type": "agentMessage", "id": "m", "text": "Hi"}),
        codex("turn/completed", turn={"id": "u", "status": "completed"}),
    ],
    "claude": [{"type": "assistant", "message": {"content": HI}}, RESULT],
    "cursor": [RESULT],
    "acp": [acp("agent_message_chunk", content=HI[0]), {"id": 3, "result": {"stopReason": "end_turn"}}],
}
