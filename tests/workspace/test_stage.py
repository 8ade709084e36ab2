"""Pending changes: what later calls see, forks, and going back."""

import errno
import os

import pytest

from adaptive_agent.workspace import Conflict, Entry, Workspace, WorkspaceError
from tests.workspace.support import build_old, call, make_new, populate, snapshot


def test_staged_changes_are_visible_in_the_stage_only(root, stage):
    populate(root, {"a.txt": "one", "gone.txt": "x"})
    before = snapshot(root)
    stage.write("a.txt", b" two", append=True)
    stage.write("new/b.txt", b"b")
    stage.absorb(root, [], ["gone.txt"], 2**62)
    assert stage.read("a.txt") == stage.locate("a.txt").read_bytes() == b"one two"
    assert stage.read("a.txt", 2) == b"on"
    assert not stage.locate("gone.txt").exists()
    assert stage.list(recursive=True) == (
        Entry("a.txt", "file", 7),
        Entry("new", "folder", 0),
        Entry("new/b.txt", "file", 1),
    )
    assert snapshot(root) == before


def test_changes_that_cancel_out_leave_no_trace(root, stage):
    populate(root, {"a.txt": "one"})
    stage.write("a.txt", b"two")
    stage.write("a.txt", b"one")
    stage.write("scratch/b.txt", b"b")
    stage.absorb(root, [], ["scratch"], 2**62)
    assert stage.commit() == ()
    assert os.listdir(root) == ["a.txt"]


def test_a_discarded_stage_leaves_nothing_and_cannot_be_used(workspace, temp):
    with workspace.stage() as stage:
        stage.write("a.txt", b"x")
    assert os.listdir(temp) == os.listdir(workspace.root) == []
    with pytest.raises(WorkspaceError, match="discarded"):
        stage.commit()


def test_a_fork_shares_bytes_but_no_later_change(stage):
    names = ("appended", "rewritten", "chmodded", "deleted")
    for name in names:
        stage.write(f"sub/{name}", b"first")
    before = snapshot(stage.files)
    with stage.fork() as fork:
        assert fork.locate("sub/appended").samefile(stage.locate("sub/appended"))
        stage.write("sub/appended", b"+", append=True)
        stage.write("sub/rewritten", b"second")
        with call(stage) as copy:
            (copy / "sub/chmodded").chmod(0o700)
            (copy / "sub/deleted").unlink()
        assert snapshot(fork.files) == before
        fork.write("only-fork", b"x")
        assert [entry.path for entry in stage.list()] == ["sub"]


def test_editing_a_committed_file_does_not_reach_a_fork(root, stage):
    stage.write("a.txt", b"staged")
    with stage.fork() as fork:
        stage.commit()
        (root / "a.txt").write_text("edited")
        assert fork.read("a.txt") == b"staged"


def test_a_disk_without_hard_links_gets_copies(stage, monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError(errno.EPERM, "no links here")

    stage.write("sub/a.txt", b"x")
    monkeypatch.setattr(os, "link", refuse)
    with stage.fork() as fork:
        assert snapshot(fork.files) == snapshot(stage.files)


def test_restore_goes_back_to_a_fork_as_often_as_needed(root, tmp_path, temp, workspace):
    build_old(root)
    build_old(tmp_path / "model")
    make_new(tmp_path / "model")
    with workspace.stage() as stage:
        with call(stage) as copy:
            make_new(copy)
        wanted, folder = stage.changes(), stage.files.stat()
        with stage.fork() as point:
            for _ in range(2):
                stage.write("edit.txt", b"spoilt")
                stage.write("gone.txt", b"back")
                stage.absorb(root, [], ["keep"], 2**62)
                assert stage.changes() != wanted
                version = stage.version
                stage.restore(point)
                assert stage.version > version
                assert stage.changes() == wanted
        assert os.path.samestat(stage.files.stat(), folder)
        stage.commit()
    assert snapshot(root) == snapshot(tmp_path / "model")
    assert os.listdir(temp) == []


@pytest.mark.parametrize("failing", range(3))
def test_a_restore_that_fails_changes_nothing(stage, monkeypatch, failing):
    stage.write("a.txt", b"first")
    with stage.fork() as point:
        stage.write("a.txt", b"second")
        stage.write("b.txt", b"b")
        calls, rename = iter(range(100)), os.rename

        def faulty(*args):
            if next(calls) == failing:
                raise OSError(errno.ENOSPC, "full")
            rename(*args)

        monkeypatch.setattr(os, "rename", faulty)
        with pytest.raises(WorkspaceError, match="disk is full"):
            stage.restore(point)
    assert (stage.read("a.txt"), stage.read("b.txt")) == (b"second", b"b")


def test_restore_does_not_forget_that_the_user_edited(root, stage):
    populate(root, {"a.txt": "old"})
    stage.read("a.txt")
    stage.write("a.txt", b"staged")
    with stage.fork() as point:
        (root / "a.txt").write_text("the user's")
        stage.clear()
        stage.restore(point)
    with pytest.raises(Conflict):
        stage.commit()


def test_restore_refuses_a_stage_of_another_workspace(stage, tmp_path):
    with Workspace(tmp_path / "other").stage() as other, pytest.raises(WorkspaceError, match="another"):
        stage.restore(other)


def test_a_rename_and_a_deletion_are_one_step_that_names_its_run(root, workspace):
    build_old(root)
    old = snapshot(root)
    with workspace.stage(run_id="run-1", session="chat") as stage:
        stage.move("moved.txt", "new/name.txt")
        stage.remove("link")
        with pytest.raises(WorkspaceError, match="exists already"):
            stage.move("gone.txt", "edit.txt")
        with pytest.raises(WorkspaceError, match="does not exist"):
            stage.remove("absent.txt")
        kinds = {change.path: change.kind for change in stage.commit()}
    assert kinds == {"link": "deleted", "new": "created", "new/name.txt": "renamed"}
    assert snapshot(root)["new/name.txt"] == old["moved.txt"]
    assert workspace.history()[0].run_ids == ("run-1",)
    workspace.undo()
    assert snapshot(root) == old
