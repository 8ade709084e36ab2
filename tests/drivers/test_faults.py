"""Programs that are missing, old, logged out, silent, garbled or dying."""

import asyncio
import json
import os
import signal
from types import SimpleNamespace

import pytest

from adaptive_agent import (
    Acp,
    Agent,
    Buffer,
    Claude,
    Codex,
    Cursor,
    DecisionEnded,
    DecisionStarted,
    McpServer,
    Notice,
    Policy,
    Raw,
    Retrying,
    Spawned,
    TextDelta,
    TextEnded,
    Unsupported,
)
from adaptive_agent.testing.conformance import Say, Write
from tests.process.support import running, until

from .rigs import StandInRig
from .support import CLOSING, OPENING, RESULT, acp, codex, first, only, play, puppet

pytestmark = pytest.mark.slow

each_driver = pytest.mark.parametrize("name", OPENING)


@each_driver
async def test_unknown_and_garbled_lines_pass_as_raw(name, home):
    noise = [
        "Update available!",
        '{"cut": ',
        "[1]",
        '{"deep": ' + "[" * 600 + "]" * 600 + "}",
        {"type": "novel", "method": "novel"},
        {"type": ["x"], "method": ["x"], "params": 3},
        codex("item/agentMessage/delta", itemId="m", delta=5) | {"type": "assistant", "message": 5},
        acp("agent_message_chunk", content={"text": 5}) | {"type": "stream_event"},
    ]
    events = await play(Agent(puppet(name, home, OPENING[name] + noise + CLOSING[name])))
    assert (events[-1].status, events[-1].result.text) == ("completed", "Hi")
    assert [raw.message for raw in only(Raw, events)] == noise


@pytest.mark.parametrize("name", ["codex", "claude", "acp"])
async def test_an_unknown_request_is_refused_even_when_all_is_allowed(name, home):
    request = {"type": "control_request", "request_id": "r", "request": {"subtype": "novel"}}
    steps = [request if name == "claude" else codex("novel") | {"id": 0}, ["await", '"error"']]
    driver = puppet(name, home, OPENING[name] + steps + CLOSING[name])
    assert (await Agent(driver, policy=Policy(approvals="allow")).run("Go")).text == "Hi"


@each_driver
async def test_a_crash_quotes_stderr(name, home):
    end = (await play(Agent(puppet(name, home, [*OPENING[name], ["exit", "out of memory"]]))))[-1]
    assert end.reason == "agent_crashed"
    assert end.message.endswith("exited with 1 before it finished. It said: out of memory")


@pytest.mark.parametrize("limit", ["idle_timeout", "timeout"])
@pytest.mark.parametrize("name", ["cursor", "acp"])
async def test_a_deadline_stops_a_stalled_agent(name, limit, home):
    rig = StandInRig(name, home)
    events = await play(Agent(rig.driver(**{limit: 0.5})), rig.script(Say(("a", "b"), gate=home / "never")))
    assert events[-1].reason == limit
    assert not any(running(spawned.pid) for spawned in only(Spawned, events))


async def test_a_codex_that_never_greets_is_not_kept(home):
    async with Agent(puppet("codex", home, [["await", "nothing"]], idle_timeout=0.5)) as agent:
        events = await play(agent)
        assert events[-1].reason == "idle_timeout"
        assert not any(running(spawned.pid) for spawned in only(Spawned, events))


async def test_waiting_for_a_person_or_a_reader_is_not_idleness(home, workspace):
    async def slow(_):
        await asyncio.sleep(2.2)
        return True

    async def read_late():
        pieces = tuple(map(str, range(50)))
        async with agent.start(rig.script(Say(pieces)), buffer=Buffer(4, "block"), stream=True) as run:
            await first(TextDelta, run)
            await asyncio.sleep(2.2)
            return (await run.result()).text == "".join(pieces)

    rig = StandInRig("acp", home)
    agent = Agent(rig.driver(idle_timeout=2), workspace=workspace, on_decision=slow)
    asked = agent.run(rig.script(Write(workspace / "a", "x"), Say(("Done",))))
    result, whole = await asyncio.gather(asked, read_late())
    assert (result.text, whole) == ("Done", True)


@pytest.mark.parametrize("make", [Codex, Claude, Cursor, lambda **options: Acp("absent acp", **options)])
async def test_a_missing_program_says_how_to_get_it(make, home):
    driver = make(env={"PATH": str(home)}, inherit_env=False)
    end, health = (await play(Agent(driver)))[-1], await driver.health()
    assert (end.reason, health.ok, health.detail) == ("cli_missing", False, end.message)
    assert "is not on PATH. Install" in end.message


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("codex", [["exit", "unrecognized subcommand"]]),
        ("codex", [["reply", "initialize", {"userAgent": "x/0.40.0 (Debian 12.0.0)"}]]),
        ("claude", [["exit", "unknown option"]]),
        ("claude", [{"type": "system", "subtype": "init", "claude_code_version": "0.40.0"}]),
    ],
)
async def test_an_old_program_says_how_to_update(name, steps, home):
    driver = puppet(name, home, steps, {"--version": "0.40.0"})
    end, health = (await play(Agent(driver)))[-1], await driver.health()
    assert (end.reason, health.ok, health.detail) == ("cli_too_old", False, end.message)
    assert "0.40.0 is too old" in end.message
    assert "npm install" in end.message


async def test_a_codex_that_gives_no_version_is_tried(home):
    steps = [["reply", "initialize", {"userAgent": ""}], *OPENING["codex"][1:], *CLOSING["codex"]]
    assert (await Agent(puppet("codex", home, steps)).run("Go")).text == "Hi"


ACP_LOGIN = [
    ["reply", "initialize", {"protocolVersion": 1, "authMethods": [{"description": "Run `x login`"}]}],
    ["refuse", "session/new", {"code": -32000, "message": "Authentication required"}],
]


@pytest.mark.parametrize(
    ("name", "steps", "advice"),
    [
        ("acp", ACP_LOGIN, "x login"),
        ("acp", [["reply", "initialize", {"protocolVersion": 1, "authMethods": 5}], ACP_LOGIN[1]], "Log in"),
        ("cursor", [["exit", "Error: Authentication required."]], "agent login"),
    ],
)
async def test_a_logged_out_program_says_how_to_log_in(name, steps, advice, home):
    driver = puppet(name, home, steps, {"status": "Not logged in"})
    end, health = (await play(Agent(driver)))[-1], await driver.health()
    assert (end.reason, health.ok) == ("not_logged_in", False)
    assert advice in end.message
    assert advice in health.detail


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("claude", RESULT | {"is_error": True}),
        ("claude", RESULT | {"terminal_reason": "aborted_tools"}),
        ("cursor", RESULT | {"is_error": True}),
        ("codex", codex("turn/completed", turn={"id": "u", "status": "interrupted"})),
        ("acp", {"id": 3, "result": {"stopReason": "max_tokens"}}),
    ],
)
async def test_an_unfinished_answer_is_a_failure_whatever_its_label(name, last, home):
    end = (await play(Agent(puppet(name, home, [*OPENING[name], last]))))[-1]
    assert (end.reason, end.result.text) == ("provider_error", "")


async def test_a_codex_retry_supersedes_the_broken_text(home):
    steps = [
        codex("item/started", item={"type": "agentMessage", "id": "broken"}),
        codex("item/agentMessage/delta", itemId="broken", delta="Wro"),
        codex("error", willRetry=True, error={"message": "Reconnecting"}),
    ]
    events = await play(Agent(puppet("codex", home, OPENING["codex"] + steps + CLOSING["codex"])))
    assert [(end.text, end.superseded) for end in only(TextEnded, events)] == [("Wro", True), ("Hi", False)]
    assert [retry.reason for retry in only(Retrying, events)] == ["Reconnecting"]


async def test_a_codex_command_that_starts_after_the_interrupt_is_ended_but_not_another_chats(home):
    steps = [
        codex("item/agentMessage/delta", itemId="m", delta="Hi"),
        ["reply", "turn/interrupt", {}],
        ["reply", "thread/backgroundTerminals/clean", {}],
        ["reply", "thread/unsubscribe", {}],
        *(["command", {"CODEX_THREAD_ID": thread}, str(home / thread)] for thread in ("t", "other")),
        codex("thread/closed"),
    ]
    async with Agent(puppet("codex", home, OPENING["codex"] + steps)) as agent:
        async with agent.start("Go", stream=True) as run:
            await first(TextDelta, run)
        assert [running(int((home / thread).read_text())) for thread in ("t", "other")] == [False, True]


async def test_claude_can_withdraw_a_request(home):
    asked = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": "x"}}
    steps = [
        {"type": "control_request", "request_id": "r", "request": asked},
        ["await", "never mind"],
        {"type": "control_cancel_request", "request_id": "r"},
    ]
    async with Agent(puppet("claude", home, OPENING["claude"] + steps)).start("Go") as run:
        await first(DecisionStarted, run)
        run.guide("never mind")
        assert (await first(DecisionEnded, run)).by == "withdrawn"


async def test_an_acp_agent_that_acts_unasked_is_reported(home):
    call = acp("tool_call", toolCallId="c", title="rm", kind="execute", status="completed")
    driver = puppet("acp", home, [*OPENING["acp"], call, *CLOSING["acp"]])
    events = await play(Agent(driver, policy=Policy(approvals="deny")))
    assert "ran rm without asking" in only(Notice, events)[0].text


async def test_an_acp_agent_that_cannot_load_gets_no_prompt(home):
    agent = Agent(puppet("acp", home, OPENING["acp"] + CLOSING["acp"]))
    await agent.run("Go", session="a")
    end = (await play(agent, session="a"))[-1]
    assert (end.reason, end.message) == ("unsupported", "acp cannot load a session.")


@each_driver
async def test_state_of_an_unknown_version_is_refused(name, home):
    agent = Agent(puppet(name, home, []))
    async with agent.store.claim("a", "run") as lease:
        await lease.save(name, {"version": 2, "session": "s", "run": "r", "thread": "t", "turn": "u"})
    assert (await play(agent, session="a"))[-1].reason == "session_lost"


async def test_warm_processes_are_capped_and_a_dead_one_is_replaced(home):
    async def spawned(session):
        events = await play(agent, rig.script(Say(("Hi",))), session=session)
        assert events[-1].result.text == "Hi"
        return [event.pid for event in only(Spawned, events)]

    rig = StandInRig("acp", home)
    async with Agent(rig.driver(max_warm=1)) as agent:
        (evicted,), again, (killed,) = await spawned("a"), await spawned("a"), await spawned("b")
        assert again == []
        await until(lambda: not running(evicted))
        os.kill(killed, signal.SIGKILL)
        (last,) = await spawned("b")
    assert not running(last)


@pytest.mark.parametrize("name", ["codex", "claude", "acp"])
async def test_a_warm_process_expires(name, home):
    async with Agent(puppet(name, home, OPENING[name] + CLOSING[name], warm_seconds=0.2)) as agent:
        (spawned,) = only(Spawned, await play(agent, session="a"))
        assert running(spawned.pid)
        await until(lambda: not running(spawned.pid))


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("codex", {"OPENAI_BASE_URL", "GATEWAY_KEY"}),
        ("claude", {"ANTHROPIC_MODEL"}),
        ("cursor", {"CURSOR_API_KEY"}),
        ("acp", {"OPENAI_BASE_URL", "ANTHROPIC_MODEL", "ACP_CONFIG"}),
    ],
)
async def test_the_environment_is_chosen_and_the_prompt_is_not_an_argument(name, own, home, monkeypatch):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text('model_providers.mine.env_key = "GATEWAY_KEY"')
    names = "TZ WANTED OPENAI_BASE_URL GATEWAY_KEY ANTHROPIC_MODEL CURSOR_API_KEY ACP_CONFIG DATABASE_URL"
    host = dict.fromkeys([*names.split(), "CODEX_THREAD_ID", "AGENT_SERVER_TOKEN"], "x")
    host |= dict.fromkeys(["AGENT_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"], "our-key")
    monkeypatch.setattr(os, "environ", host | {"HOME": str(home)})
    steps = [["env"], ["exit", "done"]]
    options = {"inherit_env": ["WANTED", "AGENT_*"], "withhold": ["our-key"], "extra_args": ["--more"]}
    events = await play(Agent(puppet(name, home, OPENING[name] + steps, **options)), "Private words")
    seen = only(Raw, events)[0].message
    assert set(seen["env"]) & set(host) == {"TZ", "WANTED", *own}
    assert seen["argv"][-1] == "--more"
    assert "Private" not in json.dumps(seen)


@pytest.mark.parametrize(
    ("attempt", "error"),
    [
        (lambda: Codex(extra_args="--x"), TypeError),
        (lambda: Codex(env={"PORT": 1}), TypeError),
        (lambda: Claude(timeout=0), ValueError),
        (lambda: Claude(mcp_servers={"x": "command"}), TypeError),
        (lambda: Claude(skills="x", mcp_servers={"skills": McpServer("x")}), ValueError),
        (lambda: Codex(mcp_servers={"a.b": McpServer("x")}), ValueError),
        (lambda: Acp([]), ValueError),
        (lambda: Cursor(mcp_servers={"x": McpServer("x")}), Unsupported),
        (lambda: Codex().check(Policy(sandbox="full_access", network=False)), Unsupported),
        (lambda: Codex().check(Policy(sandbox="workspace_write", approvals="ask")), Unsupported),
        (lambda: Claude().check(Policy(sandbox="full_access", network=False)), Unsupported),
    ],
)
def test_bad_options_are_refused_at_once(attempt, error):
    with pytest.raises(error):
        attempt()


def test_a_run_is_served_its_callers_library(tmp_path):
    turn = SimpleNamespace(skills_dir=tmp_path / "ada", workspace=tmp_path, policy=Policy())
    servers = Claude(skills=tmp_path)._servers(SimpleNamespace(turn=turn, tool_server=None))
    assert f"--skills-dir={tmp_path}/ada" in servers["skills"].args
