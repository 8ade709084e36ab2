"""`--agent` with the pinned agent CLIs, whose model is scripted on loopback."""

import pytest

from tests.drivers.real import LoopbackModel, RealCli, say

pytestmark = pytest.mark.external


@pytest.mark.parametrize(
    ("name", "agent"), [("codex",) * 2, ("claude",) * 2, ("opencode", "acp:opencode acp")]
)
def test_another_agent_does_a_task_with_saved_skills_at_hand(cli, name, agent):
    skill = cli.folder / "skills/double"
    skill.mkdir(parents=True)
    (skill / "tool.py").write_text("def run(input):\n    return input['n'] * 2\n")
    (skill / "manifest.json").write_text(
        '{"name": "double", "description": "Double n", "inputSchema": {"type": "object"}, "trustedStatus": '
        '"persisted", "createdAt": "2026-01-01T00:00:00+00:00", "updatedAt": "2026-01-01T00:00:00+00:00"}'
    )
    with LoopbackModel() as model:
        real = RealCli(name, model, cli.folder / "home")
        marker = model.script(
            [real.write(cli.workspace / "a.txt", "한글\n")],
            [real.mcp_call("skills", "double", {"n": 617})],
            [say("다 ", "했습니다.")],
        )
        done = cli.spawn("run", f"Go {marker}", "--agent", agent, "--yes", env=real.env)
    assert (done.code, done.out) == (0, "다 했습니다.\n"), done.err
    assert (cli.workspace / "a.txt").read_text() == "한글\n"
    assert "1234" in cli.log("tool_call")[-1]["toolOutput"]
