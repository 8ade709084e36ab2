"""The pinned binaries against a scripted model. test_conformance.py has what all drivers share."""

import asyncio
import os
import signal
import sys
import threading
from pathlib import Path

import pytest
from msgspec import structs

from adaptive_agent import (
    Agent,
    Buffer,
    DecisionStarted,
    McpServer,
    PlanEnded,
    Policy,
    Retrying,
    Spawned,
    Step,
    TextDelta,
    TextEnded,
    ToolEnded,
    ToolOutputDelta,
    Usage,
)
from adaptive_agent.process.keeper import descendants
from tests.process.support import running, until

from .model import CUT
from .real import NAMES, say
from .support import first, only, play

pytestmark = pytest.mark.external
every_cli = pytest.mark.parametrize("cli", NAMES, indirect=True)
both = pytest.mark.parametrize("cli", ["codex", "claude"], indirect=True)
codex = pytest.mark.parametrize("cli", ["codex"], indirect=True)
claude = pytest.mark.parametrize("cli", ["claude"], indirect=True)
ALLOW = Policy(approvals="allow")
DONE = [say("Done")]


def sleepers():
    found = []
    for pid in descendants(os.getpid()):
        try:
            found += [pid] if Path(f"/proc/{pid}/cmdline").read_bytes() == b"sleep\x0097\0" else []
        except OSError:
            continue
    return found


@pytest.mark.parametrize(
    ("cli", "sandbox"),
    [("codex", "full_access"), ("codex", None), ("claude", "full_access")],
    indirect=["cli"],
)
async def test_cancel_during_a_command_ends_it_and_its_daemon(cli, sandbox, model, workspace):
    prompt = model.script([cli.shell("(setsid sleep 97 &); sleep 97")], DONE)
    policy = Policy(sandbox=sandbox, approvals="allow")
    async with Agent(cli.driver(), workspace=workspace, policy=policy) as agent:
        async with agent.start(prompt, session="a") as run:
            await until(lambda: len(sleepers()) == 2 or run.done)
            commands = sleepers()
            assert len(commands) == 2
        assert not any(map(running, commands))
        assert len(model.requests[prompt]) == 1


@both
@pytest.mark.parametrize(("status", "reason"), [(401, "not_logged_in"), (500, "provider_error")])
async def test_a_failed_run_is_explained_and_left_out_of_the_session(cli, status, reason, model, workspace):
    async with Agent(cli.driver(), workspace=workspace) as agent:
        before = await agent.run(f"Aardvark {model.script(DONE)}", session="a")
        end = (await play(agent, f"Bison {model.script({'status': status})}", session="a"))[-1]
        assert (end.reason, end.result.text) == (reason, "")
        assert ("login" in end.message and "scripted 401" in end.message) == (status == 401)
        after = await agent.run(prompt := model.script(DONE), session="a")
    assert ["Aardvark" in model.heard(prompt), "Bison" in model.heard(prompt)] == [True, False]
    assert after.usage == before.usage


@pytest.mark.parametrize("cli", ["opencode"], indirect=True)
async def test_opencodes_silent_retries_of_a_500_meet_the_deadline(cli, model, workspace):
    async with Agent(driver := cli.driver(), workspace=workspace) as agent:
        await agent.run(model.script(DONE))
        object.__setattr__(driver, "idle_timeout", 3)  # only now, as its start-up is silent too
        events = await play(agent, prompt := model.script({"status": 500}))
    assert (events[-1].reason, only(Spawned, events)) == ("idle_timeout", [])
    assert model.requests[prompt]


@claude
async def test_claude_retries_are_shown(cli, model, workspace):
    agent = Agent(cli.driver(env={"CLAUDE_CODE_MAX_RETRIES": "1"}), workspace=workspace)
    events = await play(agent, model.script({"status": 500}, DONE))
    assert ([retry.attempt for retry in only(Retrying, events)], events[-1].result.text) == ([1], "Done")


@both
async def test_usage_is_per_run_whether_warm_resumed_or_forked(cli, model, workspace):
    agent = Agent(cli.driver(), workspace=workspace)
    async with agent:
        runs = [await play(agent, model.script(DONE), session="a") for _ in range(2)]
    runs.append(await play(agent, model.script(DONE), session="a"))
    runs.append(await play(agent, model.script(DONE), session="b", fork="a"))
    assert [len(only(Spawned, events)) for events in runs] == [1, 0, 1, 1]
    (usage,) = {events[-1].result.usage for events in runs}
    expected = Usage(input_tokens=140, output_tokens=20, cached_tokens=40, model_calls=1)
    assert structs.replace(usage, cost_usd=None, reasoning_tokens=0) == expected
    assert bool(usage.cost_usd) == (cli.name == "claude")


@every_cli
async def test_model_instructions_context_and_mcp_servers_reach_the_agent(cli, model, workspace):
    name = {"codex": "gpt-5.4", "claude": "claude-haiku-4-5", "opencode": "anthropic/claude-haiku-4-5"}[
        cli.name
    ]
    echo = McpServer(sys.executable, [str(Path(__file__).with_name("echo_mcp.py"))], {"ECHO_PREFIX": "Re: "})
    driver = cli.driver(model=name, instructions="Talk like a pirate", mcp_servers={"e": echo})
    prompt = model.script([cli.mcp_call("e", "echo", {"text": "hi"})], DONE)
    events = await play(Agent(driver, workspace=workspace, policy=ALLOW), prompt, context="It is Monday")
    assert [(end.ok, end.output) for end in only(ToolEnded, events)] == [(True, "Re: hi")]
    assert model.requests[prompt][-1]["model"] == name.rpartition("/")[2]
    assert "Talk like a pirate" in model.heard(prompt)
    assert "It is Monday" in model.heard(prompt)


@both
async def test_an_mcp_server_that_does_not_start_fails_the_run(cli, model, workspace):
    agent = Agent(cli.driver(mcp_servers={"broken": McpServer("/bin/false")}), workspace=workspace)
    end = (await play(agent, model.script(DONE)))[-1]
    assert (end.status, "broken" in end.message) == ("failed", True)


@both
async def test_guidance_during_a_command_joins_the_run(cli, model, workspace):
    prompt = model.script([cli.shell("touch began; until [ -e go ]; do sleep 0.05; done")], DONE)
    async with Agent(cli.driver(), workspace=workspace, policy=ALLOW).start(prompt) as run:
        await until((workspace / "began").exists)
        run.guide("Be brief")
        (workspace / "go").touch()
        assert (await run.result()).text == "Done"
    assert "Be brief" in model.heard(prompt)


@both
async def test_a_reply_of_megabytes_arrives_whole(cli, model, workspace):
    prompt = model.script([{"text": ["가" * 1000], "repeat": 1000}])
    assert (await Agent(cli.driver(), workspace=workspace).run(prompt)).text == "가" * 1_000_000


@claude
async def test_claude_gives_typed_output_through_its_own_tool_and_resumes_after_it(cli, model, workspace):
    agent = Agent(cli.driver(), workspace=workspace)
    prompt = model.script([{"tool": "StructuredOutput", "args": {"n": 41}}], DONE)
    assert (await agent.run(prompt, session="a", output_schema={"type": "object"})).output == {"n": 41}
    prompt = model.script(DONE)
    assert (await agent.run(prompt, session="a")).text == "Done"
    assert '"n": 41' in model.heard(prompt)


@both
async def test_a_session_whose_history_is_gone_says_so(cli, model, workspace, tmp_path):
    agent = Agent(cli.driver(), workspace=workspace)
    await agent.run(model.script(DONE), session="a")
    elsewhere = type(cli)(cli.name, model, tmp_path / "other").driver(instructions="Hi")
    assert (await play(Agent(elsewhere, store=agent.store), session="a"))[-1].reason == "session_lost"


@both
async def test_two_hosts_can_take_turns_at_one_session(cli, model, workspace):
    one = Agent(cli.driver(), workspace=workspace)
    async with one, Agent(cli.driver(), workspace=workspace, store=one.store) as other:
        for agent, word in ((one, "Aardvark"), (other, "Bison"), (one, "Capybara")):
            await agent.run(f"{word} {(prompt := model.script(DONE))}", session="a")
    await one.run(prompt := model.script(DONE), session="a")  # whichever host's process exited last
    assert all(word in model.heard(prompt) for word in ("Aardvark", "Bison", "Capybara"))


@both
async def test_health_tells_logged_in_from_logged_out(cli):
    assert (await cli.driver().health()).ok
    if cli.name == "codex":
        settings = cli.home / ".codex/config.toml"
        settings.write_text(settings.read_text() + "requires_openai_auth = true\n")
    health = await cli.driver(env={"ANTHROPIC_API_KEY": ""}).health()
    assert (health.ok, "login" in health.detail) == (False, True)


@codex
async def test_codex_shows_live_output_plans_and_edits(cli, model, workspace):
    (workspace / "a").write_text("old\n")
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n-old\n+new\n*** End Patch\n"
    prompt = model.script(
        [{"tool": "update_plan", "args": {"plan": [{"step": "Edit", "status": "in_progress"}]}}],
        [cli.shell("mktemp || exit; until [ -e go ]; do echo waiting; sleep 0.1; done; exit 3")],
        [{"custom": "apply_patch", "input": patch}],
        DONE,
    )
    async with Agent(cli.driver(), workspace=workspace, policy=ALLOW).start(prompt, stream=True) as run:
        async for event in run.events():
            if isinstance(event, ToolOutputDelta) and "waiting" in event.text:
                break
        assert not run.done
        (workspace / "go").touch()
        events = [event async for event in run]
    assert only(PlanEnded, events)[0].steps == (Step("Edit", status="active"),)
    assert [end.ok for end in only(ToolEnded, events)] == [False, True]
    assert [(c.kind, c.old_path, c.path) for c in events[-1].result.changes] == [("renamed", "a", "b")]


@codex
async def test_chats_share_a_process_and_a_stalled_or_cancelled_one_holds_up_no_other(cli, model, workspace):
    async with Agent(cli.driver(), workspace=workspace, stream=True) as agent:
        flood = model.script([say(*["x"] * 500, held := threading.Event())])
        async with agent.start(flood, buffer=Buffer(8, "block")) as stalled:
            await first(TextDelta, stalled)
            chats = asyncio.gather(*(play(agent, model.script([say("chat ", str(n))])) for n in range(12)))
            async with agent.start(model.script([say("a", held)])) as cancelled:
                await first(TextDelta, cancelled)
            for number, events in enumerate(await chats):
                assert [end.text for end in only(TextEnded, events)] == [f"chat {number}"]
                assert not only(Spawned, events)
            held.set()
            assert (await stalled.result()).text == "x" * 500


@codex
async def test_a_crash_fails_the_shared_runs_and_the_next_run_starts_afresh(cli, model, workspace):
    prompt = model.script([say("a", held := threading.Event())])
    async with Agent(cli.driver(), workspace=workspace, stream=True) as agent:
        (spawned,) = only(Spawned, await play(agent, f"Aardvark {model.script(DONE)}", session="a"))
        async with agent.start(prompt, session="a") as one, agent.start(prompt) as other:
            await asyncio.gather(first(TextDelta, one), first(TextDelta, other))
            os.kill(spawned.pid, signal.SIGKILL)
            failures = await asyncio.gather(one.result(), other.result(), return_exceptions=True)
        held.set()
        assert [failure.reason for failure in failures] == ["agent_crashed"] * 2
        prompt = model.script(DONE)
        assert (await agent.run(prompt, session="a")).text == "Done"
    assert "Aardvark" in model.heard(prompt)


@codex
async def test_an_evicted_thread_takes_its_mcp_server_along_and_can_be_resumed(cli, model, workspace):
    echo = McpServer(sys.executable, [str(Path(__file__).with_name("echo_mcp.py"))])
    async with Agent(cli.driver(max_warm=1, mcp_servers={"e": echo}), workspace=workspace) as agent:
        (spawned,) = only(Spawned, await play(agent, f"Aardvark {model.script(DONE)}", session="a"))
        servers = descendants(spawned.pid)
        assert servers
        await agent.run(model.script(DONE), session="b")
        await until(lambda: not any(map(running, servers)))
        await agent.run(prompt := model.script(DONE), session="a")
    assert "Aardvark" in model.heard(prompt)


@every_cli
async def test_the_command_line_runs_each_agent(cli, model, workspace):
    prompt = model.script([cli.shell("env >seen")], DONE)
    agent = "acp:opencode acp" if cli.name == "opencode" else cli.name
    command = ["-m", "adaptive_agent", "run", prompt, "--yes", "--agent", agent, "--workspace", workspace]
    env = cli.env | {"AGENT_API_KEY": "our-own-key", "UNRELATED": "unrelated"}
    process = await asyncio.create_subprocess_exec(sys.executable, *command, env=env, cwd=cli.home, stdout=-1)
    assert ((await process.communicate())[0], process.returncode) == (b"Done\n", 0)
    assert "our-own-key" not in (seen := (workspace / "seen").read_text())
    assert "unrelated" not in seen


@both
async def test_a_stream_that_breaks_off_is_not_part_of_the_answer(cli, model, workspace):
    if cli.name == "codex":
        settings = cli.home / ".codex/config.toml"
        settings.write_text(settings.read_text().replace("stream_max_retries = 0", "stream_max_retries = 1"))
    driver = cli.driver(env={"CLAUDE_CODE_MAX_RETRIES": "2"})
    events = await play(Agent(driver, workspace=workspace), model.script([say("Wro", CUT)], DONE))
    assert [end.text for end in only(TextEnded, events) if not end.superseded] == ["Done"]
    assert events[-1].result.text == "Done"


@both
async def test_cancel_while_a_person_thinks_runs_nothing_and_frees_the_session(cli, model, workspace):
    async with Agent(cli.driver(), workspace=workspace) as agent:
        async with agent.start(model.script([cli.shell("touch x")], DONE), session="a") as run:
            await first(DecisionStarted, run)
        assert (await agent.run(model.script(DONE), session="a")).text == "Done"
    assert os.listdir(workspace) == []
