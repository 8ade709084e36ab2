"""`@ag-ui/client` on Node, against the builder, real Codex and real Claude Code, with a scripted model."""

import asyncio
import json
import os
import threading
from pathlib import Path

import pytest

import adaptive_agent as a
from adaptive_agent.models import OpenAI
from adaptive_agent.testing import ScriptedDriver, ScriptedServer
from adaptive_agent.testing.model_server import Hang, HttpFailure
from tests.agui.judge import Thread
from tests.drivers.real import LoopbackModel, RealCli, say
from tests.server.support import WRITE, served

pytestmark = pytest.mark.external

HERE = Path(__file__).resolve().parent
INSTALLED = HERE.parents[1] / ".cache" / "web" / "client"


class ScriptedBuilder:
    def __init__(self, model):
        self.model = model
        self.driver = a.Builder(OpenAI("scripted", base_url=model.base_url, api_key="dummy"), verify="checks")

    def script(self, scene):
        done = {"action": "respond", "text": "Done"}
        replies = {
            "answer": [done],
            "error": [HttpFailure(401, "scripted 401")],
            "hang": [Hang('{"action":"respond","text":"Wor')],
            "write": ['```python\nopen("made.txt", "w").write("x")\nprint("real output")\n```', done],
        }
        self.model.replies.extend(replies[scene])
        return "Go"


class ScriptedCli:
    def __init__(self, cli, held):
        self.cli, self.held, self.driver = cli, held, cli.driver()

    def script(self, scene):
        replies = {
            "answer": [[{"think": ["hm", "m"]}, say("Do", "ne")]],
            "error": [{"status": 401}],
            "hang": [[say("Wor", self.held)]],
            "write": [[self.cli.shell("touch made.txt && echo real output")], [say("Done")]],
        }
        return self.cli.model.script(*replies[scene])


@pytest.fixture(params=["builder", "codex", "claude"])
def rig(request, tmp_path):
    if request.param == "builder":
        with ScriptedServer() as model:
            yield ScriptedBuilder(model)
    else:
        with LoopbackModel() as model:
            yield ScriptedCli(RealCli(request.param, model, tmp_path / "home"), held := threading.Event())
            held.set()


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


async def drive(client, prompt, **options):
    """The thread as our judge sees it, each response's outcome, and the messages that the client built."""
    assert INSTALLED.exists(), "Run .ci/setup-web."
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    node = await asyncio.create_subprocess_exec(
        "node", HERE / "client" / "drive.mjs", cwd=INSTALLED, env={"PATH": os.environ["PATH"]}, **pipes
    )
    job = {"url": str(client.base_url).rstrip("/"), "prompt": prompt, **options}
    out, err = await node.communicate(json.dumps(job).encode())
    assert node.returncode == 0, err.decode()
    report, thread = json.loads(out), Thread()
    assert report["warnings"] == []
    for frames in report["responses"]:
        thread.read(frames)
    ends = [frames[-1] for frames in report["responses"]]
    return thread, [end.get("message") or end["outcome"]["type"] for end in ends], report["messages"]


def said(messages, role):
    return [message["content"] for message in messages if message["role"] == role and message.get("content")]


async def test_success_error_cancel_deny_and_approve(rig, workspace):
    async with served(agent=a.Agent(rig.driver, workspace=workspace)) as client:
        _, outcomes, messages = await drive(client, rig.script("answer"))
        assert (outcomes, said(messages, "assistant")) == (["success"], ["Done"])

        _, (error,), _ = await drive(client, rig.script("error"))
        assert "scripted 401" in error

        _, outcomes, messages = await drive(client, rig.script("hang"), stop=True)
        assert (outcomes, said(messages, "assistant")) == (["cancelled"], ["Wor"])

        _, outcomes, _ = await drive(client, rig.script("write"), approved=False)
        assert (outcomes, (workspace / "made.txt").exists()) == (["interrupt", "success"], False)

        _, outcomes, messages = await drive(client, rig.script("write"), approved=True)
        assert (outcomes, (workspace / "made.txt").exists()) == (["interrupt", "success"], True)
        assert any("real output" in result.splitlines() for result in said(messages, "tool"))
        assert said(messages, "assistant") == ["Done"]


async def test_awkward_streams_are_accepted_too():
    cues = [
        a.ReasoningDelta("r", "hm\ud800"),
        a.TextDelta("t", "one\r\n"),
        a.ToolArgumentsDelta("c", '{"a"'),
        a.PlanUpdated("p", (a.Step("Read"),)),
        WRITE,
        a.ToolArgumentsDelta("c", ":1}"),
        a.ToolEnded("c", output="\x01" * 2_000_000),
        a.Raw("x", {"n": float("nan")}),
        a.TextDelta("t", "two"),
        a.TextEnded("u", "wrong", superseded=True),
        a.Outcome(verdict="checked"),
    ]
    async with served(agent=a.Agent(ScriptedDriver(cues)), keep_alive=0.01) as client:
        thread, outcomes, messages = await drive(client, "Go", approved=True)
    assert (outcomes, thread.text) == (["interrupt", "success"], "one\r\ntwowrong")
    assert [one["activityType"] for one in messages if one["role"] == "activity"] == ["plan", "result"]


@pytest.mark.parametrize("rig", ["codex", "claude"], indirect=True)
async def test_a_vanished_client_takes_the_agents_command_with_it(rig, workspace):
    os.mkfifo(pipe := workspace / "alive")
    prompt = rig.cli.model.script([rig.cli.shell("(echo up; sleep 100) > alive")], [say("Done")])
    agent = a.Agent(
        rig.driver, workspace=workspace, policy=a.Policy(sandbox="full_access", approvals="allow")
    )
    async with served(agent=agent) as client:
        async with client.chatting({"prompt": prompt}):
            alive = await asyncio.to_thread(pipe.open)
        with alive:
            # The pipe ends when the last process that holds it has gone.
            await asyncio.wait_for(asyncio.to_thread(alive.read), 30)
    assert len(rig.cli.model.requests[prompt]) == 1


@pytest.mark.parametrize("rig", ["codex", "claude"], indirect=True)
async def test_a_front_end_tool_reaches_the_agent(rig, workspace):
    tool = {"name": "pick", "description": "Picks a colour", "parameters": {"type": "object"}}
    prompt = rig.cli.model.script([say("Asking"), rig.cli.mcp_call("host", "pick", {"of": 3})], [say("Done")])
    async with served(agent=a.Agent(rig.driver, workspace=workspace)) as client:
        _, outcomes, messages = await drive(client, prompt, tools=[tool])
    calls = [call["function"] for message in messages for call in message.get("toolCalls", ())]
    assert (outcomes, calls) == (["success"] * 2, [{"name": "pick", "arguments": '{"of":3}'}])
    assert (said(messages, "assistant"), said(messages, "tool")) == (["Asking", "Done"], ["Teal"])
    assert "Teal" in rig.cli.model.heard(prompt)
