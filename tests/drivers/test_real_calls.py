"""What one call may be given and may spend, on the pinned binaries."""

import json
import threading

import pydantic
import pytest

from adaptive_agent import (
    Agent,
    Allow,
    Budget,
    DecisionEnded,
    DecisionStarted,
    McpServer,
    PlanEnded,
    Policy,
    Spawned,
    Step,
    TextDelta,
    Tool,
    ToolEnded,
)
from tests.core.support import remote_mcp

from .real import say
from .support import first, only, play
from .test_real import ALLOW, DONE, both, claude, codex, every_cli
from .test_real_policy import ECHO

pytestmark = pytest.mark.external


def stock(item: str) -> dict:
    """How many are left."""
    return {"left": 73}


@every_cli
async def test_what_one_call_is_given_lasts_for_that_call(cli, model, workspace):
    other = {"codex": "gpt-5.4", "claude": "claude-sonnet-4-6", "opencode": "anthropic/claude-opus-4-5"}[
        cli.name
    ]
    given = {"model": other, "effort": "high", "instructions": "Talk like a pirate", "env": {"WHO": "Ada"}}
    look = [cli.shell('echo "[$WHO]" >>who')]
    prompts = [model.script(DONE), model.script(look, [cli.mcp_call("host", "stock", {"item": "x"})], DONE)]
    prompts.append(model.script(look, DONE))
    async with Agent(cli.driver(), workspace=workspace, policy=ALLOW) as agent:
        await agent.run(prompts[0], session="a")
        events = await play(agent, prompts[1], session="a", tools=[stock], **given)
        await agent.run(prompts[2], session="a")
    before, during, after = (model.requests[prompt][-1] for prompt in prompts)

    def choice(body):
        return body["model"], (body.get("reasoning") or body.get("output_config") or {}).get("effort")

    assert choice(during) == (other.rpartition("/")[2], "high")
    assert choice(after) == choice(before)
    assert (workspace / "who").read_text() == "[Ada]\n[]\n"
    assert (only(ToolEnded, events)[-1].name, only(ToolEnded, events)[-1].output) == ("stock", '{"left":73}')
    offered = ["How many are left." in json.dumps(body["tools"]) for body in (before, during, after)]
    assert offered == [False, True, False]
    assert "Talk like a pirate" in json.dumps(during)
    assert "pirate" not in json.dumps(after) or "no longer apply" in json.dumps(after)


@every_cli
async def test_an_approval_for_the_session_holds_on_a_warm_process_and_no_other(cli, model, workspace):
    def twice():
        return model.script(*([cli.mcp_call("host", "stock", {"item": item})] for item in "ab"), DONE)

    async with Agent(cli.driver(), workspace=workspace, tools=[stock]) as agent:
        await agent.run(twice(), session="a", on_decision=lambda _: Allow("session"))
        events = await play(agent, twice(), session="a", on_decision=lambda _: False)
        assert ([end.by for end in only(DecisionEnded, events)], only(Spawned, events)) == (
            ["session"] * 2,
            [],
        )
        assert (await agent.run(twice(), session="b")).attention[0].message == "Not approved: Call stock"


@both
async def test_no_host_tool_runs_before_the_plan_is_approved(cli, model, workspace):
    tools = [Tool.of(stock, needs_approval=False)]
    agent = Agent(cli.driver(), workspace=workspace, tools=tools, policy=Policy(plan_review=True))
    events = await play(agent, model.script([cli.mcp_call("host", "stock", {"item": "x"})], DONE))
    assert [end.ok for end in only(ToolEnded, events)] == [False]


@both
async def test_an_mcp_call_is_asked_about_in_one_form(cli, model, workspace):
    agent = Agent(cli.driver(mcp_servers={"e": ECHO}), workspace=workspace, on_decision=lambda _: True)
    events = await play(agent, model.script([cli.mcp_call("e", "echo", {"text": "hi"})], DONE))
    (asked,), (call,) = (one.request for one in only(DecisionStarted, events)), only(ToolEnded, events)
    assert (asked.subject, asked.detail, asked.tool_id) == ("mcp__e__echo", '{"text":"hi"}', call.id)


@every_cli
async def test_a_remote_mcp_server_gets_its_headers(cli, model, workspace):
    async with remote_mcp() as url:
        driver = cli.driver(mcp_servers={"r": McpServer(url=url, headers={"X-Who": "Ada"})})
        prompt = model.script([cli.mcp_call("r", "who", {})], DONE)
        events = await play(Agent(driver, workspace=workspace, policy=ALLOW), prompt)
    assert [(end.ok, end.output) for end in only(ToolEnded, events)] == [(True, "Ada")]


class Finding(pydantic.BaseModel):
    line: int = pydantic.Field(ge=1)
    note: str = "none"


class Review(pydantic.BaseModel):
    findings: list[Finding]


@codex
async def test_an_ordinary_type_passes_strict_mode_and_one_with_no_strict_form_is_prompted(
    cli, model, workspace
):
    async with Agent(cli.driver(), workspace=workspace) as agent:
        prompt = model.script([say('{"findings": [{"line": 3, "note": null}]}')])
        assert (await agent.run(prompt, output_schema=Review)).output == Review(findings=[Finding(line=3)])
        assert model.requests[prompt][-1]["text"]["format"]["strict"]
        prompt = model.script([say('{"a": 1}')])
        assert (await agent.run(prompt, output_schema=dict[str, int])).output == {"a": 1}
        assert "additionalProperties" in model.heard(prompt)


@both
async def test_a_cancelled_run_reports_what_it_spent_and_the_next_does_not(cli, model, workspace):
    stalled = [say("a", held := threading.Event())]
    async with Agent(cli.driver(), workspace=workspace, policy=ALLOW, stream=True) as agent:
        usual = (await agent.run(model.script(DONE), session="a")).usage
        async with agent.start(model.script(*[[cli.shell("true")]] * 3, stalled), session="a") as run:
            await first(TextDelta, run)
            await run.cancel()
            spent = [event async for event in run][-1].result.usage
        held.set()
        assert (await agent.run(model.script(DONE), session="a")).usage == usual
    assert (spent.input_tokens >= 3 * 140, spent.output_tokens >= 3 * 20) == (True, True)
    assert cli.name == "codex" or spent.cost_usd >= 2.99 * usual.cost_usd


@both
async def test_caps_and_a_rate_limit_end_a_run_with_their_own_reason(cli, model, workspace):
    price = (lambda usage: usage.output_tokens / 20_000) if cli.name == "codex" else None
    async with Agent(cli.driver(), workspace=workspace, policy=ALLOW) as agent:
        for budget in (Budget(tokens=400), Budget(cost_usd=0.002, price=price)):
            end = (await play(agent, model.script([cli.shell("true")]), budget=budget))[-1]
            assert (end.reason, 3 <= end.result.usage.model_calls <= 6) == ("budget", True)
        assert (await play(agent, model.script({"status": 429})))[-1].reason == "rate_limited"
        end = (await play(agent, model.script({"status": 400, "message": "No such luck"})))[-1]
        assert end.message.endswith("No such luck")


@claude
async def test_a_rejected_answer_does_not_cost_the_session(cli, model, workspace):
    agent, schema = Agent(cli.driver(), workspace=workspace), {"type": "object"}
    good = [{"tool": "StructuredOutput", "args": {}}]
    async with agent:
        ends = [
            (await play(agent, f"{word} {model.script(*replies)}", session="a", output_schema=schema))[
                -1
            ].reason
            for word, replies in [
                ("Aardvark", [good, DONE]),
                ("Bison", [DONE]),
                ("Capybara", [good, DONE]),
                ("Dodo", [{"status": 400}]),
            ]
        ]
    assert ends == [None, "invalid_output", None, "provider_error"]
    await agent.run(prompt := model.script(DONE), session="a")
    assert [word in model.heard(prompt) for word in ("Aardvark", "Bison", "Capybara")] == [True, False, True]


@claude
async def test_claudes_tasks_are_a_plan_that_lasts_across_turns(cli, model, workspace):
    agent = Agent(cli.driver(), workspace=workspace)
    made = [
        [{"tool": "TaskCreate", "args": {"subject": title, "description": title}}]
        for title in ("Read", "Edit")
    ]
    await agent.run(model.script(*made, DONE), session="a")
    done = [{"tool": "TaskUpdate", "args": {"taskId": "1", "status": "completed"}}]
    events = await play(agent, model.script(done, DONE), session="a")
    assert only(PlanEnded, events)[0].steps == (Step("Read", status="done"), Step("Edit"))


@codex
async def test_codexs_default_model_is_shown_host_tools_and_calls_them_from_code(cli, model, workspace):
    settings = cli.home / ".codex/config.toml"
    settings.write_text(settings.read_text().partition("\n")[2])  # less the line that names a model
    prompt = model.script(
        [{"custom": "exec", "input": "text(await tools.mcp__host__stock({item: 'x'}))"}], DONE
    )
    events = await play(Agent(cli.driver(), workspace=workspace, tools=[stock], policy=ALLOW), prompt)
    assert "How many are left." in json.dumps(model.requests[prompt][0])
    assert [(end.name, end.output) for end in only(ToolEnded, events)] == [("stock", '{"left":73}')]


@claude
async def test_a_subagents_tokens_count(cli, model, workspace):
    task = {
        "description": "Look",
        "prompt": "Look",
        "subagent_type": "general-purpose",
        "run_in_background": False,
    }
    agent = Agent(cli.driver(), workspace=workspace, policy=ALLOW)
    usage = (await agent.run(model.script([{"tool": "Agent", "args": task}], DONE))).usage
    assert (usage.input_tokens, usage.output_tokens) == (3 * 140, 3 * 20)
