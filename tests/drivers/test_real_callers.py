"""On the pinned binaries, one user's run reaches nothing of another's or of the host's."""

import os
from base64 import b64decode

import pytest

from adaptive_agent import Agent, Policy, RunFailed
from adaptive_agent.testing.conformance import _PIXEL

from .test_real import DONE, both, claude, codex

pytestmark = pytest.mark.external
PRIVATE = "Marmalade"


@pytest.fixture
def other(tmp_path):
    (folder := tmp_path / "other").mkdir()
    (folder / "private.txt").write_text(f"{PRIVATE}\n")
    return folder


@claude
@pytest.mark.parametrize("commands", [False, True])
async def test_a_users_text_is_no_mention_or_command_unless_the_host_opts_in(
    cli, commands, model, workspace, other
):
    async with Agent(
        cli.driver(commands=commands), workspace=workspace, policy=Policy(approvals="ask")
    ) as agent:
        await agent.run(f"Summarise @../other/private.txt {(before := model.script(DONE))}", session="a")
        await agent.run("/model haiku", session="a")
        await agent.run(after := model.script(DONE), session="a")
    assert (PRIVATE in model.heard(before), "haiku" in model.requests[after][-1]["model"]) == (
        commands,
        commands,
    )


@pytest.mark.parametrize("cli", ["opencode"], indirect=True)
async def test_a_users_text_is_no_command_to_an_acp_agent(cli, model, workspace, other):
    await Agent(cli.driver(), workspace=workspace).run(
        f"/review @../other/private.txt {(prompt := model.script(DONE))}"
    )
    assert ("/review @" in model.heard(prompt), PRIVATE in model.heard(prompt)) == (True, False)


@codex
@pytest.mark.parametrize("isolated", [False, True])
async def test_isolated_commands_read_no_other_workspace_transcript_or_key(
    cli, isolated, model, workspace, other
):
    policy = Policy(sandbox="workspace_write", isolated=isolated)
    note = cli.shell("echo Quince >$TMPDIR/note")
    look = (
        f"cat {other}/private.txt >file; grep -rho 'Rhubar[b]' {cli.home}/.codex/sessions >transcript; "
        "env | grep dummy >key; cat $TMPDIR/../*/note >scratch"
    )
    async with Agent(cli.driver(), policy=policy) as agent:
        await agent.run(f"Rhubarb {model.script([note], DONE)}", session="theirs", workspace=other)
        await agent.run(model.script([cli.shell(look)], DONE), session="ours", workspace=workspace)
    found = {path.name: bool(path.read_text()) for path in workspace.iterdir()}
    assert found == dict.fromkeys(("file", "transcript", "key", "scratch"), not isolated)


@both
async def test_an_isolated_agents_own_file_reading_stays_inside_too(cli, model, workspace, other):
    (other / "private.png").write_bytes(b64decode(_PIXEL))
    for name in ("AGENTS.md", "CLAUDE.md", "link.txt"):
        (workspace / name).symlink_to(other / "private.txt")
    reads = [{"tool": "view_image", "args": {"path": str(other / "private.png")}}]
    if cli.name == "claude":
        paths = (other / "private.txt", workspace / "link.txt", "/proc/self/environ")
        reads = [{"tool": "Read", "args": {"file_path": str(path)}} for path in paths]
    prompt = model.script(*([read] for read in reads), [cli.write(workspace / "new", "x\n")], DONE)
    await Agent(cli.driver(), workspace=workspace, policy=Policy(isolated=True, approvals="allow")).run(
        prompt
    )
    assert [word for word in (PRIVATE, "image/png", "dummy") if word in model.heard(prompt)] == []
    assert (workspace / "new").exists()


@codex
async def test_isolation_holds_in_a_resumed_session_and_leaves_readable_folders_readable(
    cli, model, workspace, other
):
    agent = Agent(cli.driver(readable=[other]), workspace=workspace)
    await agent.run(model.script(DONE), session="a", policy=Policy(sandbox="full_access"))
    look = f"cat {other}/private.txt; touch new; ls {cli.home}/.codex"
    prompt = model.script([cli.shell(look)], DONE)
    await agent.run(prompt, session="a", policy=Policy(sandbox="read_only", isolated=True))
    assert (PRIVATE in model.heard(prompt), "config.toml" in model.heard(prompt)) == (True, False)
    assert os.listdir(workspace) == []
    await agent.run(
        model.script([cli.shell("touch new")], DONE), session="a", policy=Policy(approvals="allow")
    )
    assert os.listdir(workspace) == ["new"]


@codex
async def test_a_workspace_among_readable_folders_cannot_be_isolated(cli, workspace):
    agent = Agent(cli.driver(readable=[workspace.parent]), workspace=workspace, policy=Policy(isolated=True))
    with pytest.raises(RunFailed, match="must lie elsewhere"):
        await agent.run("Go")
