"""What must not pass from one conversation, tool call or program to another."""

import asyncio
import os

import pytest

from adaptive_agent import Acp, Agent, DecisionStarted, Policy, Raw, TextDelta

from .rigs import program
from .support import CLOSING, OPENING, acp, codex, first, only, play, puppet


async def test_a_shared_codex_tells_no_run_what_may_be_another_s_words(home):
    steps = [
        *OPENING["codex"],
        codex("item/agentMessage/delta", itemId="m", delta="Hi"),
        ["await", "thread/start"],
        '{"delta": "Private words',
        ["exit", "Private words"],
    ]
    async with Agent(puppet("codex", home, steps)) as agent, agent.start("Go", stream=True) as run:
        await first(TextDelta, run)
        async with agent.start("Another"):
            events = [event async for event in run]
    assert events[-1].reason == "agent_crashed"
    assert "Private" not in repr(events)


async def test_each_run_hears_why_codex_did_not_start(home):
    async with Agent(puppet("codex", home, [["await", "initialize"], ["exit", "bad config"]])) as agent:
        for events in await asyncio.gather(play(agent), play(agent)):
            assert "bad config" in events[-1].message


async def test_an_acp_request_under_an_old_id_shows_the_new_call(home):
    call = {"toolCallId": "c", "title": "rm", "kind": "execute", "rawInput": {"command": "rm a"}}
    options = [{"kind": "reject_once", "optionId": "no"}]
    steps = [
        acp("tool_call", toolCallId="c", title="look", kind="read", status="completed"),
        {"id": 0, "method": "session/request_permission", "params": {"toolCall": call, "options": options}},
        ["await", "selected"],
    ]
    driver = puppet("acp", home, OPENING["acp"] + steps + CLOSING["acp"])
    (asked,) = only(DecisionStarted, await play(Agent(driver, policy=Policy(approvals="deny"))))
    assert (asked.request.action, asked.request.title) == ("command", "rm")
    assert "rm a" in asked.request.detail


@pytest.mark.parametrize("launcher", ["node", "npm", "uv"])
async def test_a_launcher_s_own_logins_do_not_reach_an_acp_agent(launcher, home, monkeypatch):
    monkeypatch.setattr(os, "environ", {f"{launcher.upper()}_TOKEN": "x", "TZ": "UTC"})
    env = puppet("acp", home, [*OPENING["acp"], ["env"], ["exit", "done"]]).env
    events = await play(Agent(Acp([program(home / launcher, "puppet.py")], env=env)))
    assert set(only(Raw, events)[0].message["env"]) & set(os.environ) == {"TZ"}
