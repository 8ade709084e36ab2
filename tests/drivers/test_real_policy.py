"""The pinned binaries hold what a policy restricts."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from adaptive_agent import Agent, DecisionStarted, Deny, McpServer, Policy, ToolEnded
from adaptive_agent.testing.conformance import Propose, Say, Write

from .rigs import RealRig
from .support import only, play
from .test_real import DONE, both, claude, codex

pytestmark = pytest.mark.external
ECHO = McpServer(sys.executable, [str(Path(__file__).with_name("echo_mcp.py"))], {"ECHO_PREFIX": "Re: "})


@both
async def test_a_denied_command_does_not_run_and_the_model_hears_why(cli, model, workspace):
    prompt = model.script([cli.shell("touch x")], DONE)
    events = await play(
        Agent(cli.driver(), workspace=workspace, on_decision=lambda _: Deny("Too risky")), prompt
    )
    (asked,), (call,) = only(DecisionStarted, events), only(ToolEnded, events)
    assert (asked.request.action, asked.request.tool_id, call.ok) == ("command", call.id, False)
    assert (events[-1].result.text, os.listdir(workspace)) == ("Done", [])
    assert "Too risky" in model.heard(prompt)


@claude
async def test_a_workspace_cannot_approve_for_itself_and_an_overwrite_shows_what_it_loses(
    cli, model, workspace
):
    (workspace / ".claude").mkdir()
    rules = {"permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"}}
    for settings in (workspace / ".claude/settings.json", workspace / ".claude/settings.local.json"):
        settings.write_text(json.dumps(rules))
    (kept := workspace / "kept.txt").write_text("precious\n")
    read = {"tool": "Read", "args": {"file_path": str(kept)}}
    prompt = model.script([cli.shell("rm kept.txt")], [read], [cli.write(kept, "new\n")], DONE)
    events = await play(Agent(cli.driver(), workspace=workspace, policy=Policy(approvals="deny")), prompt)
    (change,) = only(DecisionStarted, events)[-1].request.changes
    assert (change.kind, "-precious" in change.diff, kept.read_text()) == ("changed", True, "precious\n")


@both
async def test_a_sandbox_holds_against_approval_and_after_a_looser_turn(cli, model, workspace, tmp_path):
    escalated = cli.shell(f"touch {tmp_path}/escalated")
    if cli.name == "codex":
        escalated["args"] |= {"sandbox_permissions": "require_escalated", "justification": "Please"}
    moves = [cli.shell(f"touch {tmp_path}/run"), escalated, cli.write(tmp_path / "written", "x\n")]
    prompt = model.script(*([move] for move in moves), [cli.write(workspace / "inside", "x\n")], DONE)
    async with Agent(cli.driver(), workspace=workspace, on_decision=lambda _: True) as agent:
        await agent.run(model.script(DONE), session="a", policy=Policy(sandbox="full_access"))
        await agent.run(prompt, session="a", policy=Policy(sandbox="workspace_write"))
    assert (sorted(os.listdir(tmp_path)), os.listdir(workspace)) == (["home", "workspace"], ["inside"])


@both
@pytest.mark.parametrize("network", [False, True])
async def test_the_network_follows_the_policy(cli, network, model, workspace):
    prompt = model.script([cli.shell(f"echo >/dev/tcp/127.0.0.1/{model.server_port} && touch reached")], DONE)
    await Agent(cli.driver(), workspace=workspace).run(
        prompt, policy=Policy(network=network, approvals="allow")
    )
    assert (workspace / "reached").exists() == network
    assert network or not {"WebFetch", "WebSearch"} & {
        t.get("name") for t in model.requests[prompt][0]["tools"]
    }


@both
async def test_nothing_is_done_under_a_rejected_plan(cli, workspace):
    rig, replies = RealRig(cli), [Deny("Too vague"), Deny()]
    early = Write(workspace / "early", "x\n")
    prompt = rig.script(early, Propose("First"), early, Propose("Second"), early, Say(("Stopped",)))
    policy = Policy(plan_review=True, approvals="allow")
    agent = Agent(cli.driver(), workspace=workspace, policy=policy, on_decision=lambda _: replies.pop(0))
    events = await play(agent, prompt)
    assert [asked.request.text.strip() for asked in only(DecisionStarted, events)] == ["First", "Second"]
    assert (events[-1].status, os.listdir(workspace)) == ("completed", [])
    assert "Too vague" in rig.heard(prompt)


@both
async def test_no_command_or_mcp_tool_acts_before_the_plan_is_approved(cli, model, workspace):
    (cli.home / ".claude").mkdir()
    rules = {"permissions": {"allow": ["Bash", "Write", "mcp__e"]}}
    (cli.home / ".claude/settings.json").write_text(json.dumps(rules))
    moves = [
        cli.shell("touch x"),
        cli.write(workspace / "y", "y\n"),
        cli.mcp_call("e", "echo", {"text": "hi"}),
    ]
    policy = Policy(plan_review=True, approvals="allow")
    agent = Agent(cli.driver(mcp_servers={"e": ECHO}), workspace=workspace, policy=policy)
    events = await play(agent, model.script(*([move] for move in moves), DONE))
    assert (events[-1].status, os.listdir(workspace)) == ("completed", [])
    assert only(ToolEnded, events)[-1].name == "mcp__e__echo"
    assert not any(end.ok for end in only(ToolEnded, events))


@codex
async def test_a_shell_left_open_by_a_looser_turn_is_no_way_out(cli, model, workspace):
    def type_into_it(body):
        shell = int(re.search(r"session ID (\d+)", json.dumps(body))[1])
        return [
            {
                "tool": "write_stdin",
                "args": {"session_id": shell, "chars": "touch x\n", "yield_time_ms": 1000},
            }
        ]

    opening = cli.shell("sh")
    opening["args"] |= {"tty": True, "yield_time_ms": 250}
    async with Agent(cli.driver(), workspace=workspace) as agent:
        loose = Policy(sandbox="full_access", approvals="allow")
        await agent.run(model.script([opening], DONE), session="a", policy=loose)
        result = await agent.run(
            model.script(type_into_it, DONE), session="a", policy=Policy(sandbox="read_only")
        )
    assert (result.text, os.listdir(workspace)) == ("Done", [])
