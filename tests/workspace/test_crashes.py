"""A real SIGKILL before every system call that changes the disk."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from adaptive_agent.workspace import Conflict, Workspace
from tests.workspace.support import build_old, call, make_new, snapshot, survives

pytestmark = pytest.mark.slow


@pytest.fixture
def states(tmp_path):
    model = tmp_path / "model"
    build_old(model)
    old = snapshot(model)
    make_new(model)
    return old, snapshot(model)


@pytest.fixture
def memory_root(tmp_path):
    """For the thousands of kills in recovery, where a real disk only adds waiting."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else tmp_path) as folder:
        Path(folder, "work").mkdir()
        yield Path(folder, "work")


def interrupt(root, operation, calls):
    """Set up a workspace and kill `operation` in it. True if it finished first."""
    shutil.rmtree(root)
    build_old(root)
    with Workspace(root).stage() as stage:
        with call(stage) as copy:
            make_new(copy)
        stage.changes()
        if operation == "commit":
            return survives(stage.commit, calls)
        stage.commit()
    if operation == "redo":
        Workspace(root).undo()
    return survives(getattr(Workspace(root), operation), calls)


def recover_and_check(root, states):
    """Returns 0 for the old state and 1 for the new, which must then undo to the old."""
    workspace = Workspace(root)
    workspace.stage().discard()
    state = states.index(snapshot(root))
    assert len(workspace.history()) == state
    if state:
        workspace.undo()
    assert snapshot(root) == states[0]
    assert {path.name for path in root.glob(".session/undo/*")} <= {"lock", "1.undone"}
    return state


def torn_points(root, operation, states):
    for calls in itertools.count():
        if interrupt(root, operation, calls):
            return
        if snapshot(root) not in states:
            yield calls


@pytest.mark.parametrize("operation", ["commit", "undo", "redo"])
def test_a_kill_at_every_step_leaves_the_old_or_the_new_state(root, states, operation):
    outcomes, torn = [], 0
    for calls in itertools.count():
        finished = interrupt(root, operation, calls)
        torn += snapshot(root) not in states
        outcomes.append(recover_and_check(root, states))
        if finished:
            break
    assert torn > 10
    assert set(outcomes) == {0, 1}
    assert outcomes == sorted(outcomes, reverse=operation == "undo")


def kill_each_step_of_recovery(root, states, operation, point):
    for calls in itertools.count():
        interrupt(root, operation, point)
        finished = survives(Workspace(root).history, calls)
        assert recover_and_check(root, states) == (operation == "undo")
        if finished:
            assert calls > 5
            return


def test_a_kill_at_every_step_of_the_longest_recovery(memory_root, states):
    *_, last = torn_points(memory_root, "commit", states)
    kill_each_step_of_recovery(memory_root, states, "commit", last)


@pytest.mark.external
@pytest.mark.timeout(600)
@pytest.mark.parametrize("operation", ["commit", "undo"])
def test_a_kill_at_every_step_of_every_recovery(memory_root, states, operation):
    root = memory_root
    points = list(torn_points(root, operation, states))
    assert len(points) > 10
    for point in points:
        kill_each_step_of_recovery(root, states, operation, point)


def test_undo_after_a_killed_commit_only_rolls_that_back_and_says_so(memory_root):
    root, told = memory_root, 0
    for calls in itertools.count():
        shutil.rmtree(root)
        workspace = Workspace(root)
        with workspace.stage() as stage:
            stage.write("report.txt", b"first")
            stage.commit()
            stage.write("a.txt", b"a")
            stage.write("b.txt", b"b")
            stage.changes()
            if survives(stage.commit, calls):
                break
        if any(root.glob(".session/undo/2.*")):  # else it died before it began
            told += "rolled back" in workspace.reverse("undo").message
            assert sorted(snapshot(root)) == ["report.txt"]
    assert told > 5


def test_undo_after_a_killed_undo_goes_back_one_step_only(root, workspace):
    for text in (b"one", b"two", b"three"):
        with workspace.stage() as stage:
            stage.write("a.txt", text)
            stage.commit()
    for calls in itertools.count():
        assert not survives(workspace.undo, calls)
        if not (root / "a.txt").exists():
            break
        workspace.history()
    workspace.undo()
    assert (root / "a.txt").read_bytes() == b"two"


@pytest.mark.parametrize(("operation", "earlier"), [("commit", "old"), ("undo", "new")])
def test_an_edit_between_the_kill_and_recovery_is_kept_with_the_version_before_it(
    memory_root, states, operation, earlier
):
    root, rescues = memory_root, 0
    for _ in torn_points(root, operation, states):
        (root / "edit.txt").write_text("the user's work")
        workspace = Workspace(root)
        try:
            workspace.history()
        except Conflict as conflict:
            paths, message = conflict.paths, str(conflict)
            (rescued,) = root.glob(".session/rescued/*/edit.txt")
            assert paths == ("edit.txt",)
            assert os.path.relpath(rescued.parent, root) in message
            assert rescued.read_text() == earlier
            rescues += 1
            if operation == "undo":
                workspace.undo()
            assert snapshot(root) | {"edit.txt": None} == states[0] | {"edit.txt": None}
        workspace.stage().discard()
        assert (root / "edit.txt").read_text() == "the user's work"
    assert rescues > 3
