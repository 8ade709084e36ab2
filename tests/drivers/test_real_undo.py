"""Checkpoints with the pinned binaries, whose shells write where no driver can see."""

import os
import subprocess
import sys

import pytest

from adaptive_agent import Agent, Policy
from adaptive_agent.workspace import Workspace
from tests.process.support import until
from tests.workspace.support import populate, snapshot

from .real import NAMES, say

pytestmark = pytest.mark.external
GROUPS = ("tracked", "untracked", "ignored")
EDITS = (
    f"for g in {' '.join(GROUPS)}; do sed -i s/old/new/ $g/sed.sh; rm $g/rm.txt $g/link; "
    "echo more >> $g/append.txt; chmod 644 $g/append.txt; done"
)


@pytest.fixture
def project(workspace, home):
    """Everything but git's own folder, as it is before the turn."""
    for group in GROUPS:
        for name, mode in (("sed.sh", 0o755), ("rm.txt", 0o640), ("append.txt", 0o600)):
            populate(workspace, {f"{group}/{name}": f"old {group}\r\n"})
            (workspace / group / name).chmod(mode)
        (workspace / group / "link").symlink_to("sed.sh")
    populate(workspace, {".gitignore": "ignored/\n"})
    for command in ("init -q", "add tracked .gitignore", "-c user.name=t -c user.email=t@t commit -qm first"):
        env = {"PATH": os.defpath, "HOME": str(home)}
        subprocess.run(["git", *command.split()], cwd=workspace, env=env, check=True)
    return files(workspace)


def files(workspace):
    return {path: entry for path, entry in snapshot(workspace).items() if not path.startswith(".git/")}


@pytest.mark.parametrize("cli", NAMES, indirect=True)
async def test_a_turn_of_shell_commands_is_listed_and_undone_to_the_byte(cli, model, workspace, project):
    policy = Policy(sandbox="full_access", approvals="allow")
    agent = Agent(cli.driver(), workspace=workspace, policy=policy, checkpoints=True)
    result = await agent.run(model.script([cli.shell(EDITS)], [say("Done")]))
    kinds = {"sed.sh": "changed", "append.txt": "changed", "rm.txt": "deleted", "link": "deleted"}
    assert {change.path: change.kind for change in result.changes} == {
        f"{group}/{name}": kind for group in GROUPS for name, kind in kinds.items()
    }
    assert all("+more" in change.diff for change in result.changes if change.path.endswith("append.txt"))
    edited = files(workspace)
    Workspace(workspace).undo()
    assert files(workspace) == project
    Workspace(workspace).redo()
    assert files(workspace) == edited


@pytest.mark.parametrize("cli", ["codex", "claude"], indirect=True)
async def test_the_command_line_undoes_a_turn_in_which_it_was_killed(cli, model, workspace, project):
    def command(*words):
        return [sys.executable, "-m", "adaptive_agent", *words, "--workspace", workspace]

    place = {"cwd": cli.home, "env": cli.env, "stdin": subprocess.DEVNULL}
    prompt = model.script([cli.shell(f"{EDITS}; touch began; sleep 60")], [say("Done")])
    with subprocess.Popen(command("run", prompt, "--agent", cli.name, "--yes"), **place) as host:
        await until(lambda: (workspace / "began").exists() or host.poll() is not None)
        host.kill()
    assert "changed ignored/append.txt" in subprocess.check_output(command("history"), text=True, **place)
    subprocess.run(command("undo"), check=True, **place)
    assert files(workspace) == project


@pytest.mark.parametrize("cli", NAMES, indirect=True)
async def test_in_a_home_folder_the_agents_own_files_are_left_alone(cli, model, tmp_path):
    policy = Policy(sandbox="full_access", approvals="allow")
    driver = cli.driver(env={"TMPDIR": str(tmp_path)})
    agent = Agent(driver, workspace=cli.home, policy=policy, checkpoints=True)
    result = await agent.run(model.script([cli.shell("echo > mine")], [say("Done")]), session="a")
    assert [change.path for change in result.changes if change.entry != "folder"] == ["mine"]
