"""As an ordinary user, whom permissions can stop. Root would pass all of these by right."""

import os
import tempfile
from pathlib import Path

import pytest

from adaptive_agent import Agent
from adaptive_agent.workspace import Workspace, WorkspaceError
from tests.workspace.support import NOBODY, change_to, in_child, populate, shown, snapshot
from tests.workspace.test_checkpoints import Shell, kinds


@pytest.fixture
def unprivileged(workspace):
    """Runs a scenario, given a workspace, in a child that is not root."""
    change_to(workspace, "warm-up.csv", "a\n1\n", "a\n2\n")  # the child may be unable to import
    with tempfile.TemporaryDirectory(dir="/tmp") as home:

        def run(scenario):
            def child():
                if os.geteuid() == 0:
                    os.chown(home, NOBODY, NOBODY)
                    os.setgroups([])
                    os.setgid(NOBODY)
                    os.setuid(NOBODY)
                tempfile.tempdir = home
                Path(home, "work").mkdir()
                scenario(Workspace(Path(home, "work")))

            assert in_child(child)

        yield run


def test_a_folder_that_refuses_a_write_midway_changes_nothing_until_it_is_opened(unprivileged):
    def scenario(workspace):
        root = workspace.root
        populate(root, {"a.txt": "old", "locked/b.txt": "old", "z.txt": "old"})
        with workspace.stage() as stage:
            for name in ("a.txt", "locked/b.txt", "z.txt"):
                stage.write(name, b"new")
            (root / "locked").chmod(0o555)
            before = snapshot(root)
            with pytest.raises(WorkspaceError, match=r"locked/b\.txt: Permission denied"):
                stage.commit()
            assert snapshot(root) == before
            (root / "locked").chmod(0o755)
            assert len(stage.commit()) == 3
        assert (root / "z.txt").read_text() == "new"

    unprivileged(scenario)


def test_entries_that_a_tool_made_unreadable_are_shown_saved_and_undone(unprivileged):
    def scenario(workspace):
        root, source = workspace.root, workspace.root.with_name("call")
        populate(source, {"closed/inner.txt": "inner", "blind.txt": "blind"})
        for name in ("closed", "blind.txt"):
            (source / name).chmod(0)
        with workspace.stage() as stage:
            stage.absorb(source, ["closed", "blind.txt"], [], 2**62)
            with stage.fork() as point:
                stage.restore(point)
            text = shown(stage.commit())
        assert "+blind" in text
        assert "+inner" in text
        assert [(root / name).stat().st_mode & 0o777 for name in ("closed", "blind.txt")] == [0, 0]
        workspace.undo()
        assert snapshot(root) == {}

    unprivileged(scenario)


def test_a_read_only_folder_is_deleted_and_comes_back_as_it_was(unprivileged):
    def scenario(workspace):
        populate(workspace.root, {"archive/a.txt": "old"})
        (workspace.root / "archive").chmod(0o555)
        before = snapshot(workspace.root)
        with workspace.stage() as stage:
            stage.absorb(workspace.root, [], ["archive"], 2**62)
            stage.commit()
        assert snapshot(workspace.root) == {}
        workspace.undo()
        assert snapshot(workspace.root) == before

    unprivileged(scenario)


def test_a_read_only_workspace_can_be_read_and_a_commit_says_why_it_fails(unprivileged):
    def scenario(workspace):
        populate(workspace.root, {"a.txt": "old"})
        workspace.root.chmod(0o555)
        with workspace.stage() as stage:
            assert stage.read("a.txt") == b"old"
            assert stage.commit() == ()
            stage.write("b.txt", b"new")
            with pytest.raises(WorkspaceError, match="Permission denied"):
                stage.commit()

    unprivileged(scenario)


def test_a_turn_that_locks_files_and_folders_is_undone(unprivileged, root):
    Agent(Shell(), workspace=root, checkpoints=True).run_sync("echo > warm-up.txt")
    Workspace(root).undo()

    def scenario(workspace):
        root = workspace.root
        os.environ["XDG_STATE_HOME"] = str(root.parent)
        populate(root, dict.fromkeys(["a.txt", "shut/b.txt", "read-only/c.txt", "secret.txt"], "old"))
        (root / "read-only").chmod(0o555)
        old = snapshot(root)
        (root / "secret.txt").chmod(0)
        commands = (
            "echo new > a.txt; chmod 0 a.txt shut; chmod 755 read-only; rm -r read-only; chmod 644 secret.txt"
        )
        changes = Agent(Shell(), workspace=root, checkpoints=True).run_sync(commands).changes
        assert [path for path, kind in kinds(changes).items() if kind == "uncovered"] == ["secret.txt"]
        workspace.undo()
        assert snapshot(root) == old

    unprivileged(scenario)
