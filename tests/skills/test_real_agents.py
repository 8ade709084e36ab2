"""The builder saves a skill, and the real agent CLIs call it over MCP. Only their model is scripted."""

import json

import pytest

from adaptive_agent import Agent, Policy, ToolEnded
from tests.drivers.real import LoopbackModel, RealCli, say

from .support import SORT, SORT_INPUT, SORTED, TOTAL, Session, calls, creates, responds

pytestmark = pytest.mark.external


@pytest.fixture
def hosted(library, workspace, tmp_path):
    """Has an agent call one skill. Gives what its model was told, and the run's events."""

    async def hosted(name, skill, input, **options):
        with LoopbackModel() as model:
            cli = RealCli(name, model, tmp_path / "home")
            known_as = skill.replace("-", "_") if name == "codex" else skill  # as its model is told
            marker = model.script([cli.mcp_call("skills", known_as, input)], [say("Done")])
            agent = Agent(cli.driver(skills=library.root), workspace=workspace, **options)
            async with agent.start(f"Go {marker}") as run:
                events = [event async for event in run]
                await run.result()
            return model.heard(marker), events

    return hosted


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
async def test_an_agent_gets_the_right_result_from_a_skill_that_the_builder_saved(
    hosted, library, workspace, name
):
    replies = creates(TOTAL), calls("total-sales", path="sales.csv"), responds("500")
    await Session(library, workspace, *replies).run("Add up the amounts in sales.csv")
    (workspace / "may.csv").write_text("region,amount\nwest,7000001\nwest,654320\n")
    heard, events = await hosted(name, "total-sales", {"path": "may.csv"}, policy=Policy(approvals="allow"))
    assert "7654321" in heard
    [call] = [event for event in events if isinstance(event, ToolEnded)]
    assert (call.ok, json.loads(call.output)) == (True, {"total": 7654321})
    assert library.load("total-sales").uses == 1


@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize("allow", [True, False])
async def test_a_skills_write_is_previewed_to_the_host(hosted, library, workspace, name, allow):
    library.save(SORT)
    previews = []

    def decide(decision):
        if "created sorted.csv" not in f"{decision.request.title}{decision.request.detail}":
            return True  # the agent's own question about calling the tool
        previews.append(decision)
        return allow

    await hosted(name, "sort-sales", SORT_INPUT, policy=Policy(approvals="ask"), on_decision=decide)
    assert len(previews) == 1
    assert [path.read_text() for path in workspace.glob("sorted.csv")] == [SORTED] * allow
